"""Cancellation that never throws away work which has already happened.

A thread can't be stopped, so a task that is cancelled during one waits for it and keeps its
outcome. The cancellation is deferred: pure steps go on, and it is raised before the next effect or
at the end of the run. So a payment that was merely slow is never retried.

Code that waits through a cancellation hands it to `defer_cancel`. Code that starts an effect calls
`checkpoint` first. Code that owns a task calls `drop_deferred_cancel` as that task ends.
"""

import asyncio
import sys
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

_deferred: dict["asyncio.Task[Any] | None", CancelledError] = {}


def defer_cancel(cancellation: CancelledError | None) -> None:
    """Put off a cancellation of this task until its next `checkpoint`."""
    if cancellation is not None:
        _deferred[asyncio.current_task()] = cancellation


def drop_deferred_cancel() -> CancelledError | None:
    """Forget this task's deferred cancellation, and return it."""
    return _deferred.pop(asyncio.current_task(), None) if _deferred else None


def has_deferred_cancel() -> bool:
    """Whether this task has put a cancellation off."""
    return bool(_deferred) and asyncio.current_task() in _deferred


def checkpoint() -> None:
    """Raise this task's deferred cancellation, if it has one."""
    if _deferred and (cancellation := drop_deferred_cancel()):
        raise cancellation


def cancel_requests() -> int:
    """How many requests to cancel this task are open."""
    task = asyncio.current_task()
    return task.cancelling() if task else 0


def continue_after(error: Exception, requests: int) -> None:
    """Go on after `error`, from a step that began with `requests` to cancel this task open."""
    task = asyncio.current_task()
    if task is None or task.cancelling() <= requests or task in _deferred:
        return
    if cancellation := _cancellation_behind(error):
        # Cleanup that fails replaces a cancellation, and must not lose it.
        defer_cancel(cancellation)
    elif sys.version_info < (3, 13) and isinstance(error, ExceptionGroup):
        # A TaskGroup that fails leaves its own request open, which a timeout takes for another's.
        task.uncancel()


def _cancellation_behind(error: BaseException | None) -> CancelledError | None:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, CancelledError):
            return error
        seen.add(id(error))
        error = error.__context__
    return None


async def wait_shielded(
    ended: asyncio.Event, interrupt: Callable[[], object]
) -> CancelledError | None:
    """Wait for `ended` even if cancelled. That calls `interrupt` once, and is returned."""
    cancellation = None
    while not ended.is_set():
        try:
            await ended.wait()
        except CancelledError as error:
            if cancellation is None:
                cancellation = error
                interrupt()
            else:
                if error.args:  # anyio knows its own by the message, and lets any other escape.
                    cancellation = error
                await _wait_in_anyio_shield(ended)
    return cancellation


async def _wait_in_anyio_shield(ended: asyncio.Event) -> None:
    """anyio, which FastAPI and MCP run on, cancels again at every turn of the event loop. That
    would keep a core busy for the whole wait, and only anyio's own shield stops it."""
    anyio = sys.modules.get("anyio")
    with anyio.CancelScope(shield=True) if anyio else nullcontext():
        while not ended.is_set():
            with suppress(CancelledError):
                await ended.wait()
