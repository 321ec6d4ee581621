"""Starting each row of a job as a run of its own, on the job's one budget."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar, cast

from agentic.errors import Fault
from agentic.flow.agentic import Agentic, Erased, operand
from agentic.runtime.batching import BatchJob, batched_steps
from agentic.runtime.events import Observer
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Budget, Ledger, Metered
from agentic.runtime.pool import Slot
from agentic.runtime.preflight import model_faults, raise_faults
from agentic.runtime.run import BaseStore, Stack, start_run, with_batches
from agentic.runtime.scope import RunSettings
from agentic.runtime.seam import Seam

A = TypeVar("A")
B = TypeVar("B")


class RowRunner:
    """The layers that the rows of one job share.

    With no `cap`, the runtime's limits are the job's. With one they are each row's, and the cap is
    the job's: its `concurrency` is the rows at once, and it counts no replayed call.
    """

    def __init__(
        self,
        settings: RunSettings,
        store: BaseStore | None,
        check: Callable[[Erased], Sequence[Fault]],
        ledger: Ledger | None,
        cap: Limits | None,
    ) -> None:
        self._settings, self._store, self._check = settings, store, check
        self._ledger, self._cap = ledger, cap
        self.budget: Budget = Budget(cap, None) if cap else Budget(settings.limits, ledger)
        self.inner: Seam = settings.live
        """The seam under each row's own layers."""
        if cap:
            self.budget.in_flight = asyncio.Semaphore(sys.maxsize)  # Each row limits its own.
            self.budget.counts_replays = False  # A batch's kept answers come from below it.
            if cap.calls or cap.tokens or cap.cost:
                self.inner = Metered(settings.live, settings.live.models, self.budget, None)

    def prepare(self, flow: Agentic[A, B]) -> "RowFlow[A, B]":
        """`flow`, ready for any number of rows, or else a `PreflightError`."""
        flow = operand(flow, "a runtime")
        raise_faults(self._check(flow))
        if self._cap and self._cap.cost:
            raise_faults(model_faults(flow, self._settings.live.models, self._cap))
        if batched_steps(flow, self._settings.live.models) and not self.budget.batches:
            self.budget.batches = BatchJob()
        return RowFlow(self, flow)

    async def run(
        self,
        flow: Erased,
        value: object,
        slot: Slot,
        observers: Sequence[Observer],
        ledger: Ledger | None,
    ) -> object:
        """One run of a flow that has been prepared."""
        settings = self._settings
        if observers:
            settings = settings._replace(observers=(*settings.observers, *observers))
        budget = Budget(settings.limits, self._ledger) if self._cap else self.budget
        if self._store:
            stack = await self._store.stack(flow, value, settings, self.inner, budget, ledger)
        else:
            stack = Stack(meter := Metered(self.inner, settings.live.models, budget, ledger), meter)
        if settings.limits.seconds and not self._cap:  # The job has one timer for all its rows.
            stack = stack._replace(meter=None)
        if batches := self.budget.batches:
            stack = with_batches(stack, batches, slot, settings.limits)
        return await start_run(flow, value, settings, stack, slot)


class RowFlow(Generic[A, B]):
    """A flow that has passed its preflight for a job."""

    def __init__(self, runner: RowRunner, flow: Agentic[A, B]) -> None:
        self._runner, self._flow = runner, flow

    def __call__(
        self,
        value: A,
        slot: Slot,
        /,
        *,
        observers: Sequence[Observer] = (),
        ledger: Ledger | None = None,
    ) -> Awaitable[B]:
        """Run it in a row's `slot`. These `observers` and this `ledger` hear of this run alone."""
        run = self._runner.run(self._flow, value, slot, observers, ledger)
        return cast("Awaitable[B]", run)  # A plan erases `B`.
