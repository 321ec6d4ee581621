"""What a step can reach while it runs."""

import logging
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from agentic.flow.variables import Variable
from agentic.runtime.address import Address, IndexKind, Indices, Site
from agentic.runtime.dependencies import Dependencies, ReadyQueue
from agentic.runtime.events import Event, Observer
from agentic.runtime.limits import Limits
from agentic.runtime.live import Live
from agentic.runtime.models import Models
from agentic.runtime.pool import Jobs, Pool, Slot
from agentic.runtime.scheduler import Reader, Scheduler, should_yield, yield_to_loop
from agentic.runtime.seam import Seam

A = TypeVar("A")


logger: logging.Logger = logging.getLogger("agentic")

_run_numbers = count()
new_tuple: Callable[[type[Address], tuple[Site, Indices]], Address] = cast(Any, tuple).__new__
"""Twice as quick as a NamedTuple's constructor, for each act and call."""


class RunSettings(NamedTuple):
    """What a run takes from its `Runtime` and its caller."""

    live: Live
    limits: Limits
    observers: Sequence[Observer] = ()
    reader: Reader | None = None


class Run:
    """One run of a flow."""

    def __init__(self, settings: RunSettings, seam: Seam, scheduler: Scheduler) -> None:
        self.seam: Seam = seam
        self.scheduler: Scheduler = scheduler
        self.models: Models = settings.live.models
        self.limits: Limits = settings.limits
        self.observers: Sequence[Observer] = settings.observers
        self.reader: Reader | None = settings.reader
        self.number: int = next(_run_numbers)
        self._broken: set[int] = set()

    def emit(self, event: Event) -> None:
        """Tell every observer. One that raises is logged, once in a run, and the run goes on."""
        for observer in self.observers:
            try:
                observer(event)
            except Exception:
                if id(observer) not in self._broken:
                    self._broken.add(id(observer))
                    logger.exception("the observer %r failed on %s", observer, type(event).__name__)

    def yield_to_loop(self) -> Awaitable[None]:
        """Let the event loop, and the reader if there is one, catch up."""
        return yield_to_loop(self.reader)


@dataclass(slots=True)
class Scope:
    """One branch of a run."""

    run: Run
    indices: Indices
    slot: Slot
    outer: Mapping[Variable, object]
    """The values that the workflows around this branch have lent to flows inside them."""

    def at(self, site: Site) -> Address:
        """The address of `site` in this branch."""
        return new_tuple(Address, (site, self.indices))

    def inside(self, kind: IndexKind, index: int) -> "Scope":
        """This branch, one index further in."""
        return Scope(self.run, (*self.indices, (kind, index)), self.slot, self.outer)

    async def side_by_side(
        self,
        kind: IndexKind,
        jobs: int,
        job: Callable[[int, "Scope"], Awaitable[A]],
        effects: int,
        first: int = 0,
    ) -> list[A]:
        """Run numbered jobs, of which `effects` have effects, and give their results in order.

        Their addresses count from `first`.
        """
        run, indices, outer = self.run, self.indices, self.outer
        if effects > 1:
            return await run.scheduler.run_jobs(
                Jobs(
                    lambda index, slot: job(
                        index, Scope(run, (*indices, (kind, first + index)), slot, outer)
                    ),
                    jobs,
                    run.limits.concurrency or sys.maxsize,
                    self.slot,
                    run.yield_to_loop,
                )
            )
        results: list[A] = []
        for index in range(jobs):  # Nothing could overlap, so tasks would only cost time.
            if should_yield(index):
                await run.yield_to_loop()
            results.append(await job(index, self.inside(kind, first + index)))
        return results

    def when_ready(
        self, dependencies: Dependencies, job: Callable[[int, "Scope"], Awaitable[None]]
    ) -> Awaitable[object]:
        """Run numbered jobs as branches, each as soon as those that it needs have finished."""
        run, queue, count = self.run, ReadyQueue(dependencies), len(dependencies.unmet)

        async def branch(index: int, slot: Slot) -> None:
            if queue.is_ready(index):  # A dry run tries every job, even after one has stopped.
                await job(index, Scope(run, (*self.indices, ("branch", index)), slot, self.outer))
                queue.finish(index)

        width = run.limits.concurrency or sys.maxsize
        return run.scheduler.run_jobs(
            Jobs(branch, count, width, self.slot, run.yield_to_loop, queue)
        )

    async def in_new_task(self, job: Callable[["Scope"], Awaitable[A]]) -> A:
        """Go on with this branch on an empty stack."""
        run = self.run

        def branch(_: int, slot: Slot) -> Awaitable[A]:
            return job(Scope(run, self.indices, slot, self.outer))

        return (await Pool(Jobs(branch, 1, 1, self.slot, run.yield_to_loop)).results())[0]


Code: TypeAlias = Callable[[Any, Scope], Awaitable[Any]]
"""A flow made ready to run. The types of its ends are erased."""
