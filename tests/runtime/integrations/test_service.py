"""The example service under uvicorn, on the loopback provider."""

import asyncio
import gc
import json
import socket
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace

import anyio
import httpx
import pytest
import uvicorn

from agentic import Runtime, act, draft, each, tool
from agentic.providers import Anthropic
from benchmarks.service_load import ROOT, WAVES, Probe, faults
from examples.service import SORRY, Answer, create_app, create_database
from tests.runtime.providers.server import Call, Fault, Midway, Say, Server

QUESTION = {"text": "Where is my order?"}
ANSWER = {"text": "Your kettle was sent on Monday."}


@pytest.fixture
def provider():
    with Server() as server:
        yield server


@pytest.fixture
async def client(provider, tmp_path):
    database = create_database(tmp_path / "db", [(1, 7, "kettle", "sent"), (2, 8, "lamp", "sent")])
    model = Anthropic(base_url=provider.url, api_key="any", backoff=0.001)
    app = create_app(Runtime(system_two=model), database)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/customers"
        serving = asyncio.create_task(server.serve([listener]))
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
            yield client
        server.should_exit = True
        await serving


async def events_of(client):
    text = (await client.post("/1/questions/stream", json=QUESTION)).text
    events = [
        dict(line.split(": ", 1) for line in e.splitlines()) for e in text.strip().split("\n\n")
    ]
    return [(event["event"], json.loads(event["data"])) for event in events]


async def test_a_request_reads_its_own_customers_orders_and_no_others(client, provider):
    provider.script += Call("find_order", {"value": 7}, "find_order", {"value": 8}), Say(ANSWER)
    assert (await client.post("/1/questions", json=QUESTION)).json() == ANSWER
    own, other = provider.requests[-1].results
    assert "kettle" in own
    assert other == "null"


async def test_the_stream_takes_back_a_partial_answer_that_failed(client, provider):
    broken = Midway("overloaded", Say({"text": "It is lost for good."}))
    provider.script += Call("find_order", {"value": 7}), broken, Say(ANSWER)
    events = await events_of(client)
    lost = events.index(("partial", {"answer": {"text": "It i"}}))
    assert ("tool", "find_order") in events[:lost]
    assert events[lost + 1] == ("partial", {"answer": None})
    assert events[-2:] == [("partial", {"answer": ANSWER}), ("answer", ANSWER)]


async def test_only_the_answer_reaches_the_browser(client, provider, monkeypatch):
    clerk = draft(str, "Check for fraud", tools=[tool("blocklist", "Look up", str, act(len))])
    agent = draft(Answer, "Answer", tools=[tool("clerk", "Ask the clerk", str, clerk)])
    monkeypatch.setattr("examples.service.support", draft(str, "Take notes") >> agent)
    private = Say({"value": "suspect"})
    provider.script += private, Call("clerk", {"value": ""}), Call("blocklist", {"value": ""})
    provider.script += private, Say(ANSWER)
    events = await events_of(client)
    assert "sus" not in str(events) and "blocklist" not in str(events)
    assert events[-2:] == [("partial", {"answer": ANSWER}), ("answer", ANSWER)]


async def test_a_failure_tells_the_client_nothing_of_its_cause(client, provider, caplog):
    provider.script += Fault("bad_key"), Fault("bad_key")
    response = await client.post("/1/questions", json=QUESTION)
    assert (response.status_code, response.json()) == (503, {"detail": SORRY})
    assert await events_of(client) == [("error", SORRY)]
    assert "BadKey" in caplog.text


@pytest.mark.parametrize("ending", ["", "/stream"])
async def test_a_bad_request_costs_no_model_call(client, provider, ending):
    assert (await client.post(f"/1/questions{ending}", json={"text": ""})).status_code == 422
    assert (await client.post(f"/{10**30}/questions{ending}", json=QUESTION)).status_code == 422
    assert provider.requests == []


async def test_hanging_up_on_the_stream_closes_the_providers_request(client, provider):
    provider.script.append(Midway("stall", Say(ANSWER)))
    async with client.stream("POST", "/1/questions/stream", json=QUESTION) as response:
        assert await anext(response.aiter_lines()) == "event: partial"
    async with asyncio.timeout(30):
        while not provider.counts["hangups"]:  # noqa: ASYNC110 - it is set on another thread
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("wrap", [act, lambda f: each(act(f))])
async def test_anyio_doesnt_keep_cancelling_a_run_that_waits_for_a_thread(wrap):
    entered, leave, requests = threading.Event(), threading.Event(), []

    async def cancel(scope, task):
        await asyncio.to_thread(entered.wait)
        scope.cancel()
        for _ in range(200):
            await asyncio.sleep(0)
        requests.append(task.cancelling())
        leave.set()

    with anyio.CancelScope() as scope:
        cancelling = asyncio.create_task(cancel(scope, asyncio.current_task()))
        await Runtime().run(wrap(lambda _: (entered.set(), leave.wait())), [1, 2])
    await cancelling
    assert scope.cancelled_caught
    assert requests[0] <= 2
    assert asyncio.current_task().cancelling() == 0


async def test_a_generator_that_is_dropped_in_mid_stream_stops_its_run_quietly(caplog):
    async def endpoint():
        async with Runtime().stream(act(asyncio.sleep), 600) as events:
            async for event in events:
                yield event

    before = asyncio.all_tasks()
    cycle = [endpoint()]  # As FastAPI leaves it, for the garbage collector to close.
    cycle.append(cycle)
    await anext(cycle[0])
    del cycle
    for _ in range(2):
        gc.collect()
        for _ in range(20):
            await asyncio.sleep(0)
    assert asyncio.all_tasks() == before
    assert caplog.text == ""


@pytest.mark.slow
def test_under_a_small_load_no_answer_goes_astray_and_nothing_leaks():
    command = "-m benchmarks.service_load --requests 400 --at-once 40 --seconds 400"
    load = subprocess.run(
        [sys.executable, *command.split()], cwd=ROOT, capture_output=True, text=True
    )
    assert load.returncode == 0, load.stdout + load.stderr


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"tasks": 5}, "tasks leak"),
        ({"clients": 3}, "clients' connections leak"),
        ({"databases": 1}, "database connections leak"),
        ({"to_provider": 400}, "the provider's connections leak"),
        ({"blocks": 316_000}, "the heap grows"),
        ({"megabytes": 130}, "resident memory grows"),
    ],
)
def test_the_load_test_names_each_kind_of_leak(change, fault):
    steady = Probe(4, 2, 100, 0, 300_000, 100, 0, [])
    outcomes, stopped = Counter({"right": 9000, "hung up": 1000}), Probe(1, 0, 0, 0, 0, 0, 0, [])
    assert faults(outcomes, [steady] * (WAVES + 1), stopped, 200) == []
    assert faults(outcomes, [*[steady] * WAVES, replace(steady, **change)], stopped, 200) == [fault]
