import asyncio
import contextvars
import threading
import tracemalloc
from dataclasses import dataclass

import pytest

from agentic import (
    Limits,
    Runtime,
    act,
    arr,
    each,
    identity,
    other_failures,
    repeat_until,
    split,
    together,
    wait_for,
)
from agentic.errors import ConfigError, StepTimeout


class OutOfStock(Exception):
    pass


class Gauge:
    def __init__(self):
        self.now = self.peak = 0

    async def hold(self, value):
        self.now += 1
        self.peak = max(self.peak, self.now)
        await asyncio.sleep(0.001)
        self.now -= 1
        return value


def lingering(log):
    async def linger(value):
        try:
            await asyncio.sleep(30)
            log.append("wrote")
        finally:
            await asyncio.sleep(0.02)
            log.append("cleaned up")

    return act(linger)


def failing(error, after=0.0):
    async def fail(value):
        await asyncio.sleep(after)
        raise error

    return act(fail)


@pytest.mark.parametrize("count", [0, 1, 3, 64])
async def test_each_keeps_input_order_when_items_finish_in_reverse(count):
    done = [asyncio.Event() for _ in range(count + 1)]
    done[count].set()

    async def after_the_next(n):
        await done[n + 1].wait()
        done[n].set()
        return n * 10

    items = list(range(count))
    assert await Runtime().run(each(act(after_the_next)), items) == [n * 10 for n in items]


@pytest.mark.parametrize(("limits", "peak"), [(Limits(), 64), (Limits(concurrency=5), 5)])
async def test_each_runs_as_many_items_at_once_as_the_limit_allows(limits, peak):
    gauge = Gauge()
    await Runtime(limits=limits).run(each(act(gauge.hold)), list(range(200)))
    assert gauge.peak == peak


async def test_a_concurrency_of_one_runs_everything_in_order():
    log = []

    def logged(name):
        async def step(value):
            log.append(f"{name}{value}")
            await asyncio.sleep(0)
            log.append(f"/{name}{value}")

        return act(step)

    flow = each(together(logged("a"), logged("b")))
    await Runtime(limits=Limits(concurrency=1)).run(flow, [1, 2])
    assert log == ["a1", "/a1", "b1", "/b1", "a2", "/a2", "b2", "/b2"]


async def test_branches_really_overlap():
    both = asyncio.Barrier(2)

    async def meet(value):
        await both.wait()
        return value

    assert await Runtime().run(split(act(meet), act(meet)), (1, 2)) == (1, 2)


async def test_a_failure_cancels_its_sibling_and_waits_for_its_finally():
    log = []
    with pytest.raises(OutOfStock):
        await Runtime().run(together(lingering(log), failing(OutOfStock())), None)
    assert log == ["cleaned up"]


async def test_a_second_failure_further_out_does_not_break_into_a_finally():
    log = []
    inner = together(lingering(log), failing(OutOfStock()))
    with pytest.raises((OutOfStock, KeyError)) as caught:
        await Runtime().run(together(inner, failing(KeyError(), after=0.005)), None)
    assert log == ["cleaned up"]
    assert {type(e) for e in (caught.value, *other_failures(caught.value))} == {
        OutOfStock,
        KeyError,
    }


async def test_the_users_exception_arrives_as_itself_and_names_its_step():
    async def reserve(n):
        if n == 7:
            raise OutOfStock(n)

    flow = each(each(act(reserve).named("reserve"))).named("orders")
    with pytest.raises(OutOfStock) as caught:
        await Runtime().run(flow, [[1, 2], [6, 5, 7]])
    assert caught.value.__notes__ == ["in step orders > reserve [item 1, item 2]"]


async def test_failures_beside_the_first_are_attached():
    async def fail_on_the_way_out(n):
        try:
            await asyncio.sleep(30 if n else 0)
        finally:
            raise OutOfStock(n)

    with pytest.raises(OutOfStock) as caught:
        await Runtime().run(each(act(fail_on_the_way_out)), list(range(20)))
    assert caught.value.args == (0,)
    assert sorted(e.args[0] for e in other_failures(caught.value)) == list(range(1, 20))
    assert "also failed: OutOfStock: 1 in step" in caught.value.__notes__[1]
    assert len(caught.value.__notes__) == 12


async def test_a_frozen_exception_still_arrives_as_itself():
    @dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    with pytest.raises(Frozen) as caught:
        await Runtime().run(each(failing(Frozen(1)).named("f")), [1, 2])
    assert "in step f [item 0]" in caught.value.__notes__


async def test_cancelling_a_run_cleans_up_every_branch_even_when_cancelled_twice():
    log = []
    run = asyncio.create_task(Runtime().run(each(each(lingering(log))), [[1, 2], [3, 4]]))
    await asyncio.sleep(0.01)
    run.cancel()
    await asyncio.sleep(0.005)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert log == ["cleaned up"] * 4


async def test_a_step_that_cancels_itself_leaves_no_hole_in_the_results():
    with pytest.raises(asyncio.CancelledError):
        await Runtime().run(each(failing(asyncio.CancelledError())), [1, 2])


async def test_a_handled_failure_leaves_the_callers_task_uncancelled():
    await Runtime().run(each(failing(OutOfStock())).catch(OutOfStock), [1, 2])
    assert asyncio.current_task().cancelling() == 0


async def test_a_sync_act_runs_in_a_thread_with_the_callers_context_and_arr_runs_inline():
    variable = contextvars.ContextVar("variable")
    variable.set("mine")

    def where(_):
        return threading.get_ident(), variable.get()

    in_act, in_arr = await Runtime().run(together(act(where), arr(where)), None)
    assert in_arr == (threading.get_ident(), "mine")
    assert in_act[0] != threading.get_ident() and in_act[1] == "mine"


async def test_an_item_never_sees_a_context_variable_that_another_item_set():
    variable = contextvars.ContextVar("variable")
    variable.set("the caller's")

    async def read_and_set(n):
        seen = variable.get()
        variable.set(n)
        return seen

    assert await Runtime().run(each(act(read_and_set)), list(range(200))) == ["the caller's"] * 200


async def test_sync_acts_are_as_concurrent_as_async_ones():
    everyone = threading.Barrier(64, timeout=30)
    assert len(await Runtime().run(each(act(lambda _: everyone.wait())), [0] * 64)) == 64


async def test_an_act_may_hide_its_async_function_in_a_lambda():
    assert await Runtime().run(act(lambda n: asyncio.sleep(0, n + 1)), 1) == 2


async def test_cancellation_waits_for_a_thread_and_starts_nothing_after_it():
    started, release, log = threading.Event(), threading.Event(), []

    def slow(_):
        started.set()
        release.wait()
        log.append("finished")

    run = asyncio.create_task(Runtime().run(act(slow) >> act(log.append), None))
    await asyncio.to_thread(started.wait)
    run.cancel()
    await asyncio.sleep(0.01)
    assert not run.done()
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert log == ["finished"]


async def test_nesting_never_deadlocks_on_the_limit():
    flow = each(each(together(act(Gauge().hold), act(Gauge().hold))))
    result = await Runtime(limits=Limits(concurrency=2)).run(flow, [[1] * 3] * 3)
    assert result == [[(1, 1)] * 3] * 3


async def test_one_flow_serves_many_runs_at_once():
    flow, runtime = act(Gauge().hold).map(lambda n: n * 2), Runtime()
    results = await asyncio.gather(*(runtime.run(flow, n) for n in range(100)))
    assert results == [n * 2 for n in range(100)]


async def test_a_long_each_needs_little_more_memory_than_its_results():
    async def same(value):
        return value

    items = [None] * 100_000
    tracemalloc.start()
    try:
        assert await Runtime().run(each(act(same)), items) == items
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * 8 * len(items)


async def test_work_that_never_suspends_still_lets_a_timeout_fire():
    forever = repeat_until(lambda n: n < 0, arr(lambda n: n + 1))
    with pytest.raises(StepTimeout):
        await Runtime().run(forever.timeout(0.01), 0)


async def test_waiting_items_hold_no_slot_and_come_back_within_the_limit():
    everyone, gauge = asyncio.Barrier(30), Gauge()

    async def approve(wait):
        await everyone.wait()
        return wait.input

    flow = each(each(identity(int) >> wait_for(int, "Well?") >> act(gauge.hold)))
    runtime = Runtime(on_wait=approve, limits=Limits(concurrency=2))
    items = [[1, 2, 3]] * 10
    assert await runtime.run(flow, items) == items
    assert gauge.peak <= 4


async def test_a_wait_that_times_out_gives_its_slot_back():
    async def never(wait):
        await asyncio.sleep(30)

    flow = each(wait_for(int, "Well?").timeout(0.01).catch(TimeoutError))
    results = await Runtime(on_wait=never, limits=Limits(concurrency=2)).run(flow, [0] * 9)
    assert [type(result.value) for result in results] == [StepTimeout] * 9


async def test_run_sync_inside_a_loop_says_to_await():
    with pytest.raises(ConfigError, match="await runtime"):
        Runtime().run_sync(identity(int), 1)
