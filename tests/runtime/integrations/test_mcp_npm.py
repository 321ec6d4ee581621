"""MCP's reference servers and its TypeScript client. `.ci/setup/npm.sh` installs them."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from agentic import Image, Runtime, draft
from agentic.errors import ToolServerError
from agentic.integrations.mcp import McpConnection, mcp_tools
from agentic.testing import call_tool, invented
from tests.runtime.integrations import mcp_servers
from tests.runtime.integrations.mcp_servers import AWKWARD, PNG
from tests.runtime.integrations.mcp_support import HttpProcess, results_of, serving
from tests.runtime.providers.rules import check_anthropic_schema, check_openai_schema

pytestmark = pytest.mark.npm

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / ".cache"
NODE = shutil.which(CACHE / "node/bin/node") or "node"
MODULES = CACHE / "npm/node_modules"
EVERYTHING = MODULES / "@modelcontextprotocol/server-everything/dist"
FILESYSTEM = MODULES / "@modelcontextprotocol/server-filesystem/dist"
# Of its other tools, one fetches a URL and one prints the environment.
LOCAL = [
    *("echo", "get-sum", "get-tiny-image", "get-structured-content", "get-annotated-message"),
    *("get-resource-links", "get-resource-reference", "trigger-long-running-operation"),
]


def node(script, *arguments):
    return StdioServerParameters(command=NODE, args=[str(script), *map(str, arguments)])


def everything_on_http():
    script = EVERYTHING / "transports/streamableHttp.js"
    return HttpProcess(NODE, HERE / "mcp_everything.mjs", script)


@asynccontextmanager
async def everything(transport):
    if transport == "stdio":
        yield node(EVERYTHING / "index.js", "stdio")
    else:
        async with everything_on_http() as process:
            yield process.url


async def test_the_everything_server_listens_on_loopback_alone():
    async with everything_on_http() as process:
        tables = filter(Path.exists, map(Path, ["/proc/net/tcp", "/proc/net/tcp6"]))
        rows = [line.split() for table in tables for line in table.read_text().splitlines()]
        listening = [row[1] for row in rows if row[3] == "0A"]
    port = f":{process.port:04X}"
    assert [address for address in listening if address.endswith(port)] == [f"0100007F{port}"]


@pytest.mark.parametrize("connect", [McpConnection, Client])
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_each_kind_of_result_of_the_everything_server_is_read_once(transport, connect):
    async with everything(transport) as address, connect(address) as server:
        results = await results_of(
            await mcp_tools(server, only=LOCAL),
            call_tool("echo", {"message": "héllo"}),
            call_tool("get-sum", {"a": 19.99, "b": 1}),
            call_tool("get-structured-content", {"location": "Chicago"}),
            call_tool("get-resource-links", {"count": 2}),
            call_tool("get-resource-reference", {"resourceType": "Blob"}),
            call_tool("get-tiny-image", {}),
            call_tool("get-resource-links", {"count": 99}),
        )
    echo, total, weather, links, blob, image, too_many = results
    assert echo.content.data["content"] == ["Echo: héllo"]
    assert "20.99" in total.text
    assert weather.text.count("humidity") == 1
    assert links.text.count("A link to") == 2
    assert "Resource 1" in blob.text
    assert [media.media_type for media in image.content.media] == ["image/png"]
    assert "count: is greater than the maximum" in too_many.text


async def test_every_reference_tool_has_a_strict_schema_that_invented_can_fill(tmp_path):
    for address in node(EVERYTHING / "index.js", "stdio"), node(FILESYSTEM / "index.js", tmp_path):
        async with Client(address) as client:
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        stand_in = serving(schemas)  # Random arguments go to no real tool.
        async with Client(stand_in) as client:
            tools = await mcp_tools(client)
            await Runtime(system_two=invented()).run(draft(str, "Go", tools=tools), None)
        assert len(stand_in.calls) == len(schemas) > 10
        for tool in tools:
            check_openai_schema(tool.spec.takes.schema)
            check_anthropic_schema(tool.spec.takes.schema)


async def test_the_filesystem_server_edits_and_reads_files_and_nothing_comes_twice(tmp_path):
    notes, photo, other = tmp_path / "notes.txt", tmp_path / "photo.png", tmp_path / "other.bin"
    photo.write_bytes(PNG + bytes(600_000))
    other.write_bytes(bytes(600_000))
    edit = {"oldText": "low", "newText": "high"}
    async with McpConnection(node(FILESYSTEM / "index.js", tmp_path)) as server:
        *_, text, image, binary, missing = await results_of(
            await mcp_tools(server),
            call_tool("write_file", {"path": str(notes), "content": "low tide"}),
            call_tool("edit_file", {"path": str(notes), "edits": [edit]}),
            call_tool("read_text_file", {"path": str(notes)}),
            call_tool("read_media_file", {"path": str(photo)}),
            call_tool("read_media_file", {"path": str(other)}),
            call_tool("read_text_file", {"path": str(tmp_path / "missing")}),
        )
    assert text.content.data["content"] == [notes.read_text()] == ["high tide"]
    assert image.content.media == (Image.from_bytes(photo.read_bytes()),)
    assert len(image.content.data["content"]) == len(binary.content.data["content"]) == 1
    assert "left out" in binary.text
    assert missing.content.data["is_error"]


async def test_runs_go_on_after_the_everything_server_is_killed_and_restarted():
    echo = call_tool("echo", {"message": "again"})
    slow = call_tool("trigger-long-running-operation", {"duration": 600, "steps": 1})
    async with everything_on_http() as process, McpConnection(process.url) as server:
        tools = await mcp_tools(server, only=LOCAL)
        await process.restart()
        for [result] in await asyncio.gather(*(results_of(tools, echo) for _ in range(5))):
            assert "Echo: again" in result.text

        running = asyncio.create_task(results_of(tools, slow))
        await results_of(tools, echo, echo)  # By now the slow call is under way.
        await process.restart()
        with pytest.raises(ToolServerError, match="may have run"):
            await running
        assert "Echo: again" in (await results_of(tools, echo))[0].text

        process.kill()
        with pytest.raises(ToolServerError):
            await results_of(tools, echo)
        await process.start()
        assert "Echo: again" in (await results_of(tools, echo))[0].text


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_both_typescript_clients_accept_every_result_of_a_flow(transport):
    def results(major, *server):
        command = [NODE, HERE / "mcp_client.cjs", major, *server]
        environment = os.environ | {"NODE_PATH": str(MODULES)}
        return json.loads(subprocess.check_output(command, env=environment, timeout=120))

    command = [sys.executable, mcp_servers.__file__, "awkward"]
    if transport == "stdio":
        got = [results(major, *command) for major in "12"]
    else:
        async with HttpProcess(*command, "-") as process:
            got = [results(major, process.url) for major in "12"]
    assert got == [{name: {"result": data} for name, (_, _, data) in AWKWARD.items()}] * 2
