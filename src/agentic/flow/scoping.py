"""What a part of a flow reaches outside itself: values, and the flows that it calls again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from agentic.flow import nodes
from agentic.flow.nodes import Node
from agentic.flow.traversal import distinct_nodes
from agentic.flow.variables import Variable

_MOST_OF_A_KIND = 32  # Enough to weigh a call by. All would be quadratic in a flow of many calls.


def free_in(node: Node) -> tuple[Variable, ...]:
    """The variables that `node` uses and doesn't define, in the same order in every process."""
    found: dict[Variable, None] = {}
    for inner in distinct_nodes(node, nodes.Workflow, nodes.Recursive):
        if isinstance(inner, nodes.Binding):
            found |= dict.fromkeys(inner.free)
    return tuple(found)


def is_barrier(effects: Iterable[Node]) -> bool:
    """Whether a line with these effects runs alone, after those above and before those below."""
    return any(isinstance(effect, nodes.Act | nodes.WaitFor) for effect in effects)


class Recursions:
    """The recursive flows that a walk has entered, so that it can see through calls to them."""

    def __init__(self) -> None:
        self._effects: dict[Variable, list[nodes.Effect]] = {}
        self._values: dict[Variable, tuple[Variable, ...]] = {}

    def enter(self, flow: nodes.Recursive) -> None:
        """Note `flow`, before the walk goes into its body."""
        self._effects[flow.itself] = self.effects_in(flow)
        self._values[flow.itself] = self.values_in(flow)

    def effects_in(self, node: Node) -> list[nodes.Effect]:
        """The distinct effects that running `node` may have, up to a few of each kind."""
        found: defaultdict[str, dict[nodes.Effect, None]] = defaultdict(dict)
        for inner in distinct_nodes(node):
            called = self._effects.get(inner.target, []) if isinstance(inner, nodes.Recurse) else []
            for step in (inner, *called):
                if isinstance(step, nodes.Effect) and len(found[step.kind]) < _MOST_OF_A_KIND:
                    found[step.kind][step] = None
        return [step for steps in found.values() for step in steps]

    def values_in(self, node: Node) -> tuple[Variable, ...]:
        """The values of the workflows around `node` that running it may read."""
        read = (value for free in free_in(node) for value in self._values.get(free, (free,)))
        return tuple(dict.fromkeys(read))


def joins_in(node: Node) -> Iterator[nodes.Line]:
    """Every `join` with names, at any depth. A workflow's own come before those inside it."""
    for inner in distinct_nodes(node):
        if isinstance(inner, nodes.Workflow):
            yield from (line for line in inner.lines if line.keys)
