"""A model call or an act as a journal sees it. Every back end records and replays with this."""

import json
from collections.abc import Awaitable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

from agentic.contracts import show
from agentic.durable.keys import act_key
from agentic.durable.outcomes import OpenWait
from agentic.durable.steps import Mismatch, Step, Steps
from agentic.flow.nodes import Act, Draft, ModelStep
from agentic.runtime.address import Address, Place
from agentic.runtime.current_act import CurrentAct, current_act
from agentic.runtime.messages import Conversation, Judgement, LenientTurn, Turn, Verdict
from agentic.runtime.seam import Seam, Wait
from agentic.stored.comparing import copy_of
from agentic.stored.fingerprints import fingerprint
from agentic.stored.first_release import SORTED, as_released
from agentic.stored.replies import dump_reply, load_reply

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
    """One visit to a step, as 0.1.0 knew it."""

    step: Step
    at: Address
    request: Any
    """A conversation, a judgement, a wait or an act's input."""
    digest: str
    """The fingerprint of the step and the request."""

    def key(self, seed: str) -> str:
        """The idempotency key that 0.1.0 gave this visit to an act."""
        return act_key(f"{seed}/{self.step.rank}", self.at, self.digest)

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
        given = as_released(_varying_part(self.step, self.request))
        return request == fingerprint(self.step.released_identity, given)


def visit(steps: Steps, at: Address, request: object) -> Effect:
    """The effect of giving `request` to the step at `at`."""
    step = steps[at]
    digest = fingerprint(step.identity, _varying_part(step, request))
    return Effect(step, at, request, digest if step.released_identity else SORTED + digest)


def call_act(seam: Seam, step: Act, value: object, at: Address, key: str) -> Awaitable[object]:
    """Call an act's function, which has `key` as its idempotency key."""
    current_act.set(CurrentAct(None, at, None, key))
    # No replay would repeat what an act does to its input, so no other step may see it.
    return seam.act(step, copy_of(value, {}), at)


def ask_model(seam: Seam, step: ModelStep, request: Any, at: Address) -> Awaitable[Turn | Verdict]:
    """Get a draft's turn or a judgement."""
    return (
        seam.turn(step, request, at) if isinstance(step, Draft) else seam.answer(step, request, at)
    )


def dump_model_reply(reply: Turn | Verdict) -> str:
    """A reply as a journal keeps it."""
    return json.dumps(dump_reply(reply) | {_STRICT: True})


def load_model_reply(text: str) -> Turn | Verdict:
    """The reply that `dump_model_reply`, or 0.1.0, gave `text` for."""
    stored = json.loads(text)
    is_strict, reply = stored.pop(_STRICT, False), load_reply(stored)
    if isinstance(reply, Turn) and not is_strict:
        return LenientTurn(*(getattr(reply, field.name) for field in fields(reply)))
    return cast(Turn | Verdict, reply)  # A journal keeps no provider's error as a reply.


class StoredWait(NamedTuple):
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


def wait_as_stored(wait: Wait, wait_id: str, identity: str, request: str) -> StoredWait:
    """What is stored when `wait` opens. `request` stands for its input."""
    return StoredWait(
        wait_id,
        wait.at.site.place,
        identity,
        request,
        str(wait.at),
        str(show(wait.question).data),  # This escapes what UTF-8 can't hold.
        json.dumps(wait.shown.data),
        wait.answer.name,
        deadline.get(),
    )


def _varying_part(step: Step, request: object) -> object:
    """The part of a request that can differ from one visit to the next."""
    if isinstance(step.node, Act):
        return request
    match request:
        case Conversation(history=(*_, last)):
            # Earlier turns have been checked already, and the wording of a rejection is ours.
            return [None if result.failed else result.content for result in last.results]
        case Conversation(input=given) | Judgement(input=given) | Wait(input=given):
            return given
        case _:
            raise AssertionError("a model or a person is asked nothing else")
