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
    ranks: bool = True
    """Whether it has a say in which node is drawn above which."""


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
        self._values: dict[str, Value] = {}
        """A workflow's values, and the start of a recursive flow, by name."""
        self._loops = 0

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
            case "tool" | "check" | "compact":
                return self.node("tool", phrases(part), dataflow.labelled(value, dashed=True))
            case "sequence" if part.name and part.children and only_glue(part):
                return self.node("step", phrases(replace(part, kind="arr")), value)
            case "repeat_until":
                with self._box(replace(part, function="")):
                    test = self.node("decision", [part.function or "done?"], value)
                    result = self._chain(part, dataflow.labelled(test, "not yet"))
                self._go_back(result, test, ranks=True)
                return dataflow.labelled(test, "done")
            case "loop":
                with self._box(part):
                    start = self.node("junction", [], value)
                    self._loops += 1
                    again, done = self._sides(self._chain(part, start))
                    self._loops -= 1
                self._go_back(again, start)
                return done
            case "recursive":
                with self._box(part):
                    start = self._values[part.value] = self.node("junction", [], value)
                    return self._chain(part, start)
            case "recurse":
                call = self.node("step", phrases(part), value)
                if callee := self._values.get(part.value):
                    self._go_back(call, callee)
                return call
            case "workflow":
                return self._workflow(part, value)
            case "line":
                return self._line(part)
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
        shows_glue = part.kind != "line" and only_glue(part)
        for step in part.children:
            if self._loops and is_glue(step) and step.function in ("Left", "Right"):
                value = dataflow.wrapped(value, step.function.lower())  # It says which way to go.
                continue
            hidden = is_glue(step) and not shows_glue and step.kind != "wrap"
            value = self._tidy(dataflow.mixed(value) if hidden else self.part(step, value))
        return value

    def _workflow(self, flow: Part, value: Value) -> Value:
        parts: list[Part] = [flow, *flow.children]
        is_step = bool(flow.name) and only_glue(flow)
        title = replace(flow, kind="sequence", name=flow.name or "workflow")
        with nullcontext() if is_step else self._box(title):
            is_read = any(flow.value in part.inputs + part.captures for part in parts)
            if not (is_read or is_step):  # Or nothing would show which case or item it runs for.
                self.node("end", [flow.value], value)
            self._values[flow.value] = value
            for line in flow.children:
                self._values[line.value] = self._line(line)
            result = self._value(flow.inputs[0])
        if is_step:
            fed = result if is_read else dataflow.mixed(value, result)
            return self.node("step", phrases(replace(flow, kind="arr")), fed)
        return result

    def _line(self, line: Part) -> Value:
        read = list(map(self._value, line.inputs))
        if line.keys:
            value: Value = dataflow.mixed(*map(dataflow.labelled, read, line.keys))
        else:
            value = Composite("tuple", tuple(read)) if len(read) > 1 else read[0]
        if only_glue(line) and not line.is_folded:
            return self.node("junction", [], value)
        return self._chain(line, value)

    def _value(self, name: str) -> Value:
        if name not in self._values:  # Only a part of the workflow that has it is being drawn.
            self._values[name] = self.node("end", [name], Bundle())
        return self._values[name]

    def _sides(self, value: Value) -> Sequence[Value]:
        """What goes round a `loop` again, and what leaves it."""
        if known := dataflow.sides_of(value):
            return known
        decided = self.node("decision", ["done?"], value)
        return dataflow.labelled(decided, "no"), dataflow.labelled(decided, "yes")

    def _go_back(self, value: Value, start: Value, *, ranks: bool = False) -> None:
        # What a round merely carries past its steps is no way round the loop. A fallback is.
        target = start.wires[0].source
        wires = tuple(wire for wire in value.wires if wire.source != target or wire.dashed)
        again = dataflow.labelled(Bundle(wires or value.wires), "again", dashed=True)
        self.graph.edges += (Edge(wire, target, ranks) for wire in dict.fromkeys(again.wires))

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
        if part.kind == "choose" and (known := dataflow.sides_of(value)):
            return known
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
