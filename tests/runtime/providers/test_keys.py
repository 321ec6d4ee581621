"""Where keys come from, where they go, and where they never appear."""

import logging
import os
import traceback
from dataclasses import replace

import httpx
import pytest

import agentic
from agentic import Runtime, Store, act, errors
from agentic.providers import Anthropic, Jev, OpenAI, OpenAICompatible
from tests.runtime.providers.common import (
    KEY,
    VARIABLES,
    Book,
    is_it_good,
    name_a_book,
    on,
    run_on,
    runtime_of,
    simplest,
)
from tests.runtime.providers.server import Fault, Raw, Server

KEYS = [
    (Anthropic, "ANTHROPIC_API_KEY"),
    (OpenAI, "OPENAI_API_KEY"),
    (Jev, "TYPESAFE_API_KEY"),
    (Jev, "JEV_TOKEN"),
]


@pytest.mark.parametrize(("kind", "variable"), KEYS)
async def test_a_key_is_read_when_it_is_needed_and_missed_before_any_step(
    server, monkeypatch, kind, variable
):
    monkeypatch.setenv(kind.service.base_url_variable, server.url)
    ran, model = [], kind()
    flow = act(ran.append) >> simplest(model)
    with pytest.raises(errors.PreflightError, match=variable):
        await run_on(model, flow)
    assert ran == []
    monkeypatch.setenv(variable, f" {KEY}\r\n")
    await run_on(model, flow)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("kind", [OpenAICompatible, Jev])
async def test_another_service_gets_no_key_from_the_environment(server, monkeypatch, kind):
    for variable in VARIABLES:
        monkeypatch.setenv(variable, server.url if variable.endswith("URL") else KEY)
    await run_on(kind("some-model", base_url=server.url))
    assert KEY not in str(server.requests[0].headers)


@pytest.mark.parametrize("own_client", [False, True])
async def test_a_redirect_is_not_followed(server, kind, own_client):
    async with httpx.AsyncClient(follow_redirects=True, verify=False) as client:
        with Server() as elsewhere, pytest.raises(errors.BadRequest, match="redirects"):
            server.script.append(Raw(b"", 307, {"location": f"{elsewhere.url}/v1/messages"}))
            await run_on(on(server, kind, client=client if own_client else None))
    assert elsewhere.requests == []


@pytest.mark.parametrize("fault", ["bad_key", "rate_limit", "garbage", "drop", "stall"])
async def test_no_credential_is_in_a_log_repr_event_recording_or_exception(
    server, kind, fault, caplog, tmp_path
):
    gateway_key, seen = "gw-fedcba9876543210", []
    model = on(server, kind, retries=1, headers={"x-gateway": f"Token {gateway_key}"})
    store = Store(tmp_path / "calls.jsonl", "record")
    with caplog.at_level(logging.DEBUG):
        await run_on(model, store=store, observers=[seen.append])
        recording = (tmp_path / "calls.jsonl").read_text()
        server.reply = lambda request: Fault(fault, message=f"Wrong: {KEY}, {gateway_key}")
        failing = replace(model, timeout=0.02) if fault == "stall" else model
        with pytest.raises(errors.ProviderError) as caught:
            await run_on(failing, observers=[seen.append])
    error = caught.value
    assert error.__cause__ is None and error.__context__ is None
    report = traceback.TracebackException.from_exception(error, capture_locals=True)
    frames = "".join(str(frame.locals) for frame in report.stack[1:])
    everything = f"{caplog.text} {recording} {seen} {runtime_of(model)} {vars(error)} {frames}"
    assert KEY not in everything and gateway_key not in everything
    assert KEY not in repr(vars(model))


async def test_a_servers_message_cannot_drive_the_terminal(server):
    server.script.append(Fault("bad_request", message="\x1b[2Jgone\nnext" + "x" * 10**6))
    with pytest.raises(errors.BadRequest) as caught:
        await run_on(on(server, Anthropic))
    assert str(caught.value).isprintable() and len(str(caught.value)) < 1500


@pytest.mark.parametrize("key", [f"{KEY}\nx-evil: 1", f"\u201c{KEY}\u201d"])
def test_a_mangled_key_is_a_fault_that_does_not_quote_it(server, key):
    (fault,) = runtime_of(on(server, Anthropic, api_key=key)).check(name_a_book)
    assert "copy the key again" in fault.problem and KEY not in fault.problem


@pytest.fixture
def dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".env"


@pytest.mark.parametrize(
    ("variables", "one", "two"),
    [
        (["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], Anthropic, Anthropic),
        (["OPENAI_API_KEY"], OpenAI, OpenAI),
        (["OPENAI_API_KEY", "JEV_TOKEN"], Jev, OpenAI),
        (["TYPESAFE_API_KEY"], Jev, type(None)),
        ([], type(None), type(None)),
    ],
)
def test_from_env_picks_providers_by_their_keys(dotenv, request, monkeypatch, variables, one, two):
    dotenv.write_text((request.config.rootpath / ".env.example").read_text())
    for variable in variables:
        monkeypatch.setenv(variable, KEY)
    runtime = Runtime.from_env()
    assert (type(runtime.system_one), type(runtime.system_two)) == (one, two)


@pytest.mark.parametrize(
    "form", ["{}={}\n", "\ufeff{}={}\r\n\r\n", 'export {} = "{}"  # mine\n'], ids=range(3)
)
async def test_run_reads_dotenv_as_people_save_it(server, dotenv, monkeypatch, form):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    dotenv.write_bytes(form.format("ANTHROPIC_API_KEY", KEY).encode())
    assert await agentic.run(name_a_book, "sand") == Book("invented")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "ANTHROPIC_API_KEY" not in os.environ


async def test_the_real_environment_wins_over_dotenv(server, dotenv, monkeypatch):
    dotenv.write_text(f"JEV_TOKEN=old\nTYPESAFE_BASE_URL={server.url}\nTYPESAFE_DEFAULT_MODEL=m\n")
    monkeypatch.setenv("JEV_TOKEN", KEY)
    await agentic.run(is_it_good, "sand")
    (request,) = server.requests
    assert (request.headers["authorization"], request.body["model"]) == (f"Bearer {KEY}", "m")


def test_a_dotenv_in_utf16_says_how_to_save_it(dotenv):
    dotenv.write_text(f"ANTHROPIC_API_KEY={KEY}", encoding="utf-16")
    with pytest.raises(errors.ConfigError, match="not UTF-8") as caught:
        Runtime.from_env()
    assert caught.value.__context__ is None


@pytest.mark.parametrize("place", ["client", "query"])
async def test_a_key_that_is_given_another_way_is_not_echoed_either(server, place):
    server.script.append(Fault("bad_key", message=f"{KEY} is wrong, as is application/json"))
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}) as client:
        settings = {"client": {"client": client}, "query": {"base_url": f"{server.url}?k={KEY}"}}
        with pytest.raises(errors.BadKey, match=r"\[secret\] is wrong, as is application/json"):
            await run_on(on(server, OpenAICompatible, api_key=None, **settings[place]))
