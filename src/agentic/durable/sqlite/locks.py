"""One driver for each run. The system holds the lock, so it ends the moment its process does."""

import asyncio
import sqlite3
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from agentic.errors import DurableError

_RETRY_SECONDS = 0.02


class Locks:
    """A folder with an empty file for each unfinished run.

    Each is locked as a SQLite database, which works on every system and between threads too.
    """

    def __init__(self, database: Path) -> None:
        self._folder = database.with_name(f"{database.name}-locks")
        self._queues: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def held(self, name: str) -> AsyncGenerator[None]:
        """Hold the lock `name`, once whoever has it lets go."""
        # Tasks queue up here, or a crowd of them would fill the event loop with their polling.
        async with self._queues.setdefault((asyncio.get_running_loop(), name), asyncio.Lock()):
            while (lock := self._take(name)) is None:  # noqa: ASYNC110 (no event spans processes)
                await asyncio.sleep(_RETRY_SECONDS)
            with closing(lock):
                yield

    def is_held(self, name: str) -> bool:
        """Whether some process holds the lock `name` now."""
        if not (self._folder / name).exists():
            return False
        if lock := self._take(name):
            lock.close()
        return lock is None

    def discard(self, name: str) -> None:
        """Remove the file of a run that nobody will drive again."""
        with suppress(OSError):  # On Windows, a rival may have it open.
            (self._folder / name).unlink()

    def _take(self, name: str) -> sqlite3.Connection | None:
        lock = None
        try:
            self._folder.mkdir(exist_ok=True)
            lock = sqlite3.connect(self._folder / name, timeout=0, isolation_level=None)
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN IMMEDIATE")
        except (sqlite3.Error, OSError) as error:
            if lock:
                lock.close()
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                return None
            raise DurableError(f"can't lock the run in {self._folder}: {error}") from error
        return lock
