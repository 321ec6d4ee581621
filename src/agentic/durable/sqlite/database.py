"""A thread that keeps a file's I/O off the event loop."""

import asyncio
import os
import sqlite3
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread, current_thread
from typing import Any, NamedTuple, TypeVar

from agentic.durable.journal.queries import Query
from agentic.durable.sqlite.connection import Access, FileConnection, Work
from agentic.errors import DurableError
from agentic.runtime.cancellation import defer_cancel, wait_shielded

A = TypeVar("A")

_CLOSING_SECONDS = 2


class _Job(NamedTuple):
    work: Work
    loop: asyncio.AbstractEventLoop
    ended: asyncio.Event
    outcome: list[Any]
    """Empty at first, and then the query's result or its error."""


class Database:
    """One connection on one thread. Writes that arrive together share a commit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._queues: dict[int, SimpleQueue[_Job | None]] = {}

    async def run(self, query: Callable[[], Query[A]], access: Access) -> A:
        """The result of `query()`. A cancellation during a write is deferred."""
        job = _Job(Work(query, access), asyncio.get_running_loop(), asyncio.Event(), [])
        (self._queues.get(os.getpid()) or self._start()).put(job)  # No thread survives a fork.
        if access == "read":
            await job.ended.wait()
        else:
            defer_cancel(await wait_shielded(job.ended, lambda: None))
        outcome: A | Exception = job.outcome[0]
        if isinstance(outcome, sqlite3.Error | OSError | UnicodeError | OverflowError):
            raise DurableError(f"can't use {self._path} for runs: {outcome}") from outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _start(self) -> "SimpleQueue[_Job | None]":
        queue: SimpleQueue[_Job | None] = SimpleQueue()
        arguments = FileConnection(self._path), queue
        thread = Thread(None, _serve, "agentic-sqlite", arguments, daemon=True)
        thread.start()  # If it can't, no job may be left in a queue that nobody reads.
        weakref.finalize(self, _stop, queue, thread)
        return self._queues.setdefault(os.getpid(), queue)  # Another thread may have been first.


def _stop(queue: "SimpleQueue[_Job | None]", thread: Thread) -> None:
    queue.put(None)
    if thread is not current_thread():
        thread.join(_CLOSING_SECONDS)


def _serve(connection: FileConnection, queue: "SimpleQueue[_Job | None]") -> None:
    while jobs := _next_jobs(queue):
        _deliver(jobs, connection.run_all([job.work for job in jobs]))
        del jobs  # They could keep their `Database` alive, and so this thread.
    with connection.in_use:
        connection.close()


def _next_jobs(queue: "SimpleQueue[_Job | None]") -> list[_Job]:
    """Every job that has arrived, or none if their `Database` is gone."""
    arrived = [queue.get()]
    while not queue.empty():
        arrived.append(queue.get())
    return [] if None in arrived else list(filter(None, arrived))


def _deliver(jobs: list[_Job], outcomes: Sequence[object]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        job.outcome.append(outcome)
        with suppress(RuntimeError):  # The loop has closed, and nobody is left to tell.
            job.loop.call_soon_threadsafe(job.ended.set)
