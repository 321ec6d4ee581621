"""`RunStorage` in a SQLite file."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from agentic.durable.journal.queries import Query
from agentic.durable.journal.rows import RunRow
from agentic.durable.journal.storage import RunStorage
from agentic.durable.sqlite import locks
from agentic.durable.sqlite.database import Database
from agentic.errors import DurableError

A = TypeVar("A")


class SqliteStorage(RunStorage):
    """The runs of one flow. Looking for them neither creates the file nor changes it."""

    def __init__(self, path: Path) -> None:
        super().__init__("")
        self._path, self._database = path, Database(path)
        self._locks = self._beside("lock")

    def __str__(self) -> str:
        return str(self._path)

    def read(self, query: Callable[[], Query[A]]) -> Awaitable[A]:
        return self._database.run(query, "read")

    def write(
        self, query: Callable[[], Query[A]], *, driving: RunRow | None = None, single: bool = False
    ) -> Awaitable[A]:
        return self._database.run(query, "statement" if single else "write")

    async def try_lock(self, run: RunRow) -> bool:
        return locks.try_lock(self._locks, run.number)

    async def unlock(self, run: RunRow) -> None:
        locks.unlock(self._locks, run.number)

    async def is_locked(self, run: RunRow) -> bool:
        return self._locks.exists() and not locks.try_lock(self._locks, run.number, keep=False)

    def exists(self) -> bool:
        return self._path.exists()

    def set_flag(self, run: RunRow, is_set: bool) -> None:
        with suppress(OSError):  # A full disk usually has room for an empty file.
            flag = self._beside(f"unstored-{run.seed}")
            flag.touch(0o600) if is_set else flag.unlink()

    def has_flag(self, run: RunRow) -> bool:
        return self._beside(f"unstored-{run.seed}").exists()

    async def delete_run(self, run: RunRow) -> None:
        await super().delete_run(run)
        if not await self._database.run(_empty_the_log, "statement"):
            raise DurableError(
                f"the run {run.id!r} is deleted, but another program is reading {self._path}, "
                "so its data stays in the `-wal` file until the next run is forgotten"
            )

    def _beside(self, suffix: str) -> Path:
        return self._path.with_name(f"{self._path.name}-{suffix}")


def _empty_the_log() -> Query[bool]:
    ((is_blocked, *_),) = yield "PRAGMA wal_checkpoint(TRUNCATE)", ()
    return not is_blocked
