"""Acts that have returned, and whose results aren't in the journal. None runs again unasked."""

import json
from contextlib import suppress

from agentic.durable.journal.intents import Intent, stopped, unfinished
from agentic.durable.journal.rows import Changes, History, RunRow
from agentic.durable.journal.storage import RunStorage
from agentic.durable.runs import not_stored, summary_of
from agentic.durable.steps import Entry
from agentic.errors import DurableError, ResultNotStored

_NOT_TAKEN = "the database didn't take its result"


class UnstoredResults:
    """Holds what the database wouldn't take until it does, and tells other processes so."""

    def __init__(self, storage: RunStorage) -> None:
        self._storage = storage
        self._held: dict[str, list[Entry]] = {}

    def is_holding(self, run: RunRow) -> bool:
        """Whether this process has results of `run` that are still to be stored."""
        return run.seed in self._held

    def is_outside_database(self, run: RunRow) -> bool:
        """Whether the run has such a result, though the database may not say so."""
        return self.is_holding(run) or self._storage.has_flag(run)

    def drop(self, run: RunRow) -> None:
        """Forget what is held for `run`."""
        self._held.pop(run.seed, None)
        self._storage.set_flag(run, False)

    async def hold(self, run: RunRow, results: dict[str, Entry], cause: Exception) -> DurableError:
        """Keep `results`, note that in whatever way still works, and give the error to raise."""
        self._held[run.seed] = entries = list(results.values())
        self._storage.set_flag(run, True)
        reason = f"{_NOT_TAKEN} ({cause})"
        error = not_stored(run.id, next(iter(results)), reason, entries[0].step)
        with suppress(DurableError):  # There may be room for this much.
            changes = Changes(state="unstored", error=summary_of(error))
            for entry in entries:
                changes.add(stopped(entry, "unstored", reason))
            await self._storage.commit(run, changes)
            self._storage.set_flag(run, False)
        return error

    async def settle(self, history: History) -> bool:
        """Commit what is known outside the database, and say whether there was any."""
        run = history.run
        if not (history.entries and self.is_outside_database(run)):
            return False
        # A flag doesn't say which act it was, so each that is unfinished may have been.
        lost = (stopped(act, "unstored", _NOT_TAKEN) for act in unfinished(history, ""))
        changes = Changes(state="running" if run.state == "unstored" else None)
        for entry in self._held.get(run.seed) or lost:
            changes.add(entry)
        if first := next(iter(changes.entries.values()), None):
            try:
                await self._storage.commit(run, changes)
            except DurableError as cause:
                raise _error(history, first.address, f"{_NOT_TAKEN} ({cause})") from cause
        self.drop(run)
        return True

    async def refuse(self, history: History) -> None:
        """Raise `ResultNotStored` if the run has such an act, and see that it is listed so."""
        for act in unfinished(history, "unstored")[:1]:
            reason = json.loads(history.entries["stop", act.address].outcome)
            error = _error(history, act.address, reason)
            if history.run.state != "unstored":
                with suppress(DurableError):
                    changes = Changes(state="unstored", error=summary_of(error))
                    await self._storage.commit(history.run, changes)
            raise error


def _error(history: History, address: str, reason: str) -> ResultNotStored:
    intent = history.entries["intent", address]
    return not_stored(history.run.id, Intent.of(intent).key, reason, intent.step)
