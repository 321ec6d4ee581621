"""No payment on Temporal is repeated, lost, or made for the wrong tenant."""

import asyncio
import threading
from collections import Counter
from dataclasses import dataclass

import pytest

from agentic import Key, Left, Right, Runtime, act, arr, draft, each, together, tool
from agentic.durable import Finished, Waiting, idempotency_key
from agentic.errors import DecodeError, DurableError, ResultNotStored, StepTimeout
from agentic.testing import call_tool, respond, scripted
from tests.runtime.durable.kit import approve, eventually, pause
from tests.runtime.durable.test_temporal import ITEMS, events_of, rarely

pytestmark = pytest.mark.temporal


@dataclass
class Slip:
    proof: object


class Till:
    """Its first `faults` payments give a slip that can't be stored."""

    def __init__(self, faults):
        self.keys, self.faults = [], faults

    async def pay(self, amount: int) -> Slip:
        self.keys.append(idempotency_key())
        return Slip(threading.Lock() if len(self.keys) <= self.faults else amount)


async def test_an_unstored_result_is_held_through_timeouts_and_retries_until_supplied(backend):
    till = Till(faults=1)
    flow = act(till.pay).timeout(1).retry(3, on=Exception, delay=0)
    runs = await backend.open(flow)
    with pytest.raises(ResultNotStored, match=r"Slip\.proof") as raised:
        await runs.start("r", 5)

    async def has_timed_out():
        events = await events_of(backend, f"{backend.queue}/r")
        return any(event.HasField("timer_fired_event_attributes") for event in events)

    await eventually(has_timed_out)
    runs = await backend.open(flow)
    with pytest.raises(ResultNotStored):
        await runs.start("r", 5)
    assert [run.state for run in await eventually(runs.runs)] == ["unstored"]
    assert await runs.recover() == {}
    assert await runs.supply_result("r", {"proof": "seen"}) == Finished(Slip("seen"))
    assert till.keys == [raised.value.key]


async def test_another_try_in_a_child_workflow_has_the_same_key(backend):
    till = Till(faults=1)
    flow = rarely(act(till.pay), lambda n: n == 300).map(lambda slips: slips[300])
    runs = await backend.open(flow, list[int])
    with pytest.raises(ResultNotStored, match="item 300"):
        await runs.start("r", ITEMS)
    assert await runs.try_again("r") == Finished(Slip(300))
    assert till.keys == [till.keys[0]] * 2


async def test_the_nth_equal_call_of_an_attempt_gets_the_nth_key(backend):
    till, pay, look = Till(faults=0), call_tool("pay", 5), call_tool("look", 0)
    model = scripted([look, pay, ConnectionError(), pay, pay, respond("done")])
    tools = [tool("pay", "Pay", int, act(till.pay)), tool("look", "Look", int, arr(str))]
    flow = draft(str, "Go", tools=tools).retry(2, on=ConnectionError, delay=0)
    runs = await backend.open(flow, int, Runtime(system_two=model))
    assert await runs.start("r", 0) == Finished("done")
    assert till.keys[0] == till.keys[1] != till.keys[2]


async def test_items_keep_their_keys_when_a_retry_hands_them_to_children(backend):
    till, tries = Till(faults=0), []

    def settle(_: object) -> int:
        tries.append(1)
        return 1 // (len(tries) - 1) // (len(tries) - 2)

    pays = rarely(act(till.pay), lambda n: n == 1)
    runs = await backend.open(
        (pays >> act(settle)).retry(3, on=ZeroDivisionError, delay=0), list[int]
    )
    await runs.start("r", [1, 1, *[0] * 298])  # The first attempt alone fits in place.
    assert list(Counter(till.keys).values()) == [3, 3]


async def test_a_payment_that_was_cut_off_is_seen_through_after_the_deadline(backend):
    keys, begun = [], asyncio.Event()

    async def pay(amount: int) -> int:
        keys.append(idempotency_key())
        begun.set()
        await asyncio.sleep(1.5 if keys[1:] else 600)
        return amount

    backend.takeover = 2
    flow = (pause >> act(pay)).timeout(4).catch(StepTimeout)
    runs = await backend.open(flow)
    (wait,) = (await runs.start("r", 5)).waits
    answering = asyncio.create_task(runs.answer("r", wait.id, True))
    await begun.wait()
    answering.cancel()
    await backend.close()

    async def has_timed_out():
        events = await events_of(backend, f"{backend.queue}/r")
        return any(event.HasField("timer_fired_event_attributes") for event in events)

    await eventually(has_timed_out)
    assert await (await backend.open(flow)).resume("r") == Finished(Right(5))
    assert keys == [keys[0]] * 2


async def test_a_timeout_stops_the_acts_of_child_workflows(backend):
    async def hang(_: int) -> int:
        await asyncio.Event().wait()

    runs = await backend.open(rarely(act(hang)).timeout(1.5).catch(StepTimeout), list[int])
    assert isinstance((await runs.start("r", ITEMS)).value, Left)


async def test_an_act_may_wait_for_a_webhook_that_answers_its_run(backend):
    async def notify(_: int) -> bool:
        (wait,) = await eventually(lambda: runs.waits("r"))
        return await runs.answer("r", wait.id, True) == Waiting(())

    runs = await backend.open(together(act(notify), approve))
    assert await runs.start("r", 0) == Finished((True, True))


async def test_many_answers_are_one_update_and_a_bad_one_stores_none(backend):
    runs = await backend.open(each(approve), list[int])
    waits = (await runs.start("r", list(range(20)))).waits
    answers = {wait.id: wait.input % 2 == 0 for wait in waits}
    with pytest.raises(DecodeError):
        await runs.answer_many("r", answers | {waits[-1].id: "perhaps"})
    assert await runs.waits("r") == waits
    assert await runs.answer_many("r", answers) == Finished([True, False] * 10)
    events = await events_of(backend, f"{backend.queue}/r")
    kind = "workflow_execution_update_accepted_event_attributes"
    assert sum(event.HasField(kind) for event in events) == 1


LEDGER = Key(str, "ledger")


def post(ledger: str, _: object) -> str:
    return ledger


async def test_each_run_has_its_own_tenants_dependencies_on_any_worker(backend):
    def runtime_for(items):
        return Runtime().provide(LEDGER, f"books of {items[0]}") if items[0] else Runtime()

    flow = pause >> rarely(act(post, using=LEDGER)).map(lambda posts: posts[-199])
    runs = await backend.open(flow, list[int], runtime_for)
    waits = [(await runs.start(str(n), [n, *ITEMS[1:]])).waits[0] for n in (7, 8)]
    runs = await backend.open(flow, list[int], runtime_for)
    for wait in waits:
        assert await runs.answer(wait.run, wait.id, True) == Finished(f"books of {wait.run}")
    with pytest.raises(DurableError, match="ledger"):
        await runs.start("unknown", ITEMS)
