"""What Chat Completions and local models' chat templates write alike."""

from collections.abc import Mapping

from agentic.chat import ToolCall
from agentic.contracts import Json


def function_tool(name: str, description: str, schema: Mapping[str, Json], **more: Json) -> Json:
    """A tool that a model may call."""
    function = {"name": name, "description": description, "parameters": schema, **more}
    return {"type": "function", "function": function}


def function_call(call: ToolCall, **more: Json) -> Json:
    """A call that a model has made."""
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **more}
