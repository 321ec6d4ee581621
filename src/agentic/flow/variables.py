"""What the lines of a workflow read, and what a recursive call refers to."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentic.errors import FlowError


@dataclass(frozen=True, eq=False)
class FlowFunction:
    """One call of a function under `@workflow` or `@recursive`."""

    name: str
    is_recursive: bool = False


@dataclass(frozen=True, eq=False)
class Variable:
    """A workflow's input, the result of one of its lines, or a recursive flow itself."""

    owner: FlowFunction


def refuse_outside(free: Sequence[Variable]) -> None:
    """Refuse a flow that is used where nothing defines the variables `free`."""
    if not free:
        return
    name = free[0].owner.name
    if free[0].owner.is_recursive:
        raise FlowError(
            f"this flow calls `{name}` through the parameter of that `@recursive` function, so it "
            f"works only inside the flow that the function returns. Elsewhere, use `{name}` itself"
        )
    raise FlowError(
        f"this flow reads a value of the workflow `{name}`, so it works only in a line of that "
        "workflow. To use it elsewhere, give it the value as a part of its input, with `join`"
    )
