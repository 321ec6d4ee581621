"""What the core and a model say to each other, in no provider's terms."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from agentic.chat import Message, ToolCall
from agentic.chat.log import Log, Native
from agentic.contracts import Json, Media, Shown, show
from agentic.flow.briefs import Brief
from agentic.questions import Question, Reading
from agentic.usage import NO_USAGE, Shares, Usage

_NO_MESSAGES = Log()


@dataclass(frozen=True, slots=True)
class ModelId:
    """A model and its settings, but never its key. A recording replays only for an equal one."""

    provider: str
    """As price lists and traces spell it, such as `anthropic`."""
    model: str = ""
    settings: str = ""
    """Every setting that can change an answer, as canonical JSON."""

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}" if self.model else self.provider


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

    @property
    def media(self) -> tuple[Media, ...]:
        """The images and documents in the tool's output."""
        return () if isinstance(self.content, str) else self.content.media


@dataclass(frozen=True, slots=True)
class Turn:
    """One whole reply of a model: tool calls if there are any, and otherwise the output."""

    text: str = ""
    """The output, as JSON in the shape of the brief's schema, unless that `is_plain_text`."""
    calls: tuple[ToolCall, ...] = ()
    raw: Json = None
    """The provider's own message, which only that provider reads."""
    usage: Usage = NO_USAGE
    by: ModelId | None = None
    """Who answered, where that isn't the provider that was asked."""
    replayed: bool = False
    shares: Shares = ()
    """`usage` in parts, if it took several requests or several models were billed."""
    preamble: str = ""
    """What the model wrote before its calls. Only a `converse` needs it."""
    binding: str = ""
    """In a `converse`, a hash of all that must be the same for `raw` to be sent again."""


def answered_by(turn: Turn, by: ModelId) -> Turn:
    """`replace(turn, by=by)` at half the cost, which was a fifth of a turn's."""
    rest = turn.replayed, turn.shares, turn.preamble, turn.binding
    return Turn(turn.text, turn.calls, turn.raw, turn.usage, by, *rest)


class LenientTurn(Turn):
    """A turn from a durable run of 0.1.0. It is decoded as it was then, so the run goes on."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Exchange:
    """An earlier turn, and what the runtime replied to it."""

    turn: Turn
    results: tuple[ToolResult, ...] = ()
    """One for each of the turn's calls, in their order."""
    rejection: str = ""
    """For a turn without calls, the message that says why its output was not accepted."""

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        """The turn and the reply to it, as a chat holds them."""
        turn = self.turn
        if not turn.calls:
            said = Message("assistant", turn.text, failed=bool(self.rejection))
            return (said, Message("note", self.rejection)) if self.rejection else (said,)
        calls = tuple(call if call.id else replace(call, id="call") for call in turn.calls)
        results = (
            Message("tool", r.text, media=r.media, call_id=call.id, failed=r.failed)
            for call, r in zip(calls, self.results, strict=True)
        )
        return Message("assistant", turn.preamble, calls=calls), *results

    @cached_property
    def native(self) -> Native | None:
        """What a chat keeps of the provider's own message."""
        return Native.of(self.turn.binding, self.turn.raw)


class Listener(Protocol):
    """Takes a turn's output while it is being written."""

    async def write(self, delta: str) -> None:
        """Take more of `Turn.text`. This waits while the reader is behind."""

    def void(self) -> None:
        """Forget what was written so far, because the call starts again."""


@dataclass(frozen=True, slots=True)
class Conversation:
    """A draft or a `converse` so far, and so the request for its next turn.

    Send `opening` and then `history`. A provider that takes one prompt can send `prompt` in place
    of `opening`.
    """

    brief: Brief
    input: Shown
    """A draft's input, or the user's latest message."""
    history: tuple[Exchange, ...] = ()
    """The step's own turns, since it began or was last compacted."""
    listener: Listener | None = field(default=None, compare=False, repr=False)
    """Set when the run is streamed. A provider that can't stream leaves it alone."""
    names: tuple[str, ...] = field(default=(), compare=False)
    """The names around the step, outermost first. They are for scripts: no model sees them."""
    earlier: Log = field(default=_NO_MESSAGES, repr=False)
    """The chat that a `converse` was given, or what compaction has left after a draft's task."""

    @property
    def task(self) -> str:
        """A draft's instruction, then its input unless that is `None`."""
        return _with_input(self.brief.instruction, self.input)

    @property
    def prompt(self) -> str:
        """All that comes before `history` as one text. For most drafts, that is the `task`."""
        if not (self.earlier.messages or self.brief.examples):
            return self.task
        lead = f"{self.brief.instruction}\n\n" if self.brief.is_chat else ""
        return f"{lead}Go on with this conversation:\n{show(self.opening).text}"

    @property
    def opening(self) -> tuple[Message, ...]:
        """The messages before `history`, which end with `earlier`.

        The instruction starts the first, unless it is a system prompt, as `brief.is_chat` says.
        """
        if self.brief.is_chat:
            return self.earlier.messages
        lead = self.brief.instruction
        messages: list[Message] = []
        for given, answer in self.brief.examples:
            messages += _question(lead, given), Message("assistant", answer)
            lead = ""
        return *messages, _question(lead, self.input), *self.earlier.messages

    def log(self) -> Log:
        """The conversation so far as a chat holds it, without a draft's examples."""
        messages, natives = list(self.earlier.messages), list(self.earlier.natives)
        if not self.brief.is_chat:
            messages.insert(0, _question(self.brief.instruction, self.input))
            natives.insert(0, None)
        for past in self.history:
            messages += (said := past.messages)
            natives += past.native, *[None] * (len(said) - 1)
            if not (past.turn.calls or past.rejection or self.brief.output.is_plain_text):
                messages[-1] = replace(messages[-1], structured=True)
        return Log(tuple(messages), tuple(natives), self.earlier.extra_tokens)


def _with_input(instruction: str, given: Shown) -> str:
    return instruction if given.data is None else f"{instruction}\n\nInput:\n{given.text}"


def _question(instruction: str, given: Shown) -> Message:
    text = _with_input(instruction, given) if instruction.strip() else f"Input:\n{given.text}"
    return Message("user", text, media=given.media)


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
    usage: Usage = NO_USAGE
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
