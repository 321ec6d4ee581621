"""`Description`: what can be known of a flow without running it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from agentic.contracts import Json
from agentic.describe import calls, diagrams, document, graph, rules, tree
from agentic.questions import Question

StepKind: TypeAlias = Literal[
    "draft", "judge", "keep", "gate", "act", "wait_for", "arr", "branch", "wrap"
]
ChainKind: TypeAlias = Literal[
    "sequence", "tool", "each", "repeat_until", "catch", "retry", "timeout"
]
ForkKind: TypeAlias = Literal["together", "split", "choose", "route", "or_else"]


@dataclass(frozen=True)
class Schema:
    """A type as a model is shown it."""

    name: str
    json: Mapping[str, Json] = field(hash=False)


@dataclass(frozen=True, repr=False)
class Description:
    """A flow, or a part of one, as plain data. `str()` gives its tree.

    A fork (`together`, `split`, `choose`, `route`, `or_else`) has a `sequence` for each branch,
    and a `draft` has a `tool` for each tool. Any other part's children run one after another.
    """

    kind: StepKind | ChainKind | ForkKind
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
    children: tuple[Description, ...] = ()

    def walk(self) -> Iterator[Description]:
        """This part and every part inside it, in the order of the tree."""
        pending: list[Description] = [self]
        while pending:
            part = pending.pop()
            yield part
            pending += reversed(part.children)

    def mermaid(self) -> str:
        """How the data moves, as a Mermaid flowchart."""
        return diagrams.mermaid(graph.of(self))

    def dot(self) -> str:
        """How the data moves, in Graphviz's DOT language."""
        return diagrams.dot(graph.of(self))

    def to_json(self) -> str:
        """Every part under `"flow"`, and the schema of each type under `"types"`."""
        return document.as_json(self)

    def snapshot(self) -> str:
        """All that the flow tells its models, as stable text to commit beside the code."""
        return document.as_snapshot(self)

    def calls(self) -> calls.Calls:
        """The fewest and the most model calls that a run makes."""
        return calls.count(self)

    def require(self, step: str, *, before: str) -> None:
        """Raise `RuleBroken`, with a path, if `before` can start when `step` has not finished.

        ```python
        def test_no_refund_without_approval():
            describe(inbox).require("approval", before="refund")
        ```
        """
        rules.require(self, step, before)

    def __repr__(self) -> str:
        return tree.render(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return notebook_bundle(self)


def notebook_bundle(description: Description) -> dict[str, str]:
    """What a notebook may display: the diagram, unless Mermaid would refuse it, and the tree."""
    bundle = {"text/plain": str(description)}
    drawn = graph.of(description)
    source = diagrams.mermaid(drawn)
    if len(drawn.edges) <= diagrams.MERMAID_EDGES and len(source) <= diagrams.MERMAID_CHARACTERS:
        bundle |= {"text/vnd.mermaid": source, "text/markdown": f"```mermaid\n{source}\n```"}
    return bundle
