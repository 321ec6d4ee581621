"""An MCP server's tools as a draft's tools."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from mcp import Client, MCPError, types

from agentic._text import printable
from agentic.errors import ConfigError, ContractError, ToolServerError
from agentic.flow import Tool, act, tool
from agentic.integrations.mcp.arguments import arguments_of
from agentic.integrations.mcp.connection import McpConnection, reason_of, send
from agentic.integrations.mcp.names import portable_names
from agentic.integrations.mcp.results import McpResult, result_of

MAX_PAGES = 1000

_log = logging.getLogger("agentic")


async def mcp_tools(
    client: McpConnection | Client, *, only: Collection[str] | None = None, prefix: str = ""
) -> list[Tool]:
    """The tools of the server that `client` is connected to. They work while it stays open.

    ```python
    async with McpConnection(StdioServerParameters(command="my-server")) as server:
        agent = draft(Report, "Look into this", tools=await mcp_tools(server))
    ```

    `only` picks tools by the server's names for them. `prefix` goes before each name that the
    model sees, to keep two servers' tools apart.
    """
    if _ends_on_network_error(client):
        _log.warning(
            "If this MCP server goes down, its `Client` cancels the run past any `.catch`, and "
            "never connects again: give `mcp_tools` an `McpConnection(url)` instead"
        )
    try:
        listed = await send(client, _listed)
    except ToolServerError:
        raise
    except Exception as error:
        raise _failed(client, "list its tools", error) from error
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


def _ends_on_network_error(client: McpConnection | Client) -> bool:
    return (
        isinstance(client, Client)
        and isinstance(client.server, str)
        and not client.keep_open_on_network_error
    )


async def _listed(client: Client) -> dict[str, types.Tool]:
    listed: dict[str, types.Tool] = {}
    cursor = None
    first: set[str] | None = None
    for _ in range(MAX_PAGES):
        # An empty cursor is a cursor like any other. But some servers end their list with one,
        # and those refuse it or start again.
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if cursor == "" and error.code == types.INVALID_PARAMS:
                return listed
            raise
        tools = {each.name: each for each in page.tools}
        is_repeat = cursor == "" and set(tools) == first and (tools or page.next_cursor == "")
        first = set(tools) if first is None else first
        listed |= tools
        if is_repeat or (cursor := page.next_cursor) is None:
            return listed
    raise ToolServerError(f"the MCP server's list of tools had not ended after {MAX_PAGES} pages")


def _tool(server: McpConnection | Client, listed: types.Tool, name: str) -> Tool:
    async def call_mcp(arguments: Mapping[str, Any]) -> McpResult:
        try:
            reply = await send(server, lambda to: to.call_tool(listed.name, dict(arguments)))
        except ToolServerError:
            raise
        except Exception as error:
            # Older servers report bad arguments this way, and the model can correct those.
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                return McpResult((error.message,), is_error=True)
            raise _failed(
                server, f"answer a call of {listed.name!r}, which may have run", error
            ) from error
        return result_of(reply)

    takes, definitions = arguments_of(listed.input_schema)
    about = (listed.description or listed.title or "").strip() or listed.name
    return tool(name, f"{about}\n\n{definitions}".strip(), takes, act(call_mcp))


def _failed(server: McpConnection | Client, task: str, error: Exception) -> ToolServerError:
    advice = (
        "The next call connects again if it must"
        if isinstance(server, McpConnection)
        else "Check that it is running, and that this happens inside `async with Client(...)`. "
        "A `Client` connects only once: `McpConnection` connects again"
    )
    return ToolServerError(f"the MCP server failed to {task} ({reason_of(error)}). {advice}")
