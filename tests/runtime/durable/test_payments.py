"""No crash, retry or failing database repeats a payment that is known to have been made."""

import asyncio
import threading
from dataclasses import make_dataclass
from itertools import count

import pytest

from agentic import Runtime, act, arr, draft, each, identity, or_else, together, tool
from agentic.durable import Finished, idempotency_key
from agentic.errors import DecodeError, DurableError, ResultNotStored, StepTimeout, Unavailable
from agentic.testing import call_tool, respond, scripted
from tests.runtime.durable.kit import (
    Bank,
    Receipt,
    approve,
    approve_all,
    break_writes,
    crash,
    on_journals,
    pause,
    skip_ahead,
)

pytestmark = on_journals


class Till:
    """Its act gives each of `outcomes` in turn, or raises it, and after them a receipt."""

    def __init__(self, *outcomes):
        self.keys, self._outcomes = [], list(outcomes)
        self.pay = act(self._pay)

    async def _pay(self, amount: int) -> Receipt:
        self.keys.append(idempotency_key())
        outcome = self._outcomes.pop(0) if self._outcomes else Receipt(amount)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


def unstorable():
    return Receipt(threading.Lock())


async def states(runs):
    return [run.state for run in await runs.runs()]


async def test_a_result_that_cant_be_stored_holds_the_run_until_it_is_supplied(backend):
    till = Till(unstorable())
    flow = till.pay.retry(3, on=Exception).catch(Exception)
    for _ in range(2):
        runs = await backend.open(flow)
        for call in runs.start("r", 5), runs.resume("r"), runs.result("r"):
            with pytest.raises(ResultNotStored, match=r"act _pay.*Receipt\.amount") as raised:
                await call
            assert (raised.value.run, raised.value.key) == ("r", till.keys[0])
        assert await states(runs) == ["unstored"] and await runs.recover() == {}
    with pytest.raises(DecodeError):
        await runs.supply_result("r", {"amount": "five"})
    assert (await runs.supply_result("r", {"amount": 4})).value.value == Receipt(4)
    with pytest.raises(DurableError, match="no act of the run"):
        await runs.supply_result("r", {"amount": 3})
    assert len(till.keys) == 1


async def test_another_try_is_one_more_with_the_same_key(backend):
    till = Till(unstorable(), unstorable())
    runs = await backend.open(till.pay)
    for call in runs.start("r", 5), runs.try_again("r"), runs.resume("r"):
        with pytest.raises(ResultNotStored):
            await call
    assert await runs.try_again("r") == Finished(Receipt(5))
    assert till.keys == [till.keys[0]] * 3


async def test_each_of_several_unstored_results_is_supplied_by_its_key(backend):
    keys, both = {}, threading.Barrier(2)

    def pay(amount: int) -> Receipt:
        keys[amount] = idempotency_key()
        both.wait(30)
        return unstorable()

    runs = await backend.open(each(act(pay)), list[int])
    with pytest.raises(ResultNotStored):
        await runs.start("r", [1, 2])
    with pytest.raises(DurableError, match=f"by its key.*{keys[2]}"):
        await runs.supply_result("r", Receipt(1))
    with pytest.raises(ResultNotStored, match=keys[1]):
        await runs.supply_result("r", Receipt(2), key=keys[2])
    assert await runs.supply_result("r", Receipt(1)) == Finished([Receipt(1), Receipt(2)])


async def test_an_act_whose_intent_cant_be_written_doesnt_start(backend):
    bank, writes = Bank(), count()
    runs = await backend.open(bank.pay.catch(Exception))
    break_writes(runs, lambda: next(writes) == 1 and "before")
    with pytest.raises(DurableError, match="away"):
        await runs.start("r", 5)
    assert bank.paid == [] and await states(runs) == ["interrupted"]


async def test_a_result_that_the_database_wouldnt_take_is_stored_once_it_does(backend):
    bank, is_away = Bank(), True
    runs = await backend.open(bank.pay >> pause)
    break_writes(runs, lambda: bank.paid and is_away and "before")
    with pytest.raises(ResultNotStored, match="away"):
        await runs.start("r", 5)
    assert isinstance((await runs.recover())["r"], ResultNotStored)
    assert await states(runs) == ["unstored"]
    is_away = False
    assert (await runs.recover())["r"].waits[0].input["amount"] == 5
    assert bank.paid == [5]


@pytest.mark.parametrize("watched", [False, True])
async def test_no_step_or_observer_sees_a_result_that_is_not_committed(backend, watched):
    bank, committed = Bank(), []

    def look(seen):
        if bank.paid:
            committed.append(len(writes) >= 3)  # The run, the intent, and then the result.
        return seen

    flow = bank.pay if watched else bank.pay.map(look)
    runs = await backend.open(flow, int, Runtime(observers=[look] * watched))
    writes = []
    break_writes(runs, lambda: writes.append(1))
    await runs.start("r", 5)
    assert committed and all(committed)


async def test_an_act_that_follows_another_costs_one_commit(backend):
    async def add(number: int) -> int:
        return number + 1

    runs, writes = await backend.open(act(add) >> act(add).retry(2) >> act(add).named("last")), []
    break_writes(runs, lambda: writes.append(1))
    assert await runs.start("r", 0) == Finished(3)
    assert len(writes) == 6


@pytest.mark.parametrize("is_durable", [True, False])
async def test_the_nth_equal_call_of_an_attempt_gets_the_nth_key(backend, is_durable):
    till, pay, wait = Till(), call_tool("pay", 500), call_tool("ask", 0)
    script = [pay, pay, Unavailable("503"), wait, call_tool("pay", 7), pay + pay + pay, respond("")]
    tools = [tool("pay", "Pay", int, till.pay.retry(2)), tool("ask", "Ask", int, approve)]
    flow = draft(str, "Refund", tools=tools).retry(2, delay=0)
    runtime = Runtime(system_two=scripted(script), on_wait=lambda _: True)
    if is_durable:
        await (await backend.open(flow, int, runtime)).start("r", 0)
        await approve_all(await backend.open(flow, int, runtime), "r")
    else:
        await runtime.run(flow, 0)
    assert till.keys[3:5] == till.keys[:2] and len(set(till.keys)) == 4


async def test_a_finished_agents_payment_keeps_its_key_in_a_retry_that_is_added_later(backend):
    till, mail = Till(), Till(OSError(), OSError())
    runtime = Runtime(system_two=scripted([call_tool("pay", 5), respond(1)] * 2))
    flow = draft(int, "Refund", tools=[tool("pay", "Pay", int, till.pay)]) >> mail.pay
    with pytest.raises(OSError):
        await (await backend.open(flow, int, runtime)).start("r", 0)
    mended = await backend.open(flow.retry(2, on=OSError, delay=0), int, runtime)
    assert await mended.resume("r") == Finished(Receipt(1))
    assert till.keys == [till.keys[0]] * 2 and mail.keys == [mail.keys[0]] * 3


async def test_a_retry_keeps_its_keys_past_a_new_optional_field(backend):
    keys = []

    def flow(*added):
        order = make_dataclass("Order", [("cents", int), *added])

        def pay(_: object) -> int:
            keys.append(idempotency_key())
            return 0

        failing = pause >> arr(order) >> act(pay) >> arr(lambda n: 1 // n)
        return each(failing.retry(2, on=ArithmeticError, delay=0).catch(ArithmeticError))

    runs = await backend.open(flow(), list[int])
    first, _ = (await runs.start("r", [5, 5])).waits
    await runs.answer("r", first.id, True)
    runs = await backend.open(flow(("note", str, "")), list[int])
    while await approve_all(runs, "r"):
        pass
    assert sorted(map(keys.count, keys)) == [2] * 4


async def crashed_after_approval(backend, body, seconds=1000):
    timed = (pause >> body).timeout(seconds)
    runs = await backend.open(or_else(timed, arr(lambda _: "expired"), on=StepTimeout))
    await runs.start("r", 5)
    await crash(approve_all(runs, "r"))
    return runs


async def test_a_payment_that_had_begun_is_seen_through_after_the_deadline(backend, monkeypatch):
    till = Till(asyncio.CancelledError())
    runs = await crashed_after_approval(backend, till.pay.timeout(60).map(str))
    skip_ahead(monkeypatch, 2000)
    assert await runs.recover() == {"r": Finished("Receipt(amount=5)")}
    assert till.keys == [till.keys[0]] * 2


async def test_nothing_new_starts_after_the_deadline(backend, monkeypatch):
    till, bank = Till(asyncio.CancelledError()), Bank()
    runs = await crashed_after_approval(backend, till.pay.map(lambda r: r.amount) >> bank.pay)
    skip_ahead(monkeypatch, 2000)
    assert await runs.resume("r") == Finished("expired")
    assert (len(till.keys), bank.paid) == (2, [])


async def test_a_failure_of_the_act_that_is_seen_through_is_the_flows(backend, monkeypatch):
    till = Till(asyncio.CancelledError(), OSError("down"), KeyError("declined"))
    runs = await crashed_after_approval(backend, till.pay.catch(KeyError))
    skip_ahead(monkeypatch, 2000)
    with pytest.raises(OSError, match="down"):
        await runs.resume("r")
    assert (await runs.resume("r")).value.value.args == ("declined",)


async def test_a_deadline_that_passes_during_recovery_waits_for_the_act(backend, monkeypatch):
    tries = count()

    async def pay(amount: int) -> int:
        match next(tries):
            case 0:
                raise asyncio.CancelledError
            case 1:
                await asyncio.Event().wait()
        return amount

    runs = await crashed_after_approval(backend, together(act(pay), identity(int)))
    skip_ahead(monkeypatch, 999.5)
    assert await runs.resume("r") == Finished((5, 5))
