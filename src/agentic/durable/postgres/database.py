"""A process's use of one database, which all of its flows share. It rides out a restart."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import psycopg
from psycopg.errors import InsufficientPrivilege
from psycopg_pool import PoolClosed

from agentic._text import printable
from agentic.durable.journal.queries import Query
from agentic.durable.postgres.connections import Source, connections_to
from agentic.durable.postgres.presence import Presence
from agentic.durable.postgres.schema import HOW_TO_CREATE, has_tables
from agentic.durable.postgres.statements import BEGIN_WRITE, transaction
from agentic.errors import DurableError
from agentic.runtime.cancellation import defer_cancel, wait_shielded

A = TypeVar("A")

_OUTAGE_SECONDS = 30
_RETRY_SECONDS = 0.1

# A lost connection, a deadlock, too many connections, and a server that stops or starts.
_TRANSIENT = ("08", "40", "25P03", "53300", "57P")


class PostgresDatabase:
    """Each method raises `DurableError` if the database fails."""

    def __init__(self, source: Source) -> None:
        self._connections = connections_to(source)
        self.presence: Presence = Presence(self._connections)
        self.pid: int = os.getpid()
        self._has_tables = self._has_answered = False
        self._failing_since: float | None = None

    def __str__(self) -> str:
        return str(self._connections.address)

    async def has_tables(self, *, create: bool) -> bool:
        """Whether the tables are there, once we have made them if we may `create`."""

        def look() -> Query[bool]:  # Another task may have found them while this one queued.
            if not self._has_tables and (
                yield from transaction(BEGIN_WRITE, has_tables(create=create))
            ):
                self._has_tables = True
            return self._has_tables

        return self._has_tables or await self.run(look, shielded=False)

    async def run(self, query: Callable[[], Query[A]], *, shielded: bool, retry: bool = True) -> A:
        """The result of a whole transaction. If `shielded`, a cancellation is deferred.

        When a connection breaks nobody knows whether it has committed, so it is run again.
        """
        return await self._retrying(lambda: self._connections.start(query()), shielded, retry)

    async def write(self, query: Callable[[], Query[A]], *, retry: bool = True) -> A:
        """The result of `query()` in a transaction of its own. A cancellation is deferred."""
        return await self.run(lambda: transaction(BEGIN_WRITE, query()), shielded=True, retry=retry)

    async def be_present(self) -> None:
        """Return once other processes can tell that this one's locks count."""
        if not self.presence.is_connected:
            connect, in_thread = self.presence.connect, self._connections.in_thread
            await self._retrying(lambda: in_thread(connect), shielded=False, retry=True)

    async def _retrying(
        self, start: Callable[[], asyncio.Future[A]], shielded: bool, retry: bool
    ) -> A:
        is_first = True
        while True:
            attempt = start()
            try:
                if shielded and not await _wait_through_cancellation(attempt):
                    continue
                result = await attempt
            except (psycopg.Error, DurableError, UnicodeError) as error:
                # A first failure may only mean that the connection was stale.
                if retry and self._is_transient(error) and (self._is_outage_short() or is_first):
                    failure = None
                else:
                    failure = self._explained(error)
            else:
                self._has_answered, self._failing_since = True, None
                return result
            if failure:  # Raised out here, it keeps no link to psycopg's, which has the password.
                raise failure
            pause = asyncio.create_task(asyncio.sleep(0 if is_first else _RETRY_SECONDS))
            await (_wait_through_cancellation(pause) if shielded else pause)
            is_first = False

    def _is_transient(self, error: Exception) -> bool:
        """A database that has never answered is more likely misnamed than restarting."""
        if not (self._has_answered and isinstance(error, psycopg.Error)):
            return False
        if error.sqlstate:
            return error.sqlstate.startswith(_TRANSIENT)
        return isinstance(error, psycopg.OperationalError) and not isinstance(error, PoolClosed)

    def _is_outage_short(self) -> bool:
        now = time.monotonic()
        self._failing_since = since = self._failing_since or now
        return now - since < _OUTAGE_SECONDS

    def _explained(self, error: Exception) -> DurableError:
        # The server's details can quote a row, and so a secret.
        primary = error.diag.message_primary if isinstance(error, psycopg.Error) else None
        said = printable(" ".join((primary or str(error)).split()))
        if isinstance(error, InsufficientPrivilege):
            said += f". {HOW_TO_CREATE}"
        elif isinstance(error, PoolClosed):
            said += ". Open it first, or give `postgres` a URL"
        return DurableError(f"can't use {self} for runs: {said}")


async def _wait_through_cancellation(future: asyncio.Future[Any]) -> bool:
    """Wait for `future`. False if it was itself cancelled, as every task is when a loop ends."""
    ended = asyncio.Event()
    future.add_done_callback(lambda _: ended.set())
    defer_cancel(await wait_shielded(ended, lambda: None))
    return not future.cancelled()


_databases: WeakValueDictionary[Source, PostgresDatabase] = WeakValueDictionary()


def database_at(source: Source) -> PostgresDatabase:
    """This process's own."""
    return _databases.get(source) or _databases.setdefault(source, PostgresDatabase(source))


def _reset_after_fork() -> None:
    for database in list(_databases.values()):
        database.presence.leave_to_parent()
    _databases.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
