"""`RunStorage` in a SQLite file."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from agentic.durable.effects import StoredWait
from agentic.durable.journal.storage import History, RunRow, RunStorage
from agentic.durable.outcomes import OpenWait, State
from agentic.durable.sqlite import tables
from agentic.durable.sqlite.database import Database
from agentic.durable.sqlite.locks import Locks
from agentic.durable.steps import Entry
from agentic.runtime.address import Address


class SqliteStorage(RunStorage):
    """Looking for runs doesn't create the file."""

    def __init__(self, path: Path) -> None:
        self._path, self._locks = path, Locks(path)
        self._database = Database(path)

    def __str__(self) -> str:
        return str(self._path)

    async def add_run(self, id: str, seed: str, first_step: str, input: str) -> str:
        return await self._database.write(tables.add_run, id, seed, first_step, input)

    async def find_run(self, id: str) -> RunRow | None:
        return await self._database.read(tables.find_run, id) if self._path.exists() else None

    async def all_runs(self) -> list[tuple[RunRow, bool]]:
        return await self._database.read(tables.all_runs) if self._path.exists() else []

    async def history(self, run: int) -> History | None:
        return await self._database.read(tables.history, run)

    async def set_state(self, run: int, state: State, error: str = "") -> None:
        await self._database.write(tables.set_state, run, state, error)

    async def set_waiting(self, run: int, on: set[str]) -> tuple[OpenWait, ...] | None:
        return await self._database.write(tables.set_waiting, run, on)

    async def delete_run(self, run: int) -> None:
        await self._database.write(tables.delete_run, run)

    async def add_entry(self, run: int, entry: Entry) -> None:
        await self._database.write(tables.add_entry, run, entry, single=True)

    async def add_failure(self, run: int, entry: Entry, at: Address) -> None:
        await self._database.write(tables.add_failure, run, entry, at)

    async def add_wait(self, run: int, wait: StoredWait, at: Address) -> None:
        await self._database.write(tables.add_wait, run, wait, at)

    async def find_wait(self, run: int, wait_id: str) -> StoredWait | None:
        return await self._database.read(tables.find_wait, run, wait_id)

    async def open_waits(self, run: int | None) -> tuple[OpenWait, ...]:
        return await self._database.read(tables.open_waits, run) if self._path.exists() else ()

    async def add_answer(self, run: int, wait_id: str, text: str) -> str | None:
        return await self._database.write(tables.add_answer, run, wait_id, text)

    async def answers_after(
        self, run: int, number: int, *, behind_writers: bool
    ) -> tuple[dict[str, str], int]:
        ask = self._database.write if behind_writers else self._database.read
        return await ask(tables.answers_after, run, number)

    def locked(self, run: RunRow) -> AbstractAsyncContextManager[None]:
        return self._locks.held(run.seed)

    async def is_locked(self, run: RunRow) -> bool:
        return self._locks.is_held(run.seed)

    def discard_lock(self, run: RunRow) -> None:
        self._locks.discard(run.seed)
