"""`Description`: what can be known of a flow without running it."""

from agentic.describe import calls, diagrams, document, graph, rules, tree
from agentic.describe.parts import Part


class Description(Part):
    """A flow, or a part of one, as plain data with every view of it. `str()` gives its tree.

    A fork (`together`, `split`, `choose`, `route`, `or_else`) has a `sequence` for each branch,
    a `draft` has a `tool` for each tool, and a `workflow` has a `line` for each line. Any other
    part's children run one after another.
    """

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
