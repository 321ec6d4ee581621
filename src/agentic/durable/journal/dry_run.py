"""Playing a run's journal against the flow with no effect at all, before the run may go on.

A changed flow is so refused before any of its branches has done anything new.
"""

from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple, cast

from agentic.contracts import Left, Right
from agentic.durable.effects import StoredWait, load_model_reply
from agentic.durable.journal.drafts import missing_tools
from agentic.durable.journal.intents import Intent
from agentic.durable.journal.layout import JournalLayout, TurnIndex, step_id_in
from agentic.durable.journal.one_by_one import EndOfJournal, OneByOne
from agentic.durable.journal.replay import Replay, failure_in, item_digest, replayed
from agentic.durable.journal.rows import Changes, History
from agentic.durable.keys import RetryKeys
from agentic.durable.steps import Entry, Mismatch, Steps, load_stored
from agentic.errors import FatalError
from agentic.flow.agentic import Erased
from agentic.flow.nodes import Act, Draft, ModelStep
from agentic.runtime.address import Address, Indices
from agentic.runtime.follow_ups import request_spends
from agentic.runtime.messages import Conversation, ModelId, Turn, Verdict
from agentic.runtime.pool import Slot
from agentic.runtime.run import Stack, start_run
from agentic.runtime.runtime import Runtime
from agentic.runtime.scope import RunSettings
from agentic.runtime.seam import Body, Handled, Outcome, Wait
from agentic.stored.same_data import is_same_data, other_data
from agentic.usage import Spend

_DONE = ("intent", "result", "made", "failure")
"""The kinds of entry that the flow must still get to."""


class BegunAct(NamedTuple):
    """An act that has an intent and no result, in a part of the flow that is still going."""

    step: Act
    value: object
    at: Address
    guards: tuple[str, ...]
    """The addresses of the guards around it."""
    seconds: float | None
    """The shortest of the limits on its work."""


class DryRun(Replay):
    """A seam that answers from the journal alone, and notes what the real run needs to know."""

    def __init__(
        self, runtime: Runtime, steps: Steps, layout: JournalLayout, history: History
    ) -> None:
        super().__init__(runtime.live, steps, layout, history)
        self.runtime = runtime
        self.asked: dict[str, StoredWait] = dict(history.waits)
        """The stored waits, by address."""
        self.changes: Changes = Changes()
        """What to commit if the run goes on with this flow."""
        if layout.outline.digest != history.run.outline:
            self.changes.outline = layout.outline
        self.only_waits_on: set[str] | None = None
        """If every branch that is left is at a stored wait, their ids."""
        self.keys: RetryKeys = RetryKeys()
        self.in_time: set[str] = set()
        """The addresses of the timeouts whose bodies have ended."""
        self.begun: set[str] = set()
        """The addresses of the acts that `begun_under` lists for each guard, until they end."""
        self.begun_under: defaultdict[str, list[BegunAct]] = defaultdict(list)
        self.waits_under: defaultdict[str, set[str]] = defaultdict(set)
        """The ids of the unanswered waits inside each guard."""
        self._unseen = {
            key: entry.step
            for key, entry in history.entries.items()
            if entry.kind in _DONE and entry.request != "pure"
        }
        self._unseen |= {("wait", address): wait.step for address, wait in self.asked.items()}
        self._guards: dict[str, float | None] = {}
        self._failed_bodies = self._failed_calls = 0

    async def play(self, flow: Erased, value: object) -> Any:
        """The flow's result if the journal holds it all, or a `Mismatch` if it doesn't fit."""
        settings = RunSettings(self.runtime.live, self.runtime.limits)
        is_finished, result, failure = self.history.run.state == "finished", None, None
        unreached = "no longer gets to it"
        try:
            result = await start_run(flow, value, settings, Stack(self, None, OneByOne()))
        except Mismatch:
            raise
        except EndOfJournal as end:
            if is_finished:
                raise Mismatch(end.at, "the run finished without this step") from None
            self.only_waits_on = end.waits
            if end.at.site.place in self.layout.added:
                unreached += f" before the new step {end.at}"
        except Exception as error:  # The real run will get as far, and raise it.
            if is_finished:
                raise
            failure = error
        for (_, address), step in self._unseen.items():
            if not self._may_change(address):
                is_matched = step_id_in(address) in self.layout.places
                now = unreached if is_matched else "no step is surely the same one"
                raise Mismatch(step, f"the run did this step, and {now}") from failure
        return result

    @property
    def spent(self) -> Spend:
        """What the journalled model calls have used."""
        total, entries = Spend(calls=self._failed_calls), self.history.entries
        for (kind, address), entry in entries.items():
            if kind == "result" and ("intent", address) not in entries:
                reply = load_model_reply(entry.outcome)
                by, priced = reply.by or ModelId(""), bool(reply.by and self.runtime.limits.cost)
                for _, spend in request_spends(by, reply.usage, reply.shares, priced=priced):
                    total += spend
        return total

    def find(self, kind: str, at: Address) -> Entry | None:
        key = kind, self.layout.address(at)
        self._unseen.pop(key, None)
        return self.history.entries.get(key)

    def note(self, entry: Entry) -> None:
        self.history.entries[entry.kind, entry.address] = entry
        self.changes.add(entry)

    async def act(self, step: Act, value: object, at: Address, /) -> object:
        intent, result = self.find("intent", at), self.find("result", at)
        if intent and is_same_data(intent.request, value):
            self._note_key(intent, at.indices)
            if not (result or self._failed_bodies):
                seconds = min(filter(None, self._guards.values()), default=None)
                begun = BegunAct(step, value, at, (*self._guards,), seconds)
                self.begun.add(intent.address)
                for guard in self._guards:
                    self.begun_under[guard].append(begun)
        elif intent and not self._may_change(intent.address):
            way_out = " (if it failed, `try_again` takes that)" if result is None else ""
            raise Mismatch(at, f"it has begun, and {other_data(intent.request, value)}{way_out}")
        if result is None:
            raise EndOfJournal(at)
        return load_stored(self.steps[at].gives, result.outcome, at)

    async def draft(self, step: Draft, start: Conversation, body: Body, at: Address, /) -> object:
        if (made := self.find("made", at)) and made.outcome:
            first = Address(at.site, (*at.indices, ("turn", 0)))
            self._check_item(cast(Entry, self.find("result", first)), start, first)
            self._mark_seen(at)
        return await super().draft(step, start, body, at)

    async def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Turn:
        if not conversation.history and (first := self.find("result", at)):
            self._check_item(first, conversation, at)
            whole = Address(at.site, at.indices[:-1])
            if step.ends_with_reply and self.find("made", whole):
                self._mark_seen(whole)
            else:
                self._keep_brief(step, whole)
        return await super().turn(step, conversation, at)

    async def ask(self, step: ModelStep, request: Any, at: Address) -> Turn | Verdict:
        if entry := self.find("result", at):
            self._check_item(entry, request, at)
            return replayed(entry)
        self._failed_calls += bool(self._failed_bodies and self.find("stop", at))
        raise EndOfJournal(at)

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        address, step = self.layout.address(wait.at), self.steps[wait.at]
        self._unseen.pop(("wait", address), None)
        if (asked := self.asked.get(address)) is None:
            raise EndOfJournal(wait.at)
        if asked.identity != step.identity:
            raise Mismatch(wait.at, f"it asked another question, as {asked.step}")
        if not is_same_data(asked.request, wait.input):
            raise Mismatch(wait.at, f"it has asked, and {other_data(asked.request, wait.input)}")
        if asked.id in self.history.answers:
            return load_stored(step.gives, self.history.answers[asked.id], wait.at)
        for guard in self._guards:
            self.waits_under[guard].add(asked.id)
        raise EndOfJournal(wait.at, {asked.id})

    async def pause(self, seconds: float, at: Address, /) -> None:
        """No time passes. What follows a pause that is still to end has no entry."""

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        with self._inside(at, None if at.site.place in self.steps.around_waits else seconds):
            result = await body()
        self.in_time.add(self.layout.address(at))
        return result

    async def attempt(self, errors: Handled, body: Body, at: Address, /) -> Outcome:
        entry = self.find("failure", at)
        if entry is None:
            try:
                with self._inside(at, None):
                    return Right(await body())
            except FatalError:
                raise
            except errors as error:
                if self.is_pure(at):  # It may be new, with steps that are done after it.
                    return self.handle(error, errors, at)
                raise EndOfJournal(at) from None
        self._failed_bodies += 1
        try:
            with suppress(EndOfJournal):
                await body()
        except Mismatch:
            raise
        except Exception:
            pass  # The body is played only to check its steps. The journal says how it ended.
        finally:
            self._failed_bodies -= 1
        return Left(failure_in(entry, errors, at))

    @contextmanager
    def _inside(self, guard: Address, seconds: float | None) -> Generator[None]:
        self._guards[self.layout.address(guard)] = seconds
        try:
            yield
        finally:
            self._guards.popitem()

    def _may_change(self, address: str) -> bool:
        """Whether someone has asked for another try of an act, knowing that it had begun."""
        entries = self.history.entries
        stop = entries.get(("stop", address))
        return bool(stop and stop.request == "again" and ("result", address) not in entries)

    def _note_key(self, intent: Entry, indices: Indices) -> None:
        self.keys.note(step_id_in(intent.address), intent.request, indices, Intent.of(intent).key)

    def _check_item(self, entry: Entry, request: Any, at: Address) -> None:
        """A reply stands whatever becomes of its input, unless that is now another item's."""
        now = entry.request and item_digest(request, at)
        if now != entry.request and (step_id_in(entry.address), now) in self._items:
            raise Mismatch(at, "its input was another item's, so their replies would be swapped")

    @cached_property
    def _items(self) -> set[tuple[str, str]]:
        results = (e for e in self.history.entries.values() if e.kind == "result" and e.request)
        return {(step_id_in(entry.address), entry.request) for entry in results}

    def _keep_brief(self, step: Draft, whole: Address) -> None:
        stored = self.find("brief", whole)
        if not stored and (old := self.layout.old_briefs.get(self.layout.ids[whole.site.place])):
            self.note(stored := self.entry("brief", whole, old))
        if stored and (gone := missing_tools(stored.outcome, step.brief)):
            if not self._failed_bodies:
                raise Mismatch(whole, f"it is half done, and its tool {gone[0]!r} has gone")
            self._mark_seen(whole)
            raise EndOfJournal(whole)

    def _mark_seen(self, draft: Address) -> None:
        """Take the turns and tools of a draft that has ended as seen."""
        depth = sum(kind == "turn" for kind, _ in draft.indices)
        intents: list[tuple[Indices, Entry]] = []
        for key in self._turns.inside(self.layout.address(draft)):
            self._unseen.pop(key, None)
            if key[0] == "intent":
                indices = Intent.of(intent := self.history.entries[key]).indices
                turns = [i for i, (kind, _) in enumerate(indices) if kind == "turn"]
                intents.append((indices[turns[depth] :], intent))
        for inner, intent in sorted(intents):
            self._note_key(intent, draft.indices + inner)

    @cached_property
    def _turns(self) -> TurnIndex:
        return TurnIndex({*self.history.entries, *(("wait", address) for address in self.asked)})
