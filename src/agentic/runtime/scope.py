"""What a step can reach while it runs."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias, TypeVar

from agentic.runtime.address import Address, IndexKind, Indices, Site
from agentic.runtime.cancellation import checkpoint, overruns, owe, owes
from agentic.runtime.events import Event, Observer
from agentic.runtime.limits import Limits
from agentic.runtime.models import Models
from agentic.runtime.pool import Pool, Slot
from agentic.runtime.seam import Seam

A = TypeVar("A")

Reader: TypeAlias = Callable[[], Awaitable[None]]
"""Waits until the reader of a streamed run has caught up."""

logger: logging.Logger = logging.getLogger("agentic")

_STEPS_PER_BREATH = 256
_run_numbers = count()


class Run:
    """One run of a flow."""

    pool: type[Pool[Any]] = Pool
    """What runs jobs side by side."""
    elsewhere: "Elsewhere | None" = None

    def __init__(
        self,
        seam: Seam,
        models: Models,
        limits: Limits,
        observers: Sequence[Observer] = (),
        reader: Reader | None = None,
    ) -> None:
        self.seam: Seam = seam
        self.models: Models = models
        self.limits: Limits = limits
        self.observers: Sequence[Observer] = observers
        self.reader: Reader | None = reader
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

    async def breathe(self) -> None:
        """Let the event loop, and a stream's reader, catch up with work that never suspends."""
        try:
            if not (owes() and overruns()):
                checkpoint()
            await asyncio.sleep(0)
            if self.reader:
                await self.reader()
        except asyncio.CancelledError as cancellation:
            if not overruns():
                raise
            owe(cancellation)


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
        self, kind: IndexKind, jobs: int, job: Callable[[int, "Scope"], Awaitable[A]], effects: int
    ) -> list[A]:
        """Run numbered jobs, of which `effects` have effects, and give their results in order."""
        run, indices = self.run, self.indices
        if effects > 1:
            return await run.pool(
                lambda index, slot: job(index, Scope(run, (*indices, (kind, index)), slot)),
                jobs,
                run.limits.concurrency or sys.maxsize,
                self.slot,
                run.breathe,
            ).results()
        results: list[A] = []
        for index in range(jobs):  # Nothing could overlap, so tasks would only cost time.
            if is_breath(index):
                await run.breathe()
            results.append(await job(index, self.inside(kind, index)))
        return results


def is_breath(index: int) -> bool:
    """Whether a loop that may never suspend should `breathe` before this pass."""
    return index % _STEPS_PER_BREATH == _STEPS_PER_BREATH - 1


Code: TypeAlias = Callable[[Any, Scope], Awaitable[Any]]
"""A flow made ready to run. The types of its ends are erased."""

Elsewhere: TypeAlias = Callable[[Site, Sequence[object], Scope], Awaitable[object] | None]
"""Is offered the items of every `each` that has effects, and takes them or gives `None`."""
