"""One run's use of a recording: the seam that replays an answer, or gets one and records it."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar, cast

from agentic.contracts import Json
from agentic.errors import FatalError, ProviderError, ReplayMiss, StepTimeout
from agentic.flow.nodes import Act
from agentic.runtime.address import Address
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.models import Models, ModelStep, need_of
from agentic.runtime.pool import Slot
from agentic.runtime.provider import identify
from agentic.runtime.scope import Reader
from agentic.runtime.seam import Body, Layer, Seam, Wait
from agentic.runtime.serial import dump_reply
from agentic.runtime.store import entries
from agentic.runtime.store.entries import Asked
from agentic.runtime.store.lines import Call
from agentic.runtime.store.lull import Lull
from agentic.runtime.store.misses import explain
from agentic.runtime.store.recording import Recording
from agentic.runtime.store.requests import Named, named_model, request_of

Message = TypeVar("Message", Conversation, Judgement)
Answer = TypeVar("Answer", Turn, Verdict)

_PATIENCE = 1.0
_CLOCK_TICK = 0.02  # By which a timer may fire early, on Windows.


class _Timeout(NamedTuple):
    """A `.timeout` around the current branch."""

    session: Session
    seconds: float
    deadline: float
    cut_off: list[Asked]


_timeouts: ContextVar[tuple[_Timeout, ...]] = ContextVar("timeouts", default=())


class _Expired(FatalError):
    """Carries a replayed timeout past every handler inside its `.timeout`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(str(StepTimeout.after(seconds)))
        self.seconds = seconds


@dataclass
class _Lending:
    """The answers to one request, as a run hands them to calls in other places."""

    rest: Iterator[Call]
    next: Call | None
    lent: list[tuple[Asked, Call]] = field(default_factory=list[tuple[Asked, Call]])


class Session(Layer):
    """The seam of run number `run` of a store."""

    def __init__(
        self,
        inner: Seam,
        recording: Recording,
        run: int,
        models: Models,
        preflight: Callable[[], None],
    ) -> None:
        super().__init__(inner)
        self._recording, self._run = recording, run
        self._models, self._preflight = models, preflight
        self._ready = False
        self._identities: dict[ModelStep, Named | None] = {}
        self._asked: Counter[tuple[object, ...]] = Counter()
        self._used: set[Call] = set()
        self._lendings: dict[tuple[str, str], _Lending] = {}
        self._lull = Lull()

    # Not `contextlib`, which assigns to an exception's traceback: a frozen one refuses that.
    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._recording.end(self._run, succeeded=failure is None)

    def turn(self, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        return self._call(self.inner.turn, conversation, at)

    def answer(self, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self._call(self.inner.answer, request, at)

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        return self._lull.during(self.inner.act(step, value, at))

    def wait(self, wait: Wait, slot: Slot, /) -> Awaitable[object]:
        return self._lull.during(self.inner.wait(wait, slot))

    def watching(self, reader: Reader) -> Reader:
        """`reader`, such that a branch which waits for it counts as still moving."""
        return lambda: self._lull.during(reader())

    def pause(self, seconds: float, at: Address, /) -> Awaitable[None]:
        return self._lull.during(self.inner.pause(seconds, at))

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        timeout = _Timeout(self, seconds, asyncio.get_running_loop().time() + seconds, [])
        outside = _timeouts.set((*_timeouts.get(), timeout))
        try:
            return await self.inner.within(seconds, body, at)
        except _Expired as expired:
            if expired.seconds != seconds:
                raise
            raise StepTimeout.after(seconds) from None
        except StepTimeout as error:
            if not error.step:  # That of a `.timeout` further in has been given its step by now.
                for asked in timeout.cut_off:
                    self._record(asked, entries.timed_out(seconds))
            raise
        finally:
            _timeouts.reset(outside)

    async def _call(
        self, ask: Callable[[Message, Address], Awaitable[Answer]], message: Message, at: Address
    ) -> Answer:
        asked = self._identify(message, at)
        if self._recording.mode != "record":
            if call := self._own(asked) or await self._borrowed(asked):
                return cast(Answer, await self._replay(call, message))  # Checked as it is read.
            if self._recording.mode == "replay":
                raise self._miss(asked)
        if not self._ready:
            self._preflight()
            self._recording.prepare()
            self._ready = True
        try:
            reply = await self._lull.during(ask(message, at))
        except ProviderError as error:
            self._record(asked, dump_reply(error))
            raise
        except asyncio.CancelledError:
            for timeout in self._around():
                if timeout.deadline <= asyncio.get_running_loop().time() + _CLOCK_TICK:
                    timeout.cut_off.append(asked)
            raise
        self._record(asked, dump_reply(reply))
        return reply

    def _identify(self, message: Conversation | Judgement, at: Address) -> Asked:
        step = cast(ModelStep, at.site.node)  # Only a model step gets here.
        request = request_of(message, step)
        if step not in self._identities:
            found = self._models.find(step)
            identity = None if found is None else named_model(identify(found, need_of(step)))
            self._identities[step] = identity
        model = self._identities[step] or self._recording.last_model(request.key, step.role)
        self._asked[visit := (request.key, model.name, at.indices)] += 1
        return Asked(request, model, step.role, at, self._asked[visit], self._run)

    def _own(self, asked: Asked) -> Call | None:
        self._lull.stir()
        return next(filter(self._serves, self._recording.at(asked)), None)

    async def _borrowed(self, asked: Asked) -> Call | None:
        """The first answer to an equal request that this run hasn't used."""
        if asked.identity not in self._lendings:
            rest = iter(self._recording.equals(asked))
            self._lendings[asked.identity] = _Lending(rest, next(rest, None))
        lending = self._lendings[asked.identity]
        if self._next(lending) or self._recording.mode == "replay":
            now = asyncio.get_running_loop().time()
            patience = min([_PATIENCE, *((t.deadline - now) / 8 for t in self._around())])
            await self._lull.wait(asked.at.indices, patience)
            checkpoint()
        if call := self._next(lending):
            lending.lent.append((asked, call))
        return call

    def _next(self, lending: _Lending) -> Call | None:
        while lending.next and not self._serves(lending.next):
            lending.next = next(lending.rest, None)
        return lending.next

    def _serves(self, call: Call) -> bool:
        return call not in self._used and (not call.failed or self._recording.mode == "replay")

    async def _replay(self, call: Call, message: Conversation | Judgement) -> Turn | Verdict:
        self._used.add(call)
        reply = self._recording.reply(call, message)
        if isinstance(reply, int | float):
            if any(timeout.seconds == reply for timeout in self._around()):
                raise _Expired(reply)
            raise self._recording.miss(f"It was cut off by a timeout of {reply:g} s, now gone.")
        if isinstance(reply, ProviderError):
            raise reply
        if isinstance(message, Conversation) and message.listener and isinstance(reply, Turn):
            await message.listener.write(reply.text)
        return reply

    def _record(self, asked: Asked, reply: dict[str, Json]) -> None:
        # The new answer may take the place of one that was lent, so those move to where they went.
        lending = self._lendings.get(asked.identity)
        while lending and lending.lent:
            borrower, call = lending.lent.pop()
            self._used.add(self._recording.write(borrower, call.read()["reply"]))
        self._used.add(self._recording.write(asked, reply))

    def _miss(self, asked: Asked) -> ReplayMiss:
        model = asked.model if asked.model.name else None
        label, contents = asked.at.site.label, self._recording.contents
        return self._recording.miss(explain(asked.request, model, label, asked.place, contents))

    def _around(self) -> list[_Timeout]:
        return [timeout for timeout in _timeouts.get() if timeout.session is self]
