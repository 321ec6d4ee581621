"""Running a command's async part."""

import asyncio
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable
from contextlib import ExitStack, contextmanager, suppress
from queue import Queue
from typing import TypeVar

A = TypeVar("A")

_READ_AHEAD = 64


def run_async(command: Awaitable[None]) -> None:
    """As `asyncio.run`, but the loop wakes for a Ctrl-C that reaches another thread."""

    async def awake_to_signals() -> None:
        if sys.platform != "win32":
            # Once a loop has a handler for any signal, it wakes for all of them.
            with suppress(RuntimeError):  # Only the main thread may set one.
                asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, lambda: None)
        await command

    asyncio.run(awake_to_signals())


@contextmanager
def on_interrupt(handle: Callable[[], None]) -> Generator[None]:
    """During the block, have the loop call `handle` on Ctrl-C or SIGTERM, unless it is ignored."""
    loop = asyncio.get_running_loop()

    def on_signal(*_: object) -> None:
        loop.call_soon_threadsafe(handle)

    with ExitStack() as restoring:
        for number in signal.SIGINT, signal.SIGTERM:
            if (before := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                with suppress(ValueError):  # Only the main thread may set a handler.
                    signal.signal(number, on_signal)
                    restoring.callback(signal.signal, number, before)
        yield


async def read_in_thread(items: Iterable[A]) -> AsyncIterator[A]:
    """Each of `items`, read by a daemon thread, since a pipe may stay silent for ever."""
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    queue: Queue[tuple[A] | Exception | None] = Queue(_READ_AHEAD)

    def put(entry: tuple[A] | Exception | None) -> None:
        queue.put(entry)
        if not news.is_set():
            loop.call_soon_threadsafe(news.set)

    def read() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            try:
                for item in items:
                    put((item,))
                put(None)
            except Exception as error:
                put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        await news.wait()
        news.clear()
        while not queue.empty():
            if (entry := queue.get()) is None:
                return
            if isinstance(entry, Exception):
                raise entry
            yield entry[0]
