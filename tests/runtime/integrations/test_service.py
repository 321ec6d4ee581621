"""The example service under uvicorn, on the loopback provider."""

import asyncio
import gc
import json
import subprocess
import sys
import threading
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import httpx
import pytest

from agentic import Runtime, act, each
from agentic.durable import Durable
from assistant.agents import Turn, assistant
from assistant.chats import SORRY
from benchmarks.service_load import ROOT, WAVES, Probe, faults
from tests.runtime.integrations.shop_server import on_loopback, serving
from tests.runtime.providers.dialects.wording import TALK
from tests.runtime.providers.server import Call, Fault, Midway, Say, Server

CANCEL = Call("cancel_order", {"number": 1002})


class Customer:
    def __init__(self, http):
        self.http, self.id = http, None

    async def post(self, action, **body):
        self.id = self.id or (await self.http.post("/chats")).json()
        return await self.http.post(f"/chats/{self.id}/{action}", json=body)

    async def events(self, action, **body):
        text = (await self.post(action, **body)).raise_for_status().text
        lines = [line.split(": ", 1)[1] for line in text.splitlines() if line]
        return list(zip(lines[::2], map(json.loads, lines[1::2]), strict=True))

    async def say(self, text):
        return await self.events("messages", text=text)

    async def answer(self, events, approved):
        return await self.events("resume", answers={w["id"]: approved for w in events[-1][1]})

    async def view(self):
        return (await self.http.get(f"/chats/{self.id}")).json()


@pytest.fixture
def provider():
    with Server() as server:
        yield server
    assert server.violations == []


@asynccontextmanager
async def visiting(provider, folder):
    async with (
        serving(on_loopback(provider), folder) as url,
        httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http,
    ):
        yield Customer(http)


@pytest.fixture
async def customer(provider, tmp_path):
    async with visiting(provider, tmp_path) as customer:
        yield customer


def text_of(events):
    return "".join(data for name, data in events if name == "text")


async def test_a_chat_is_streamed_and_kept_and_goes_on(customer, provider, tmp_path):
    provider.script += Call("find_order", {"number": 1001}), Say("It has left."), Say("A kettle.")
    events = await customer.say("Where is order 1001?")
    call = events.index(("tool", "find_order"))
    assert (text_of(events[:call]), text_of(events[call:])) == (TALK, "It has left.")
    events += await customer.say("What was it?")
    assert provider.requests[-1].results == ["Order 1001 (a kettle) is shipped."]
    said = [message["text"] for message in (await customer.view())["messages"]]
    assert said == ["Where is order 1001?", "It has left.", "What was it?", "A kettle."]
    assert events[-1] == ("chat", await customer.view())
    assert "shipped" not in str(events)
    turns = Durable(assistant, takes=Turn, runtime=Runtime(), path=tmp_path / "turns.db")
    assert await turns.runs() == ()


async def test_a_customer_reaches_no_order_and_no_chat_of_anothers(customer, provider):
    provider.script += Call("find_order", {"number": 2001}), Say("No.")
    await customer.say("Where is order 2001?")
    assert provider.requests[-1].results == ["There is no order 2001."]
    customer.http.headers["customer"] = "2"
    assert await customer.view() == {"detail": "There is no such chat."}
    assert (await customer.post("messages", text="Hello")).status_code == 404


@pytest.mark.parametrize(("approved", "status"), [(True, "cancelled"), (False, "being packed")])
async def test_an_approval_outlasts_the_server(provider, tmp_path, approved, status):
    provider.script += CANCEL, Say("Noted."), Call("find_order", {"number": 1002}), Say("There.")
    async with visiting(provider, tmp_path) as before:
        events = await before.say("Please cancel order 1002")
        assert events[0] == ("desk", "cancellations")
        assert [wait["of"] for wait in events[-1][1]] == [{"number": 1002}]
        assert (await before.post("messages", text="Hello?")).status_code == 409
        assert (await before.post("resume", answers={"made up": True})).status_code == 409
    async with visiting(provider, tmp_path) as after:
        after.id = before.id
        assert (await after.events("resume"))[-1] == events[-1]
        assert text_of(await after.answer(events, approved)) == "Noted."
        assert (await after.post("resume")).status_code == 409
        assert (await after.say("And now?"))[0] == ("desk", "cancellations")
    assert provider.requests[-1].results[-1] == f"Order 1002 (a lamp) is {status}."


async def test_two_tabs_that_answer_at_once_make_one_turn(customer, provider):
    provider.script += CANCEL, Say("Done.")
    ((wait,),) = [data for name, data in await customer.say("cancel it") if name == "approvals"]
    both = [customer.post("resume", answers={wait["id"]: yes}) for yes in (True, False)]
    assert sorted(response.status_code for response in await asyncio.gather(*both)) == [200, 409]
    assert len((await customer.view())["messages"]) == 2


async def test_the_stream_takes_back_text_that_failed(customer, provider):
    provider.script += Midway("overloaded", Say("It is lost for good.")), Say("It has left.")
    events = await customer.say("Where is it?")
    erased = events.index(("erase", True))
    assert text_of(events[:erased]).startswith("It i")
    assert text_of(events[erased:]) == "It has left."


async def test_a_failure_tells_nothing_of_its_cause_and_the_chat_goes_on(
    customer, provider, caplog
):
    provider.script += Fault("bad_key"), Say("Hello.")
    ((_, view),) = await customer.say("Hello")
    assert view["messages"][-1]["text"] == SORRY
    assert "BadKey" in caplog.text
    assert text_of(await customer.say("Hello")) == "Hello."


@pytest.mark.parametrize("text", ["", " \n", "x" * 2001, 7], ids=range(4))
async def test_a_bad_message_costs_no_model_call(customer, provider, text):
    assert (await customer.post("messages", text=text)).status_code == 422
    assert (provider.requests, (await customer.view())["pending"]) == ([], None)


async def test_a_hang_up_closes_the_providers_request_and_the_turn_can_go_on(customer, provider):
    provider.script += Call("find_order", {"number": 1001}), Midway("stall", Say("It has left."))
    provider.script.append(Say("It has left."))
    customer.id = (await customer.http.post("/chats")).json()
    path = f"/chats/{customer.id}/messages"
    async with customer.http.stream("POST", path, json={"text": "Where?"}) as response:
        async for line in response.aiter_lines():
            if line.startswith('data: "It'):
                break
    async with asyncio.timeout(30):
        while not provider.counts["hangups"]:  # noqa: ASYNC110 - it is set on another thread
            await asyncio.sleep(0.01)
    assert (await customer.view())["pending"] == "Where?"
    assert text_of(await customer.events("resume")) == "It has left."
    assert len(provider.requests) == 3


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
