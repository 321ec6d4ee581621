"""Swapping a flow's `act` steps for harmless functions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar, assert_never

from agentic.contracts.declared import declared
from agentic.errors import ScriptError
from agentic.flow import Agentic, nodes
from agentic.flow.agentic import operand
from agentic.flow.ends import annotations_of
from agentic.flow.nodes import Node, chain
from agentic.questions.checks import check_callable, function_name, is_async

A = TypeVar("A")
B = TypeVar("B")


def stand_in(flow: Agentic[A, B], acts: Mapping[str, Callable[[Any], object]]) -> Agentic[A, B]:
    """`flow`, with a function in place of each act named in `acts`, those in tools too.

    An act goes by its function's name, or by that of a flow or tool in which it is the only one.
    A stand-in may be async, and takes the step's input alone, so it needs no dependency.

    ```python
    harmless = stand_in(inbox, {"send_email": sent.append})
    ```
    """
    for function in acts.values():
        check_callable(function, "`stand_in`")
    swapper = _Swapper(acts)
    node = swapper.swapped(operand(flow, "`stand_in`").node, ())
    for name in acts:
        if name not in swapper.found:
            known = ", ".join(map(repr, swapper.found)) or "none"
            raise ScriptError(f"no act is named {name!r}; the names on the flow's acts are {known}")
        if len(functions := swapper.found[name]) > 1:
            listed = ", ".join(map(function_name, functions))
            raise ScriptError(
                f"{name!r} covers several acts ({listed}): name the one that you mean"
            )
    return Agentic(node, flow.depth, flow.size)


class _Swapper:
    def __init__(self, acts: Mapping[str, Callable[[Any], object]]) -> None:
        self._acts = acts
        self.found: dict[str, list[object]] = {}
        """The different functions that each name covers."""

    def swapped(self, node: Node, names: tuple[str, ...]) -> Node:
        def inner(child: Node, *name: str) -> Node:
            return self.swapped(child, (*name, *names))

        match node:
            case nodes.Pass() | nodes.Wrap() | nodes.Arr() | nodes.Judge() | nodes.WaitFor():
                return node
            case nodes.Act():
                return self._act(node, names)
            case nodes.Seq():
                return reduce(nodes.Seq, map(inner, chain(node)))
            case nodes.Noted():
                return replace(node, body=inner(node.body, node.name))
            case nodes.Draft():
                tools = (tool.name for tool in node.brief.tools)
                return replace(node, bodies=tuple(map(inner, node.bodies, tools)))
            case nodes.Route():
                return replace(node, bodies=tuple(map(inner, node.bodies)))
            case nodes.Fanout():
                return nodes.Fanout(tuple(map(inner, node.branches)))
            case nodes.Split() | nodes.Choose():
                return type(node)(*map(inner, nodes.children(node)))
            case nodes.OrElse():
                return replace(node, body=inner(node.body), fallback=inner(node.fallback))
            case (
                nodes.First()
                | nodes.Each()
                | nodes.Repeat()
                | nodes.Catch()
                | nodes.Retry()
                | nodes.Timeout()
            ):
                return replace(node, body=inner(node.body))
            case _:
                assert_never(node)

    def _act(self, step: nodes.Act, around: tuple[str, ...]) -> Node:
        names = function_name(step.function), *around
        for name in names:
            if step.function not in (functions := self.found.setdefault(name, [])):
                functions += [step.function] if len(functions) < 5 else []
        for name in names:
            if name in self._acts:
                swapped: Node = nodes.Act(self._acts[name], None, is_async(self._acts[name]))
                gives = annotations_of(step.function)[0]
                if declared(gives).contents.hides:  # A test must see the prompt that a run sends.
                    swapped = nodes.Seq(swapped, nodes.Pass(gives))
                return swapped if name in around else nodes.Noted(name, "", swapped)
        return step
