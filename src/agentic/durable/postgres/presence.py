"""The connection that shows other processes that this one is alive, and the locks that it backs."""

import os
import time
from contextlib import suppress
from secrets import randbits
from threading import Lock, Thread
from typing import Any

import psycopg
from psycopg import Connection

from agentic.durable.journal import queries
from agentic.durable.journal.queries import Query
from agentic.durable.journal.rows import Changes
from agentic.durable.postgres import locks
from agentic.durable.postgres.connections import Connections
from agentic.durable.postgres.locks import LockLost, RunLock
from agentic.durable.postgres.statements import BEGIN_WRITE, run_on, transaction

_PING_SECONDS = 0.25
_IDLE_PINGS = 4


class Presence:
    """Holds this process's advisory lock while it drives runs, and takes it again if cut off.

    The lock is that of an open transaction, which PgBouncer keeps on one server connection in any
    mode. It has no snapshot and no id, so it holds up no vacuum.
    """

    def __init__(self, connections: Connections) -> None:
        self._connections, self._holder = connections, randbits(63)
        self.held: dict[int, RunLock] = {}
        self.unstored: dict[int, Changes] = {}
        """By run, the commit that failed to say that an act's result isn't stored.

        It is made before the run's lock is released, or another process would repeat the act.
        """
        self._to_release: set[RunLock] = set()
        self._connection: Connection[Any] | None = None
        self._is_watched = False
        self._using, self._connecting = Lock(), Lock()

    @property
    def is_connected(self) -> bool:
        """As far as we know. It doesn't disconnect by choice while a lock is reserved."""
        return self._connection is not None

    def reserve(self, run: int) -> RunLock | None:
        """A lock to ask the database for, unless a task of this process has it."""
        with self._using:
            if run in self.held:
                return None
            if not self._is_watched:
                Thread(target=self._watch, name="agentic-postgres-presence", daemon=True).start()
                self._is_watched = True
            self.held[run] = lock = RunLock(run, self._holder, randbits(63))
            return lock

    def drop(self, lock: RunLock, *, in_database: bool) -> None:
        """End a reservation. If it may be `in_database`, release it there as soon as we can."""
        with self._using:
            del self.held[lock.run]
            if in_database:
                self._to_release.add(lock)

    def connect(self) -> None:
        """Become present. This blocks."""
        with self._connecting:
            if self._connection:
                return
            connection = self._connections.address.connect()
            try:
                connection.execute(
                    f"{BEGIN_WRITE}; SELECT set_config(name, '0', true) FROM pg_settings "
                    "WHERE name = 'transaction_timeout'; "
                    f"SELECT pg_advisory_xact_lock({self._holder})".encode()
                )
            except BaseException:
                connection.close()
                raise
            self._connection = connection

    def leave_to_parent(self) -> None:
        """In a fork, whose copy of the socket would keep its parent present after it has died."""
        if self._connection:
            with suppress(psycopg.Error), open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), self._connection.fileno(), inheritable=False)

    def _watch(self) -> None:
        idle = 0
        while True:
            time.sleep(_PING_SECONDS)
            with self._using:
                idle = 0 if self.held or self._to_release else idle + 1
                if idle > _IDLE_PINGS:
                    self._disconnect()
                    self._is_watched = False
                    return
            try:
                if self._connection:
                    self._connection.execute("SELECT 1")
            except psycopg.Error:
                self._disconnect()
            if not idle:
                with suppress(psycopg.Error):  # We try again after the next pause.
                    self.connect()
                    self._release_the_rest()

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(psycopg.Error):  # So that PgBouncer can use its connection again.
                connection.rollback()
            connection.close()

    def _release_the_rest(self) -> None:
        if not self._to_release:
            return
        with self._connections.address.connect() as connection:
            for lock in self._to_release.copy():
                with suppress(psycopg.Error):  # One run's trouble must not keep another locked.
                    if changes := self.unstored.get(lock.run):
                        with suppress(LockLost):
                            run_on(connection, locks.fenced(lock, _if_running(lock.run, changes)))
                            self.unstored.pop(lock.run, None)
                    run_on(connection, transaction(BEGIN_WRITE, locks.release(lock)))
                    self._to_release.remove(lock)


def _if_running(run: int, changes: Changes) -> Query[None]:
    if (yield "SELECT 1 FROM runs WHERE number = ? AND state = 'running'", (run,)):
        yield from queries.commit(run, changes)
