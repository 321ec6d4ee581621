"""Time limits that never throw away the outcome of an act."""

import asyncio
from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from agentic.runtime.cancellation import (
    cancel_requests,
    checkpoint,
    defer_cancel,
    drop_deferred_cancel,
    has_deferred_cancel,
)

A = TypeVar("A")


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
    pauses: int = 0
    seconds_left: float = 0
    """When it was paused."""


_innermost: ContextVar[_Deadline | None] = ContextVar("innermost_deadline", default=None)


def begin_effect() -> None:
    """A `checkpoint` before an act or a wait, whose outcome no timeout may then throw away."""
    checkpoint()
    deadline = _innermost.get()
    while deadline and not deadline.has_acted:
        deadline.has_acted, deadline = True, deadline.outer


@contextmanager
def timeouts_paused() -> Generator[None]:
    """Stop the clock of each `.timeout` around the block. That of `Limits.seconds` runs on."""
    paused: list[_Deadline] = []
    deadline, clock = _innermost.get(), asyncio.get_running_loop().time
    while deadline:
        if deadline.may_overrun() and not deadline.timer.expired():
            paused.append(deadline)
            deadline.pauses += 1
            if (when := deadline.timer.when()) is not None:
                deadline.seconds_left = when - clock()
                deadline.timer.reschedule(None)
        deadline = deadline.outer
    try:
        yield
    finally:
        for deadline in paused:
            deadline.pauses -= 1
            if not deadline.pauses:
                deadline.timer.reschedule(clock() + deadline.seconds_left)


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
    if has_deferred_cancel() and not overruns():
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
        cause = error.__context__ if isinstance(error, TimeoutError) else error
        # A TimeoutError of the body's own follows no cancellation. Python 3.11.2 sets no cause.
        if not (timer.expired() and isinstance(cause, CancelledError)):
            raise
        if overruns():  # A timeout further out has passed as well.
            defer_cancel(cause)
        elif cause is error:
            raise
        raise late() from None
    finally:
        if has_deferred_cancel() and cancel_requests() <= requests and not overruns():
            drop_deferred_cancel()
