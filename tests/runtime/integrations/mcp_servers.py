"""Servers for the MCP tests to start over stdio: `python mcp_servers.py shop|flows`."""

import asyncio
import os
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


class Line(BaseModel):
    item: str
    copies: Annotated[int, Field(ge=1)] = 1


def shop():
    """Written with the SDK alone."""
    server = MCPServer("shop", log_level="ERROR")

    @server.tool(name="shop.order")
    def order(lines: list[Line], speed: Literal["slow", "fast"] = "slow", note: str | None = None):
        """Place an order."""
        return f"{[(line.item, line.copies) for line in lines]} {speed} {note}"

    @server.tool()
    def refund(number: int) -> str:
        raise ToolError(f"order {number} has been refunded already")

    @server.tool()
    def photo() -> Image:
        return Image(data=PNG, format="png")

    @server.tool()
    def crash() -> str:
        os._exit(1)

    return server


@dataclass
class Topic:
    """What to joke about."""

    subject: str
    count: Annotated[int, Field(ge=1, le=3)] = 1


@dataclass
class Joke:
    punchline: str


def flows():
    from agentic import Runtime, act, draft, identity
    from agentic.integrations.mcp import flow_tool
    from agentic.testing import respond, scripted

    async def fail(text: str) -> str:
        await asyncio.sleep(0)
        raise OSError("could not open /srv/secret.db")

    model = scripted(lambda asked: respond(Joke(f"about {asked.input.data['subject']}")))
    runtime = Runtime(system_two=model)
    tools = [
        flow_tool("joke", "Tell a joke", identity(Topic) >> draft(Joke, "Joke"), runtime),
        flow_tool("fail", "Fail", act(fail), runtime),
    ]
    return MCPServer("flows", tools=tools, log_level="CRITICAL")


if __name__ == "__main__":
    {"shop": shop, "flows": flows}[sys.argv[1]]().run()
