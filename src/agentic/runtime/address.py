"""Where in a flow, and where in a run of it, something happens. Neither depends on timing."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten
from typing import Literal, NamedTuple, TypeAlias

from agentic.describe import printable
from agentic.flow import glue, nodes
from agentic.flow.nodes import Node
from agentic.questions.checks import function_name

IndexKind: TypeAlias = Literal["branch", "item", "round", "attempt", "turn", "call"]
Indices: TypeAlias = tuple[tuple[IndexKind, int], ...]

_KINDS: dict[type, str] = {
    nodes.Pass: "identity",
    nodes.Seq: "sequence",
    nodes.Noted: "sequence",
    nodes.Fanout: "together",
    nodes.Repeat: "repeat_until",
    nodes.OrElse: "or_else",
    nodes.WaitFor: "wait_for",
}


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """One place in a flow. A sub-flow that is used twice has two."""

    node: Node
    place: tuple[int, ...]
    """The position taken in each chain and each set of branches on the way here."""
    names: tuple[str, ...]
    """The names of the flows and tools around this place, outermost first, and then its own."""
    is_named: bool = False
    is_tool: bool = False
    in_tool: bool = False
    """Whether the step is inside a tool, as a sub-agent is."""
    is_answer: bool = False
    """Whether what the step gives is the whole flow's result, with no step after it."""

    @property
    def kind(self) -> str:
        """The function that built the step, such as `draft` or `each`, or else `sequence`."""
        cls = type(self.node)
        return "tool" if self.is_tool else _KINDS.get(cls, cls.__name__.lower())

    @cached_property
    def title(self) -> str:
        """The step's name if it has one, and otherwise what it does."""
        if self.is_named:
            return self.names[-1]
        node = self.node
        if isinstance(node, nodes.Arr) and isinstance(node.function, glue.Keep | glue.Gate):
            return f"{type(node.function).__name__.lower()} {node.function.threshold:g}"
        return f"{self.kind} {_detail(node)}".strip()

    @cached_property
    def label(self) -> str:
        """The title after the names around it, such as `inbox > reply`."""
        return printable(" > ".join(self.names if self.is_named else (*self.names, self.title)))

    def __repr__(self) -> str:
        return f"Site({self.label})"


class Address(NamedTuple):
    """One visit to a site: unique within a run, and the same in every run that gets there."""

    site: Site
    indices: Indices
    """The branch, item, round, attempt, turn and tool call on the way here, each from 0."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names on the path to here, outermost first."""
        return self.site.names

    @property
    def key(self) -> str:
        """The address as text, such as `2.0.1/item:4/turn:0`."""
        place = ".".join(map(str, self.site.place))
        return "/".join([place, *(f"{kind}:{index}" for kind, index in self.indices)])

    def __str__(self) -> str:
        shown = ", ".join(f"{kind} {index}" for kind, index in self.indices if kind != "branch")
        return f"{self.site.label} [{shown}]" if shown else self.site.label


acting: ContextVar[tuple[object, Address, object] | None] = ContextVar("acting", default=None)
"""The run, the address and the input of the latest act, from which its idempotency key is made."""


def _detail(node: Node) -> str:
    match node:
        case nodes.Draft():
            return f"{node.brief.output.name} {_quoted(node.brief.instruction)}"
        case nodes.Judge():
            return _quoted(node.questions.asked[0].text)
        case nodes.WaitFor():
            return _quoted(node.question)
        case nodes.Arr() | nodes.Act():
            return function_name(glue.inner_function(node.function))
        case _:
            return ""


def _quoted(text: str) -> str:
    short = shorten(text[:200], 50, placeholder="…")
    # Chinese, Thai or a URL has no space to cut at.
    return f'"{text.strip()[:49]}…"' if short == "…" else f'"{short}"'
