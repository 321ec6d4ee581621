"""What a run does for a provider that collects its requests into batches.

A call that waits for a batch gives up its slot, as a wait for a person does, so other items and
rows go on until they wait too. Once nothing holds a slot there is nothing else to do, and each
queue is told to send.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any, Literal, Protocol, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from agentic.errors import BudgetSpent, ConfigError
from agentic.flow.agentic import Erased
from agentic.flow.nodes import Draft, Judge, ModelStep
from agentic.runtime.address import Address, Site
from agentic.runtime.cancellation import defer_cancel
from agentic.runtime.deadlines import timeouts_paused
from agentic.runtime.limits import Limits
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.models import Models
from agentic.runtime.plan import plan_of
from agentic.runtime.pool import Jobs, Slot
from agentic.runtime.prices import is_batch_rate
from agentic.runtime.scheduler import Scheduler
from agentic.runtime.seam import Body, Layer, Seam
from agentic.usage import Spend, Usage

A = TypeVar("A")

Ending: TypeAlias = Literal["succeeded", "failed", "interrupted"]


class BatchQueue(Protocol):
    """One job's requests to one provider."""

    @property
    def most_requests(self) -> int:
        """In one batch."""
        ...

    @property
    def is_full(self) -> bool:
        """Whether its unanswered requests would fill a batch."""
        ...

    def send(self) -> None:
        """Start sending what has been queued."""

    async def close(self, ending: Ending) -> None:
        """Stop. A batch in flight goes on at the provider."""


class Reserving(Protocol):
    """A `Budget`, against which a request is booked before it is sent."""

    @property
    def has_reservations(self) -> bool: ...

    def passed_by(self, estimate: Spend) -> str | None: ...

    def no_room_for(self, estimate: Spend) -> BudgetSpent: ...

    def reserve(self, holder: object, estimate: Spend | None) -> None: ...


class BatchJob(Slot):
    """The runs whose requests share batches: one run, whose slot this is, or the rows of a job."""

    def __init__(self) -> None:
        self.queues: dict[object, BatchQueue] = {}
        self.has_failures: bool = False
        self.may_send: Callable[[], bool] = lambda: True
        """Asked once nothing holds this slot. A job's rows have slots of their own."""
        self._busy = 0
        self._is_checking = False

    def force_acquire(self) -> None:
        self._busy += 1

    async def acquire(self) -> None:
        self._busy += 1

    def release(self) -> None:
        self._busy -= 1
        self.send_when_idle()

    def send_when_idle(self) -> None:
        """Have the queues send, now or once the last slot is released."""
        if not (self._busy or self._is_checking):
            self._is_checking = True
            asyncio.get_running_loop().call_soon(self._send_if_idle)

    def _send_if_idle(self) -> None:
        self._is_checking = False
        if not self._busy and self.may_send():
            for queue in self.queues.values():
                queue.send()

    async def run_alone(self, body: Body) -> object:
        """Run the job's only run."""
        self.force_acquire()
        try:
            result = await body()
        except BaseException as error:
            await self.close(is_interrupted=not isinstance(error, Exception))
            raise
        await self.close(is_interrupted=False)
        return result

    async def close(self, *, is_interrupted: bool) -> None:
        """Close the queues, and tell them how the job ended."""
        ending: Ending = "failed" if self.has_failures else "succeeded"
        if is_interrupted:
            ending = "interrupted"
        async with AsyncExitStack() as closing:
            for queue in self.queues.values():
                closing.push_async_callback(queue.close, ending)


@dataclass(eq=False, slots=True)
class BatchCall:
    """A model call in a run that has batches. It may take several requests."""

    job: BatchJob
    row: int
    slot: Slot
    at: Address
    is_last_try: bool = False
    """Whether the draft fails if this turn gives no result."""
    is_unsent: bool = False
    """Whether its latest request has yet to leave, and so is no call if it is cancelled."""
    budgets: list[Reserving] = field(default_factory=list[Reserving])
    used: Usage = field(default_factory=Usage)
    """By its requests so far."""
    _permits: list[asyncio.Semaphore] = field(default_factory=list[asyncio.Semaphore])
    _waits: int = 0

    @property
    def place(self) -> str:
        """Tells this call from one with an equal request."""
        return f"{self.row}/{self.at.key}"

    @asynccontextmanager
    async def holding(self, in_flight: asyncio.Semaphore) -> AsyncGenerator[None]:
        """Count among the calls `in_flight`, until the block ends or the call first is idle."""
        await in_flight.acquire()
        self._permits.append(in_flight)
        try:
            yield
        finally:
            if in_flight in self._permits:
                self._permits.remove(in_flight)
                in_flight.release()

    @asynccontextmanager
    async def idle(self) -> AsyncGenerator[None]:
        """Let the rest of the job go on during the block."""
        while self._permits:
            self._permits.pop().release()
        self._waits += 1  # A provider of the user's own may make several requests at once.
        if self._waits == 1:
            self.slot.release()
        with timeouts_paused():
            is_done = False
            try:
                yield
                is_done = True
            finally:
                self._waits -= 1
                if not self._waits:
                    await self._resume(at_once=not is_done)

    async def _resume(self, *, at_once: bool) -> None:
        if at_once:
            self.slot.force_acquire()
            return
        try:
            await self.slot.acquire()
        except asyncio.CancelledError as cancellation:
            defer_cancel(cancellation)  # The answer is paid for, so it belongs in the ledger.


batch_call: ContextVar[BatchCall | None] = ContextVar("batch_call", default=None)
_slot: ContextVar[Slot] = ContextVar("batch_slot")


class Batching(Layer, Scheduler):
    """The outermost layer and scheduler of a run that has batches: gives each call its slot."""

    def __init__(
        self, inner: Seam, scheduler: Scheduler, job: BatchJob, slot: Slot, limits: Limits
    ) -> None:
        super().__init__(inner)
        self._scheduler, self._job, self._limits = scheduler, job, limits
        self._slot, self._row = slot, slot.row

    async def run_root(self, body: Body) -> object:
        try:
            return await _with(_slot, self._slot, partial(self._scheduler.run_root, body))
        except Exception:
            self._job.has_failures = True
            raise

    def run_jobs(self, jobs: Jobs[A]) -> Awaitable[list[A]]:
        def in_slot(index: int, slot: Slot) -> Awaitable[A]:
            return _with(_slot, slot, partial(jobs.run, index, slot))

        return self._scheduler.run_jobs(replace(jobs, run=in_slot))

    def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        history, limits = conversation.history, self._limits
        rejections = len(list(takewhile(lambda past: past.rejection, reversed(history))))
        is_last = len(history) + 1 == limits.turns or rejections + 1 == limits.rejections
        call = BatchCall(self._job, self._row, _slot.get(), at, is_last and bool(history))
        return _with(batch_call, call, partial(self.inner.turn, step, conversation, at))

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        call = BatchCall(self._job, self._row, _slot.get(), at)
        return _with(batch_call, call, partial(self.inner.answer, step, request, at))


async def _with(variable: ContextVar[Any], value: object, body: Callable[[], Awaitable[A]]) -> A:
    outside = variable.set(value)
    try:
        return await body()
    finally:
        variable.reset(outside)


def batched_steps(flow: Erased, models: Models) -> Sequence[Site]:
    """The steps of `flow` that a provider may answer by batch."""
    known: Any = flow.derived.get(batched_steps)  # `derived` holds values of any type.
    if known is None:
        known = flow.derived[batched_steps] = WeakKeyDictionary[Models, Sequence[Site]]()
    sites: Sequence[Site] | None = known.get(models)
    if sites is None:
        effects = plan_of(flow).effects
        steps = {step for step in effects.values() if isinstance(step, ModelStep)}
        batched = {step for step in steps if _is_batched(step, models)}
        sites = known[models] = [site for site, step in effects.items() if step in batched]
    return sites


def _is_batched(step: ModelStep, models: Models) -> bool:
    with suppress(ConfigError):  # A replay needs no model.
        return any(map(is_batch_rate, models.priced(step)))
    return False
