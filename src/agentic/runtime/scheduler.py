"""The one interface that decides how a run's branches are run, and hears when they all wait."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias, TypeVar

from agentic.runtime.address import Address
from agentic.runtime.cancellation import checkpoint, defer_cancel, has_deferred_cancel
from agentic.runtime.deadlines import overruns
from agentic.runtime.pool import Jobs, Pool, Slot
from agentic.runtime.seam import Body

A = TypeVar("A")

Reader: TypeAlias = Callable[[], Awaitable[None]]
"""Waits until the reader of a streamed run has caught up."""

_STEPS_PER_YIELD = 256


class Scheduler:
    """Runs branches as tasks of this event loop. Recordings and durable runs override parts."""

    async def run_root(self, body: Body) -> object:
        """Run the whole flow. A cancellation that is still deferred at its end is raised."""
        try:
            return await body()
        finally:
            checkpoint()

    def run_jobs(self, jobs: Jobs[A]) -> Awaitable[list[A]]:
        """Run branches, items or tool calls side by side, and give their results in order."""
        return Pool(jobs).results()

    def offer_items(
        self, at: Address, items: Sequence[object], slot: Slot
    ) -> Awaitable[object] | None:
        """Take the items of an `each` that has effects to run elsewhere, or give `None`."""
        return None

    def on_idle(self) -> None:
        """The run has nothing left to do but wait: every branch has released its slot."""

    def on_busy(self) -> None:
        """A branch of a run that was idle goes on."""


class RootSlot(Slot):
    """The run's own slot. Nothing competes for it, so it only tells the scheduler."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def release(self) -> None:
        self._scheduler.on_idle()

    async def acquire(self) -> None:
        self._scheduler.on_busy()

    def force_acquire(self) -> None:
        self._scheduler.on_busy()


def should_yield(index: int) -> bool:
    """Whether a loop that may never suspend should `yield_to_loop` before this pass."""
    return index % _STEPS_PER_YIELD == _STEPS_PER_YIELD - 1


async def yield_to_loop(reader: Reader | None = None) -> None:
    """Let the event loop, and a stream's reader, catch up with work that never suspends."""
    try:
        if not (has_deferred_cancel() and overruns()):
            checkpoint()
        await asyncio.sleep(0)
        if reader:
            await reader()
    except asyncio.CancelledError as cancellation:
        if not overruns():
            raise
        defer_cancel(cancellation)
