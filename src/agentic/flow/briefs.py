"""What a draft tells its model before it has an input."""

from dataclasses import dataclass
from typing import NamedTuple

from agentic.contracts import Shape, Shown


@dataclass(frozen=True, eq=False)
class ToolSpec:
    """A tool as the model sees it."""

    name: str
    description: str
    takes: Shape[object]


class WorkedExample(NamedTuple):
    """An `Example` as the model sees it."""

    input: Shown
    answer: str
    """The JSON that a model would write."""


@dataclass(frozen=True, eq=False)
class Brief:
    """All that a draft or a `converse` tells the model before it has an input."""

    instruction: str
    output: Shape[object]
    tools: tuple[ToolSpec, ...] = ()
    examples: tuple[WorkedExample, ...] = ()
    is_chat: bool = False
    """Whether the step is a `converse`, whose instruction is a system prompt."""
