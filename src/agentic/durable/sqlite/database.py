"""The file that holds runs: its format, and a thread that keeps its I/O off the event loop."""

import asyncio
import os
import sqlite3
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread, current_thread
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, TypeVarTuple

from agentic.errors import DurableError
from agentic.runtime.cancellation import defer_cancel, wait_shielded

A = TypeVar("A")
Ts = TypeVarTuple("Ts")

_Kind: TypeAlias = Literal["read", "write", "statement"]

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"agnt")
_BUSY_SECONDS = 60
_CLOSING_SECONDS = 2

_TABLES = (
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, seed TEXT NOT NULL,
        first_step TEXT NOT NULL, input TEXT NOT NULL, started REAL NOT NULL,
        state TEXT NOT NULL, error TEXT NOT NULL)""",
    """CREATE TABLE entries (
        run INTEGER NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL, step TEXT NOT NULL,
        request TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (run, kind, address)) WITHOUT ROWID""",
    """CREATE TABLE waits (
        run INTEGER NOT NULL, indices TEXT NOT NULL, id TEXT NOT NULL, place TEXT NOT NULL,
        identity TEXT NOT NULL, request TEXT NOT NULL, step TEXT NOT NULL, question TEXT NOT NULL,
        input TEXT NOT NULL, expects TEXT NOT NULL, deadline REAL,
        closed INTEGER NOT NULL DEFAULT 0, UNIQUE (run, id))""",
    "CREATE INDEX open_waits ON waits (run, indices) WHERE NOT closed",
    """CREATE TABLE answers (
        number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, wait TEXT NOT NULL,
        value TEXT NOT NULL, UNIQUE (run, wait))""",
    "CREATE INDEX later_answers ON answers (run, number)",
)


class _Job(NamedTuple):
    work: Callable[[sqlite3.Connection], Any]
    kind: _Kind
    loop: asyncio.AbstractEventLoop
    ended: asyncio.Event
    outcome: list[Any]
    """Empty at first, and then the work's result or its error."""


class Database:
    """One connection on one thread. Writes that arrive together share a commit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._queues: dict[int, SimpleQueue[_Job | None]] = {}
        self._starting = Lock()

    async def read(self, work: Callable[[sqlite3.Connection, *Ts], A], *arguments: *Ts) -> A:
        """Run `work` on one snapshot of the file."""
        job = self._submit(lambda db: work(db, *arguments), "read")
        await job.ended.wait()
        return self._outcome(job, work)

    async def write(
        self, work: Callable[[sqlite3.Connection, *Ts], A], *arguments: *Ts, single: bool = False
    ) -> A:
        """Run `work` in a transaction, and return once that is on the disk.

        A cancellation meanwhile is put off until the next `checkpoint`. Work that is a `single`
        statement is a transaction by itself, which is quicker.
        """
        job = self._submit(lambda db: work(db, *arguments), "statement" if single else "write")
        defer_cancel(await wait_shielded(job.ended, lambda: None))
        return self._outcome(job, work)

    def _submit(self, work: Callable[[sqlite3.Connection], object], kind: _Kind) -> _Job:
        job = _Job(work, kind, asyncio.get_running_loop(), asyncio.Event(), [])
        # Neither a thread nor a connection survives a fork.
        (self._queues.get(os.getpid()) or self._start()).put(job)
        return job

    def _start(self) -> "SimpleQueue[_Job | None]":
        with self._starting:
            if os.getpid() not in self._queues:
                queue: SimpleQueue[_Job | None] = SimpleQueue()
                thread = Thread(None, _serve, "agentic-sqlite", (self.path, queue), daemon=True)
                thread.start()  # If it can't, no job may be left in a queue that nobody reads.
                self._queues[os.getpid()] = queue
                weakref.finalize(self, _stop, queue, thread)
            return self._queues[os.getpid()]

    def _outcome(self, job: _Job, _: Callable[..., A]) -> A:
        outcome: A | Exception = job.outcome[0]
        if isinstance(outcome, sqlite3.Error | OSError | UnicodeError):
            raise DurableError(f"can't use {self.path} for runs: {outcome}") from outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _stop(queue: "SimpleQueue[_Job | None]", thread: Thread) -> None:
    """Close the connection, which folds the log into the file, so a copy of that is whole."""
    queue.put(None)
    if thread is not current_thread():
        thread.join(_CLOSING_SECONDS)


def _serve(path: Path, queue: "SimpleQueue[_Job | None]") -> None:
    connection = None
    while jobs := _next_jobs(queue):
        try:
            connection = connection or _connect(path)
            outcomes = _run_all(connection, jobs)
        except Exception as error:
            outcomes = [error] * len(jobs)
        _deliver(jobs, outcomes)
        del jobs, outcomes  # They could keep their `Database` alive, and so this thread.
    if connection:
        connection.close()


def _next_jobs(queue: "SimpleQueue[_Job | None]") -> list[_Job]:
    """Every job that has arrived, or none if their `Database` is gone."""
    arrived = [queue.get(), *(queue.get() for _ in range(queue.qsize()))]
    return [] if None in arrived else list(filter(None, arrived))


def _deliver(jobs: list[_Job], outcomes: Sequence[object]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        job.outcome.append(outcome)
        with suppress(RuntimeError):  # The loop has closed, and nobody is left to tell.
            job.loop.call_soon_threadsafe(job.ended.set)


def _run_all(connection: sqlite3.Connection, jobs: list[_Job]) -> list[object]:
    try:
        if len(jobs) == 1 and jobs[0].kind == "statement":
            return [jobs[0].work(connection)]
        with connection:
            only_reads = all(job.kind == "read" for job in jobs)
            connection.execute("BEGIN" if only_reads else "BEGIN IMMEDIATE")
            return [job.work(connection) for job in jobs]
    except Exception as error:
        # One job's failure must not be another's.
        return [error] if len(jobs) == 1 else [_run_all(connection, [job])[0] for job in jobs]


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):  # Results are stored with their secrets.
        path.touch(0o600, exist_ok=False)
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    try:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            _check_format(connection, path)
        _use_write_ahead_log(connection)
    except BaseException:
        with closing(connection):
            raise
    return connection


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        for statement in _TABLES:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")
    elif application != _APPLICATION_ID:
        raise DurableError(f"{path} is another program's database: give runs a file of their own")
    elif version != FORMAT:
        raise DurableError(
            f"{path} has format {version}, but this release reads format {FORMAT}: upgrade agentic"
        )


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite doesn't wait for other connections here, as it does everywhere else.
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
