"""Servers for the MCP tests: `python mcp_servers.py NAME [ARGUMENT PORT]`, on stdio or HTTP."""

import asyncio
import os
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import AnyUrl, AwareDatetime, BaseModel, Field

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


def till(ledger):
    """Notes each payment in the file `ledger` before it answers."""
    server = MCPServer("till", log_level="CRITICAL")

    def note(line):
        with Path(ledger).open("a") as file:
            print(line, file=file)

    @server.tool()
    async def pay(to: str, then: Literal["answer", "die", "hang"] = "answer") -> str:
        note(to)
        if then == "die":
            os._exit(1)
        if then == "hang":
            await asyncio.Future()
        return f"paid {to}"

    return server


@dataclass
class Reading:
    taken: datetime
    level: float | None
    raw: bytes


# Each is a type, a value, and the JSON that a client must get.
AWKWARD = {
    "naive": (datetime, datetime(2031, 2, 3, 4, 5), "2031-02-03T04:05:00"),
    "aware": (AwareDatetime, datetime(2031, 2, 3, tzinfo=UTC), "2031-02-03T00:00:00Z"),
    "day": (date, date(2031, 2, 3), "2031-02-03"),
    "clock": (time, time(7, 30), "07:30:00"),
    "fractional": (timedelta, timedelta(seconds=1.5), "PT1.5S"),
    "negative": (timedelta, timedelta(hours=-1), "-PT1H"),
    "floats": (list[float], [float("nan"), float("-inf"), 0.5], ["NaN", "-Infinity", 0.5]),
    "binary": (bytes, b"\xff\x00", {"base64": "/wA="}),
    "text": (bytes, b"abc", "abc"),
    "decimals": (list[Decimal], [Decimal("1E+3"), Decimal("NaN")], ["1E+3", "NaN"]),
    "cents": (Annotated[float, Field(multiple_of=0.01)], 19.99, 19.99),
    "pattern": (Annotated[str, Field(pattern=r"(?i)^(?P<code>ab)$")], "AB", "AB"),
    "url": (AnyUrl, AnyUrl("https://example.com/?q=a|b"), "https://example.com/?q=a|b"),
    "pair": (tuple[int, time], (1, time(7)), [1, "07:00:00"]),
    "nested": (
        list[Reading],
        [Reading(datetime(2031, 2, 3), float("inf"), b"\xfe")],
        [{"taken": "2031-02-03T00:00:00", "level": "Infinity", "raw": {"base64": "/g=="}}],
    ),
}


def awkward(*_):
    from agentic import Runtime, act
    from agentic.integrations.mcp import flow_tool

    def giving(name, form, value):
        return flow_tool(name, name, act(lambda _: value), Runtime(), takes=None, gives=form)

    tools = [giving(name, form, value) for name, (form, value, _) in AWKWARD.items()]
    return MCPServer("awkward", tools=tools, log_level="CRITICAL")


if __name__ == "__main__":
    name, arguments, port = sys.argv[1], sys.argv[2:3], sys.argv[3:]
    chosen = {"shop": shop, "flows": flows, "till": till, "awkward": awkward}[name](*arguments)
    if port:
        chosen.run("streamable-http", host="127.0.0.1", port=int(port[0]))
    else:
        chosen.run()
