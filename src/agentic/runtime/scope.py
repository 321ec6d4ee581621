"""What a step can reach while it runs."""

import logging
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeAlias, TypeVar

from agentic.runtime.address import Address, IndexKind, Indices, Site
from agentic.runtime.events import Event, Observer
from agentic.runtime.limits import Limits
from agentic.runtime.live import Live
from agentic.runtime.models import Models
from agentic.runtime.pool import Jobs, Slot
from agentic.runtime.scheduler import Reader, Scheduler, should_yield, yield_to_loop
from agentic.runtime.seam import Seam

A = TypeVar("A")


logger: logging.Logger = logging.getLogger("agentic")

_run_numbers = count()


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

    def at(self, site: Site) -> Address:
        """The address of `site` in this branch."""
        return Address(site, self.indices)

    def inside(self, kind: IndexKind, index: int) -> "Scope":
        """This branch, one index further in."""
        return Scope(self.run, (*self.indices, (kind, index)), self.slot)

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
        run, indices = self.run, self.indices
        if effects > 1:
            return await run.scheduler.run_jobs(
                Jobs(
                    lambda index, slot: job(
                        index, Scope(run, (*indices, (kind, first + index)), slot)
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


Code: TypeAlias = Callable[[Any, Scope], Awaitable[Any]]
"""A flow made ready to run. The types of its ends are erased."""
