"""Where in a flow, and where in a run of it, something happens. Neither depends on timing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from agentic._text import printable
from agentic.flow.labels import title_of
from agentic.flow.nodes import Node

IndexKind: TypeAlias = Literal["branch", "item", "round", "attempt", "turn", "call", "recursion"]
Place: TypeAlias = tuple[int, ...]
Indices: TypeAlias = tuple[tuple[IndexKind, int], ...]

_MOST_LEVELS = 4  # Of recursion that an address spells out for people.


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """One place in a flow. A sub-flow that is used twice has two."""

    node: Node
    place: Place
    """The position taken in each chain and each set of branches on the way here."""
    names: tuple[str, ...]
    """The names of the flows and tools around this place, outermost first, and then its own."""
    is_named: bool = False
    is_tool: bool = False
    in_tool: bool = False
    """Whether the step is inside a tool, a check or a summariser, as a sub-agent is."""
    is_answer: bool = False
    """Whether what the step gives is the whole flow's result, with no step after it."""

    @property
    def kind(self) -> str:
        """The function that built the step, such as `draft` or `each`, or else `sequence`."""
        return "tool" if self.is_tool else self.node.kind

    @cached_property
    def title(self) -> str:
        """The step's name if it has one, and otherwise what it does."""
        return self.names[-1] if self.is_named else title_of(self.node)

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
    """The branch, item, round, attempt, turn and tool call on the way here, each from 0.

    Each recursive call adds a `recursion`, which says which of the flow's calls of itself it was.
    """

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
        levels: list[list[str]] = [[]]
        for kind, index in self.indices:
            if kind == "recursion":
                levels.append([f"depth {len(levels)}"])
            elif kind != "branch":
                levels[-1].append(f"{kind} {index}")
        if len(levels) > _MOST_LEVELS:
            levels[1:-1] = [["…"]]
        shown = ", ".join(said for level in levels for said in level)
        return f"{self.site.label} [{shown}]" if shown else self.site.label
