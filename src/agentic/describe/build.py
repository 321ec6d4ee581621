"""From a flow's nodes to its `Description`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias, TypeVar, assert_never, cast

from agentic._callables import function_name
from agentic.contracts import Left, Shape, shape_of, type_name
from agentic.describe.description import Description
from agentic.describe.naming import ValueNames
from agentic.describe.parts import ForkKind, Schema
from agentic.describe.wording import only_glue
from agentic.errors import ContractError
from agentic.flow import Agentic, adapters, io_types, nodes
from agentic.flow.agentic import operand
from agentic.flow.annotations import exact
from agentic.flow.briefs import ToolSpec
from agentic.flow.nodes import Node
from agentic.flow.scoping import Recursions, is_barrier
from agentic.flow.tool_guards import unguarded
from agentic.flow.traversal import chain
from agentic.flow.variables import Variable, refuse_outside

I = TypeVar("I")
O = TypeVar("O")

Parts: TypeAlias = tuple[Description, ...]


def describe(flow: Agentic[I, O]) -> Description:
    """The flow as a plain value, to print, draw, walk and check. No step runs.

    ```python
    print(describe(flow))
    print(describe(flow).mermaid())
    ```
    """
    node = operand(flow, "`describe`").node
    return _as_one(_Builder(node).chain(node))


class _Builder:
    """Reads nodes in the order that they run, following which steps made the value in hand."""

    def __init__(self, root: Node) -> None:
        # A producer's declared result is looked up only if a model reads it.
        self._producers: tuple[Node, ...] = (nodes.Pass(io_types.input_type(root)),)
        self._schemas: dict[Node, Schema | None] = {}
        self._producers_of: dict[Variable, tuple[Node, ...]] = {}
        self._values, self._recursions = ValueNames(), Recursions()

    def chain(self, node: Node) -> Parts:
        parts: list[Description] = []
        fed = self._producers
        for link in chain(node):
            test = link.function if isinstance(link, nodes.Arr) else None
            if isinstance(link, nodes.Pass):
                self._producers = self._producers if link.of is None else (link,)
            elif isinstance(test, adapters.Gate | adapters.Keep):
                # The link before is the judgement that `.gate` or `.keep` put there.
                judged = next(part for part in parts[-1].walk() if part.kind == "judge")
                parts[-1] = replace(judged, kind=test.kind, threshold=float(test.threshold))
                self._producers = fed
            else:
                fed = self._producers
                parts.append(self._part(link))
        return tuple(parts)

    def _part(self, node: Node) -> Description:
        match node:
            case nodes.Pass() | nodes.Seq():
                return Description("sequence", children=self.chain(node))
            case nodes.Wrap():
                return Description(node.kind, label="left" if node.side is Left else "right")
            case nodes.Arr(branch) if isinstance(branch, adapters.Branch):
                return Description("branch", function=_name(branch.test))
            case nodes.Arr():
                function = _name(adapters.inner_function(node.function))
                # A lambda declares nothing, and most often hands on a part of what it got.
                self._producers = (node,) if function else self._producers
                return Description(node.kind, function=function)
            case nodes.Act():
                self._producers = (node,)
                using = node.using.name if node.using else ""
                return Description(node.kind, function=_name(node.function), using=using)
            case nodes.Draft():
                return self._draft(node)
            case nodes.Judge(questions, role):
                reads, self._producers = self._reads(), (node,)
                return Description(
                    node.kind, questions=questions.asked, reads=reads, model=role or ""
                )
            case nodes.WaitFor():
                self._producers = (node,)
                return Description(node.kind, text=node.question, writes=_schema(node.answer))
            case nodes.Fanout(branches):
                return self._fork(node.kind, [""] * len(branches), branches)
            case nodes.Split():
                return self._fork("split", ("first", "second"), (node.first, node.second))
            case nodes.First():
                return self._fork("split", ("first", "second"), (node.body, nodes.Pass()))
            case nodes.Choose():
                return self._fork(node.kind, ("left", "right"), (node.left, node.right))
            case nodes.Route():
                return self._fork(node.kind, map(type_name, node.matches), node.bodies)
            case nodes.OrElse():
                fork = self._fork(node.kind, ("first", "fallback"), (node.body, node.fallback))
                return replace(fork, errors=_names(node.errors))
            case nodes.Each():
                return Description(node.kind, children=self.chain(node.body))
            case nodes.Repeat():
                body = self.chain(node.body)
                return Description(node.kind, function=_name(node.done), children=body)
            case nodes.Loop():
                return Description(node.kind, children=self.chain(node.body))
            case nodes.Workflow() | nodes.Recursive() | nodes.Recurse():
                if not self._values.nesting:
                    refuse_outside(node.free)
                self._declare(node.takes)
                part = self._binding(node)
                self._declare(node.gives)
                return part
            case nodes.Noted():
                inner = _as_one(self.chain(node.body))
                if inner.name or inner.note:
                    inner = Description("sequence", children=(inner,))
                return replace(inner, name=node.name, note=node.note)
            case nodes.Catch(errors, body):
                return Description(node.kind, errors=_names(errors), children=self.chain(body))
            case nodes.Retry():
                return Description(
                    node.kind,
                    errors=_names(node.errors),
                    attempts=node.attempts,
                    seconds=float(node.delay) or None,
                    children=self.chain(node.body),
                )
            case nodes.Timeout(seconds, body):
                return Description(node.kind, seconds=float(seconds), children=self.chain(body))
            case _:
                assert_never(node)

    def _fork(self, kind: ForkKind, labels: Iterable[str], bodies: Sequence[Node]) -> Description:
        before = self._producers
        after: list[Node] = []
        branches: list[Description] = []
        for label, body in zip(labels, bodies, strict=True):
            self._producers = before
            branches.append(Description("sequence", label=label, children=self.chain(body)))
            after += self._producers
        self._merge(after)
        return Description(kind, children=tuple(branches))

    def _binding(self, node: nodes.Binding) -> Description:
        values = self._values
        if isinstance(node, nodes.Recurse):
            return Description(node.kind, value=values.names[node.target])
        with values.inside(node):
            if isinstance(node, nodes.Recursive):
                self._recursions.enter(node)
                name = values.give(node.itself, node.itself.owner.name.replace("<lambda>", "flow"))
                return Description(node.kind, value=name, children=self.chain(node.body))
            name = values.give(node.input, node.parameter)
            self._producers_of[node.input] = self._producers
            lines = tuple(map(self._line, node.lines))
        self._producers = self._producers_of[node.result]
        source, inputs = values.sources[node.result].text, (values.names[node.result],)
        return Description(node.kind, value=name, source=source, inputs=inputs, children=lines)

    def _line(self, line: nodes.Line) -> Description:
        self._merge(producer for read in line.reads for producer in self._producers_of[read])
        steps, names = Description("line", children=self.chain(line.body)), self._values.names
        self._producers_of[line.gives] = self._producers
        name, source, is_folded = self._values.of_line(line, steps, is_glue=only_glue(steps))
        return replace(
            steps,
            value=name,
            source=source,
            inputs=tuple(names[read] for read in line.reads),
            keys=line.keys,
            captures=tuple(names[used] for used in line.captures if not used.owner.is_recursive),
            is_barrier=is_barrier(self._recursions.effects_in(line.body)),
            is_folded=is_folded,
        )

    def _merge(self, producers: Iterable[Node]) -> None:
        # One producer is kept for each type, or a long chain of forks would pile them up.
        self._producers = tuple(
            {self._result(producer): producer for producer in producers}.values()
        )

    def _declare(self, form: object) -> None:
        """Take the value in hand to be a `form`, if that is a type which a model can read."""
        if self._result(stated := nodes.Pass(exact(form))):
            self._producers = (stated,)

    def _draft(self, step: nodes.Draft) -> Description:
        brief, reads = step.brief, () if step.brief.is_chat else self._reads()
        inner = list(map(self._tool, brief.tools, step.bodies))
        if step.has_check:
            self._producers = (nodes.Pass(brief.output.form),)
            inner.append(Description("check", children=self.chain(step.bodies[len(inner)])))
        if step.compact_over:
            self._producers, body = (), step.bodies[-1]
            inner.append(
                Description("compact", tokens=step.compact_over, children=self.chain(body))
            )
        self._producers = (nodes.Pass(brief.output.form) if brief.is_chat else step,)
        return Description(
            step.kind,
            text=brief.instruction,
            writes=_schema(brief.output),
            reads=reads,
            model=step.role or "",
            children=tuple(inner),
            is_chat=brief.is_chat,
            examples=tuple((given.text, answer) for given, answer in brief.examples),
        )

    def _tool(self, spec: ToolSpec, body: Node) -> Description:
        self._producers = ()
        own, errors = unguarded(body)
        steps = self.chain(own)
        return Description(
            "tool",
            name=spec.name,
            text=spec.description,
            writes=_schema(spec.takes),
            reads=self._reads(),
            errors=_names(errors),
            children=steps,
        )

    def _reads(self) -> tuple[Schema, ...]:
        return tuple(filter(None, map(self._result, self._producers)))

    def _result(self, producer: Node) -> Schema | None:
        if producer not in self._schemas:
            self._schemas[producer] = None
            with suppress(ContractError):  # A lambda may yet turn it into what a model can read.
                # The cast is for a type that is found at run time.
                if (form := io_types.output_type(producer)) is not None:
                    self._schemas[producer] = _schema(shape_of(cast(type[object], form)))
        return self._schemas[producer]


def _as_one(parts: Parts) -> Description:
    return parts[0] if len(parts) == 1 else Description("sequence", children=parts)


def _schema(shape: Shape[object]) -> Schema:
    return Schema(shape.name, shape.schema)


def _name(function: object) -> str:
    return function_name(function).removeprefix("<lambda>")


def _names(errors: Iterable[type[Exception]]) -> tuple[str, ...]:
    return tuple(error.__name__ for error in errors)
