"""Where a transaction gets its connection: from a URL, or from the user's pool."""

import asyncio
import os
import time
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import RLock, Timer
from typing import Any, TypeAlias, TypeVar

from psycopg import Connection, ConnectionInfo
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from agentic.durable.journal.queries import Query
from agentic.durable.postgres.address import ServerAddress
from agentic.durable.postgres.statements import run_on, run_on_async

A = TypeVar("A")

Source: TypeAlias = str | ConnectionPool[Any] | AsyncConnectionPool[Any]

_AT_ONCE = 4
_IDLE_SECONDS = 10


class Connections(ABC):
    """Runs a few transactions at a time. The rest wait in line, holding nothing."""

    def __init__(self, address: ServerAddress) -> None:
        self.address: ServerAddress = address
        self._threads = ThreadPoolExecutor(_AT_ONCE, "agentic-postgres")

    @abstractmethod
    def start(self, query: Query[A]) -> asyncio.Future[A]:
        """Begin to run `query`."""

    def in_thread(self, work: Callable[..., A], *arguments: object) -> asyncio.Future[A]:
        """Begin to call `work`, off the event loop."""
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)


class OwnConnections(Connections):
    """Opened as needed, and closed when idle or dropped. They belong to no event loop.

    psycopg's pool would answer a wrong password with a timeout, half a minute later.
    """

    def __init__(self, url: str) -> None:
        super().__init__(ServerAddress.parse(url))
        self._idle = _IdleConnections()
        weakref.finalize(self, self._idle.close)

    def start(self, query: Query[A]) -> asyncio.Future[A]:
        return self.in_thread(self._run, query)

    def _run(self, query: Query[A]) -> A:
        connection = self._idle.take() or self.address.connect()
        try:
            return run_on(connection, query)
        finally:
            if connection.closed:  # What broke it has probably broken the others.
                self._idle.close()
            else:
                self._idle.put(connection)


class _IdleConnections:
    def __init__(self) -> None:
        self._stack: deque[tuple[Connection[Any], float]] = deque()
        self._timer: Timer | None = None
        self._using = RLock()  # The garbage collector may call `close` at any point.
        self._pid = os.getpid()

    def take(self) -> Connection[Any] | None:
        with self._using:
            return self._stack.pop()[0] if self._stack else None

    def put(self, connection: Connection[Any]) -> None:
        with self._using:
            self._stack.append((connection, time.monotonic()))
            if self._timer is None:
                self._close_later()

    def close(self, idle_for: float = 0) -> None:
        if os.getpid() != self._pid:  # A fork would hang up on its parent's behalf.
            return
        with self._using:
            while self._stack and time.monotonic() - self._stack[0][1] >= idle_for:
                self._stack.popleft()[0].close()
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if self._stack:
                self._close_later()

    def _close_later(self) -> None:
        timer = Timer(_IDLE_SECONDS, self.close, [_IDLE_SECONDS])
        timer.daemon = True
        with suppress(RuntimeError):  # No thread can start, so the next use tries again.
            timer.start()
            self._timer = timer


class BorrowedConnections(Connections):
    """A pool's connections, each for one transaction. The pool stays its owner's to close."""

    address: ServerAddress

    def __init__(self) -> None:
        super().__init__(ServerAddress({}))
        self._noted: tuple[bytes, bytes, bytes] | None = None

    def _note(self, info: ConnectionInfo) -> None:
        """Only a connection tells the address, since a pool may work it out anew for each."""
        if (seen := (info.pgconn.host, info.pgconn.port, info.pgconn.password)) != self._noted:
            self.address = ServerAddress.of(info)
            self._noted = seen


class SyncPoolConnections(BorrowedConnections):
    """Those of a `ConnectionPool`."""

    def __init__(self, pool: ConnectionPool[Any]) -> None:
        super().__init__()
        self._pool = pool

    def start(self, query: Query[A]) -> asyncio.Future[A]:
        return self.in_thread(self._run, query)

    def _run(self, query: Query[A]) -> A:
        with self._pool.connection() as connection:
            self._note(connection.info)
            return run_on(connection, query)


class AsyncPoolConnections(BorrowedConnections):
    """Those of an `AsyncConnectionPool`, which serves one event loop."""

    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        super().__init__()
        self._pool, self._turns = pool, asyncio.Semaphore(_AT_ONCE)

    def start(self, query: Query[A]) -> asyncio.Future[A]:
        return asyncio.create_task(self._run(query))

    async def _run(self, query: Query[A]) -> A:
        async with self._turns, self._pool.connection() as connection:
            self._note(connection.info)
            return await run_on_async(connection, query)


def connections_to(source: Source) -> Connections:
    """Those that `source` gives. None is opened yet."""
    if isinstance(source, str):
        return OwnConnections(source)
    if isinstance(source, ConnectionPool):
        return SyncPoolConnections(source)
    return AsyncPoolConnections(source)
