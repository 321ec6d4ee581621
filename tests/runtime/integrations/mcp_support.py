"""What the MCP tests share."""

import asyncio
import socket
import subprocess
from contextlib import suppress

from mcp import types
from mcp.server import Server as LowLevelServer

from agentic import Runtime, draft
from agentic.testing import respond, scripted

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(required=(), /, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def serving(schemas, answer=None, page=1000):
    """A server with these very schemas. It notes each call in `.calls`."""
    listed = [types.Tool(name=name, input_schema=schema) for name, schema in schemas.items()]

    async def list_tools(context, params):
        start = int((params and params.cursor) or 0)
        more = str(start + page) if start + page < len(listed) else None
        return types.ListToolsResult(tools=listed[start : start + page], next_cursor=more)

    async def call(context, params):
        server.calls.append((params.name, params.arguments))
        if isinstance(answer, Exception):
            raise answer
        return answer or types.CallToolResult(content=[])

    server = LowLevelServer("test", on_list_tools=list_tools, on_call_tool=call)
    server.calls = []
    return server


async def results_of(tools, *calls):
    """What the model is told after each call."""
    model = scripted([*calls, respond("done")])
    await Runtime(system_two=model).run(draft(str, "Go", tools=tools), None)
    return [result for exchange in model.requests[-1].history for result in exchange.results]


class HttpProcess:
    """A server on a loopback port, which `command` gets last. It can be killed and started."""

    def __init__(self, *command):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self._command = [*command, str(self.port)]

    async def start(self):
        self._process = await asyncio.to_thread(
            subprocess.Popen, self._command, stdout=subprocess.DEVNULL
        )
        while self._process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            await asyncio.sleep(0.05)
        raise AssertionError("the server did not start")

    def kill(self):
        self._process.kill()
        self._process.wait()

    async def restart(self):
        self.kill()
        await self.start()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        self.kill()
