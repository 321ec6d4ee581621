"""The data of a description, which each view reads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from agentic.contracts import Json
from agentic.questions import Question

StepKind: TypeAlias = Literal[
    "draft", "judge", "keep", "gate", "act", "wait_for", "arr", "branch", "wrap", "recurse"
]
ChainKind: TypeAlias = Literal[
    "sequence", "tool", "each", "repeat_until", "catch", "retry", "timeout", "loop", "recursive"
]
HelperKind: TypeAlias = Literal["check", "compact"]
LinesKind: TypeAlias = Literal["workflow", "line"]
ForkKind: TypeAlias = Literal["together", "split", "choose", "route", "or_else"]


@dataclass(frozen=True)
class Schema:
    """A type as a model is shown it."""

    name: str
    json: Mapping[str, Json] = field(hash=False)


@dataclass(frozen=True, repr=False)
class Part:
    """One step, or one piece of wiring with the parts inside it."""

    kind: StepKind | ChainKind | HelperKind | ForkKind | LinesKind
    name: str = ""
    """From `.named`, or a tool's name."""
    note: str = ""
    label: str = ""
    """Which branch of its fork this is, or the side that a `wrap` puts its input in."""
    text: str = ""
    """A draft's instruction, a tool's description or a wait's question."""
    questions: tuple[Question, ...] = ()
    threshold: float | None = None
    writes: Schema | None = None
    """A draft's output, a tool's input or a wait's answer."""
    reads: tuple[Schema, ...] = ()
    """The declared types that a model's input, or a tool's result, is made from."""
    model: str = ""
    """The role that the step asks for."""
    function: str = ""
    """The name of the step's function or of a loop's condition. A lambda has none."""
    using: str = ""
    """The name of the key of an `act`'s dependency."""
    errors: tuple[str, ...] = ()
    attempts: int | None = None
    seconds: float | None = None
    """A timeout's limit, or the pause before the first retry."""
    children: tuple[Self, ...] = ()
    is_chat: bool = False
    """Whether a draft is a `converse`."""
    examples: tuple[tuple[str, str], ...] = ()
    """The input and the answer of each of a draft's examples, as the model reads them."""
    tokens: int | None = None
    """The size past which a conversation is compacted."""
    value: str = ""
    """The name of a line's result, of a workflow's input, or by which a flow calls itself."""
    source: str = ""
    """What a line reads or a workflow returns, with joins spelt out and glue left out."""
    inputs: tuple[str, ...] = ()
    """The `value` of each thing that a line reads, or of the one that a workflow returns."""
    keys: tuple[str, ...] = ()
    """The names that a `join` gives to its `inputs`."""
    captures: tuple[str, ...] = ()
    """The values from outside a line that workflows inside it read."""
    is_barrier: bool = False
    """Whether a line has an act or a wait in it, and so overlaps no other."""
    is_folded: bool = False
    """Whether a line is a join or glue, which its readers' `source` stands in for."""

    def walk(self) -> Iterator[Self]:
        """This part and every part inside it, in the order of the tree."""
        pending: list[Self] = [self]
        while pending:
            part = pending.pop()
            yield part
            pending += reversed(part.children)
