"""A flow as a tool of the SDK's `MCPServer`."""

from types import EllipsisType, NoneType
from typing import Any, TypeVar

from mcp import types
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool as ServerTool
from mcp.server.mcpserver.utilities.func_metadata import ArgModelBase, FuncMetadata
from pydantic_core import from_json, to_json
from typing_extensions import TypeForm

from agentic._callables import check_text
from agentic.contracts import Plain, plain_of
from agentic.contracts.hiding import hide
from agentic.contracts.json_schema import Schema
from agentic.errors import DecodeError, FlowError, PreflightError
from agentic.flow import Agentic
from agentic.flow.agentic import Erased, operand
from agentic.flow.io_types import input_type, output_type
from agentic.flow.secrets import flow_output, taking
from agentic.runtime.runtime import Runtime

A = TypeVar("A")
B = TypeVar("B")


def flow_tool(
    name: str,
    description: str,
    flow: Agentic[A, B],
    runtime: Runtime,
    *,
    takes: TypeForm[A] | EllipsisType = ...,
    gives: TypeForm[B] | EllipsisType = ...,
) -> ServerTool:
    """`flow` as a tool for an MCP server, which runs it on `runtime` for each call.

    ```python
    MCPServer("jokes", tools=[flow_tool("joke", "Tell a joke", joke, runtime, takes=str)]).run()
    ```

    `takes` and `gives` name the types at the flow's ends where its steps don't declare them.
    """
    check_text(name, "a tool's name")
    check_text(description, "a tool's description")
    erased: Erased = operand(flow, "`flow_tool`")
    taken = _end(takes, input_type(erased.node), "takes")
    given = _end(gives, output_type(erased.node, taken.form), "gives")
    erased = taking(erased, taken.form)
    result_type = flow_output(erased)
    if faults := runtime.check(erased):
        raise PreflightError(faults)

    async def call(arguments: dict[str, object]) -> types.CallToolResult:
        try:
            value = _input(taken, arguments)
        except DecodeError as error:
            raise ToolError(f"the arguments were rejected: {error}") from None
        # The SDK logs any other failure, and tells the client only that there was one.
        return _output(given, hide(await runtime.run(erased, value), result_type))

    is_whole = given.dumps_whole and not result_type.contents.dicts
    no_input: Schema = {"type": "object", "properties": {}}
    return ServerTool(
        fn=call,
        name=name,
        title=None,
        description=description,
        parameters=no_input if taken.form is NoneType else _as_object(taken.schema, "input"),
        fn_metadata=_Unparsed(
            arg_model=ArgModelBase,
            # A client refuses a result that doesn't fit the schema that it was promised.
            output_schema=_as_object(given.dump_schema, "result") if is_whole else None,
        ),
        is_async=True,
        context_kwarg=None,
        annotations=None,
    )


class _Unparsed(FuncMetadata):
    """Hands the arguments over as they came, for the flow's own contract to read."""

    def validate_arguments(self, arguments_to_validate: dict[str, Any]) -> dict[str, Any]:
        return {"arguments": arguments_to_validate}


def _end(named: object, declared: object, keyword: str) -> Plain[object]:
    form: Any = declared if named is ... else named or NoneType  # The signature has checked it.
    if form is None:
        raise FlowError(f"the flow doesn't declare the type that it {keyword}: pass `{keyword}=`")
    return plain_of(form)


def _is_object(plain: Plain[object]) -> bool:
    return plain.schema.get("type") == "object"


def _as_object(schema: Schema, key: str) -> Schema:
    """MCP's arguments and results are objects, so any other value goes under `key`."""
    if schema.get("type") == "object":
        return schema
    inner = dict(schema)
    shared = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
    return {"type": "object", "properties": {key: inner}, "required": [key], **shared}


def _input(taken: Plain[object], arguments: dict[str, object]) -> object:
    if taken.form is NoneType:
        return None
    if not _is_object(taken) and list(arguments) != ["input"]:
        raise DecodeError('there should be just one, "input"')
    return taken.load(to_json(arguments if _is_object(taken) else arguments["input"]))


def _output(given: Plain[object], result: object) -> types.CallToolResult:
    text = given.dump(result).decode()
    data = from_json(text, cache_strings="keys")
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=data if isinstance(data, str) else text)],
        structured_content=data if _is_object(given) and type(data) is dict else {"result": data},
    )
