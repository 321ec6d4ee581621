"""A model call or an act as a journal sees it. Every back end records and replays with this."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agentic.contracts import show
from agentic.durable.declared import store
from agentic.durable.keys import begin_act
from agentic.durable.outcomes import OpenWait
from agentic.durable.released import SORTED, as_released
from agentic.durable.steps import Entry, Mismatch, Place, Step, Steps, load_stored
from agentic.durable.structure import copy_of, fingerprint
from agentic.flow.nodes import Act, Draft
from agentic.runtime.address import Address
from agentic.runtime.messages import Conversation, Judgement, LenientTurn, Turn, Verdict
from agentic.runtime.seam import Layer, Seam, Wait
from agentic.runtime.serial import dump_reply, load_reply

_STRICT = "strict"
"""Marks a stored reply that 0.1.0, which decoded more leniently, did not write."""

deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
"""When the first of the timeouts around a wait in this branch ends."""


@contextmanager
def ending_by(moment: float) -> Generator[None]:
    """Tell the waits inside the block that a timeout ends them at `moment`."""
    outer = deadline.set(min(moment, deadline.get() or moment))
    try:
        yield
    finally:
        deadline.reset(outer)


class Effect(NamedTuple):
    """One visit to a step."""

    step: Step
    at: Address
    request: Any
    """A conversation, a judgement, a wait or an act's input."""
    digest: str
    """The fingerprint of the step and the request."""

    async def perform(self, seam: Seam, seed: str) -> tuple[Entry, object]:
        """Do it for real. Gives the entry to commit, and the result as a replay would give it."""
        node, at = self.step.site.node, self.at
        if isinstance(node, Act):
            # Not the step's place, which changes if a failed act is put under `.retry`.
            begin_act(f"{seed}/{self.step.rank}", at, self.digest)
            # No replay would repeat what an act does to its input, so no other step may see it.
            result = await seam.act(node, copy_of(self.request, {}), at)
            text, copy = store(self.step.gives, result, "the act's result")
            return self.entry("result", text), copy
        asks = seam.turn if isinstance(node, Draft) else seam.answer
        reply = await asks(self.request, at)
        return self.entry("result", json.dumps(dump_reply(reply) | {_STRICT: True})), reply

    def entry(self, kind: str, outcome: str) -> Entry:
        """The journal's line for this visit."""
        return Entry(kind, self.at.key, str(self.at), self.digest, outcome)

    def check(self, request: str, step: str) -> None:
        """Refuse to go on, unless the journal's `request` at `step` is this very one."""
        if request != self.digest and not self._was_released_as(request, step):
            same = step == str(self.at)
            change = "its input or what it asks has changed" if same else f"it had {step} here"
            raise Mismatch(self.at, change)

    def _was_released_as(self, request: str, step: str) -> bool:
        if self.step.released_identity is None:
            return not request.startswith(SORTED) and step == str(self.at)
        if not isinstance(self.request, Conversation | Judgement):
            return False
        essence = as_released(_essence(self.step, self.request))
        return request == fingerprint(self.step.released_identity, essence)

    def replay(self, entry: Entry) -> object:
        """The result that `entry` holds."""
        self.check(entry.request, entry.step)
        if isinstance(self.step.site.node, Act):
            return self.load(entry.outcome)
        stored = json.loads(entry.outcome)
        is_strict, reply = stored.pop(_STRICT, False), load_reply(stored)
        if isinstance(reply, Turn) and not is_strict:
            return LenientTurn(*(getattr(reply, field.name) for field in fields(reply)))
        return reply

    def load(self, text: str) -> object:
        """An act's stored result, or a wait's stored answer."""
        return load_stored(self.step.gives, text, self.at)


class Asked(NamedTuple):
    """A wait as it is stored."""

    id: str
    place: Place
    identity: str
    request: str
    step: str
    question: str
    input: str
    expects: str
    deadline: float | None

    def opened(self, run: str) -> OpenWait:
        """The wait as its caller sees it."""
        end = None if self.deadline is None else datetime.fromtimestamp(self.deadline, UTC)
        shown = json.loads(self.input)
        return OpenWait(run, self.id, self.step, self.question, shown, self.expects, end)


def asking(effect: Effect, wait_id: str) -> Asked:
    """What is stored when the wait of `effect` opens."""
    wait: Wait = effect.request
    return Asked(
        wait_id,
        wait.at.site.place,
        effect.step.identity,
        effect.digest,
        str(wait.at),
        str(show(wait.question).data),  # This escapes what UTF-8 can't hold.
        json.dumps(wait.shown.data),
        wait.answer.name,
        deadline.get(),
    )


def _essence(step: Step, request: object) -> object:
    """The part of a request that can differ from one visit to the next."""
    if isinstance(step.site.node, Act):
        return request
    match request:
        case Conversation(history=(*_, last)):
            # Earlier turns have been checked already, and the wording of a rejection is ours.
            return [None if result.failed else result.content for result in last.results]
        case Conversation(input=given) | Judgement(input=given) | Wait(input=given):
            return given
        case _:
            raise AssertionError("a model or a person is asked nothing else")


class Journalled(Layer, ABC):
    """A seam that hands every model call and act to `once`."""

    def __init__(self, inner: Seam, steps: Steps) -> None:
        super().__init__(inner)
        self.steps: Steps = steps

    @abstractmethod
    def once(self, effect: Effect) -> Awaitable[Any]:
        """The result of `effect`, whose type depends on its step."""

    def visit(self, at: Address, request: object) -> Effect:
        """The effect of giving `request` to the step at `at`."""
        step = self.steps[at]
        digest = fingerprint(step.identity, _essence(step, request))
        return Effect(step, at, request, digest if step.released_identity else SORTED + digest)

    def turn(self, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        return self.once(self.visit(at, conversation))

    def answer(self, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self.once(self.visit(at, request))

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        return self.once(self.visit(at, value))
