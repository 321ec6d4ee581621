"""What the core and a model say to each other, in no provider's terms."""

from dataclasses import dataclass, field
from typing import Protocol

from agentic.contracts import Json, Shown
from agentic.flow.nodes import Brief
from agentic.questions import Question, Reading
from agentic.usage import Shares, Usage


@dataclass(frozen=True, slots=True)
class ModelId:
    """Who answers. A recording replays only for an equal one, so it holds no credential."""

    provider: str
    """As price lists and traces spell it, such as `anthropic`."""
    model: str = ""
    settings: str = ""
    """Every setting that can change an answer, as canonical JSON."""

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}" if self.model else self.provider


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be broken."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What goes back to the model for one call."""

    call: ToolCall
    content: Shown | str
    """The tool's output, or why the call was not run."""

    @property
    def failed(self) -> bool:
        """Whether the call was turned down."""
        return isinstance(self.content, str)

    @property
    def text(self) -> str:
        """The content as the model reads it."""
        return self.content if isinstance(self.content, str) else self.content.text


@dataclass(frozen=True, slots=True)
class Turn:
    """One whole reply of a model: tool calls if there are any, and otherwise the output."""

    text: str = ""
    """The output, as JSON text in the shape of the brief's schema."""
    calls: tuple[ToolCall, ...] = ()
    raw: Json = None
    """The provider's own message, which only that provider reads."""
    usage: Usage = Usage()
    by: ModelId | None = None
    """Who answered, where that isn't the provider that was asked."""
    replayed: bool = False
    shares: Shares = ()
    """`usage` in parts, if it took several requests or several models were billed."""


class LenientTurn(Turn):
    """A turn from a durable run of 0.1.0. It is decoded as it was then, so the run goes on."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Exchange:
    """An earlier turn, and what the core replied to it."""

    turn: Turn
    results: tuple[ToolResult, ...] = ()
    """One for each of the turn's calls, in their order."""
    rejection: str = ""
    """For a turn without calls, the message that says why its output was not accepted."""


class Listener(Protocol):
    """Takes a turn's output while it is being written."""

    async def write(self, delta: str) -> None:
        """Take more of `Turn.text`. This waits while the reader is behind."""

    def void(self) -> None:
        """Forget what was written so far, because the call starts again."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """A draft so far, and so the request for its next turn."""

    brief: Brief
    input: Shown
    history: tuple[Exchange, ...] = ()
    listener: Listener | None = field(default=None, compare=False, repr=False)
    """Set when the run is streamed. A provider that can't stream leaves it alone."""
    names: tuple[str, ...] = field(default=(), compare=False)
    """The names around the step, outermost first. They are for scripts: no model sees them."""

    @property
    def prompt(self) -> str:
        """The opening message: the instruction, then the input unless that is `None`."""
        if self.input.data is None:
            return self.brief.instruction
        return f"{self.brief.instruction}\n\nInput:\n{self.input.text}"


@dataclass(frozen=True, slots=True)
class Judgement:
    """Questions about one input, sent as one request."""

    questions: tuple[Question, ...]
    input: Shown
    names: tuple[str, ...] = field(default=(), compare=False)
    """The names around the step, outermost first. They are for scripts: no model sees them."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """The reply to a `Judgement`."""

    readings: tuple[Reading, ...]
    """One for each question, in their order."""
    usage: Usage = Usage()
    by: ModelId | None = None
    """Who answered, where that isn't the provider that was asked."""
    replayed: bool = False
    shares: Shares = ()
    """`usage` in parts, if it took several requests or several models were billed."""

    def fits(self, request: Judgement) -> bool:
        """Whether there is a probability for each option of each of the request's questions."""
        odds = [reading.probabilities for reading in self.readings]
        counts = [len(question.labels) for question in request.questions]
        return list(map(len, odds)) == counts and all(0 <= p <= 1 for ps in odds for p in ps)
