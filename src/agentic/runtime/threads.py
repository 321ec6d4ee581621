"""Calling a function that may block."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

from agentic.runtime.cancellation import checkpoint, owe, wait_out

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
    call = _pools[loop].submit(contextvars.copy_context().run, function, *arguments)
    call.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
    cancellation = await wait_out(ended, call.cancel)
    if cancellation and call.cancelled():
        raise cancellation
    owe(cancellation)
    result = call.result()
    if not inspect.isawaitable(result):
        return result
    # A lambda or a decorator hid an async function, whose work has not begun.
    if cancellation and inspect.iscoroutine(result):
        result.close()
    checkpoint()
    return await result
