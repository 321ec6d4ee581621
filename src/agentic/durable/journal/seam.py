"""The seam of a run with a journal: it replays what is committed, and commits what is new."""

import asyncio
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from agentic.contracts import Left
from agentic.durable.effects import (
    ask_model,
    call_act,
    deadline,
    dump_model_reply,
    ending_by,
    wait_as_stored,
)
from agentic.durable.journal.dry_run import BegunAct, DryRun
from agentic.durable.journal.intents import Intent, stopped
from agentic.durable.journal.layout import step_id_in
from agentic.durable.journal.replay import Replay, failure_in, item_digest, replayed
from agentic.durable.journal.rows import WaitRow
from agentic.durable.journal.waits import ParkedWaits
from agentic.durable.journal.writer import Writer
from agentic.durable.keys import new_key
from agentic.durable.steps import Entry, load_stored
from agentic.errors import DurableError, FatalError, ResultNotStored, StepTimeout
from agentic.flow.nodes import Act, ModelStep
from agentic.runtime.address import Address, Place
from agentic.runtime.cancellation import checkpoint, defer_cancel, has_deferred_cancel
from agentic.runtime.deadlines import by_deadline
from agentic.runtime.messages import Turn, Verdict
from agentic.runtime.metering import Metered
from agentic.runtime.pool import Jobs, Pool, Slot
from agentic.runtime.scheduler import yield_to_loop
from agentic.runtime.seam import Body, Handled, Outcome, Wait
from agentic.stored.same_data import mark_of
from agentic.stored.typed_values import store

_guards: ContextVar[tuple[str, ...]] = ContextVar("guards", default=())
"""The addresses of the guards around this branch whose failure would close its waits."""
_passed: ContextVar[float | None] = ContextVar("passed_deadline", default=None)
"""A deadline around this branch that has passed, so that it may only replay."""


class _TooLate(BaseException):
    """A body whose deadline has passed needs something new."""


class Journal(Replay):
    """None of the user's code sees a result that is ahead of the disk.

    The result of a step in `before_commits` shares the commit that follows it at once.
    """

    def __init__(
        self,
        inner: Metered,
        dry_run: DryRun,
        writer: Writer,
        waits: ParkedWaits,
        before_commits: set[Place],
    ) -> None:
        super().__init__(inner, dry_run.steps, dry_run.layout, dry_run.history)
        inner.carry(dry_run.spent)
        self._dry_run, self._writer, self._waits = dry_run, writer, waits
        self._before_commits, self._seed = before_commits, dry_run.history.run.seed
        self._may_play_twice = bool(dry_run.begun)
        self._raised: dict[str, Exception] = {}

    def note(self, entry: Entry) -> None:
        self._writer.changes.add(entry)
        if self._may_play_twice:
            self.history.entries[entry.kind, entry.address] = entry

    async def act(self, step: Act, value: object, at: Address, /) -> object:
        address = self.layout.address(at)
        if result := self.history.entries.get(("result", address)):
            return load_stored(self.steps[at].gives, result.outcome, at)
        if error := self._raised.pop(address, None):
            raise error
        self._check_may_begin()
        may_wait = at.site.place in self._before_commits
        return await self._perform(step, value, at, address, may_wait=may_wait)

    async def ask(self, step: ModelStep, request: Any, at: Address) -> Turn | Verdict:
        if entry := self.find("result", at):
            return replayed(entry)
        self._check_may_begin()
        try:
            reply = await ask_model(self.inner, step, request, at)
        except FatalError:
            raise
        except Exception:
            self.note(self.entry("stop", at, '""', "raised"))
            raise
        self.note(self.entry("result", at, dump_model_reply(reply), item_digest(request, at)))
        await self._writer.commit()
        return reply

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        address, step = self.layout.address(wait.at), self.steps[wait.at]
        asked, answers, end = self._dry_run.asked.get(address), self.history.answers, deadline.get()
        if not (asked and asked.id in answers):
            if _passed.get() is not None:
                raise _TooLate
            is_new = asked is None or asked.deadline != end
            id = new_key(self._seed, address)[:16]
            asked = asked or wait_as_stored(wait, id, step.identity, mark_of(wait.input))
            for guard in _guards.get():
                self._dry_run.waits_under[guard].add(asked.id)
            if is_new:  # That includes a wait whose timeout a deploy has added or removed.
                self._dry_run.asked[address] = asked = asked._replace(deadline=end)
                self._writer.changes.waits[asked.id] = WaitRow(address, asked)
                await self._writer.commit()
            await self._receive(asked.id, slot, end)
        return load_stored(step.gives, answers[asked.id], wait.at)

    async def pause(self, seconds: float, at: Address, /) -> None:
        left = await self._stored_time("pause", at, seconds) - time.time()
        if left > 0 and _passed.get() is None:
            checkpoint()
            await self.inner.pause(left, at)

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        address, passed = self.layout.address(at), _passed.get()
        if address in self._dry_run.in_time:
            return await body()
        if passed is not None:
            stored = self.find("deadline", at)
            if not stored or float(stored.outcome) >= passed:
                return await body()
        elif at.site.place not in self.steps.around_waits:
            # This limits work, so the time for which a crashed run lay idle doesn't count.
            return await self.inner.within(seconds, body, at)
        end, late = await self._stored_time("deadline", at, seconds), StepTimeout.after(seconds)
        if passed is None and end > time.time():
            try:
                with ending_by(end):
                    return await by_deadline(end - time.time(), body, lambda: late, lambda: True)
            except StepTimeout as error:
                if error is not late or not self._begun_under(address):
                    raise
        # An answer may have come in time while the run was busy elsewhere.
        await self._waits.poll(behind_writers=True)
        await self._finish_begun(self._begun_under(address))
        outer = _passed.set(end)
        try:
            return await body()
        except _TooLate:
            raise late from None
        finally:
            _passed.reset(outer)

    async def attempt(self, errors: Handled, body: Body, at: Address, /) -> Outcome:
        if entry := self.find("failure", at):
            return Left(failure_in(entry, errors, at))
        address = self.layout.address(at)
        outer = _guards.set((*_guards.get(), address))
        try:
            outcome = await self.inner.attempt(errors, body, at)
        finally:
            _guards.reset(outer)
        if not isinstance(outcome, Left):
            return outcome
        handled = self.handle(outcome.value, errors, at)
        self._writer.changes.closed += self._dry_run.waits_under.pop(address, ())
        await self._writer.commit()
        return handled

    def _check_may_begin(self) -> None:
        if _passed.get() is not None:
            raise _TooLate
        if self._waits.stopped_on:  # A timeout has woken this branch just as the run stops.
            raise asyncio.CancelledError

    async def _perform(
        self, step: Act, value: object, at: Address, address: str, *, may_wait: bool = False
    ) -> object:
        writer, mark, begun = self._writer, mark_of(value), self._dry_run.begun
        if address in begun:
            key, _, tries = Intent.of(self.history.entries["intent", address])
        else:
            fresh, tries = new_key(self._seed, address + mark), 0
            key = self._dry_run.keys.take(step_id_in(address), mark, at.indices, fresh, value)
        intent = Entry("intent", address, str(at), mark, Intent(key, at.indices, tries + 1).text)
        self.note(intent)
        if ("stop", address) in self.history.entries:
            self.note(stopped(intent, ""))
        await writer.commit()
        checkpoint()
        try:
            returned = await call_act(self.inner, step, value, at, key)
        except Exception:
            begun.discard(address)
            self.note(stopped(intent, "raised"))
            raise
        begun.discard(address)
        try:
            text, result = store(self.steps[at].gives, returned, "its result")
        except DurableError as error:
            writer.results[key] = entry = stopped(intent, "unstored", str(error))
            self.note(entry)
            with suppress(DurableError):  # The driver tries again, and tells the caller.
                await writer.commit()
            raise ResultNotStored(self.history.run.id, key, str(error)) from error
        writer.results[key] = entry = Entry("result", address, intent.step, "", text)
        self.note(entry)
        if not may_wait or has_deferred_cancel():
            await writer.commit()
        return result

    def _begun_under(self, guard: str) -> list[BegunAct]:
        """The acts inside `guard` that an earlier driver began, and that still count."""
        entries = self.history.entries
        return [
            act
            for act in self._dry_run.begun_under.get(guard, ())
            if self.layout.address(act.at) in self._dry_run.begun
            if not any(("failure", around) in entries for around in act.guards)
        ]

    async def _finish_begun(self, acts: list[BegunAct]) -> None:
        """Do acts ahead of the flow, which finds their results or errors when it gets to them."""

        async def job(index: int, _: Slot) -> None:
            step, value, at, _around, seconds = acts[index]
            address = self.layout.address(at)
            perform = partial(self._perform, step, value, at, address)
            try:
                await (self.inner.within(seconds, perform, at) if seconds else perform())
            except FatalError:
                raise
            except Exception as error:
                self._dry_run.begun.discard(address)
                self._raised[address] = error

        if acts:
            width = self._dry_run.runtime.limits.concurrency or len(acts)
            await Pool(Jobs(job, len(acts), width, Slot(), yield_to_loop)).results()

    async def _receive(self, id: str, slot: Slot, end: float | None) -> None:
        try:
            await self._waits.receive(id, slot)
        except asyncio.CancelledError as cancellation:
            if end is None or (self._waits.stopped_on and time.time() < end):
                raise
            # An answer that was accepted in the last moment counts.
            await self._waits.poll(behind_writers=True)
            if id not in self.history.answers:
                raise
            defer_cancel(cancellation)

    async def _stored_time(self, kind: str, at: Address, seconds: float) -> float:
        """The time `seconds` after the run first got to `at`."""
        entry = self.find(kind, at)
        if entry is None:
            self.note(entry := self.entry(kind, at, repr(time.time() + seconds)))
            await self._writer.commit()
        return float(entry.outcome)


@contextmanager
def apart_from_outer_run() -> Generator[None]:
    """Leave the guards of a durable run whose act has started the one in this block."""
    end, guards, passed = deadline.set(None), _guards.set(()), _passed.set(None)
    try:
        yield
    finally:
        deadline.reset(end)
        _guards.reset(guards)
        _passed.reset(passed)
