"""No effect is repeated, lost or started by the thousand under default settings."""

import asyncio
import functools
import itertools
import operator
import threading
import time
from dataclasses import dataclass
from unittest.mock import Mock

import pytest
from pydantic import BaseModel

from agentic import (
    Key,
    Ledger,
    Left,
    Limits,
    Right,
    Runtime,
    act,
    arr,
    ask,
    choose,
    draft,
    each,
    identity,
    or_else,
    repeat_until,
    together,
    tool,
    wait_for,
    yes_no,
)
from agentic.errors import BudgetSpent, FlowError, StepTimeout, TooManyToolCalls
from agentic.testing import call_tool, respond, scripted

MANY = 1000
forever = repeat_until(lambda _: False, identity(object))
never_acts = identity(int).branch(lambda _: True) >> choose(act(print), arr(abs))
PURE_TAILS = {
    "each": each(arr(abs)),
    "nested each": arr(lambda items: [items] * 3) >> each(each(arr(abs))).map(lambda all: all[0]),
    "loop": arr(lambda _: []) >> repeat_until(lambda xs: len(xs) == MANY, arr(lambda xs: [*xs, 0])),
    "inner timeouts": each(arr(abs).timeout(30)),
    "inner timeout that passes": or_else(forever.timeout(0.02), identity(object)),
    "retry": arr(lambda _: 1 / 0).retry(2).catch(ZeroDivisionError).map(lambda _: [0] * MANY),
    "acts in untaken branches": each(never_acts),
}


@pytest.mark.parametrize("tail", PURE_TAILS.values(), ids=PURE_TAILS)
@pytest.mark.parametrize("in_branches", [False, True])
async def test_a_slow_payment_is_made_once_however_much_pure_work_follows(tail, in_branches):
    payments = []

    def pay(count):
        payments.append(count)
        time.sleep(0.15)
        return [0] * count

    body = act(pay) >> tail
    if in_branches:
        body = together(body, act(lambda _: time.sleep(0.15))).map(lambda pair: pair[0])
    flow = body.timeout(0.05).retry(3)
    assert await Runtime().run(flow, MANY) == [0] * MANY
    async with Runtime().stream(flow, MANY) as events:
        assert [event async for event in events][-1].value == [0] * MANY
    assert payments == [MANY] * 2


@pytest.mark.parametrize("item", [arr(abs), never_acts], ids=["in turn", "side by side"])
async def test_a_quick_payment_is_made_once_if_time_runs_out_in_the_pure_work_after_it(item):
    payments = []

    async def pay(count):
        payments.append(count)
        return list(range(count))

    slow_item = arr(lambda n: time.sleep(0.0002) or n) >> item
    flow = (act(pay) >> each(slow_item)).timeout(0.02).retry(3)
    assert await Runtime().run(flow, MANY) == list(range(MANY))
    assert payments == [MANY]


async def test_an_effect_after_such_pure_work_still_times_out():
    sent = []
    flow = act(lambda n: time.sleep(0.1) or [0] * n) >> each(arr(abs)) >> each(act(sent.append))
    with pytest.raises(StepTimeout):
        await Runtime().run(flow.timeout(0.02), MANY)
    assert sent == []


async def test_a_timeout_stops_pure_work_that_follows_no_act_of_its_own():
    flow = act(abs) >> together(forever.timeout(0.02), act(abs))
    with pytest.raises(StepTimeout):
        await Runtime().run(flow, 1)


@pytest.mark.parametrize("body", [act(abs) >> forever, together(act(abs) >> forever, act(abs))])
async def test_a_budget_a_sibling_and_a_cancellation_stop_pure_work_past_its_timeout(body):
    async def fail(_):
        await asyncio.sleep(0.2)
        raise KeyError

    flow = body.timeout(0.05)
    with pytest.raises(BudgetSpent):
        await Runtime(limits=Limits(seconds=0.2)).run(flow, 1)
    with pytest.raises(KeyError):
        await Runtime().run(together(flow, act(fail)), 1)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Runtime().run(flow, 1), 0.2)


@pytest.mark.parametrize("threads", [0, 1, 3])
async def test_an_act_is_reported_as_failed_only_if_it_never_runs(monkeypatch, threads):
    paid, started, start = [], itertools.count(), threading.Thread.start

    def scarce(thread):
        if next(started) >= threads:
            raise RuntimeError("can't start new thread")
        start(thread)

    def pay(item):
        time.sleep(0.01)
        paid.append(item)
        return item

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", scarce)
        outcomes = await Runtime().run(each(act(pay).catch(RuntimeError)), list(range(20)))
    await Runtime().run(act(time.sleep), 0.3)  # By now a thread has met all that was queued.
    assert any(isinstance(outcome, Left) for outcome in outcomes)
    assert sorted(paid) == [outcome.value for outcome in outcomes if isinstance(outcome, Right)]


async def test_open_waits_hold_no_thread_that_an_act_or_another_wait_needs():
    asked, answered = [], threading.Event()

    def person(wait):
        asked.append(wait.input)
        return answered.wait(60)

    waits = Runtime(on_wait=person).run(each(wait_for(bool, "Well?")), list(range(600)))
    waiting = asyncio.create_task(waits)
    try:
        async with asyncio.timeout(30):
            while len(asked) < 600:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        assert await Runtime().run(act(abs).timeout(30), -1) == 1
    finally:
        answered.set()
    assert await waiting == [True] * 600


async def test_an_answer_from_a_thread_after_the_deadline_does_not_count():
    too_late = threading.Event()
    runtime = Runtime(on_wait=lambda _: too_late.wait(60))
    with pytest.raises(StepTimeout):
        await runtime.run(wait_for(bool, "Pay it?").timeout(0.02), None)
    too_late.set()


def paying_agent(calls):
    paid = []
    turn = functools.reduce(operator.add, [call_tool("pay", 5)] * calls)
    agent = draft(str, "Refund", tools=[tool("pay", "Pay", int, arr(paid.append))])
    return agent, scripted([turn, respond("done")]), paid


async def test_a_turn_with_too_many_tool_calls_runs_none_and_is_counted():
    agent, model, paid = paying_agent(257)
    ledger = Ledger()
    with pytest.raises(TooManyToolCalls, match=r"257 tool calls.*tool_calls_per_turn=256"):
        await Runtime(system_two=model).run(agent, None, ledger=ledger)
    assert (paid, ledger.total.calls) == ([], 1)


@pytest.mark.parametrize(("calls", "limits"), [(256, {}), (300, {"tool_calls_per_turn": None})])
async def test_a_turn_within_the_limit_runs_all_its_calls(calls, limits):
    agent, model, paid = paying_agent(calls)
    assert await Runtime(system_two=model, limits=Limits(**limits)).run(agent, None) == "done"
    assert len(paid) == calls


def two(order, amount): ...
async def none(): ...
def keyword(order, *, amount): ...


@dataclass
class Pair:
    first: int
    second: int

    def method(self, order, amount): ...


class Named(BaseModel):
    name: str


class Parsed(Named):
    def __init__(self, line):
        super().__init__(name=line)


@pytest.mark.parametrize(
    "build",
    [
        lambda: act(two),
        lambda: act(none),
        lambda: act(keyword),
        lambda: act(Pair(1, 2).method),
        lambda: act(functools.partial(two, 1, 2)),
        lambda: act(abs, using=Key(int)),
        lambda: arr(Pair),
        lambda: arr(Named),
        lambda: identity(int).map(two),
        lambda: identity(int).branch(lambda: True),
        lambda: repeat_until(two, identity(int)),
        lambda: together(arr(abs), arr(abs), arr(abs)).named("three").into(Pair),
        lambda: identity(int).alongside(arr(abs)).into(lambda only: only),
        lambda: yes_no("Well?").map(two),
        lambda: ask(yes_no("A?"), yes_no("B?"), yes_no("C?")).into(Pair),
    ],
)
def test_a_function_that_cannot_take_its_input_is_refused_when_the_flow_is_built(build):
    with pytest.raises(FlowError, match="can't take that"):
        build()


@functools.wraps(two)
def injected(order):
    return order


@pytest.mark.parametrize(
    "function",
    [injected, functools.partial(two, amount=1), lambda *given: 0, lambda a, b=1: a, str, Parsed],
)
async def test_any_function_that_can_take_one_input_is_a_step(function):
    assert await Runtime().run(act(function), "a") == function("a")
    assert await Runtime().run(act(Mock(return_value=3)), "a") == 3
