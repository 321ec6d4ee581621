"""The one interface between the interpreter and the world.

Recording, budgets and durable runs each wrap it, and none has an interpreter of its own.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, TypeVar

from agentic.contracts import Left, Right, Shape, Shown
from agentic.contracts.declared import UNKNOWN, Declared
from agentic.contracts.hiding import Typed
from agentic.contracts.placeholders import show_leniently
from agentic.contracts.showing import preview
from agentic.flow.nodes import Act, Draft, Judge
from agentic.runtime.address import Address
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.pool import Slot

AskedStep = TypeVar("AskedStep", Draft, Judge)

Body: TypeAlias = Callable[[], Awaitable[object]]
Outcome: TypeAlias = Left[Exception] | Right[object]
Handled: TypeAlias = tuple[type[Exception], ...]


@dataclass(frozen=True)
class Wait:
    """A `wait_for` step's question to a person."""

    question: str
    input: object
    answer: Shape[object]
    """The contract of the reply, whose `.form` is its type."""
    at: Address
    _type: Declared = field(default=UNKNOWN, compare=False)

    @property
    def shown(self) -> Shown:
        """The input as a model would read it, with its secrets hidden: show a person this."""
        return show_leniently(self.input, self._type)

    def __repr__(self) -> str:
        given = preview(Typed(self.input, self._type))
        return f"Wait({self.question!r}, input={given}, answer={self.answer!r}, at={self.at!r})"


class Seam(Protocol):
    """Everything that a run needs done, or whose outcome depends on timing."""

    def draft(
        self, step: Draft, start: Conversation, body: Body, at: Address, /
    ) -> Awaitable[object]:
        """Run `body`, which is all of a step whose result doesn't follow from its last turn."""
        ...

    def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        """Get one turn of a draft."""
        ...

    def complaint(self, reason: str | None, at: Address, /) -> str | None:
        """What stands against a turn's output, given what its check has just said."""
        ...

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        """Get one judgement."""
        ...

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        """Call an act's function."""
        ...

    def wait(self, wait: Wait, slot: Slot, /) -> Awaitable[object]:
        """Get a person's answer, releasing `slot` meanwhile."""
        ...

    def pause(self, seconds: float, at: Address, /) -> Awaitable[None]:
        """Let time pass before a retry."""
        ...

    def within(self, seconds: float, body: Body, at: Address, /) -> Awaitable[object]:
        """Run `body`, or raise `StepTimeout`."""
        ...

    def attempt(self, errors: Handled, body: Body, at: Address, /) -> Awaitable[Outcome]:
        """Run `body`, and give back a failure that the flow handles as a value."""
        ...


class Layer:
    """A seam that passes everything on to `inner`. Override what you wrap."""

    def __init__(self, inner: Seam) -> None:
        self.inner: Seam = inner

    def draft(
        self, step: Draft, start: Conversation, body: Body, at: Address, /
    ) -> Awaitable[object]:
        return self.inner.draft(step, start, body, at)

    def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        return self.inner.turn(step, conversation, at)

    def complaint(self, reason: str | None, at: Address, /) -> str | None:
        return self.inner.complaint(reason, at)

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self.inner.answer(step, request, at)

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        return self.inner.act(step, value, at)

    def wait(self, wait: Wait, slot: Slot, /) -> Awaitable[object]:
        return self.inner.wait(wait, slot)

    def pause(self, seconds: float, at: Address, /) -> Awaitable[None]:
        return self.inner.pause(seconds, at)

    def within(self, seconds: float, body: Body, at: Address, /) -> Awaitable[object]:
        return self.inner.within(seconds, body, at)

    def attempt(self, errors: Handled, body: Body, at: Address, /) -> Awaitable[Outcome]:
        return self.inner.attempt(errors, body, at)
