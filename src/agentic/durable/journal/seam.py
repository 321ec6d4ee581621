"""The seam of a run with a journal: it replays what is committed, and commits what is new."""

import asyncio
import json
import time
from collections.abc import Awaitable
from dataclasses import replace

from agentic.contracts import Left
from agentic.durable.effects import Effect, Journalled, deadline, ending_by, stored_wait
from agentic.durable.journal.dry_run import DryRun, failure_in
from agentic.durable.journal.storage import History, RunStorage
from agentic.durable.journal.waits import ParkedWaits
from agentic.durable.keys import wait_id
from agentic.durable.steps import Entry
from agentic.errors import StepTimeout
from agentic.runtime.address import Address
from agentic.runtime.cancellation import checkpoint, defer_cancel
from agentic.runtime.deadlines import by_deadline
from agentic.runtime.messages import Turn, Verdict
from agentic.runtime.metering import Metered
from agentic.runtime.pool import Slot
from agentic.runtime.seam import Body, Handled, Outcome, Wait
from agentic.stored.values import pack


class Journal(Journalled):
    """Nothing that it returns is ahead of the disk."""

    def __init__(
        self,
        inner: Metered,
        storage: RunStorage,
        history: History,
        dry_run: DryRun,
        waits: ParkedWaits,
    ) -> None:
        super().__init__(inner, dry_run.steps)
        inner.carry(dry_run.spent)
        self._storage, self._history, self._waits = storage, history, waits
        self._run, self._seed, self._dry_run = history.run.number, history.run.seed, dry_run

    async def once(self, effect: Effect) -> object:
        if entry := self._find("result", effect.at):
            result = effect.replay(entry)
            if isinstance(result, Turn | Verdict) and effect.at.site.kind != "act":
                return replace(result, replayed=True)  # So that no observer counts it again.
            return result
        if self._waits.stopped_on:  # A timeout has woken this branch just as the run stops.
            raise asyncio.CancelledError
        try:
            entry, result = await effect.perform(self.inner, self._seed)
        except Exception:
            await self._commit(effect.entry("raised", "null"))
            raise
        await self._commit(entry)
        return result

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        effect, id, run = self.visit(wait.at, wait), wait_id(self._seed, wait.at), self._run
        if asked := self._history.asked.get(id):
            effect.check(asked.request, asked.step)
        else:
            new = stored_wait(effect, id)
            await self._storage.add_wait(run, new, wait.at)
        try:
            return effect.load(await self._waits.receive(id, slot))
        except asyncio.CancelledError as cancellation:
            end = deadline.get()
            if end is None or (self._waits.stopped_on and time.time() < end):
                raise
            # An answer that was accepted in the last moment counts.
            await self._waits.look(behind_writers=True)
            if id not in self._history.answers:
                raise
            defer_cancel(cancellation)
            return effect.load(self._history.answers[id])

    async def pause(self, seconds: float, at: Address, /) -> None:
        left = await self._moment("pause", at, seconds) - time.time()
        if left > 0:
            checkpoint()
            await self.inner.pause(left, at)

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        if at.key in self._dry_run.in_time:
            return await body()
        if at.site.place not in self.steps.around_waits:
            # This limits work, so the time for which a crashed run lay idle doesn't count.
            return await self.inner.within(seconds, body, at)
        end = await self._moment("deadline", at, seconds)
        late = StepTimeout.after(seconds)
        if end <= time.time():
            # An answer may have come in time while the run was busy elsewhere.
            await self._waits.look(behind_writers=True)
            await self._dry_run.catch_up()
            if at.key in self._dry_run.in_time:
                return await body()
            raise late
        with ending_by(end):
            return await by_deadline(
                end - time.time(), body, lambda: late, may_overrun=lambda: True
            )

    async def attempt(self, errors: Handled, body: Body, at: Address, /) -> Outcome:
        if entry := self._find("failure", at):
            return Left(failure_in(entry, errors, at))
        outcome = await self.inner.attempt(errors, body, at)
        if not isinstance(outcome, Left):
            return outcome
        new = Entry("failure", at.key, str(at), "", json.dumps(pack(outcome.value, "the error")))
        # The run goes on with the rebuilt error, as it would after a resume.
        error = failure_in(new, errors, at)
        BaseException.__setattr__(error, "__cause__", outcome.value)
        await self._storage.add_failure(self._run, new, at)
        return Left(error)

    async def _moment(self, kind: str, at: Address, seconds: float) -> float:
        """The time `seconds` after the run first got to `at`."""
        entry = self._find(kind, at)
        if entry is None:
            entry = Entry(kind, at.key, str(at), "", repr(time.time() + seconds))
            await self._commit(entry)
        return float(entry.outcome)

    def _find(self, kind: str, at: Address) -> Entry | None:
        entries = self._history.entries
        return entries.get((kind, at.key)) if entries else None

    def _commit(self, entry: Entry) -> Awaitable[None]:
        return self._storage.add_entry(self._run, entry)
