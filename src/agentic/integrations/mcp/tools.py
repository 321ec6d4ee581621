"""An MCP server's tools as a draft's tools."""

from collections.abc import Collection, Mapping
from typing import Any

from mcp import Client, MCPError, types

from agentic._text import printable
from agentic.errors import ConfigError, ContractError, ToolServerError
from agentic.flow import Tool, act, tool
from agentic.integrations.mcp.arguments import arguments_of
from agentic.integrations.mcp.names import portable_names
from agentic.integrations.mcp.results import McpResult, result_of

MAX_PAGES = 1000


async def mcp_tools(
    client: Client, *, only: Collection[str] | None = None, prefix: str = ""
) -> list[Tool]:
    """The tools of the server that `client` is connected to. They work while it stays open.

    ```python
    async with Client(StdioServerParameters(command="my-server")) as client:
        agent = draft(Report, "Look into this", tools=await mcp_tools(client))
    ```

    `only` picks tools by the server's names for them. `prefix` goes before each name that the
    model sees, to keep two servers' tools apart.
    """
    listed = await _listed(client)
    wanted = list(listed if only is None else dict.fromkeys([only] if type(only) is str else only))
    if unknown := [name for name in wanted if name not in listed]:
        raise ConfigError(f"the MCP server has no tool {unknown[0]!r}; it has {list(listed)}")
    names = portable_names(wanted, prefix)
    tools: list[Tool] = []
    refusals: list[str] = []
    for name in wanted:
        try:
            tools.append(_tool(client, listed[name], names[name]))
        except ContractError as error:
            refusals.append(f"\n- {name!r}: {printable(str(error))}")
    if refusals:
        raise ContractError(
            "these MCP tools can't be offered to a model; name the others in `only=`"
            + "".join(refusals)
        )
    return tools


async def _listed(client: Client) -> dict[str, types.Tool]:
    listed: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except Exception as error:
            raise _failed("list its tools", error) from error
        listed |= {each.name: each for each in page.tools}
        if not (cursor := page.next_cursor):
            return listed
    raise ToolServerError(f"the MCP server's list of tools had not ended after {MAX_PAGES} pages")


def _tool(client: Client, listed: types.Tool, name: str) -> Tool:
    async def call_mcp(arguments: Mapping[str, Any]) -> McpResult:
        try:
            return result_of(await client.call_tool(listed.name, dict(arguments)))
        except Exception as error:
            # Older servers report bad arguments this way, and the model can correct those.
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                return McpResult((error.message,), is_error=True)
            raise _failed(f"run {listed.name!r}", error) from error

    takes, definitions = arguments_of(listed.input_schema)
    about = (listed.description or listed.title or "").strip() or listed.name
    return tool(name, f"{about}\n\n{definitions}".strip(), takes, act(call_mcp))


def _failed(task: str, error: Exception) -> ToolServerError:
    reason = printable(f"{type(error).__name__}: {str(error)[:500]}")
    return ToolServerError(
        f"the MCP server failed to {task} ({reason}). Check that it is running, and that this "
        "happens inside `async with Client(...)`"
    )
