"""Tools: functions and flows that a model may call."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Concatenate, TypeVar, overload

from typing_extensions import TypeForm

from agentic._callables import check_text
from agentic.contracts import Contract, K, shape_of
from agentic.errors import FlowError
from agentic.flow.agentic import Agentic, Erased, Errors, operand
from agentic.flow.briefs import ToolSpec
from agentic.flow.nodes import Key
from agentic.flow.tool_functions import ToolFunction
from agentic.flow.tool_guards import guarded

D = TypeVar("D")

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ABSENT: Any = object()


@dataclass(frozen=True, eq=False)
class Tool:
    """A flow that a draft's model may call. Make one with `tool`."""

    spec: ToolSpec
    body: Agentic[object, object]


class FunctionSpec(ToolSpec):
    """A tool that was made from a function. Its text reaches the model without quotes."""


@overload
def tool(
    f: Callable[..., Awaitable[Contract] | Contract],
    /,
    *,
    errors: Errors[Exception] = (),
    approve: str = "",
) -> Tool: ...
@overload
def tool(
    f: Callable[Concatenate[D, ...], Awaitable[Contract] | Contract],
    /,
    *,
    using: Key[D],
    errors: Errors[Exception] = (),
    approve: str = "",
) -> Tool: ...
@overload
def tool(
    name: str,
    description: str,
    takes: TypeForm[K],
    flow: Agentic[K, Contract],
    *,
    errors: Errors[Exception] = (),
    approve: str = "",
) -> Tool: ...
def tool(
    name: Any,
    description: Any = _ABSENT,
    takes: Any = _ABSENT,
    flow: Any = _ABSENT,
    *,
    using: Key[Any] | None = None,
    errors: Errors[Exception] = (),
    approve: str = "",
) -> Tool:
    """Offer a draft's model a function, or a flow whose input it writes as a `takes`.

    ```python
    tool(weather, errors=KeyError)
    tool(refund, using=BANK, approve="Pay this refund?")
    tool("research", "Look into one question", Question, researcher)
    ```

    A function's name, docstring and parameters describe it. With `using`, its first argument is
    the dependency for that key. The model reads the message of an exception in `errors`, and goes
    on. `approve` is a question that a person must say yes to before each call.
    """
    given = [part is not _ABSENT for part in (description, takes, flow)]
    if not any(given) and callable(name):
        function = ToolFunction(name, using)
        spec = FunctionSpec(_checked(function.name), function.description, function.takes)
        return Tool(spec, guarded(function.step, spec, errors, approve, function.secrets))
    if not all(given):
        raise FlowError(
            "write `tool(function)`, without calling the function, "
            "or `tool(name, description, InputType, flow)` for a flow"
        )
    if using is not None:
        raise FlowError("a flow's steps name their own keys: write `act(function, using=KEY)`")
    check_text(name, "a tool's name")
    check_text(description, "a tool's description")
    body: Erased = operand(flow, "`tool`")
    described = ToolSpec(_checked(name), description, shape_of(takes))
    return Tool(described, guarded(body, described, errors, approve))


def _checked(name: str) -> str:
    if not _TOOL_NAME.fullmatch(name):
        raise FlowError(f"a tool's name is 1 to 64 letters, digits, `_` or `-`, and not {name!r}")
    return name
