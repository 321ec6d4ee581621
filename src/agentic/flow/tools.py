"""Tools: flows that a model may call."""

import re
from dataclasses import dataclass

from typing_extensions import TypeForm

from agentic._callables import check_text
from agentic.contracts import Contract, K, shape_of
from agentic.errors import FlowError
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, Erased, operand

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass(frozen=True, eq=False)
class Tool:
    """A flow that a draft's model may call. Make one with `tool`."""

    spec: nodes.ToolSpec
    body: Agentic[object, object]


def tool(name: str, description: str, takes: TypeForm[K], flow: Agentic[K, Contract]) -> Tool:
    """Offer `flow` to a draft's model, which writes its input as a `takes`.

    ```python
    search = tool("search", "Find fossil sites by species", str, act(find_sites))
    ```
    """
    check_text(name, "a tool's name")
    check_text(description, "a tool's description")
    if not _TOOL_NAME.fullmatch(name):
        raise FlowError(f"a tool's name is 1 to 64 letters, digits, `_` or `-`, and not {name!r}")
    body: Erased = operand(flow, "`tool`")
    return Tool(nodes.ToolSpec(name, description, shape_of(takes)), body)
