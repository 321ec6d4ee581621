"""Calling a function that may block."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Thread
from typing import TypeVar
from weakref import WeakKeyDictionary

from agentic.runtime.cancellation import checkpoint, defer_cancel, wait_shielded

A = TypeVar("A")

# asyncio's own pool has a few threads more than the machine has cores, which would cap an `each`
# far below its limit and starve the host's name lookups. Threads start only as they are needed.
_MAX_THREADS = 512
_pools: WeakKeyDictionary[asyncio.AbstractEventLoop, ThreadPoolExecutor] = WeakKeyDictionary()


async def in_thread(function: Callable[..., object], *arguments: object) -> object:
    """Call `function` in a thread. Once it has started, a cancellation waits for it."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _pools[loop] = ThreadPoolExecutor(_MAX_THREADS, "agentic")
    ended = asyncio.Event()
    call = submit(_pools[loop].submit, partial(function, *arguments))
    call.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
    cancellation = await wait_shielded(ended, call.cancel)
    if cancellation and call.cancelled():
        raise cancellation
    defer_cancel(cancellation)
    result = call.result()
    if not inspect.isawaitable(result):
        return result
    # A lambda or a decorator hid an async function, whose work has not begun.
    if cancellation and inspect.iscoroutine(result):
        result.close()
    checkpoint()
    return await result


async def in_own_thread(function: Callable[[], object]) -> object:
    """Call `function`, which may block for days, in a new thread. A cancellation abandons it."""

    def start(work: Callable[[], None]) -> None:
        Thread(target=work, name="agentic-wait", daemon=True).start()

    call = submit(start, function)
    # asyncio's futures refuse a `StopIteration`, so the outcome is read from `call` itself.
    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()
    call.add_done_callback(lambda _: ended.set_result(None))
    await asyncio.wrap_future(ended)
    result = call.result()
    return await result if inspect.isawaitable(result) else result


def submit(start: Callable[[Callable[[], None]], object], function: Callable[[], A]) -> Future[A]:
    """Have `start` run `function` on a thread. If this raises, `function` never runs."""
    call: Future[A] = Future()
    context = contextvars.copy_context()

    def work() -> None:
        if call.set_running_or_notify_cancel():
            try:
                call.set_result(context.run(function))
            except BaseException as error:
                call.set_exception(error)

    try:
        start(work)
    except (RuntimeError, MemoryError):
        # An executor queues the work before it starts a thread, so another thread may take it.
        if call.cancel():
            raise
    return call
