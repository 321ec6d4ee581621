"""What Chat Completions and local models' chat templates write alike."""

from collections.abc import Mapping

from agentic.contracts import Json


def function_tool(name: str, description: str, schema: Mapping[str, Json], **more: Json) -> Json:
    """A tool that a model may call."""
    function = {"name": name, "description": description, "parameters": schema, **more}
    return {"type": "function", "function": function}
