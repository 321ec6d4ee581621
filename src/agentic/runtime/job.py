"""Running any number of rows, a window of them at a time.

One task reads inputs while there is room, workers run them, and the caller takes the finished rows.
"""

import asyncio
import sys
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable
from contextvars import copy_context
from time import perf_counter
from typing import Any, Generic, Self, TypeVar

from agentic.contracts import Left, Right
from agentic.errors import BadKey, BatchError, BudgetSpent, ConfigError, QuotaSpent
from agentic.runtime.cancellation import drop_deferred_cancel, wait_shielded
from agentic.runtime.metering import Budget
from agentic.runtime.pool import Slot, left_a_variable_set
from agentic.runtime.rows import Row

A = TypeVar("A")
B = TypeVar("B")

_WIDEST = 10_000  # Rows at once where `concurrency` is `None`, since the input may have no end.
_SLOW_READ_SECONDS = 0.005

# The event loop holds tasks weakly, and those of a job that waits for its caller have no owner.
_tasks: set["asyncio.Task[None]"] = set()


class Job(Generic[A, B]):
    """Calls `run` on each input for as long as the block lasts, and yields the rows."""

    def __init__(
        self,
        run: Callable[[A, Slot], Awaitable[B]],
        inputs: Iterable[A] | AsyncIterable[A],
        budget: Budget,
        *,
        ordered: bool = True,
    ) -> None:
        _check_inputs(inputs)
        self._run, self._inputs, self._budget = run, inputs, budget
        self._ordered, self._batches = ordered, budget.batches
        self.width: int = budget.limits.concurrency or _WIDEST
        """How many rows have a slot. A row gives its own up while it only waits."""
        self.window: int = self.width + min(31 * self.width, 4096)
        """How many rows may have been read and not yet taken. With batches, as many as fit one."""
        self.most_unfinished: int = sys.maxsize
        """With batches, how many rows may have been read and not yet finished."""
        self._read = self._finished = self._taken = self._next = self._busy = 0
        self._queued: deque[tuple[int, A]] = deque()
        self._early: dict[int, Row[A, B]] = {}  # Finished before a row that must come first.
        self._ready: deque[Row[A, B]] = deque()
        self._workers: dict[asyncio.Task[None], _RowSlot] = {}
        self._parked: list[asyncio.Future[None]] = []
        self._returning: deque[asyncio.Future[None]] = deque()
        self._room, self._news, self._ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._feeder: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._error: BaseException | None = None
        self._is_reading = True
        self._is_waking = self._is_stopped = self._is_closed = False

    async def __aenter__(self) -> Self:
        if self._feeder:
            raise ConfigError("a job runs once: call `runtime.map` again for another")
        self._context = copy_context()
        if self._batches:
            self._batches.may_send = self._may_send
        self._feeder = self._spawn(self._feed())
        if seconds := self._budget.limits.seconds:
            self._timer = asyncio.get_running_loop().call_later(float(seconds), self._expire)
        return self

    async def __aexit__(self, *_: object) -> None:
        # It is closed once the last row has been taken, and a Ctrl-C stops it with no error.
        is_interrupted = not self._is_closed or (self._is_stopped and not self._error)
        self._is_closed = True
        self.cancel()
        cancellation = await wait_shielded(self._ended, lambda: None)
        if self._batches:
            self._batches.has_failures |= self._error is not None
            await self._batches.close(is_interrupted=is_interrupted)
        if cancellation:
            raise cancellation

    def __aiter__(self) -> Self:
        if not self._feeder:
            raise ConfigError("a job runs in a block: `async with runtime.map(...) as rows:`")
        return self

    async def __anext__(self) -> Row[A, B]:
        while not (self._ready or self._ended.is_set()):
            self._news.clear()
            await self._news.wait()
        if self._is_closed:
            raise StopAsyncIteration
        if self._ready:
            self._taken += 1
            self._room.set()
            return self._ready.popleft()
        self._is_closed = True
        raise self._error or StopAsyncIteration

    def stop(self, error: BaseException | None = None) -> None:
        """Start no more rows. Those that are running go on, and then `error` is raised."""
        self._error = self._error or error
        if not self._is_stopped:
            self._is_stopped = True
            self._busy -= len(self._queued)
            self._queued.clear()
            if self._feeder:
                self._feeder.cancel()
            for slot in self._workers.values():
                if slot.is_released and self.cancels_waits:  # It waits, perhaps for days.
                    slot.cancel()
            self._send_when_idle()  # `_may_send` then cancels the rows that wait for a batch.

    def cancel(self, error: BaseException | None = None) -> None:
        """As `stop`, but the rows that are running are cancelled."""
        self.stop(error)
        for slot in self._workers.values():
            slot.cancel()

    def _expire(self) -> None:
        self.cancel(self._budget.overspent(f"{self._budget.limits.seconds:g} s"))

    def _has_room(self) -> bool:
        width = self.width
        is_wanted = len(self._ready) < width  # Or the caller is what holds the job up.
        return is_wanted and self._busy < width and not self._is_window_full()

    def _is_window_full(self) -> bool:
        rows = self._read - self._taken
        if not self._batches:
            return rows >= self.window
        if self._budget.has_refused or self._read - self._finished >= self.most_unfinished:
            return True
        if queues := self._batches.queues.values():
            return any(queue.is_full or rows >= queue.most_requests for queue in queues)
        return rows >= self.window

    def _may_send(self) -> bool:
        """Whether nothing but a batch can move the job on."""
        if self._busy:
            return False
        if self._is_stopped and not (self._budget.has_refused and self._budget.open):
            self.cancel()  # Only the calls that a spent budget has let in are seen through.
            return False
        return not self._is_reading or (self._is_window_full() and not self._ready)

    def _send_when_idle(self) -> None:
        if self._batches and not self._busy:
            self._batches.send_when_idle()

    async def _feed(self) -> None:
        inputs = self._inputs
        try:
            await asyncio.sleep(0)  # An eager task would run before the job knew of it.
            if isinstance(inputs, AsyncIterable):
                async for value in inputs:
                    if not self._enqueue(value):
                        await self._wait_for_room()
                return
            began = perf_counter()
            for value in inputs:
                has_room = self._enqueue(value)
                if (took := perf_counter() - began) > _SLOW_READ_SECONDS:
                    await asyncio.sleep(took / 10)  # Or no row would start until all slots fill.
                    has_room = self._has_room()
                if not has_room:
                    await self._wait_for_room()
                began = perf_counter()
        except BaseException as error:  # The rows that were read still run.
            if not self._is_stopped:
                self._error = error

    def _enqueue(self, value: A) -> bool:
        """Give an input a slot, and say whether there is room for another."""
        if self._is_stopped:  # The input has swallowed its cancellation.
            raise asyncio.CancelledError
        self._queued.append((self._read, value))
        self._read += 1
        self._busy += 1
        self._wake_a_worker()
        return self._has_room()

    async def _wait_for_room(self) -> None:
        while not self._has_room():
            self._send_when_idle()
            self._room.clear()
            await self._room.wait()

    def _wake_a_worker(self) -> None:
        """One at a time, each waking the next, so rows that never suspend share one task."""
        if self._is_waking:
            return
        self._is_waking = True
        while self._parked:
            if not (parked := self._parked.pop()).done():
                parked.set_result(None)
                return
        slot = _RowSlot(self)
        slot.task = self._spawn(self._work(slot))
        self._workers[slot.task] = slot

    async def _work(self, slot: "_RowSlot") -> None:
        queued = self._queued
        try:
            await asyncio.sleep(0)  # As in `_feed`.
            while True:
                self._is_waking = False
                while queued:
                    index, value = queued.popleft()
                    if queued:
                        self._wake_a_worker()
                    slot.row = index
                    await self._run_row(index, value, slot)
                    if slot.task.cancelling() or left_a_variable_set(self._context):
                        return  # No other row may inherit either.
                if not self._is_reading:
                    return
                self._parked.append(parked := asyncio.get_running_loop().create_future())
                await parked
        except BaseException as error:
            if not slot.is_cancelled:
                self.cancel(error)
        finally:
            drop_deferred_cancel()

    async def _run_row(self, index: int, value: A, slot: "_RowSlot") -> None:
        result: Left[Exception] | Right[B]
        try:
            result = Right(await self._run(value, slot))
        except Exception as error:
            if self.is_ended_by(error):
                self.stop(error)
                return
            result = Left(error)
        except asyncio.CancelledError as cancellation:
            if slot.task.cancelling():
                raise
            result = Left(RuntimeError("something that this row awaited was cancelled"))
            result.value.__cause__ = cancellation
        finally:
            self._finished += 1
            self.release_slot()
        self._deliver(Row(index, value, result))
        if self._budget.has_refused:  # The refused row may still be waiting for calls in flight.
            self.stop()

    def is_ended_by(self, error: Exception) -> bool:
        """Whether every later row would fail as one did with `error`."""
        if isinstance(error, BudgetSpent):  # It may be a row's own, or a nested run's.
            return self._budget.has_refused
        return isinstance(error, BadKey | QuotaSpent | BatchError)

    def _deliver(self, row: Row[A, B]) -> None:
        if self._ordered and row.index != self._next:
            self._early[row.index] = row
            return
        self._ready.append(row)
        self._next += 1
        while self._next in self._early:
            self._ready.append(self._early.pop(self._next))
            self._next += 1
        self._news.set()

    def release_slot(self) -> None:
        """Give a slot to a row that has been answered, or else to the next input."""
        while self._returning and self._busy <= self.width:
            if not (turn := self._returning.popleft()).done():
                turn.set_result(None)
                return
        self._busy -= 1
        self._room.set()
        self._send_when_idle()

    def take_slot(self, *, at_once: bool) -> "asyncio.Future[None] | None":
        """Take a slot now, or else get a future that ends with one."""
        if at_once or self._busy < self.width:
            self._busy += 1
            return None
        self._returning.append(turn := asyncio.get_running_loop().create_future())
        return turn

    @property
    def is_stopped(self) -> bool:
        """Whether the job starts no more rows, though its input may have more."""
        return self._is_stopped

    @property
    def cancels_waits(self) -> bool:
        """Whether a row that gives up its slot is cancelled. With batches, `_may_send` does it."""
        return self._is_stopped and not self._batches

    def _spawn(self, work: Coroutine[object, object, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work, context=self._context.copy())
        _tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, task: "asyncio.Task[None]") -> None:
        _tasks.discard(task)
        if task is self._feeder:
            self._is_reading = False
            self._send_when_idle()
            while self._parked:
                if not (parked := self._parked.pop()).done():
                    parked.set_result(None)
        else:
            del self._workers[task]
        if not (self._is_reading or self._workers):
            if self._timer:
                self._timer.cancel()
            if self._budget.has_refused and not self._error:  # A step has swallowed the refusal.
                self._error = self._budget.overspent(self._budget.reached() or "the job")
            self._ready.extend(self._early.pop(index) for index in sorted(self._early))
            self._ended.set()
            self._news.set()


class _RowSlot(Slot):
    """The slot of whichever row one worker is running."""

    task: "asyncio.Task[None]"

    def __init__(self, job: "Job[Any, Any]") -> None:
        self._job = job
        self.is_released = self.is_cancelled = False

    def cancel(self) -> None:
        # Only once, so that no second cancellation breaks into a row's `finally`.
        if not self.is_cancelled:
            self.is_cancelled = True
            self.task.cancel()

    def release(self) -> None:
        self.is_released = True
        self._job.release_slot()
        if self._job.cancels_waits:
            self.cancel()

    async def acquire(self) -> None:
        self.is_released = False
        if turn := self._job.take_slot(at_once=self._job.is_stopped):
            try:
                await turn
            finally:
                if turn.cancelled():
                    self.force_acquire()

    def force_acquire(self) -> None:
        self.is_released = False
        self._job.take_slot(at_once=True)


def _check_inputs(given: object) -> None:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable | AsyncIterable):
        raise ConfigError(
            "a job takes its inputs as a list or any other iterable, sync or async, but got "
            f"{type(given).__name__}; for one input, use `runtime.run`"
        )
