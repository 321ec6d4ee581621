"""`RunStorage` in a Postgres database."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

from psycopg_pool import AsyncConnectionPool, ConnectionPool

from agentic.durable.journal.queries import Query, run_query
from agentic.durable.journal.rows import Changes, RunRow
from agentic.durable.journal.storage import RunStorage
from agentic.durable.postgres import locks
from agentic.durable.postgres.connections import Source
from agentic.durable.postgres.database import PostgresDatabase, database_at
from agentic.durable.postgres.locks import Claim, RunLock
from agentic.durable.postgres.statements import BEGIN_READ, transaction
from agentic.errors import ConfigError, DurableError
from agentic.runtime.cancellation import checkpoint

A = TypeVar("A")

# An absent holder may only be reconnecting, in the middle of an act. We count polls, and not
# seconds, so that time in which the server is down doesn't count against it.
_POLLS_FOR_HOLDER, _POLL_SECONDS = 12, 0.25


class PostgresStorage(RunStorage):
    """The runs of one flow. Looking for them creates no table."""

    def __init__(self, source: Source, flow: str) -> None:
        if not isinstance(cast(object, source), str | ConnectionPool | AsyncConnectionPool):
            raise ConfigError(
                "`postgres` takes a URL, or psycopg's ConnectionPool or AsyncConnectionPool, "
                f"but got {type(source).__name__}"
            )
        super().__init__(flow)
        self._source, self._opened = source, database_at(source)

    def __str__(self) -> str:
        return f"{self._opened} under the name {self._flow!r}"

    @property
    def _database(self) -> PostgresDatabase:
        if self._opened.pid != os.getpid():
            self._opened = database_at(self._source)
        return self._opened

    async def read(self, query: Callable[[], Query[A]]) -> A:
        if not await self._database.has_tables(create=False):
            return run_query(query(), lambda _sql, _values: [])  # As from empty tables.
        return await self._database.run(lambda: transaction(BEGIN_READ, query()), shielded=False)

    async def write(
        self, query: Callable[[], Query[A]], *, driving: RunRow | None = None, single: bool = False
    ) -> A:
        database = self._database
        await database.has_tables(create=True)
        if driving is None:
            return await database.write(query)
        lock = database.presence.held.get(driving.number)
        if lock is None:
            raise DurableError(f"the run {driving.id!r} is driven by the process that forked this")
        return await database.run(lambda: locks.fenced(lock, query()), shielded=True)

    async def commit(self, run: RunRow, changes: Changes) -> None:
        if changes.state == "unstored" and self.has_flag(run):
            self._database.presence.unstored[run.number] = changes
        await super().commit(run, changes)

    def set_flag(self, run: RunRow, is_set: bool) -> None:
        if is_set:
            self._database.presence.unstored[run.number] = Changes()
        else:
            self._database.presence.unstored.pop(run.number, None)

    def has_flag(self, run: RunRow) -> bool:
        return run.number in self._database.presence.unstored

    async def try_lock(self, run: RunRow) -> bool:
        presence = self._database.presence
        if (lock := presence.reserve(run.number)) is None:
            return False
        try:
            await self._database.be_present()
            is_taken = await self._take(lock)
        except BaseException:
            presence.drop(lock, in_database=True)
            raise
        if not is_taken:
            presence.drop(lock, in_database=False)
        return is_taken

    async def unlock(self, run: RunRow) -> None:
        database, is_released = self._database, False
        if (lock := database.presence.held.get(run.number)) is None:
            return
        is_abandoned = isinstance(sys.exception(), GeneratorExit)  # Nothing can be awaited.
        try:
            if not (self.has_flag(run) or is_abandoned):
                with suppress(DurableError):
                    await database.write(partial(locks.release, lock), retry=False)
                    is_released = True
                checkpoint()
        finally:
            database.presence.drop(lock, in_database=not is_released)

    async def is_locked(self, run: RunRow) -> bool:
        is_ours = run.number in self._database.presence.held
        return is_ours or await self.read(partial(locks.is_held, run.number))

    async def _take(self, lock: RunLock) -> bool:
        polls = 0
        while True:
            take = partial(locks.take, lock, evict=polls >= _POLLS_FOR_HOLDER)
            claim = await self._database.write(take)
            checkpoint()
            if claim is not Claim.HOLDER_ABSENT:
                return claim is Claim.TAKEN
            polls += 1
            await asyncio.sleep(_POLL_SECONDS)
