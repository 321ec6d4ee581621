"""Cancellation that never throws away work which has already happened.

A thread can't be stopped, so a task that is cancelled during one waits for it and keeps its
outcome. The cancellation is then *owed*: pure steps go on, and it is raised before the next
effect or at the end of the run. So a payment that was merely slow is never retried.
"""

import asyncio
import sys
from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

A = TypeVar("A")

_owed: dict["asyncio.Task[Any] | None", CancelledError] = {}


def owe(cancellation: CancelledError | None) -> None:
    """Put off a cancellation of this task until its next `checkpoint`."""
    if cancellation is not None:
        _owed[asyncio.current_task()] = cancellation


def forgive() -> CancelledError | None:
    """Drop what this task owes, and return it."""
    return _owed.pop(asyncio.current_task(), None) if _owed else None


def checkpoint() -> None:
    """Raise the cancellation that this task owes, if any."""
    if _owed and (cancellation := forgive()):
        raise cancellation


def cancel_requests() -> int:
    """How many requests to cancel this task are open."""
    task = asyncio.current_task()
    return task.cancelling() if task else 0


def carry_on(error: Exception, requests: int) -> None:
    """Go on after `error`, from a step that began with `requests` to cancel this task open."""
    task = asyncio.current_task()
    if task is None or task.cancelling() <= requests or task in _owed:
        return
    if cancellation := _cancellation_behind(error):
        owe(cancellation)  # Cleanup that fails replaces a cancellation, and must not lose it.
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


async def wait_out(ended: asyncio.Event, interrupt: Callable[[], object]) -> CancelledError | None:
    """Wait for `ended` come what may. A cancellation calls `interrupt`, once, and is returned."""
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
                await _wait_shielded(ended)
    return cancellation


async def _wait_shielded(ended: asyncio.Event) -> None:
    """anyio, which FastAPI and MCP run on, cancels again at every turn of the event loop. That
    would keep a core busy for the whole wait, and only anyio's own shield stops it."""
    anyio = sys.modules.get("anyio")
    with anyio.CancelScope(shield=True) if anyio else nullcontext():
        while not ended.is_set():
            with suppress(CancelledError):
                await ended.wait()


async def by_deadline(
    seconds: float, body: Callable[[], Awaitable[A]], late: Callable[[], Exception]
) -> A:
    """Run `body`, or cancel it after `seconds` and raise `late()`."""
    checkpoint()
    requests = cancel_requests()
    timer = asyncio.timeout(seconds)
    try:
        async with timer:
            return await body()
    except TimeoutError as error:
        # A TimeoutError of the body's own has no cancellation as its cause.
        if timer.expired() and isinstance(error.__cause__, CancelledError):
            raise late() from None
        raise
    finally:
        if cancel_requests() <= requests:
            forgive()
