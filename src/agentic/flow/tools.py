"""Tools: functions and flows that a model may call."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Concatenate, TypeVar, overload

from typing_extensions import TypeForm

from agentic._callables import check_text
from agentic.contracts import Contract, K, shape_of
from agentic.errors import FlowError
from agentic.flow.agentic import Agentic, Erased, Errors, operand
from agentic.flow.briefs import ToolSpec
from agentic.flow.checks import handled_errors
from agentic.flow.nodes import Key
from agentic.flow.tool_functions import ToolFunction
from agentic.flow.tool_guards import guarded

D = TypeVar("D")

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_FLOW_PARTS = "name", "description", "takes", "flow"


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
    name: str = "",
    description: str = "",
    errors: Errors[Exception] = (),
    approve: str = "",
) -> Tool: ...
@overload
def tool(
    f: Callable[Concatenate[D, ...], Awaitable[Contract] | Contract],
    /,
    *,
    using: Key[D],
    name: str = "",
    description: str = "",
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
    *given: Any,
    using: Key[Any] | None = None,
    errors: Errors[Exception] = (),
    approve: str = "",
    **named: Any,
) -> Tool:
    """Offer a draft's model a function, or a flow whose input it writes as a `takes`.

    ```python
    tool(weather, errors=KeyError)
    tool(refund, using=BANK, approve="Pay this refund?")
    tool("research", "Look into one question", Question, researcher)
    ```

    A function's name, docstring and parameters describe it, unless `name` or `description` is
    given. With `using`, its first argument is the dependency for that key. The model reads the
    message of an exception in `errors`, and goes on. `approve` is a question that a person must
    say yes to before each call.
    """
    handled = handled_errors(errors, "`errors`")
    if len(given) == 1 and callable(given[0]) and named.keys() <= {"name", "description"}:
        spec, body = _from_function(ToolFunction(given[0], using, handled), **named)
    elif len(given) > len(_FLOW_PARTS) or named.keys() != set(_FLOW_PARTS[len(given) :]):
        raise FlowError(_wrong_call(named))
    elif using is not None:
        raise FlowError("a flow's steps name their own keys: write `act(function, using=KEY)`")
    else:
        spec, body = _from_flow(*given, **named)
    return Tool(spec, guarded(body, spec, handled, approve))


def _from_function(
    function: ToolFunction, name: str = "", description: str = ""
) -> tuple[ToolSpec, Erased]:
    check_text(description, "a tool's description")
    name = _checked(function.name if name == "" else name)
    about = description or function.description or name
    return FunctionSpec(name, about, function.takes), function.step


def _from_flow(name: str, description: str, takes: Any, flow: Erased) -> tuple[ToolSpec, Erased]:
    check_text(description, "a tool's description")
    body = operand(flow, "`tool`")
    return ToolSpec(_checked(name), description, shape_of(takes)), body


def _wrong_call(keywords: Iterable[str]) -> str:
    if unknown := [keyword for keyword in keywords if keyword not in _FLOW_PARTS]:
        return f"`tool` has no option `{unknown[0]}`"
    return (
        "write `tool(function)`, without calling the function, "
        "or `tool(name, description, InputType, flow)` for a flow"
    )


def _checked(name: str) -> str:
    check_text(name, "a tool's name")
    if not _TOOL_NAME.fullmatch(name):
        raise FlowError(f"a tool's name is 1 to 64 letters, digits, `_` or `-`, and not {name!r}")
    return name
