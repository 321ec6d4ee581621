"""Refusing a function that has a placeholder bound in it, which no run would fill in."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import cast

from agentic.flow import adapters, nodes
from agentic.flow.labels import function_name_of
from agentic.flow.nodes import Node
from agentic.flow.placeholder import Placeholder, misuse
from agentic.flow.traversal import distinct_nodes


def check_closures(step: Node) -> None:
    """Check every function in a line's `step`. An inner workflow has checked its own."""
    for node in distinct_nodes(step, nodes.Workflow):
        if isinstance(node, nodes.Arr | nodes.Act):
            if _holds_placeholder(adapters.inner_function(node.function)):
                raise _read_inside(f"the function `{function_name_of(node)}`")
        elif isinstance(node, nodes.Repeat) and _holds_placeholder(node.done):
            raise _read_inside("the condition of `repeat_until`")


def _read_inside(function: str) -> Exception:
    return misuse(
        f"be read inside {function}",
        "pass it in, with `join(a, b).into(lambda a, b: ...)` or `join(a, b) >> step`",
    )


def _holds_placeholder(function: object) -> bool:
    pending, seen = [function], set[int]()
    while pending:
        if id(held := pending.pop()) not in seen:
            seen.add(id(held))
            if _is_placeholder(held) or _is_placeholders(held):
                return True
            pending += _bound_in(held)
    return False


# These go by `type`, since `isinstance` would evaluate a lazy proxy that a function holds.


def _is_placeholder(held: object) -> bool:
    return issubclass(type(held), Placeholder)


def _is_placeholders(held: object) -> bool:
    """Whether it is a collection of nothing else. Of a mixed one, a function may read the rest."""
    if type(held) not in (list, tuple, dict):
        return False
    is_dict = type(held) is dict
    items = cast(dict[object, object], held).values() if is_dict else cast(Collection[object], held)
    return bool(items) and all(map(_is_placeholder, items))


def _bound_in(held: object) -> list[object]:
    if type(held) is partial:
        call = cast("partial[object]", held)
        return [call.func, *call.args, *call.keywords.values()]
    if type(held) is MethodType:
        return [held.__func__]
    if type(held) is not FunctionType:
        return []
    bound: list[object] = [*(held.__defaults__ or ()), *(held.__kwdefaults__ or {}).values()]
    for cell in held.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            bound.append(cell.cell_contents)
    return bound
