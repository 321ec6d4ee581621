"""Running jobs side by side: a few workers in a TaskGroup share a list of any length."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from typing import Any, Generic, TypeVar

from agentic.runtime.address import acting
from agentic.runtime.cancellation import checkpoint, forgive, overruns, owe, owes, wait_out
from agentic.runtime.failures import foremost, unfold

A = TypeVar("A")

# Jobs that never suspend would otherwise hold the event loop until the last one.
_JOBS_PER_BREATH = 8
_UNSET = object()


class Slot:
    """A place among the jobs that may run at once. This one, the run's own, is never contended.

    A job that waits for a person gives its slot up, and so does a pool whose jobs all wait.
    """

    def vacate(self) -> None:
        """Give the slot up. For the run's own slot, this means that every branch is waiting."""

    async def reclaim(self) -> None:
        """Take the slot back when there is room, or at once if cancelled."""

    def seize(self) -> None:
        """Take the slot back at once."""

    async def lend(self, waiting: Callable[[], Awaitable[A]]) -> A:
        """Let other jobs use the slot until `waiting` ends."""
        self.vacate()
        try:
            result = await waiting()
        except BaseException:
            self.seize()
            raise
        await self.reclaim()
        return result


class Pool(Slot, Generic[A]):
    """Runs `job(0, slot)` to `job(count - 1, slot)`, at most `width` at a time."""

    def __init__(
        self,
        job: Callable[[int, Slot], Awaitable[A]],
        count: int,
        width: int,
        outer: Slot,
        breathe: Callable[[], Awaitable[None]],
    ) -> None:
        self._job, self._count, self._width = job, count, min(width, count)
        self._outer, self._breathe = outer, breathe
        self._results: list[Any] = [None] * count
        self._started = self._finished = 0
        self._busy = self._width
        self._stopped = self._outer_vacated = False
        self._failures: list[BaseException] = []
        self._returning: deque[asyncio.Future[None]] = deque()
        # A dict keeps its order, so the workers are always cancelled in the same one.
        self._workers: dict[asyncio.Task[None], None] = {}
        self._regaining = asyncio.Lock()
        self._ended = asyncio.Event()
        self._group = asyncio.TaskGroup()
        self._context = copy_context()  # A worker may be hired from deep inside another job.
        self._hiring = False

    async def results(self) -> list[A]:
        """Every result in order, or the first failure once the other jobs have stopped."""
        if not (owes() and overruns()):
            await self._run_workers()
        # Only an overrun leaves any. They go in turn, and the first to reach an effect ends it.
        for index in range(self._started, self._count):
            if not index % _JOBS_PER_BREATH:
                await self._breathe()
            self._results[index] = await self._job(index, self._outer)
        return self._results

    async def _run_workers(self) -> None:
        checkpoint()
        # Workers report to the pool and not to the group, whose way of cancelling its parent can
        # swallow or invent a cancellation before Python 3.13.
        async with self._group:
            for _ in range(self._width):
                self._hire()
            cancellation = await wait_out(self._ended, self._stop)
        if not self._failures and self._finished < self._count:
            may_go_on = cancellation and self._finished == self._started and overruns()
            if not may_go_on:
                raise cancellation or asyncio.CancelledError()
        owe(cancellation)
        if self._failures:
            raise foremost(self._failures)

    async def _work(self) -> None:
        job, results, jobs_run = self._job, self._results, 0
        try:
            if self._hiring:  # An eager task would run inside its maker, out of reach of `_stop`.
                await asyncio.sleep(0)
            while self._started < self._count and self._busy <= self._width:
                if self._stopped or self._returning:
                    break
                index = self._started
                self._started += 1
                jobs_run += 1
                if not jobs_run % _JOBS_PER_BREATH:
                    await self._breathe()
                results[index] = await job(index, self)
                self._finished += 1
                if self._left_a_variable_set():
                    break  # A new worker takes over, so that no other job sees it.
        except BaseException as error:
            if not isinstance(error, asyncio.CancelledError):
                self._failures += unfold(error)
            self._stop()
        finally:
            forgive()
            self.vacate()

    def _left_a_variable_set(self) -> bool:
        for variable, value in copy_context().items():
            if variable is not acting and value is not self._context.get(variable, _UNSET):
                return True
        return False

    def _hire(self) -> None:
        self._hiring = True
        worker = self._group.create_task(self._work(), context=self._context.copy())
        self._hiring = False
        self._workers[worker] = None
        worker.add_done_callback(self._dismiss)

    def _dismiss(self, worker: "asyncio.Task[None]") -> None:
        del self._workers[worker]
        if not self._workers:
            self._ended.set()

    def _stop(self) -> None:
        # Only once, so that no second cancellation breaks into a job's `finally`.
        if not self._stopped:
            self._stopped = True
            for worker in self._workers:
                worker.cancel()

    def vacate(self) -> None:
        if self._stopped:
            return None
        if self._busy <= self._width:
            while self._returning:
                if not (turn := self._returning.popleft()).done():
                    return turn.set_result(None)
            if self._started < self._count:
                return self._hire()
        self._busy -= 1
        if self._busy == 0 and self._finished < self._count:
            self._outer_vacated = True
            self._outer.vacate()
        return None

    async def reclaim(self) -> None:
        if self._stopped:  # This job has outlasted its cancellation, and nobody would wake it.
            self.seize()
            return
        if self._busy < self._width:
            first_back = self._occupy()
            async with self._regaining:  # Later jobs wait here until the pool has its own slot.
                if first_back:
                    await self._outer.reclaim()
            return
        turn = asyncio.get_running_loop().create_future()
        self._returning.append(turn)
        try:
            await turn
        finally:
            if turn.cancelled():
                self.seize()

    def seize(self) -> None:
        if self._occupy():
            self._outer.seize()

    def _occupy(self) -> bool:
        """Count one more busy job, and say whether the pool needs its own slot back."""
        self._busy += 1
        vacated, self._outer_vacated = self._outer_vacated, False
        return vacated
