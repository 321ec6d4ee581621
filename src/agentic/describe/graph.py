"""How a flow's data moves, as boxes, nodes and edges that any diagram language can draw."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, TypeAlias, assert_never

from agentic.describe import dataflow
from agentic.describe.dataflow import Bundle, Composite, Value, Wire
from agentic.describe.parts import ForkKind, Part
from agentic.describe.wording import is_glue, on_errors, only_glue, phrases

Shape: TypeAlias = Literal["end", "step", "decision", "tool", "junction"]

_MOST_WIRES = 16
"""A value with more sources than this goes through a junction, which keeps the edges linear."""


@dataclass(frozen=True)
class Node:
    """A step, or a place where wires meet or part."""

    id: str
    shape: Shape
    lines: Sequence[str]


@dataclass(frozen=True)
class Box:
    """A frame around the steps of an `each`, a loop, a guard or a named flow."""

    id: str
    title: str
    inside: list[Node | Box]


@dataclass(frozen=True)
class Edge:
    """A wire that has reached a node."""

    wire: Wire
    target: str


@dataclass
class Graph:
    """A whole diagram."""

    items: list[Node | Box] = field(default_factory=list[Node | Box])
    edges: list[Edge] = field(default_factory=list[Edge])


def of(root: Part) -> Graph:
    """The diagram of `root`, from `input` to `output`."""
    builder = _GraphBuilder()
    start = builder.node("end", ["input"], Bundle(), "input")
    builder.node("end", ["output"], builder.part(root, start), "output")
    return builder.graph


class _GraphBuilder:
    def __init__(self) -> None:
        self.graph = Graph()
        self._inside = self.graph.items
        self._ids = (f"n{number}" for number in count())

    def node(self, shape: Shape, lines: Sequence[str], fed: Value, name: str = "") -> Bundle:
        node = Node(name or next(self._ids), shape, lines)
        self._inside.append(node)
        self._connect(fed, node.id)
        return Bundle((Wire(node.id),))

    def part(self, part: Part, value: Value) -> Value:
        match part.kind:
            case "wrap":
                return dataflow.wrapped(value, part.label)
            case "arr" | "act" | "judge" | "keep" | "wait_for":
                return self.node("step", phrases(part), value)
            case "gate" | "branch":
                return replace(self.node("decision", phrases(part), value), sides=("no", "yes"))
            case "draft":
                drafted = self.node("step", phrases(part), value)
                for tool in part.children:
                    self._chain(tool, self.part(tool, drafted))
                return drafted
            case "tool":
                return self.node("tool", phrases(part), dataflow.labelled(value, dashed=True))
            case "sequence" if part.name and part.children and only_glue(part):
                return self.node("step", phrases(replace(part, kind="arr")), value)
            case "repeat_until":
                with self._box(replace(part, function="")):
                    test = self.node("decision", [part.function or "done?"], value)
                    result = self._chain(part, dataflow.labelled(test, "not yet"))
                self._connect(dataflow.labelled(result, "again", dashed=True), test.wires[0].source)
                return dataflow.labelled(test, "done")
            case "catch":
                with self._box(replace(part, kind="sequence", name=part.name or "try")):
                    result = self._chain(part, value)
                caught = self.node("decision", phrases(replace(part, name="", note="")), result)
                return replace(caught, sides=("error", "result"))
            case "sequence" | "each" | "retry" | "timeout" if part.name and not part.children:
                return self.node("step", phrases(part), value)
            case "each" | "retry" | "timeout":
                with self._box(part):
                    return self._chain(part, value)
            case "sequence" | "together" | "split" | "choose" | "route" | "or_else":
                named = replace(part, kind="sequence")
                with self._box(named) if part.name or part.note else nullcontext():
                    if part.kind == "sequence":
                        return self._chain(part, value)
                    return self._fork(part, part.kind, value)
            case _:
                assert_never(part.kind)

    def _chain(self, part: Part, value: Value) -> Value:
        shows_glue = only_glue(part)
        for step in part.children:
            hidden = is_glue(step) and not shows_glue and step.kind != "wrap"
            value = self._tidy(dataflow.mixed(value) if hidden else self.part(step, value))
        return value

    def _fork(self, part: Part, kind: ForkKind, value: Value) -> Value:
        branches = part.children
        match kind:
            case "together":
                return Composite(
                    "tuple", tuple(map(self._chain, branches, [value] * len(branches)))
                )
            case "split":
                return Composite("tuple", tuple(map(self._chain, branches, dataflow.halves(value))))
            case "or_else":
                with self._box(replace(part, kind="sequence", name="try", note="")):
                    result = self._chain(branches[0], value)
                spare = dataflow.labelled(value, f"fallback{on_errors(part)}", dashed=True)
                return dataflow.either([result, self._chain(branches[1], spare)])
            case "choose" | "route":
                return dataflow.either(list(map(self._chain, branches, self._cases(part, value))))
            case _:
                assert_never(kind)

    def _cases(self, part: Part, value: Value) -> Iterable[Value]:
        if part.kind == "choose" and isinstance(value, Composite) and value.kind == "sides":
            return value.parts
        if part.kind == "choose" and isinstance(value, Bundle) and value.sides:
            return [dataflow.labelled(value, side) for side in value.sides]
        decided = self.node("decision", [part.kind], value)
        return [dataflow.labelled(decided, branch.label) for branch in part.children]

    def _tidy(self, value: Value) -> Value:
        if len(value.wires) <= _MOST_WIRES:
            return value
        if isinstance(value, Bundle) or len(value.parts) != 2:
            return self.node("junction", [], value)
        halves = (
            half if len(half.wires) <= _MOST_WIRES // 2 else self.node("junction", [], half)
            for half in value.parts
        )
        return Composite(value.kind, tuple(halves))

    def _connect(self, value: Value, target: str) -> None:
        self.graph.edges += (Edge(wire, target) for wire in dict.fromkeys(value.wires))

    @contextmanager
    def _box(self, part: Part) -> Generator[None]:
        box, outside = Box(next(self._ids), " · ".join(phrases(part)), []), self._inside
        self._inside = box.inside
        yield
        self._inside = outside
        if box.inside:
            outside.append(box)
