"""What observers and streams are told, as it happens.

An observer is called in the task that runs the step, and a step's events come in order. An event
holds values as they are, and its repr gives only what a model may see of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Generic, TypeAlias, TypeVar

from agentic.chat import ToolCall
from agentic.contracts import Json, Shown, show
from agentic.contracts.declared import UNKNOWN, Declared, declared
from agentic.contracts.hiding import Typed
from agentic.contracts.showing import preview
from agentic.errors import AgenticError
from agentic.flow.nodes import Draft
from agentic.runtime.address import Address
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict

O = TypeVar("O", covariant=True)


@dataclass(frozen=True, slots=True)
class _At:
    at: Address
    """Where in the run this happened. `at.site.label` names the step."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names on the path to the step, outermost first."""
        return self.at.names


def _repr_of_writing(event: _At) -> str:
    """The repr of an event with a model's own text, in which a secret is just more text."""
    node = event.at.site.node
    shapes = (
        [node.brief.output, *(t.takes for t in node.brief.tools)] if isinstance(node, Draft) else []
    )
    hides = any(declared(shape.form).contents.hides for shape in shapes)
    parts = (
        f"{each.name}="
        + ("<hidden>" if hides and each.name != "at" else repr(getattr(event, each.name)))
        for each in fields(event)
        if each.repr
    )
    return f"{type(event).__name__}({', '.join(parts)})"


@dataclass(frozen=True, slots=True)
class RunStarted(_At):
    """A run has passed its preflight. `at` stands for the whole flow."""


@dataclass(frozen=True, slots=True)
class RunEnded(_At):
    """Every step has stopped, and the run gives its result or raises `error`."""

    error: BaseException | None = None

    def __repr__(self) -> str:
        return f"RunEnded(at={self.at!r}, error={_error_repr(self.error)})"


@dataclass(frozen=True, slots=True)
class StepStarted(_At):
    """A step, a combinator, a named flow or a tool begins. `at.site.kind` says which."""

    input: object
    model: ModelId | None = None
    """The model that will be asked, if the step is a draft or a judgement."""
    _type: Declared = field(default=UNKNOWN, compare=False, kw_only=True)

    def __repr__(self) -> str:
        given = preview(Typed(self.input, self._type))
        return f"StepStarted(at={self.at!r}, input={given}, model={self.model!r})"


@dataclass(frozen=True, slots=True)
class StepFinished(_At):
    """The step gave a result."""

    output: object
    _type: Declared = field(default=UNKNOWN, compare=False, kw_only=True)

    @property
    def shown(self) -> Shown:
        """The output as a model would read it, with its secrets hidden."""
        return show(Typed(self.output, self._type))

    def __repr__(self) -> str:
        return f"StepFinished(at={self.at!r}, output={preview(Typed(self.output, self._type))})"


@dataclass(frozen=True, slots=True)
class StepFailed(_At):
    """The step raised, or was cancelled."""

    error: BaseException

    def __repr__(self) -> str:
        return f"StepFailed(at={self.at!r}, error={_error_repr(self.error)})"


@dataclass(frozen=True, slots=True)
class TurnStarted(_At):
    """A draft asks its model for a turn."""

    conversation: Conversation
    """The whole request."""

    def __repr__(self) -> str:
        return _repr_of_writing(self)


@dataclass(frozen=True, slots=True)
class TurnFinished(_At):
    """The model took its turn."""

    turn: Turn

    def __repr__(self) -> str:
        return _repr_of_writing(self)


@dataclass(frozen=True, slots=True)
class ToolCalled(_At):
    """A call was accepted, and the tool's own step starts next."""

    call: ToolCall

    def __repr__(self) -> str:
        return _repr_of_writing(self)


@dataclass(frozen=True, slots=True)
class Rejected(_At):
    """An output, or else the tool call `call`, was turned down, and the model is told why."""

    reason: str
    call: ToolCall | None = None

    def __repr__(self) -> str:
        return _repr_of_writing(self)


@dataclass(frozen=True, slots=True)
class Judged(_At):
    """A decision model answered."""

    request: Judgement
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Partial(_At):
    """News of text that a draft is still writing. A stream leaves out a sub-agent's."""

    @property
    def is_answer(self) -> bool:
        """Whether the draft's output will be the flow's result: no step may change or reject it."""
        return self.at.site.is_answer

    @property
    def is_sub_agent(self) -> bool:
        """Whether the draft is inside a tool, a check or a summariser."""
        return self.at.site.in_tool


@dataclass(frozen=True, slots=True)
class TextDelta(Partial):
    """More of the text of a `converse(str)` or a `draft(str)`. Only a streamed run has these."""

    text: str

    def __repr__(self) -> str:
        return _repr_of_writing(self)


@dataclass(frozen=True, slots=True)
class PartialOutput(Partial):
    """More of a draft's output arrived. Only a streamed run has these."""

    delta: str
    """The new JSON text."""
    _parse: Callable[[], Json] = field(repr=False, compare=False)

    def __repr__(self) -> str:
        return _repr_of_writing(self)

    @property
    def value(self) -> Json:
        """The output so far as plain data, not yet checked. It is parsed when you ask."""
        return self._parse()


@dataclass(frozen=True, slots=True)
class PartialVoided(Partial):
    """The text or partial output of this turn is withdrawn: discard it."""


@dataclass(frozen=True, slots=True)
class Done(Generic[O]):
    """The last item of a stream: the flow's result."""

    value: O

    def __repr__(self) -> str:
        return f"Done(value=<{type(self.value).__name__}>)"  # It doesn't know the declared type.


def _error_repr(error: BaseException | None) -> str:
    """Another's error may quote whatever its step was given, so only its class is named."""
    is_ours = isinstance(error, AgenticError)
    return repr(error) if error is None or is_ours else f"<{type(error).__name__}>"


Event: TypeAlias = (
    RunStarted
    | RunEnded
    | StepStarted
    | StepFinished
    | StepFailed
    | TurnStarted
    | TurnFinished
    | ToolCalled
    | Rejected
    | Judged
    | TextDelta
    | PartialOutput
    | PartialVoided
)
"""Any event of a run. Tell them apart with `match`."""
Observer: TypeAlias = Callable[[Event], object]
"""A function that gets every event: `Runtime(..., observers=[print])`."""
