"""Runs inside what real services run on: anyio, eager tasks, threads and context variables."""

import asyncio
import contextvars
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import pytest

from agentic import Ledger, Limits, Runtime, act, draft, each, identity, together, wait_for
from agentic.errors import StepTimeout
from agentic.testing import respond, scripted


async def test_an_anyio_scope_gets_its_own_cancellation_back_when_a_timeout_came_first():
    timed_out, release = asyncio.Event(), threading.Event()

    async def notice(_):
        try:
            await asyncio.sleep(30)
        finally:
            timed_out.set()
            await asyncio.to_thread(release.wait)

    async def hang_up(scope):
        await timed_out.wait()
        scope.cancel()
        await asyncio.sleep(0.01)
        release.set()

    async def request():
        with anyio.CancelScope() as scope:
            client = asyncio.create_task(hang_up(scope))
            await Runtime().run(together(act(notice), act(asyncio.sleep)).timeout(0.01), 30)
        await client
        return scope.cancelled_caught

    await asyncio.wait([task := asyncio.create_task(request())])
    assert not task.cancelled() and task.result()


async def test_an_anyio_scope_gets_its_own_cancellation_back_when_cleanup_fails():
    async def fail_on_the_way_out(_):
        try:
            await asyncio.sleep(30)
        finally:
            raise OSError

    async def request():
        with anyio.move_on_after(0.01) as scope:
            await Runtime().run(each(act(fail_on_the_way_out)).catch(OSError), [1, 2])
        return scope.cancelled_caught

    await asyncio.wait([task := asyncio.create_task(request())])
    assert not task.cancelled() and task.result()


async def shrug_off(seconds):
    with suppress(asyncio.CancelledError):  # As `asyncio.wait_for` can, before Python 3.12.
        await asyncio.sleep(seconds)


@pytest.mark.parametrize("stubborn", [time.sleep, shrug_off])
async def test_a_reader_can_leave_during_a_step_that_outlasts_its_cancellation(stubborn):
    log = []

    async def read():
        async with Runtime().stream(act(stubborn) >> act(log.append), 0.2) as events:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.05):
                    [event async for event in events]

    done, _ = await asyncio.wait([asyncio.create_task(read())], timeout=20)
    assert done and log == []


async def test_a_failure_ends_a_run_while_a_thread_answers_a_wait():
    async def fail_the_second(n):
        if n:
            await asyncio.sleep(0.02)
            raise KeyError

    runtime = Runtime(on_wait=lambda _: time.sleep(0.1), limits=Limits(concurrency=1))
    flow = each(act(fail_the_second) >> wait_for(None, "Well?"))
    done, _ = await asyncio.wait([asyncio.create_task(runtime.run(flow, [0, 1]))], timeout=20)
    assert [type(task.exception()) for task in done] == [KeyError]


async def test_a_timeout_is_no_cancellation_after_a_steps_own_task_group_failed():
    async def boom():
        raise KeyError

    async def fan_out(_):
        async with asyncio.TaskGroup() as group:
            group.create_task(boom())

    flow = act(fan_out).retry(2, delay=30).timeout(0.05)
    await asyncio.wait([task := asyncio.create_task(Runtime().run(flow, None))])
    assert not task.cancelled() and isinstance(task.exception(), StepTimeout)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_eager_tasks_do_not_nest_when_many_items_wait():
    items = list(range(2000))

    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        runtime = Runtime(on_wait=approve, limits=Limits(concurrency=2))
        return await runtime.run(each(wait_for(int, "Well?")), items)

    async def approve(wait):
        return await asyncio.sleep(0, wait.input)

    assert asyncio.run(main()) == items


async def test_an_item_that_takes_a_waiting_items_slot_does_not_get_its_context():
    variable, everyone = contextvars.ContextVar("variable", default="caller"), asyncio.Barrier(3)

    async def swap(name):
        before = variable.get()
        variable.set(name)
        return before

    async def approve(wait):
        await everyone.wait()
        return wait.input

    flow = each(identity(str) >> act(swap) >> wait_for(str, "Well?"))
    runtime = Runtime(on_wait=approve, limits=Limits(concurrency=1))
    assert await runtime.run(flow, ["a", "b", "c"]) == ["caller"] * 3


def test_runs_on_several_threads_share_a_runtime_and_a_ledger():
    runtime, ledger = Runtime(system_two=scripted(lambda c: respond(c.input.data))), Ledger()
    flow, interval = each(draft(int, "Echo").named("echo")), sys.getswitchinterval()

    def work(n):
        return runtime.run_sync(flow, [n] * 100, ledger=ledger)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(work, range(8))) == [[n] * 100 for n in range(8)]
    finally:
        sys.setswitchinterval(interval)
    assert ledger.total.calls == ledger.by_step["echo"].calls == 800
