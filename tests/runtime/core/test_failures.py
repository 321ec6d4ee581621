import asyncio
import copy
import pickle
import re
import time

import pytest

from agentic import (
    Left,
    Limits,
    Right,
    Runtime,
    act,
    arr,
    ask,
    draft,
    each,
    identity,
    judge,
    or_else,
    other_failures,
    repeat_until,
    together,
    yes_no,
)
from agentic.errors import BudgetSpent, Fault, FlowError, PreflightError, RateLimited, StepTimeout
from agentic.testing import always_yes, respond, scripted

HANDLERS = {
    "catch": lambda flow: flow.catch(Exception),
    "retry": lambda flow: flow.retry(3),
    "or_else": lambda flow: or_else(flow, identity(object)),
}


def flaky(failures, error=ConnectionError):
    calls = []

    async def call(value):
        calls.append(value)
        if len(calls) <= failures:
            raise error(len(calls))
        return "ok"

    return act(call), calls


async def test_one_bad_item_does_not_sink_an_each():
    results = await Runtime().run(each(arr(int).catch(ValueError)), ["1", "x", "3"])
    assert [type(result) for result in results] == [Right, Left, Right]
    assert isinstance(results[1].value, ValueError) and results[2] == Right(3)


async def test_catch_lets_other_errors_through():
    with pytest.raises(ValueError):
        await Runtime().run(arr(int).catch((KeyError, OSError)), "x")


async def test_retry_stops_at_the_first_success():
    flow, calls = flaky(2)
    assert await Runtime().run(flow.retry(5, delay=0.001), "in") == "ok"
    assert calls == ["in"] * 3


async def test_retry_raises_the_last_failure_with_its_attempt():
    flow, _ = flaky(9)
    with pytest.raises(ConnectionError, match="3") as caught:
        await Runtime().run(flow.named("call").retry(3), None)
    assert caught.value.__notes__ == ["in step call [attempt 2]"]


async def test_retry_leaves_errors_that_it_was_not_asked_about():
    flow, calls = flaky(1, KeyError)
    with pytest.raises(KeyError):
        await Runtime().run(flow.retry(3, on=ConnectionError), None)
    assert len(calls) == 1


async def test_or_else_gives_the_fallback_the_same_input():
    assert await Runtime().run(or_else(arr(int), arr(len)), "four") == 4
    assert await Runtime().run(or_else(arr(int), arr(len)), "12") == 12


async def test_a_failed_fallback_keeps_the_first_failure():
    with pytest.raises(KeyError) as caught:
        await Runtime().run(or_else(arr(int), flaky(1, KeyError)[0]), "x")
    assert [type(error) for error in other_failures(caught.value)] == [ValueError]


def at_once(*errors):
    """A flow whose branches all fail, the later ones as they are cancelled."""

    async def fail(index):
        try:
            await asyncio.sleep(30 if index else 0)
        finally:
            raise errors[index]

    return arr(lambda _: range(len(errors))) >> each(act(fail))


@pytest.mark.parametrize(
    "handler",
    [
        lambda flow: flow.catch(KeyError),
        lambda flow: flow.retry(2, on=KeyError),
        lambda flow: or_else(flow, identity(object), on=KeyError),
        lambda flow: together(flow, act(asyncio.sleep)).catch(KeyError),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
async def test_no_handler_swallows_a_failure_beside_the_one_that_it_names(handler, order):
    named, bug = KeyError(), OSError()
    with pytest.raises(OSError) as caught:
        await Runtime().run(handler(at_once(*order([named, bug]))), 30)
    assert other_failures(caught.value) == (named,)
    assert caught.value.__context__ is not named


@pytest.mark.parametrize("order", [list, reversed])
async def test_handlers_that_name_every_failure_between_them_handle_them(order):
    flow = at_once(*order([KeyError(), OSError()]))
    assert type(await Runtime().run(flow.catch((KeyError, OSError)), None)) is Left
    assert type((await Runtime().run(flow.catch(KeyError).catch(OSError), None)).value) is OSError


async def test_a_failure_that_a_fallback_took_over_from_is_not_raised_again():
    flow = or_else(arr(int), flaky(1, KeyError)[0]).catch(KeyError)
    assert type(await Runtime().run(flow, "x")) is Left


@pytest.mark.parametrize("shared", [OSError("down"), RateLimited("down")])
async def test_an_exception_that_many_runs_raise_tells_of_the_latest_alone(shared):
    for n in range(20):
        beside = KeyError(f"secret {n}")
        with pytest.raises(type(shared)):
            await Runtime().run(at_once(shared, beside).named(f"run {n}"), None)
    told = f"{shared} {shared.__notes__}"
    assert other_failures(shared) == (beside,)
    assert set(re.findall(r"(?:run|secret) (\d+)", told)) == {"19"}


async def test_a_failure_in_a_nested_run_names_the_steps_of_both_runs():
    async def delegate(text):
        return await Runtime().run(arr(int).named("inner"), text)

    with pytest.raises(ValueError) as caught:
        await Runtime().run(act(delegate).named("outer"), "x")
    assert caught.value.__notes__ == ["in step inner", "in step outer"]


async def hidden(value):
    return False


@pytest.mark.parametrize(
    "flow",
    [
        arr(lambda n: hidden(n)),
        identity(int).map(lambda n: hidden(n)).map(bool),
        identity(int).branch(lambda n: hidden(n)),
        repeat_until(lambda n: hidden(n), identity(int)),
        judge(yes_no("").map(lambda answer: hidden(answer))),
        judge(ask(yes_no(""), yes_no("")).into(lambda a, b: hidden(a))),
    ],
)
@pytest.mark.parametrize("observers", [(), (id,)])
async def test_an_async_function_hidden_in_a_pure_step_is_an_error(flow, observers):
    with pytest.raises(FlowError, match=r"`hidden` is async: use `act"):
        await Runtime(system_one=always_yes(), observers=observers).run(flow, 1)


async def test_a_timeout_names_its_step_and_is_a_timeout_error():
    flow = act(asyncio.sleep).timeout(0.01).named("nap")
    with pytest.raises(TimeoutError, match=r"nap: no result after 0\.01 s"):
        await Runtime().run(flow, 30)


async def test_a_steps_own_timeout_error_is_not_mistaken_for_ours():
    with pytest.raises(TimeoutError) as caught:
        await Runtime().run(flaky(1, TimeoutError)[0].timeout(30), None)
    assert not isinstance(caught.value, StepTimeout)


async def test_an_inner_catch_does_not_take_an_outer_timeout():
    with pytest.raises(StepTimeout):
        await Runtime().run(act(asyncio.sleep).timeout(30).catch(Exception).timeout(0.01), 30)


@pytest.mark.parametrize(
    ("shape", "result"),
    [
        (lambda pay: pay, "paid"),
        (lambda pay: pay.named("pay").map(str.upper), "PAID"),
        (lambda pay: identity(int).alongside(pay), (1, "paid")),
        (lambda pay: together(pay, act(lambda _: time.sleep(0.3))), ("paid", None)),
        (lambda pay: pay.timeout(0.1), "paid"),
    ],
)
async def test_a_slow_payment_is_never_made_twice(shape, result):
    payments = []

    def pay(amount):
        payments.append(amount)
        time.sleep(0.3)
        return "paid"

    flow = shape(act(pay)).timeout(0.15).retry(3) >> act(lambda value: asyncio.sleep(0, value))
    assert await Runtime().run(flow, 1) == result
    assert payments == [1]


async def test_no_effect_starts_after_a_timeout_that_a_thread_outlasted():
    log = []
    flow = act(time.sleep) >> together(act(log.append), act(log.append))
    with pytest.raises(StepTimeout):
        await Runtime().run(flow.timeout(0.01), 0.1)
    assert log == []


@pytest.mark.parametrize("handler", HANDLERS.values(), ids=HANDLERS)
@pytest.mark.parametrize("cleanup_fails", [False, True])
async def test_no_handler_swallows_a_cancellation(handler, cleanup_fails):
    log, started = [], asyncio.Event()

    async def work(_):
        log.append("work")
        started.set()
        try:
            await asyncio.sleep(30)
        finally:
            if cleanup_fails:
                raise OSError("cleanup")

    run = asyncio.create_task(Runtime().run(handler(act(work)) >> act(log.append), None))
    await started.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert log == ["work"]


@pytest.mark.parametrize("handler", HANDLERS.values(), ids=HANDLERS)
async def test_no_handler_swallows_a_spent_budget(handler):
    runtime = Runtime(system_two=scripted([respond("a")]), limits=Limits(calls=1))
    with pytest.raises(BudgetSpent):
        await runtime.run(handler(draft(str, "One") >> draft(str, "Two")), None)


async def test_a_failure_inside_a_steps_own_task_group_can_be_caught():
    async def boom():
        raise KeyError

    async def fan_out(_):
        async with asyncio.TaskGroup() as group:
            group.create_task(boom())

    flow = act(fan_out).catch(ExceptionGroup) >> act(lambda result: type(result))
    assert await asyncio.create_task(Runtime().run(flow, None)) is Left


@pytest.mark.parametrize(
    "error",
    [RateLimited("slow", provider="p", status=429), PreflightError([Fault("step", "problem")])],
)
def test_errors_cross_process_boundaries_whole(error):
    for clone in copy.copy(error), pickle.loads(pickle.dumps(error)):
        assert (type(clone), str(clone), vars(clone)) == (type(error), str(error), vars(error))
