"""The one way to start a run, whether it is plain, recorded, durable or a dry run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from agentic.flow.agentic import Erased
from agentic.runtime.address import Indices, Place
from agentic.runtime.batching import Batching, BatchJob
from agentic.runtime.current_act import current_act
from agentic.runtime.deadlines import by_deadline
from agentic.runtime.interpreter import for_items
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Budget, Ledger, Metered
from agentic.runtime.plan import plan_of, site_of
from agentic.runtime.pool import Slot
from agentic.runtime.reporting import reported_run
from agentic.runtime.scheduler import RootSlot, Scheduler
from agentic.runtime.scope import Run, RunSettings, Scope
from agentic.runtime.seam import Body, Seam


class Stack(NamedTuple):
    """All that sets one kind of run apart from another."""

    seam: Seam
    """The outermost layer."""
    meter: Metered | None
    """The layer that holds the run to its budgets. With none, `Limits.seconds` doesn't apply."""
    scheduler: Scheduler = Scheduler()


class BaseStore(ABC):
    """What a runtime needs of a `Store`, whose package imports this one."""

    @property
    @abstractmethod
    def replays(self) -> bool:
        """Whether a run may need no model, so that checking them waits for its first miss."""

    @abstractmethod
    async def stack(
        self,
        flow: Erased,
        value: object,
        settings: RunSettings,
        inner: Seam,
        limits: Limits | Budget,
        ledger: Ledger | None,
    ) -> Stack:
        """The layers of one run, around `inner`, which gets what the recording lacks."""


class EachPart(NamedTuple):
    """Some of the items of one `each`, which a scheduler has sent here from another run."""

    place: Place
    indices: Indices
    first: int
    items: Sequence[object]


def with_batches(stack: Stack, job: BatchJob, slot: Slot, limits: Limits) -> Stack:
    """`stack`, for a run in `slot` whose calls may wait for the batches of `job`."""
    batching = Batching(stack.seam, stack.scheduler, job, slot, limits)
    return Stack(batching, stack.meter, batching)


async def start_run(
    flow: Erased, value: object, settings: RunSettings, stack: Stack, slot: Slot | None = None
) -> object:
    """Run `flow` on `value`, or only a part of it if that is an `EachPart`. Preflight is done.

    A row of a job has a `slot` among the other rows.
    """
    plan = plan_of(flow, observed=bool(settings.observers))
    run = Run(settings, stack.seam, stack.scheduler)
    slot = slot or RootSlot(stack.scheduler)
    body: Body
    if isinstance(value, EachPart):
        scope = Scope(run, value.indices, slot, {})
        body = partial(for_items, plan.eaches[value.place], value.items, scope, value.first)
    else:
        body = partial(plan.code, value, Scope(run, (), slot, {}))
        if stack.meter and (seconds := settings.limits.seconds):
            late = partial(stack.meter.overspent, f"{seconds:g} s")
            body = partial(by_deadline, seconds, body, late)
    body = partial(stack.scheduler.run_root, body)
    outer_act = current_act.get()  # An act of another run may have started this one.
    try:
        if settings.observers:
            return await reported_run(site_of(flow.node, (), ()), run, body)
        return await body()
    finally:
        current_act.set(outer_act)
