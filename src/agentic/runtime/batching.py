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
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar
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
    def is_full(self) -> bool:
        """Whether its unanswered requests would fill a batch."""
        ...

    def send(self) -> None:
        """Start sending what has been queued."""

    async def close(self, ending: Ending) -> None:
        """Stop. A batch in flight goes on at the provider."""


class Reserving(Protocol):
    """A meter's budgets, against which a request is booked before it is sent."""

    @property
    def has_reservations(self) -> bool: ...

    def has_room(self, estimate: Spend) -> bool: ...

    def refusal(self, estimate: Spend) -> BudgetSpent:
        """The error for a request that there is no room for."""
        ...

    def reserve(self, holder: object, estimate: Spend | None) -> None:
        """Book `estimate` for `holder`, or with `None` give back what it had booked."""


class BatchJob(Slot):
    """The runs whose requests share batches: one run, or the rows of a `map`."""

    def __init__(self) -> None:
        self.queues: dict[object, BatchQueue] = {}
        self.has_failed_rows: bool = False
        self._busy = 1

    def force_acquire(self) -> None:
        self._busy += 1

    async def acquire(self) -> None:
        self._busy += 1

    def release(self) -> None:
        self._busy -= 1
        self.send_when_idle()

    def send_when_idle(self) -> None:
        """Have the queues send, now or once the last slot is released."""
        if not self._busy:
            asyncio.get_running_loop().call_soon(self._send_if_idle)

    def _send_if_idle(self) -> None:
        for queue in () if self._busy else self.queues.values():
            queue.send()

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        """Close the queues after the block, and tell them how it ended."""
        ending: Ending = "interrupted"
        try:
            yield
            ending = "failed" if self.has_failed_rows else "succeeded"
        except Exception:
            ending = "failed"
            raise
        finally:
            async with AsyncExitStack() as closing:
                for queue in self.queues.values():
                    closing.push_async_callback(queue.close, ending)


class BatchRow(NamedTuple):
    """One run of a job."""

    job: BatchJob
    slot: Slot
    number: int = 0


@dataclass(eq=False, slots=True)
class BatchCall:
    """A model call in a run that has batches. It may take several requests."""

    row: BatchRow
    slot: Slot
    at: Address
    is_last_try: bool = False
    """Whether the draft fails if this turn gives no result."""
    budgets: list[Reserving] = field(default_factory=list[Reserving])
    permits: list[asyncio.Semaphore] = field(default_factory=list[asyncio.Semaphore])
    """Those for calls in flight, which a queued call gives up for good."""
    used: Usage = field(default_factory=Usage)
    """By its requests so far."""
    _waits: int = 0

    @property
    def place(self) -> str:
        """Tells this call from one with an equal request."""
        return f"{self.row.number}/{self.at.key}"

    def give_up_permits(self) -> None:
        """Let other calls start."""
        while self.permits:
            self.permits.pop().release()

    @asynccontextmanager
    async def idle(self) -> AsyncGenerator[None]:
        """Let the rest of the job go on during the block."""
        self.give_up_permits()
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

    def __init__(self, inner: Seam, scheduler: Scheduler, row: BatchRow, limits: Limits) -> None:
        super().__init__(inner)
        self._scheduler, self._row, self._limits = scheduler, row, limits

    async def run_root(self, body: Body) -> object:
        return await _with(_slot, self._row.slot, partial(self._scheduler.run_root, body))

    def run_jobs(self, jobs: Jobs[A]) -> Awaitable[list[A]]:
        def in_slot(index: int, slot: Slot) -> Awaitable[A]:
            return _with(_slot, slot, partial(jobs.run, index, slot))

        return self._scheduler.run_jobs(replace(jobs, run=in_slot))

    def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        history, limits = conversation.history, self._limits
        rejections = len(list(takewhile(lambda past: past.rejection, reversed(history))))
        is_last = len(history) + 1 == limits.turns or rejections + 1 == limits.rejections
        call = BatchCall(self._row, _slot.get(), at, is_last and bool(history))
        return _with(batch_call, call, partial(self.inner.turn, step, conversation, at))

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        call = BatchCall(self._row, _slot.get(), at)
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
