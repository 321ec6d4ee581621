"""What the journal's engine needs of a database: to run `queries`, and to lock a run."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from agentic.durable.journal import queries
from agentic.durable.journal.queries import Query
from agentic.durable.journal.rows import Changes, History, RunRow, StoredOutline, WaitRow
from agentic.durable.outcomes import OpenWait

A = TypeVar("A")

_RETRY_SECONDS = 0.02


class RunStorage(ABC):
    """The runs of the flow called `flow`. Its `str` says where they are, with no password.

    A database fills in the abstract methods, and has the tables of `sqlite/schema.py`. Each method
    raises `DurableError` if the database fails. A query may be made and run any number of times,
    so one whose connection broke can be tried again.
    """

    def __init__(self, flow: str) -> None:
        self._flow = flow
        self._queues: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    @abstractmethod
    def read(self, query: Callable[[], Query[A]]) -> Awaitable[A]:
        """Run `query()` on one snapshot."""

    @abstractmethod
    def write(
        self, query: Callable[[], Query[A]], *, driving: RunRow | None = None, single: bool = False
    ) -> Awaitable[A]:
        """Run `query()` in a transaction, and return once that would survive a crash.

        A cancellation meanwhile goes to `defer_cancel`. Where a process can lose a lock and live,
        the write must fail unless that of `driving` has been held ever since it was taken. A
        `single` statement needs no transaction around it.
        """

    @abstractmethod
    async def try_lock(self, run: RunRow) -> bool:
        """Take the run's lock, unless any process or task has it. It ends with this process."""

    @abstractmethod
    async def unlock(self, run: RunRow) -> None:
        """Let go of the run's lock, even if cancelled or if the database has failed."""

    @abstractmethod
    async def is_locked(self, run: RunRow) -> bool:
        """Whether the run's lock is held. Asking must not make a `try_lock` fail."""

    def exists(self) -> bool:
        """False if there is plainly no run, so that looking for one creates nothing."""
        return True

    def set_flag(self, run: RunRow, is_set: bool) -> None:  # noqa: B027
        """Note outside the database, if there is a way, that it has failed to take a result."""

    def has_flag(self, run: RunRow) -> bool:
        """What `set_flag` last said."""
        return False

    @asynccontextmanager
    async def locked(self, run: RunRow, *, wait: bool = True) -> AsyncGenerator[bool]:
        """Hold the run's lock and give True, or give False if it is taken and we don't `wait`."""
        is_held = await self.try_lock(run)
        if wait and not is_held:
            # Tasks queue up here, or a crowd of them would fill the event loop with their polling.
            key = asyncio.get_running_loop(), run.number
            async with self._queues.setdefault(key, asyncio.Lock()):
                while not (is_held := await self.try_lock(run)):  # noqa: ASYNC110
                    await asyncio.sleep(_RETRY_SECONDS)
        try:
            yield is_held
        finally:
            if is_held:
                await self.unlock(run)

    def add_run(self, id: str, seed: str, outline: StoredOutline, input: str) -> Awaitable[str]:
        """Store a run unless its id is taken, and give the input that stands."""
        return self.write(partial(queries.add_run, self._flow, id, seed, outline, input))

    async def find_run(self, id: str) -> RunRow | None:
        """The run with this id."""
        return await self.read(partial(queries.find_run, self._flow, id)) if self.exists() else None

    async def all_runs(self, *, unsettled: bool = False) -> list[tuple[RunRow, bool]]:
        """Runs without their values, oldest first, and whether a wait of each has timed out.

        Those with a stored result aren't `unsettled`.
        """
        query = partial(queries.all_runs, self._flow, unsettled)
        return await self.read(query) if self.exists() else []

    def outline(self, digest: str) -> Awaitable[str]:
        """The text of the outline that a run names."""
        return self.read(partial(queries.outline, digest))

    def history(self, run: RunRow) -> Awaitable[History | None]:
        """All that the run has committed, unless it has been deleted."""
        return self.read(partial(queries.history, run.number))

    def commit(self, run: RunRow, changes: Changes) -> Awaitable[None]:
        """Make all of `changes` or none, to a run whose lock is held."""
        single = not changes.goes_beyond_entries and len(changes.entries) <= queries.ROWS_AT_ONCE
        return self.write(partial(queries.commit, run.number, changes), driving=run, single=single)

    def set_waiting(self, run: RunRow, on: set[str]) -> Awaitable[tuple[OpenWait, ...] | None]:
        """Mark the run as waiting and give its open waits, unless one of `on` has closed."""
        return self.write(partial(queries.set_waiting, self._flow, run.number, on), driving=run)

    async def delete_run(self, run: RunRow) -> None:
        """Remove the run and all that it has stored."""
        await self.write(partial(queries.delete_run, run.number), driving=run)
        self.set_flag(run, False)

    def find_wait(self, run: RunRow, wait_id: str) -> Awaitable[WaitRow | None]:
        """A wait of the run, open or not."""
        return self.read(partial(queries.find_wait, run.number, wait_id))

    async def open_waits(self, run: RunRow | None) -> tuple[OpenWait, ...]:
        """The waits of one run, or of all, that can be answered, oldest first."""
        query = partial(queries.open_waits, self._flow, run.number if run else None)
        return await self.read(query) if self.exists() else ()

    def add_answers(
        self, run: RunRow, texts: Mapping[str, str]
    ) -> Awaitable[dict[str, str | None]]:
        """Store every answer, or else none and give the closed waits with what stands for each."""
        return self.write(partial(queries.add_answers, run.number, texts))

    def answers_after(
        self, run: RunRow, number: int, *, behind_writers: bool
    ) -> Awaitable[tuple[dict[str, str], int]]:
        """Answers later than number `number`, by their waits' ids, and the number of the last.

        If `behind_writers`, those that are being committed are among them.
        """
        query = partial(queries.answers_after, run.number, number, behind_writers)
        return self.write(query) if behind_writers else self.read(query)
