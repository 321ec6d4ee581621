"""The steps in which an LLM writes."""

from collections import Counter
from collections.abc import Sequence

from typing_extensions import TypeForm

from agentic._callables import check_text
from agentic.contracts import Contract, K, shape_of
from agentic.errors import FlowError
from agentic.flow import nodes
from agentic.flow.agentic import Agentic, around
from agentic.flow.checks import role_of
from agentic.flow.tools import Tool


def draft(
    output: TypeForm[K], instruction: str, *, tools: Sequence[Tool] = (), model: str | None = None
) -> Agentic[Contract, K]:
    """Have an LLM write an `output`, from the instruction and the step's input.

    With `tools` it is an agent, which calls them until it is ready to answer. `model` names a
    role, such as `"fast"`, that the runtime maps to a provider.
    """
    check_text(instruction, "an instruction")
    tools = tuple(tools)
    for offered in tools:
        if type(offered) is not Tool:
            raise FlowError(
                f"`tools` takes tools, but got {type(offered).__name__}: "
                "write `tool(name, description, InputType, flow)`"
            )
    for name, count in Counter(offered.spec.name for offered in tools).items():
        if count > 1:
            raise FlowError(f"{count} tools are named {name!r}: give each a name of its own")
    brief = nodes.Brief(instruction, shape_of(output), tuple(offered.spec for offered in tools))
    bodies = [offered.body for offered in tools]
    return around(nodes.Draft(brief, tuple(body.node for body in bodies), role_of(model)), *bodies)
