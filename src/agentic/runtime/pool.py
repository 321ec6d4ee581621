"""Running jobs side by side: a few workers in a TaskGroup share a list of any length."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from agentic.runtime.cancellation import (
    checkpoint,
    defer_cancel,
    drop_deferred_cancel,
    has_deferred_cancel,
    wait_shielded,
)
from agentic.runtime.current_act import current_act
from agentic.runtime.deadlines import overruns
from agentic.runtime.dependencies import ReadyQueue
from agentic.runtime.failures import primary_failure, unhandled_failures

A = TypeVar("A")

# Jobs that never suspend would otherwise hold the event loop until the last one.
_JOBS_PER_YIELD = 8
_UNSET = object()


class Slot:
    """A place among the jobs that may run at once, like a semaphore's permit.

    A job that waits for a person releases its slot, and so does a pool whose jobs all wait.
    """

    row: int = 0
    """The index of the input that has it, for a slot among the rows of a job."""

    def release(self) -> None:
        """Give the slot up."""

    async def acquire(self) -> None:
        """Take the slot back when there is room, or at once if cancelled."""

    def force_acquire(self) -> None:
        """Take the slot back at once."""

    async def released_during(self, waiting: Callable[[], Awaitable[A]]) -> A:
        """Let other jobs use the slot until `waiting` ends."""
        self.release()
        try:
            result = await waiting()
        except BaseException:
            self.force_acquire()
            raise
        await self.acquire()
        return result


@dataclass(slots=True)
class Jobs(Generic[A]):
    """The calls `run(0, slot)` to `run(count - 1, slot)`, of which `width` may run at once."""

    run: Callable[[int, Slot], Awaitable[A]]
    count: int
    width: int
    slot: Slot
    """That of the branch which waits for them."""
    yield_to_loop: Callable[[], Awaitable[None]]
    queue: ReadyQueue | None = None
    """Which may start, if some need others. Each job tells it when it has finished."""


def left_a_variable_set(original: Context) -> bool:
    """Whether this task's context variables are no longer those of `original`."""
    for variable, value in copy_context().items():
        if variable is not current_act and value is not original.get(variable, _UNSET):
            return True
    return False


class Pool(Slot, Generic[A]):
    """Runs jobs on as many worker tasks as may run at once."""

    def __init__(self, jobs: Jobs[A]) -> None:
        count = jobs.count
        self._job, self._count, self._width = jobs.run, count, min(jobs.width, count)
        self._outer, self._yield_to_loop = jobs.slot, jobs.yield_to_loop
        self._results: list[Any] = [None] * count
        self._started = self._finished = 0
        self._queue = queue = jobs.queue
        self._ready = count - queue.waiting if queue else count  # Those started are included.
        self._busy = min(self._width, self._ready)
        self._stopped = self._outer_released = False
        self._failures: list[BaseException] = []
        self._returning: deque[asyncio.Future[None]] = deque()
        # A dict keeps its order, so the workers are always cancelled in the same one.
        self._workers: dict[asyncio.Task[None], None] = {}
        self._regaining = asyncio.Lock()
        self._ended = asyncio.Event()
        self._group = asyncio.TaskGroup()
        self._context = copy_context()  # Or a new worker would inherit that of the job before it.
        self._spawning = False

    async def results(self) -> list[A]:
        """Every result in order, or the first failure once the other jobs have stopped."""
        if not (has_deferred_cancel() and overruns()):
            await self._run_workers()
        # Only an overrun leaves any. They go in turn, and the first to reach an effect ends it.
        for turn in range(self._started, self._count):
            if not turn % _JOBS_PER_YIELD:
                await self._yield_to_loop()
            index = self._queue.take() if self._queue else turn
            self._results[index] = await self._job(index, self._outer)
        return self._results

    async def _run_workers(self) -> None:
        checkpoint()
        # Workers report to the pool and not to the group, whose way of cancelling its parent can
        # swallow or invent a cancellation before Python 3.13.
        async with self._group:
            for _ in range(self._busy):
                self._spawn_worker()
            cancellation = await wait_shielded(self._ended, self._stop)
        if not self._failures and self._finished < self._count:
            may_go_on = cancellation and self._finished == self._started and overruns()
            if not may_go_on:
                raise cancellation or asyncio.CancelledError()
        defer_cancel(cancellation)
        if self._failures:
            raise primary_failure(self._failures)

    async def _work(self) -> None:
        job, results, queue, jobs_run = self._job, self._results, self._queue, 0
        try:
            if self._spawning:  # An eager task would run inside its maker, out of reach of `_stop`.
                await asyncio.sleep(0)
            while self._started < self._ready and self._busy <= self._width:
                if self._stopped or self._returning:
                    break
                index = queue.take() if queue else self._started
                self._started += 1
                jobs_run += 1
                if not jobs_run % _JOBS_PER_YIELD:
                    await self._yield_to_loop()
                results[index] = await job(index, self)
                self._finished += 1
                if queue:
                    self._admit(self._count - queue.waiting)
                if left_a_variable_set(self._context):
                    break  # A new worker takes over, so that no other job sees it.
        except BaseException as error:
            if not isinstance(error, asyncio.CancelledError):
                self._failures += unhandled_failures(error)
            self._stop()
        finally:
            drop_deferred_cancel()
            self.release()

    def _admit(self, ready: int) -> None:
        """Find workers for the jobs that have just become ready. The caller takes one itself."""
        new, self._ready = ready - self._ready, ready
        for _ in range(0 if self._stopped else min(new - 1, self._width - self._busy)):
            self._busy += 1
            self._spawn_worker()

    def _spawn_worker(self) -> None:
        self._spawning = True
        worker = self._group.create_task(self._work(), context=self._context.copy())
        self._spawning = False
        self._workers[worker] = None
        worker.add_done_callback(self._on_worker_done)

    def _on_worker_done(self, worker: "asyncio.Task[None]") -> None:
        del self._workers[worker]
        if not self._workers:
            self._ended.set()

    def _stop(self) -> None:
        # Only once, so that no second cancellation breaks into a job's `finally`.
        if not self._stopped:
            self._stopped = True
            for worker in self._workers:
                worker.cancel()

    def release(self) -> None:
        if self._stopped:
            return None
        if self._busy <= self._width:
            while self._returning:
                if not (turn := self._returning.popleft()).done():
                    return turn.set_result(None)
            if self._started < self._ready:
                return self._spawn_worker()
        self._busy -= 1
        if self._busy == 0 and self._finished < self._count:
            self._outer_released = True
            self._outer.release()
        return None

    async def acquire(self) -> None:
        if self._stopped:  # This job has outlasted its cancellation, and nobody would wake it.
            self.force_acquire()
            return
        if self._busy < self._width:
            first_back = self._occupy()
            async with self._regaining:  # Later jobs wait here until the pool has its own slot.
                if first_back:
                    await self._outer.acquire()
            return
        turn = asyncio.get_running_loop().create_future()
        self._returning.append(turn)
        try:
            await turn
        finally:
            if turn.cancelled():
                self.force_acquire()

    def force_acquire(self) -> None:
        if self._occupy():
            self._outer.force_acquire()

    def _occupy(self) -> bool:
        """Count one more busy job, and say whether the pool needs its own slot back."""
        self._busy += 1
        released, self._outer_released = self._outer_released, False
        return released
