"""The one thread on which models load and run.

A model uses every core by itself, so calls take turns in the order they came, from whichever
event loop. That also makes the thread the only one ever to touch a model.
"""

import asyncio
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

from agentic.runtime.cancellation import wait_shielded
from agentic.runtime.threads import submit

A = TypeVar("A")


class Abandoned(Exception):
    """Unwinds a job whose caller has gone. No user's code sees it."""


class Caller:
    """How a job reaches the task that waits for it."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self.say: Callable[[str], object] = say
        """Pass on more of the output."""
        self.gone: bool = False

    def check(self) -> None:
        """End the job if nobody is waiting for it any more."""
        if self.gone:
            raise Abandoned


Job: TypeAlias = Callable[[Caller], A]


class _Thread:
    """A single worker that exists only while someone is using it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._pool: ThreadPoolExecutor | None = None

    @contextmanager
    def use(self) -> Generator[ThreadPoolExecutor]:
        with self._lock:
            self._users += 1
            pool = self._pool = self._pool or ThreadPoolExecutor(1, "agentic-local")
        try:
            yield pool
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._pool = None
                    pool.shutdown()


_THREAD = _Thread()


async def work(job: Job[A], say: Callable[[str], object] = lambda _: None) -> A:
    """Run `job` in its turn. If the wait ends early, the job has stopped by the time it does.

    What the job says is passed to `say` on the event loop.
    """
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    caller = Caller(lambda delta: loop.call_soon_threadsafe(say, delta))

    def abandon() -> None:
        caller.gone = True
        call.cancel()

    with _THREAD.use() as thread:
        call = submit(thread.submit, lambda: job(caller))
        call.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
        if cancellation := await wait_shielded(ended, abandon):
            raise cancellation
        return call.result()
