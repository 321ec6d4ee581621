"""OpenAI's Decisions API, on a loopback server."""

import asyncio
import json
import os
import sys
from decimal import Decimal
from typing import Literal

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from agentic import (
    Document,
    Image,
    Ledger,
    Limits,
    Runtime,
    ask,
    choice,
    errors,
    judge,
    score,
    yes_no,
)
from agentic.providers import OpenAI, OpenAIDecisions
from tests.runtime.providers.canned import canned
from tests.runtime.providers.common import KEY, Urgency, is_it_good, run_on

USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 1000,
}
YES = {"type": "predicate", "name": "q0", "probability": 0.9}
triage = judge(
    ask(
        yes_no("Is it a leak?", yes="Water gets out", no="All is dry"),
        choice(Literal["roof", "pipe", "true"], "Where?"),
        score(Urgency, "How urgent?"),
    )
)


def reply(*answers):
    return {"model": "gpt-6-luna", "answers": list(answers), "usage": USAGE}


def answered(question):
    """Thirds, to two decimals, and the options in reverse."""
    answer = {"type": question["type"], "name": question["name"]}
    if question["type"] == "predicate":
        return {**answer, "probability": 0.9}
    if question["type"] == "choice":
        odds = [{"value": it["value"], "probability": 0.33} for it in question["choices"]]
        return {**answer, "choice": "pipe", "confidence": 0.0, "probabilities": odds[::-1]}
    levels = zip(question["levels"], (0.0, 0.25, 0.75), strict=True)
    odds = [
        {"value": n, "label": it["label"], "probability": p} for n, (it, p) in enumerate(levels)
    ]
    return {**answer, "score": 1.75, "confidence": 0.62, "probabilities": odds[::-1]}


@pytest.fixture
async def service():
    async def decide(request):
        server.seen.append((request.headers, body := await request.json()))
        return web.json_response(reply(*map(answered, body["questions"])))

    app = web.Application()
    app.router.add_post("/v1/decisions", decide)
    async with TestServer(app, host="127.0.0.1") as server:
        server.seen, server.url = [], str(server.make_url("/v1"))
        yield server


def on(service, **settings):
    return OpenAIDecisions(base_url=service.url, api_key=KEY, **settings)


async def test_every_kind_of_question_goes_in_one_request(service):
    model = on(service, environment={"OPENAI_PROJECT_ID": "plumbing"})
    leak, place, urgency = await run_on(model, triage, "Drip")
    assert (leak.yes, place.chosen, sum(place.probabilities.values())) == (0.9, "pipe", 0.99)
    assert (urgency.position, urgency.confidence) == (1.75, 0.62)
    assert urgency.probabilities[Urgency.CRITICAL] == 0.75
    [(headers, body)] = service.seen
    assert (headers["authorization"], headers["openai-project"]) == (f"Bearer {KEY}", "plumbing")
    assert body["questions"][0]["instructions"].endswith("\nYes: Water gets out\nNo: All is dry")
    assert body["questions"][2]["levels"][0] == {"label": "LOW", "description": "It can wait"}


async def test_images_and_text_documents_are_parts_and_a_pdf_is_refused(service):
    photo = Image.from_bytes(b"\x89PNG\r\n\x1a\n", media_type="image/png")
    notes = Document.from_bytes(b"one\ntwo", media_type="text/plain")
    await run_on(on(service), is_it_good, [photo, notes])
    _, image, _, text, _ = service.seen[0][1]["input"][0]["content"]
    assert image["image_url"].startswith("data:image/png;base64,")
    assert json.loads(text["text"]) == "one\ntwo"
    with pytest.raises(errors.BadRequest, match="no PDF"):
        await run_on(
            on(service), is_it_good, Document.from_bytes(b"%PDF-", media_type="application/pdf")
        )
    assert len(service.seen) == 1


@pytest.mark.slow
async def test_the_official_sdk_takes_our_request_and_can_send_it(service):
    openai = pytest.importorskip("openai")
    types = pytest.importorskip("openai.types.decision_create_params")
    from pydantic import TypeAdapter

    value = Image.from_url("https://example.com/roof.png")
    async with openai.AsyncOpenAI(base_url=service.url, api_key=KEY) as client:
        await run_on(OpenAIDecisions(client=client), triage, value)
    body = service.seen[0][1]
    adapter = TypeAdapter(types.DecisionCreateParams)
    # An unknown field would be dropped on the way.
    assert adapter.dump_python(adapter.validate_python(body), mode="json", warnings=False) == body
    openai.types.Decision.model_validate(reply(*map(answered, body["questions"])))


async def test_it_has_its_own_price(service):
    pytest.importorskip("genai_prices")
    ledger = Ledger()
    async with Runtime(system_one=on(service), limits=Limits(cost=1)) as runtime:
        await runtime.run(is_it_good, "sand", ledger=ledger)
    assert ledger.by_model["openai-decisions:gpt-6-luna"].cost == Decimal("0.0001")


async def test_one_refused_answer_is_a_refusal_that_names_its_question():
    model, _ = canned(OpenAIDecisions, reply(YES, {"type": "refusal", "name": "q1"}))
    with pytest.raises(errors.Refused, match="Is the tenant ill") as caught:
        await run_on(model, judge(ask(yes_no("Is it a leak?"), yes_no("Is the tenant ill?"))))
    assert caught.value.usage.tokens == 1000


@pytest.mark.parametrize(
    "answers",
    [
        [],
        [YES, YES],
        [{**YES, "name": "q1"}],
        [{**YES, "probability": 90}],
        [{**YES, "probability": None}],
        [{"type": "choice", "choice": "roof"}],
    ],
)
async def test_a_reply_that_does_not_answer_the_question_is_bad(answers):
    with pytest.raises(errors.BadReply):
        await run_on(canned(OpenAIDecisions, reply(*answers))[0])


async def test_an_account_without_access_is_told_the_way_out():
    denied = httpx.Response(403, json={"error": {"message": "Not enabled for this user."}})
    with pytest.raises(errors.BadKey, match=r"(?s)Not enabled.*judge with `OpenAI\(\)`"):
        await run_on(canned(OpenAIDecisions, denied)[0])


def numbered(count):
    return Literal[tuple(map(str, range(count)))]


@pytest.mark.parametrize(
    ("asking", "most"),
    [
        (lambda count: choice(numbered(count), "Which?"), 255),
        (lambda count: score(numbered(count), "How much?"), 10),
        (lambda count: ask(*(yes_no(f"Is it {n}?") for n in range(count))), 400),
    ],
)
def test_its_limits_are_checked_before_the_run(asking, most):
    runtime = Runtime(system_one=OpenAIDecisions(api_key=KEY, base_url="http://127.0.0.1:9"))
    assert not runtime.check(judge(asking(most)))
    assert f"takes {most} " in str(runtime.check(judge(asking(most + 1))))


def test_a_key_alone_does_not_pick_it(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert isinstance(Runtime.from_env().system_one, OpenAI)


async def test_the_command_line_takes_it_as_the_model(service, tmp_path):
    flow = 'from agentic import *\nleak = judge(yes_no("Is it a leak?")).map(lambda it: it.yes)'
    (tmp_path / "flat.py").write_text(flow)
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "agentic", "run", "flat:leak", "--model", "decisions"),
        *("--input", "-"),
        cwd=tmp_path,
        env={**os.environ, "OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": service.url},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert (await process.communicate(b'"Drip"'))[0].strip() == b"0.9"
