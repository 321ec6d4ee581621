"""Giving each call of a run its recorded answer, or getting one and recording it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar, cast

from agentic.errors import ProviderError, RecordingError, ReplayMiss
from agentic.flow.nodes import Draft, Judge, ModelStep
from agentic.recording import edits, entries
from agentic.recording.entries import RunCall
from agentic.recording.lines import RecordedCall
from agentic.recording.misses import explain
from agentic.recording.recording import Recording
from agentic.recording.requests import SharedValue, named_model, request_of
from agentic.runtime.address import Address
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.models import Models, need_of
from agentic.runtime.provider import identify
from agentic.runtime.seam import AskedStep, Layer, Seam
from agentic.stored.replies import Reply, dump_reply

Message = TypeVar("Message", Conversation, Judgement)
Answer = TypeVar("Answer", Turn, Verdict)


class Unanswered(ReplayMiss):
    """A replay has no answer to a call. It is a miss unless the call was cut off."""

    def __init__(self, explain: Callable[[], RecordingError], timeout: float | None = None) -> None:
        super().__init__()
        self.explain: Callable[[], RecordingError] = explain
        """Makes the error, which takes a search of the file."""
        self.timeout: float | None = timeout
        """The `.timeout` that cut the call off, in a file from 0.1.0."""


@dataclass
class _Borrowing:
    """The answers to one request, as a run hands them to calls in other places."""

    rest: Iterator[RecordedCall]
    has_choice: bool
    unsaved: list[tuple[RunCall, RecordedCall]] = field(
        default_factory=list[tuple[RunCall, RecordedCall]]
    )


class Matcher(Layer):
    """The innermost layer of run number `run` of a store. Timing is no concern of it."""

    def __init__(
        self,
        inner: Seam,
        recording: Recording,
        run: int,
        models: Models,
        preflight: Callable[[], None],
    ) -> None:
        super().__init__(inner)
        self.recording: Recording = recording
        self.run: int = run
        self.replayed_run: int = run
        """The recorded run from which the latest answer came."""
        self.open_calls: dict[Address, RunCall] = {}
        """What `identify` said of each call that is on its way here."""
        self._models, self._preflight = models, preflight
        self._ready = False
        self._identities: dict[ModelStep, SharedValue | None] = {}
        self._asked: dict[tuple[object, ...], int] = {}
        self._used: set[RecordedCall] = set()
        self._borrowings: dict[tuple[str, str], _Borrowing] = {}
        self._unhashed: dict[Address, RecordedCall] = {}

    def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        return self._call(self.inner.turn, step, conversation, at)

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self._call(self.inner.answer, step, request, at)

    def identify(self, step: ModelStep, message: Conversation | Judgement, at: Address) -> RunCall:
        """Count one more call, and say what finds it."""
        request = request_of(message, step)
        if step not in self._identities:
            found = self._models.find(step)
            identity = None if found is None else named_model(identify(found, need_of(step)))
            self._identities[step] = identity
        model = self._identities[step] or self.recording.last_model(request.key, step.role)
        visit = request.key, model.name, at.indices
        repeat = self._asked[visit] = self._asked.get(visit, 0) + 1
        return RunCall(request, model, step.role, at, repeat, self.run)

    def own(self, asked: RunCall) -> RecordedCall | None:
        """The unused answer that was given to this request in this place."""
        calls = self.recording.at(asked.identity, asked.place, asked.run)
        return next(filter(self._serves, calls), None)

    async def _call(
        self,
        ask: Callable[[AskedStep, Message, Address], Awaitable[Answer]],
        step: AskedStep,
        message: Message,
        at: Address,
    ) -> Answer:
        asked, mode = self.open_calls[at], self.recording.mode
        if mode != "record":
            call = self.own(asked) or self._borrowed(asked)
            if not call and mode == "replay_or_record" and self.recording.catch_up():
                call = self.own(asked)
            if call:
                return cast(Answer, await self._replay(call, message, at))  # Checked as it is read.
            if mode == "replay":
                raise Unanswered(lambda: self._edit_before(message, at) or self._miss(asked))
            if edit := self._edit_before(message, at):
                raise edit
        if not self._ready:
            self._preflight()
            self.recording.prepare()
            self._ready = True
        try:
            reply = await ask(step, message, at)
        except ProviderError as error:
            self._record(asked, error)
            raise
        self._record(asked, reply)
        return reply

    def _borrowed(self, asked: RunCall) -> RecordedCall | None:
        """The first answer to an equal request that this run hasn't used."""
        if asked.identity not in self._borrowings:
            equals = self.recording.equals(asked.identity)
            self._borrowings[asked.identity] = _Borrowing(iter(equals), len(equals) > 1)
        borrowing = self._borrowings[asked.identity]
        call = next(filter(self._serves, borrowing.rest), None)
        if call and self.recording.mode == "replay_or_record":
            borrowing.unsaved.append((asked, call))
            if borrowing.has_choice:  # The next run must choose the same, whatever its timing.
                with suppress(RecordingError):  # A read-only file still replays.
                    self._save(borrowing)
        return call

    def _save(self, borrowing: _Borrowing) -> None:
        while borrowing.unsaved:
            asked, call = borrowing.unsaved[-1]
            self._write(asked, entries.copy_of(call, asked))
            borrowing.unsaved.pop()

    def _serves(self, call: RecordedCall) -> bool:
        is_used = (call.original or call) in self._used
        return not is_used and (not call.failed or self.recording.mode == "replay")

    async def _replay(
        self, call: RecordedCall, message: Conversation | Judgement, at: Address
    ) -> Turn | Verdict:
        self._used.add(call.original or call)
        self.replayed_run = call.run
        reply = self.recording.reply(call, message)
        if isinstance(reply, int | float):
            reason = f"It was cut off by a timeout of {reply:g} s, now gone."
            raise Unanswered(lambda: self.recording.miss(reason), reply)
        if isinstance(reply, ProviderError):
            raise reply
        if isinstance(message, Conversation) and isinstance(reply, Turn):
            if not call.hash:
                self._unhashed[at] = call
            if message.listener:
                await message.listener.write(reply.text or reply.preamble)
        return reply

    def _edit_before(self, message: Conversation | Judgement, at: Address) -> RecordingError | None:
        """The error for the turn before this one, if it is rejected now and wasn't when recorded.

        That is how an edit shows in a line that has no hash of its reply.
        """
        if not (isinstance(message, Conversation) and message.history):
            return None
        before = (*at.indices[:-1], ("turn", at.indices[-1][1] - 1))
        call = self._unhashed.get(at._replace(indices=before))
        problem = edits.rejection_in(last := message.history[-1])
        if call and problem and not self.recording.shows_rejection_of(call, last.turn):
            return self.recording.damaged(call, f"its reply doesn't fit the step: {problem}")
        return None

    def _record(self, asked: RunCall, reply: Reply) -> None:
        # The new answer may take the place of one that was borrowed, so that is saved first.
        if borrowing := self._borrowings.get(asked.identity):
            self._save(borrowing)
        call = entries.to_call(asked, dump_reply(reply))
        self._write(asked, call)
        self._used.add(call)

    def _write(self, asked: RunCall, call: RecordedCall) -> None:
        order = asked.run, asked.at.site.place, asked.at.indices
        self.recording.write(call, asked.definitions, order)

    def _miss(self, asked: RunCall) -> ReplayMiss:
        model = asked.model if asked.model.name else None
        label, contents = asked.at.site.label, self.recording.contents
        return self.recording.miss(explain(asked.request, model, label, asked.place, contents))
