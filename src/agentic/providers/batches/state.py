"""What is kept on disk, so that a restart pays for nothing twice.

One SQLite file for each server and model has every batch that was about to be submitted, and for
each of its requests a digest and, once collected, the result. Any job may take a result for an
equal request, but a process takes each only once. Results go when a process that took them exits
with nothing left undone, and not when their job ends: the program may die before it saves them.
"""

import asyncio
import atexit
import os
import sqlite3
import sys
import time
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from agentic.errors import BatchError
from agentic.providers.batches.apis import BatchIntent
from agentic.runtime.batching import Ending

_FOLDER_VARIABLE = "AGENTIC_BATCH_DIR"
_KEPT_SECONDS = 29 * 24 * 3600  # As long as the providers keep results.
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS batches (
    token TEXT PRIMARY KEY, size INTEGER, newest_id TEXT, newest_time REAL, id TEXT, written REAL);
CREATE TABLE IF NOT EXISTS requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT, token TEXT REFERENCES batches ON DELETE CASCADE,
    number INTEGER, digest BLOB, place TEXT, result BLOB, counted INTEGER DEFAULT 0, done REAL,
    UNIQUE (token, number));
CREATE INDEX IF NOT EXISTS equal_requests ON requests (digest, place);
CREATE TABLE IF NOT EXISTS uses (
    request INTEGER REFERENCES requests ON DELETE CASCADE, process TEXT, job TEXT,
    PRIMARY KEY (request, process)) WITHOUT ROWID;
"""
# `uses.job` is null once that job has ended without success, which frees the result again.
_UNUSED = """
SELECT id, token, number, result, counted FROM requests WHERE digest = :digest {}
AND (done IS NULL OR done > :start) AND NOT EXISTS (
    SELECT 1 FROM uses WHERE request = id AND process = :process AND job IS NOT NULL)
ORDER BY id
"""


class RequestKey(NamedTuple):
    """Identifies a request across restarts: a hash of its body, and its row and address."""

    digest: bytes
    place: str


class Submitted(NamedTuple):
    """A request that is in a batch already."""

    token: str
    number: int
    result: bytes | None
    counted: bool
    """Whether an earlier job has had the result, and so its cost."""


def folder_in(environment: Mapping[str, str]) -> Path:
    """Where the files are. Raises `BatchError` if nothing could be kept there."""
    try:
        if chosen := environment.get(_FOLDER_VARIABLE) or os.getenv(_FOLDER_VARIABLE):
            folder = Path(chosen).expanduser().absolute()
        else:
            state = os.getenv("XDG_STATE_HOME") or os.getenv("LOCALAPPDATA") or "~/.local/state"
            folder = Path(state, "agentic", "batches").expanduser()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
    except (OSError, RuntimeError) as error:
        raise _folder_error("the home folder", error) from None
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise _folder_error(folder, f"{nearest} is not a folder that can be written")
    return folder


class BatchState:
    """One job's view of a file. Its methods block, and raise `BatchError`."""

    def __init__(self, path: Path) -> None:
        self.path: Path = path
        self._job, self._start = token_hex(8), time.time()

    @asynccontextmanager
    async def submitting(self) -> AsyncGenerator[None]:
        """Lock out other jobs while this one looks its requests up and submits the rest.

        So in the block, a batch with no id is not being submitted: its id was lost.
        """
        with _usable(self.path):
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            lock = _lock(self.path.with_suffix(".lock"))
            while not _try_lock(lock):  # noqa: ASYNC110  (Another process holds it.)
                await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()

    def take(self, requests: Sequence[RequestKey]) -> dict[int, Submitted]:
        """Those of `requests` that were submitted before, by their positions."""
        found: dict[int, Submitted] = {}
        with self._transaction() as (db, process):
            given = {"start": self._start, "process": process}

            def use(position: int, id: int, *row: object) -> None:
                found[position] = Submitted._make(row)
                db.execute("REPLACE INTO uses VALUES (?, ?, ?)", (id, process, self._job))
                if found[position].result is not None:
                    db.execute("UPDATE requests SET counted = 1 WHERE id = ?", (id,))

            # Equal requests get their own answers back if they can, as later ones build on those.
            others: dict[bytes, list[int]] = {}
            own = _UNUSED.format("AND place = :place")
            for position, key in enumerate(requests):
                if row := db.execute(own, {**given, **key._asdict()}).fetchone():
                    use(position, *row)
                else:
                    others.setdefault(key.digest, []).append(position)
            for digest, positions in others.items():
                rows = db.execute(_UNUSED.format(""), {**given, "digest": digest})
                for position, row in zip(positions, rows.fetchmany(len(positions)), strict=False):
                    use(position, *row)
        return found

    def save_intent(self, intent: BatchIntent, requests: Sequence[RequestKey]) -> None:
        """Write down a batch that is about to be submitted."""
        with self._transaction() as (db, process):
            db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, NULL, ?)", (*intent, time.time()))
            db.executemany(
                "INSERT INTO requests (token, number, digest, place) VALUES (?, ?, ?, ?)",
                ((intent.token, number, *key) for number, key in enumerate(requests)),
            )
            db.execute(
                "INSERT INTO uses SELECT id, ?, ? FROM requests WHERE token = ?",
                (process, self._job, intent.token),
            )

    def save_id(self, token: str, id: str) -> None:
        """Write down the provider's id of a batch."""
        with self._transaction() as (db, _):
            db.execute("UPDATE batches SET id = ? WHERE token = ?", (id, token))

    def batch(self, token: str) -> tuple[BatchIntent, str | None] | None:
        """A batch with its id if that is known, unless it has been forgotten."""
        with self._transaction() as (db, _):
            row = db.execute("SELECT * FROM batches WHERE token = ?", (token,)).fetchone()
        return (BatchIntent._make(row[:4]), row[4]) if row else None

    def forget(self, token: str) -> None:
        """Drop a batch that the provider never ran."""
        with self._transaction() as (db, _):
            db.execute("DELETE FROM batches WHERE token = ?", (token,))

    def save_results(
        self, token: str, results: Sequence[bytes], is_awaited: Callable[[int], bool]
    ) -> None:
        """Write down a batch's results, in the order of its requests."""
        with self._transaction() as (db, _):
            db.executemany(
                "UPDATE requests SET result = ?, counted = counted OR ? "
                "WHERE token = ? AND number = ?",
                ((result, is_awaited(n), token, n) for n, result in enumerate(results)),
            )

    def end(self, ending: Ending, unusable: Sequence[tuple[str, int]]) -> None:
        """Leave the results to the next job, unless this one succeeded. If it failed, the next
        should ask again for the `unusable` ones."""
        if ending == "succeeded":
            return
        with self._transaction() as (db, _):
            if ending == "failed":
                db.executemany("DELETE FROM requests WHERE token = ? AND number = ?", unusable)
            db.execute("UPDATE uses SET job = NULL WHERE job = ?", (self._job,))

    @contextmanager
    def _transaction(self) -> Generator[tuple[sqlite3.Connection, str]]:
        with _usable(self.path):
            process = _this_process(os.getpid()).join(self.path)
            with _opened(self.path) as db:
                yield db, process


class _Process:
    """This process as a user of the files. Others see that it is alive by a lock beside each."""

    def __init__(self) -> None:
        self._name, self._pid = token_hex(8), os.getpid()
        self._locks: dict[Path, BaseFileLock] = {}
        atexit.register(self._leave)

    def join(self, path: Path) -> str:
        """Make the file if need be, and give this process's name."""
        if path not in self._locks:
            self._locks.setdefault(path, _lock(path.with_suffix(f".{self._name}.user"))).acquire()
        if not path.exists():
            path.touch(0o600)
        return self._name

    def _leave(self) -> None:
        if os.getpid() != self._pid:
            return
        paths = [path for path in self._locks if path.exists()]
        with suppress(OSError, sqlite3.Error):
            # `last_value` is an exception that nothing caught.
            is_done = not (hasattr(sys, "last_value") or any(map(self._has_work_left, paths)))
            for path in paths:
                self._locks[path].release()
                with _opened(path) as db:
                    self._tidy(db, is_done=is_done, is_last=not _has_users(path))

    def _has_work_left(self, path: Path) -> bool:
        with _opened(path) as db:
            given_back = "SELECT 1 FROM uses WHERE process = ? AND job IS NULL"
            return bool(db.execute(given_back, (self._name,)).fetchone())

    def _tidy(self, db: sqlite3.Connection, *, is_done: bool, is_last: bool) -> None:
        if is_done:
            used = "SELECT request FROM uses WHERE process = ?"
            db.execute(
                f"UPDATE requests SET done = ? WHERE id IN ({used})", (time.time(), self._name)
            )
        if is_last:  # Otherwise another process on the same job may still need them.
            db.execute("DELETE FROM uses")
            db.execute("DELETE FROM requests WHERE done IS NOT NULL")
            db.execute("DELETE FROM batches WHERE token NOT IN (SELECT token FROM requests)")


@cache
def _this_process(pid: int) -> _Process:
    return _Process()


def _has_users(path: Path) -> bool:
    for file in path.parent.glob(f"{path.stem}.*.user"):
        if not _try_lock(lock := _lock(file)):
            return True
        lock.release()
        file.unlink(missing_ok=True)
    return False


@contextmanager
def _opened(path: Path) -> Generator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as db, db:
        db.executescript(f"{_SCHEMA} PRAGMA foreign_keys = ON; BEGIN IMMEDIATE")
        db.execute("DELETE FROM batches WHERE written < ?", (time.time() - _KEPT_SECONDS,))
        yield db


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path, mode=0o600, thread_local=False)


def _try_lock(lock: BaseFileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(timeout=0)
    return lock.is_locked


@contextmanager
def _usable(path: Path) -> Generator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, NotImplementedError) as error:
        raise _folder_error(path, error) from None


def _folder_error(where: object, why: object) -> BatchError:
    return BatchError(
        f"batches can't be kept track of in {where}, so no more will be submitted ({why}): "
        f"set {_FOLDER_VARIABLE} to a folder that can be written and that outlasts this process"
    )
