"""A connection to a file of runs, which is never open across a fork."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Literal, NamedTuple, TypeAlias
from weakref import WeakSet

from agentic.durable.journal.queries import Query, run_query
from agentic.durable.journal.rows import FORMAT
from agentic.durable.sqlite.schema import bring_up_to_date, format_of

_BUSY_SECONDS = 60

Access: TypeAlias = Literal["read", "write", "statement"]
"""A `statement` is a transaction by itself, or can't be in one."""


class Work(NamedTuple):
    """A query, and the transaction that it needs."""

    query: Callable[[], Query[object]]
    access: Access


class FileConnection:
    """It opens when it is needed, and so again after a fork."""

    def __init__(self, path: Path) -> None:
        self._path, self._format = path, 0
        self._open: sqlite3.Connection | None = None
        self.in_use: Lock = Lock()
        with _registering:
            _connections.add(self)

    def run_all(self, works: Sequence[Work]) -> list[object]:
        """The result or the error of each. They share a transaction where they can."""
        with self.in_use:
            try:
                db = self._open = self._open or self._connect()
            except Exception as error:
                return [error] * len(works)
            return self._run_all(db, works)

    def close(self) -> None:
        """Fold the log into the file, so a copy of that is whole. The caller holds `in_use`."""
        if self._open:
            self._open.close()
            self._open = None

    def _run_all(self, db: sqlite3.Connection, works: Sequence[Work]) -> list[object]:
        try:
            is_current = self._format == FORMAT
            if is_current and len(works) == 1 and works[0].access == "statement":
                return [_run(db, works[0])]
            only_reads = all(work.access == "read" for work in works)
            with db:
                db.execute("BEGIN" if only_reads and is_current else "BEGIN IMMEDIATE")
                if not is_current:
                    self._format = format_of(db, self._path)
                    bring_up_to_date(db, self._format)
                outcomes = [_run(db, work) for work in works]
                if only_reads:  # So the release that wrote an older file can still use it.
                    db.rollback()
                    return outcomes
            self._format = FORMAT
            return outcomes
        except Exception as error:
            # One query's failure must not be another's.
            return [error] if len(works) == 1 else [self._run_all(db, [w])[0] for w in works]

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # Results are stored with their secrets.
            self._path.touch(0o600, exist_ok=False)
        db = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            for setting in "synchronous = FULL", "fullfsync = ON", "secure_delete = ON":
                db.execute(f"PRAGMA {setting}")
            self._format = format_of(db, self._path)
            _use_write_ahead_log(db)
        except BaseException:
            db.close()
            raise
        return db


def _run(db: sqlite3.Connection, work: Work) -> object:
    return run_query(work.query(), lambda sql, values: db.execute(sql, values).fetchall())


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    # SQLite doesn't wait for other connections here, as it does everywhere else.
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)


# A child would inherit SQLite's belief that it holds the file's locks, and so take none. The last
# other process to leave would then delete the log that the child is writing to.

_connections: WeakSet[FileConnection] = WeakSet()
_registering = Lock()
_closed_for_fork: list[FileConnection] = []


def _before_fork() -> None:
    _registering.acquire()
    for connection in list(_connections):
        connection.in_use.acquire()
        _closed_for_fork.append(connection)
        connection.close()


def _after_fork() -> None:
    while _closed_for_fork:
        _closed_for_fork.pop().in_use.release()
    _registering.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
