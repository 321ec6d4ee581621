"""Sending work out of a workflow, within the server's limits and without losing a result."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RawValue

from agentic.errors import DurableError
from agentic.runtime.cancellation import defer_cancel, wait_shielded

A = TypeVar("A")

# The server ends a workflow at 51,200 events or 50 MB, and takes messages of up to 4 MB.
_MOST_EVENTS = 48_000
_MOST_HISTORY_BYTES = 44_000_000
_MOST_TASK_BYTES = 3_000_000

OUTGROWN = (
    "the run has outgrown Temporal's history, at about 8,000 steps or 44 MB outside an `each`: "
    "split it into several runs, or pass keys in place of large data"
)


class Outbox:
    """Paces what one workflow sends."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._task = self._bytes = 0

    async def make_room(self, raw: RawValue) -> None:
        """Wait until `raw` fits in the current workflow task's message."""
        info, size = workflow.info(), len(raw.payload.data)
        async with self._turn:
            if self._task == info.get_current_history_length() and (
                self._bytes + size > _MOST_TASK_BYTES
            ):
                await asyncio.sleep(0.001)  # A timer ends the task.
            events = info.get_current_history_length()
            self._task, self._bytes = events, size + (self._bytes if self._task == events else 0)
        if is_history_full():
            raise DurableError(OUTGROWN)


def is_history_full() -> bool:
    """Whether the server would soon end this workflow."""
    info = workflow.info()
    events, size = info.get_current_history_length(), info.get_current_history_size()
    return events > _MOST_EVENTS or size > _MOST_HISTORY_BYTES


async def outcome_of(
    work: "asyncio.Task[A]",
    meanwhile: Callable[[], Awaitable[object]] | None = None,
    ends_itself: Callable[[], bool] = lambda: False,
) -> A:
    """The result of an activity or a child. If that ends despite a cancellation, it counts.

    A cancellation is passed on to it, unless `ends_itself` says that it will end by itself.
    """
    ended = asyncio.Event()
    work.add_done_callback(lambda _: ended.set())
    try:
        if meanwhile:
            await meanwhile()
        await ended.wait()
    except asyncio.CancelledError as cancellation:
        is_left_running = ends_itself()
        # The SDK drops a result that came in the same batch of events, unless it goes first.
        with suppress(asyncio.CancelledError):
            await workflow.wait_condition(lambda: True)
        if not is_left_running:
            work.cancel()
        await wait_shielded(ended, lambda: None)
        if work.cancelled() or work.exception():
            raise
        defer_cancel(cancellation)
    return work.result()
