"""Swapping a flow's `act` steps for harmless functions."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from agentic._callables import check_callable, function_name, is_async
from agentic.contracts.declared import declared
from agentic.errors import ScriptError
from agentic.flow import Agentic, nodes
from agentic.flow.agentic import operand
from agentic.flow.annotations import annotations_of
from agentic.flow.nodes import Node, StandInAct
from agentic.flow.tool_functions import FunctionCall
from agentic.flow.traversal import children, with_children

A = TypeVar("A")
B = TypeVar("B")


def stand_in(flow: Agentic[A, B], acts: Mapping[str, Callable[..., object]]) -> Agentic[A, B]:
    """`flow`, with a function in place of each act named in `acts`, those in tools too.

    An act goes by its function's name, or by that of a flow or tool in which it is the only one.
    A stand-in may be async, and takes the step's input alone, so it needs no dependency.
    For `tool(function)` it takes the parameters that the model writes, or one dict of them.

    ```python
    harmless = stand_in(inbox, {"send_email": sent.append})
    ```
    """
    for function in acts.values():
        check_callable(function, "`stand_in`", None)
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
    def __init__(self, acts: Mapping[str, Callable[..., object]]) -> None:
        self._acts = acts
        self.found: dict[str, list[object]] = {}
        """The different functions that each name covers."""

    def swapped(self, node: Node, names: tuple[str, ...]) -> Node:
        if isinstance(node, nodes.Act):
            return self._act(node, names)
        if isinstance(node, nodes.Noted):
            names = node.name, *names
        inner = children(node)
        around = [names] * len(inner)
        if isinstance(node, nodes.Draft):
            around = [(name, *names) for name in node.body_names]
        return with_children(node, list(map(self.swapped, inner, around)))

    def _act(self, step: nodes.Act, around: tuple[str, ...]) -> Node:
        names = function_name(step.function), *around
        for name in names:
            if step.function not in (functions := self.found.setdefault(name, [])):
                functions += [step.function] if len(functions) < 5 else []
        for name in names:
            if name in self._acts:
                swapped: Node = _in_place_of(step, self._acts[name])
                gives = annotations_of(step.function)[0]
                if declared(gives).contents.hides:  # A test must see the prompt that a run sends.
                    swapped = nodes.Seq(swapped, nodes.Pass(gives))
                return swapped if name in around else nodes.Noted(name, "", swapped)
        return step


def _in_place_of(step: nodes.Act, function: Callable[..., object]) -> nodes.Act:
    call = step.function
    if isinstance(call, FunctionCall) and (by_name := call.replaced_by(function)):
        return StandInAct(by_name, None, is_async(function))
    check_callable(function, "`stand_in`")
    return StandInAct(function, None, is_async(function))
