"""The seam of a run on SQLite: it replays what is committed, and commits what is new."""

import asyncio
import json
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace

from agentic.contracts import Left
from agentic.durable.effects import Effect, Journalled, asking, deadline, ending_by
from agentic.durable.keys import wait_id
from agentic.durable.packing import pack
from agentic.durable.sqlite import tables
from agentic.durable.sqlite.database import Database
from agentic.durable.sqlite.rehearsal import Rehearsal, failure_in
from agentic.durable.sqlite.tables import History
from agentic.durable.steps import Entry
from agentic.errors import DurableError, StepTimeout
from agentic.runtime.address import Address
from agentic.runtime.cancellation import by_deadline, checkpoint, owe
from agentic.runtime.messages import Turn, Verdict
from agentic.runtime.metering import Metered
from agentic.runtime.pool import Slot
from agentic.runtime.seam import Body, Handled, Outcome, Wait

_LOOK_SECONDS = 0.1


class Inbox(Slot):
    """The waits that a run is parked on. As the run's own slot, it hears when that is all of it."""

    def __init__(self, database: Database, history: History, stop: asyncio.Timeout) -> None:
        self._database, self._history, self._stop = database, history, stop
        self._last = history.last_answer
        self._parked: dict[str, asyncio.Future[str]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self.stopped_on: set[str] = set()
        """Once every branch waits, the ids of those waits."""

    def vacate(self) -> None:
        if not self.stopped_on:
            self.stopped_on = set(self._parked)
            self._stop.reschedule(0)

    async def receive(self, id: str, slot: Slot) -> str:
        """The answer to a wait, if it comes while other branches keep the run going."""
        if id in self._history.answers:
            return self._history.answers[id]
        checkpoint()
        answer = self._parked[id] = asyncio.Future[str]()
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        try:
            return await slot.lend(lambda: answer)
        finally:
            del self._parked[id]

    def close(self) -> None:
        """Stop looking for answers."""
        if self._watcher:
            self._watcher.cancel()

    async def look(self, *, behind_writers: bool = False) -> None:
        """Take up new answers, and if `behind_writers`, those that are being committed too."""
        run, last = self._history.run.number, self._last
        ask = self._database.write if behind_writers else self._database.read
        answers, last = await ask(lambda db: tables.answers_after(db, run, last))
        self._last = max(self._last, last)
        self._history.answers.update(answers)
        for id, text in answers.items():
            if (parked := self._parked.get(id)) and not (parked.done() or self.stopped_on):
                parked.set_result(text)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with suppress(DurableError):  # The run's next commit reports a broken file.
                await self.look()


class Journal(Journalled):
    """Nothing that it returns is ahead of the disk."""

    def __init__(
        self,
        inner: Metered,
        database: Database,
        history: History,
        rehearsal: Rehearsal,
        inbox: Inbox,
    ) -> None:
        super().__init__(inner, rehearsal.steps)
        inner.carry(rehearsal.spent)
        self._database, self._history, self._inbox = database, history, inbox
        self._run, self._seed, self._rehearsal = history.run.number, history.run.seed, rehearsal

    async def once(self, effect: Effect) -> object:
        if entry := self._find("result", effect.at):
            result = effect.replay(entry)
            if isinstance(result, Turn | Verdict) and effect.at.site.kind != "act":
                return replace(result, replayed=True)  # So that no observer counts it again.
            return result
        if self._inbox.stopped_on:  # A timeout has woken this branch just as the run stops.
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
            new = asking(effect, id)
            await self._database.write(lambda db: tables.add_wait(db, run, new, wait.at))
        try:
            return effect.load(await self._inbox.receive(id, slot))
        except asyncio.CancelledError as cancellation:
            end = deadline.get()
            if end is None or (self._inbox.stopped_on and time.time() < end):
                raise
            # An answer that was accepted in the last moment counts.
            await self._inbox.look(behind_writers=True)
            if id not in self._history.answers:
                raise
            owe(cancellation)
            return effect.load(self._history.answers[id])

    async def pause(self, seconds: float, at: Address, /) -> None:
        left = await self._moment("pause", at, seconds) - time.time()
        if left > 0:
            checkpoint()
            await self.inner.pause(left, at)

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        if at.key in self._rehearsal.in_time:
            return await body()
        if at.site.place not in self.steps.around_waits:
            # This limits work, so the time for which a crashed run lay idle doesn't count.
            return await self.inner.within(seconds, body, at)
        end = await self._moment("deadline", at, seconds)
        late = StepTimeout.after(seconds)
        if end <= time.time():
            # An answer may have come in time while the run was busy elsewhere.
            await self._inbox.look(behind_writers=True)
            await self._rehearsal.catch_up()
            if at.key in self._rehearsal.in_time:
                return await body()
            raise late
        with ending_by(end):
            return await by_deadline(end - time.time(), body, lambda: late, lambda: True)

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
        await self._database.write(lambda db: tables.add_failure(db, self._run, new, at))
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
        return self._database.write(lambda db: tables.add_entry(db, self._run, entry), single=True)
