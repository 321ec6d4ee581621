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
from contextvars import ContextVar
from dataclasses import dataclass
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


def owes() -> bool:
    """Whether this task has put a cancellation off."""
    return bool(_owed) and asyncio.current_task() in _owed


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


@dataclass(slots=True)
class _Deadline:
    """One visit to `by_deadline`."""

    timer: asyncio.Timeout
    task: "asyncio.Task[Any] | None"
    requests: int
    """How many requests to cancel `task` were open at the start."""
    may_overrun: Callable[[], bool]
    outer: "_Deadline | None"
    has_acted: bool = False


_innermost: ContextVar[_Deadline | None] = ContextVar("innermost_deadline", default=None)


def begin_effect() -> None:
    """A `checkpoint` before an act or a wait, whose outcome no timeout may then throw away."""
    checkpoint()
    deadline = _innermost.get()
    while deadline and not deadline.has_acted:
        deadline.has_acted, deadline = True, deadline.outer


def overruns() -> bool:
    """Whether pure work goes on though it is cancelled, as only timeouts that have acted do that.

    To stop it would lose the outcome of the act, which a `.retry` would then repeat.
    """
    expired: list[_Deadline] = []
    deadline = _innermost.get()
    while deadline:
        if deadline.timer.expired():
            expired.append(deadline)
        deadline = deadline.outer
    if not (expired and all(each.has_acted for each in expired)):
        return False
    # Any other cause, such as a sibling's failure, also cancels the task of the outermost.
    task, requests = expired[-1].task, expired[-1].requests
    if task and task.cancelling() > requests + sum(each.task is task for each in expired):
        return False
    return all(each.may_overrun() for each in expired)


async def by_deadline(
    seconds: float,
    body: Callable[[], Awaitable[A]],
    late: Callable[[], Exception],
    may_overrun: Callable[[], bool] = lambda: False,
) -> A:
    """Run `body`, or cancel it after `seconds` and raise `late()`.

    If it `may_overrun`, pure work that follows an act or a wait in `body` is never cut short.
    """
    if owes() and not overruns():
        checkpoint()
    timer, requests = asyncio.timeout(seconds), cancel_requests()
    here = _Deadline(timer, asyncio.current_task(), requests, may_overrun, _innermost.get())
    try:
        async with timer:
            outside = _innermost.set(here)
            try:
                return await body()
            finally:
                _innermost.reset(outside)
    except (TimeoutError, CancelledError) as error:
        cause = error.__cause__ if isinstance(error, TimeoutError) else error
        # A TimeoutError of the body's own has no cancellation as its cause.
        if not (timer.expired() and isinstance(cause, CancelledError)):
            raise
        if overruns():  # A timeout further out has passed as well.
            owe(cause)
        elif cause is error:
            raise
        raise late() from None
    finally:
        if owes() and cancel_requests() <= requests and not overruns():
            forgive()
