"""A run's commits, one after another. What arrives during one shares the next."""

import asyncio

from agentic.durable.journal.rows import Changes, RunRow
from agentic.durable.journal.storage import RunStorage
from agentic.durable.steps import Entry
from agentic.runtime.cancellation import defer_cancel, wait_shielded


class Writer:
    """Add to `changes`, and then `commit`. What fails to commit stays, for the next try."""

    def __init__(self, storage: RunStorage, run: RunRow, changes: Changes) -> None:
        self._storage, self._run = storage, run
        self.changes: Changes = changes
        self.results: dict[str, Entry] = {}
        """What acts have returned that isn't committed yet, by their idempotency keys."""
        self.failure: Exception | None = None
        """What the database last raised."""
        self._added = self._committed = 0
        self._is_writing = False
        self._written: asyncio.Event | None = None

    async def commit(self) -> None:
        """Return once all the changes so far would survive a crash. A cancellation is deferred."""
        self._added = mine = self._added + 1
        while self._is_writing:
            self._written = written = self._written or asyncio.Event()
            defer_cancel(await wait_shielded(written, lambda: None))
            if self._committed >= mine:
                return
        changes, results, added = self.changes, self.results, self._added
        if not (changes.entries or changes.goes_beyond_entries):
            return
        self.changes, self.results, self._is_writing = Changes(), {}, True
        try:
            await self._storage.commit(self._run, changes)
            self._committed = added
        except Exception as error:
            changes.entries |= self.changes.entries
            changes.waits |= self.changes.waits
            changes.closed += self.changes.closed
            self.changes = changes
            self.results = results | self.results
            self.failure = error
            raise
        finally:
            self._is_writing = False
            if self._written:
                self._written.set()
                self._written = None
