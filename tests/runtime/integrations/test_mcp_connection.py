"""`McpConnection` while its server dies, restarts and forgets sessions."""

import asyncio
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from agentic import Left, Runtime, draft
from agentic.errors import ConfigError, ToolServerError
from agentic.integrations.mcp import McpConnection, mcp_tools
from agentic.testing import call_tool, respond, scripted
from tests.runtime.integrations import mcp_servers
from tests.runtime.integrations.mcp_support import TEXT, HttpProcess, record


async def pay(tools, to, **more):
    """The draft's result, or its error."""
    model = scripted([call_tool("pay", {"to": to, **more}), respond("done")])
    flow = draft(str, "Pay", tools=tools).catch(ToolServerError)
    outcome = await Runtime(system_two=model).run(flow, None)
    return str(outcome.value) if isinstance(outcome, Left) else outcome.value


@pytest.mark.parametrize(
    "connect",
    [lambda url: url, lambda url: lambda: Client(streamable_http_client(url), mode="legacy")],
    ids=["url", "own transport, with sessions"],
)
async def test_runs_outlive_an_http_server_and_no_payment_is_made_twice(tmp_path, connect):
    ledger = tmp_path / "ledger"
    async with (
        HttpProcess(sys.executable, mcp_servers.__file__, "till", ledger) as process,
        McpConnection(connect(process.url)) as server,
    ):
        tools = await mcp_tools(server)
        assert await pay(tools, "ann") == "done"
        await process.restart()
        assert await asyncio.gather(*(pay(tools, "bob") for _ in range(5))) == ["done"] * 5
        hanging = asyncio.create_task(pay(tools, "cy", then="hang"))
        while "cy" not in ledger.read_text():  # noqa: ASYNC110 (another process writes it)
            await asyncio.sleep(0.01)
        assert "may have run" in await pay(tools, "di", then="die")
        assert "may have run" in await hanging
        assert "could not connect" in await pay(tools, "nobody")
        await process.restart()
        assert await pay(tools, "ed") == "done"
    assert ledger.read_text().split() == ["ann", *["bob"] * 5, "cy", "di", "ed"]


async def test_a_stdio_server_that_has_died_is_started_again(tmp_path):
    arguments = [mcp_servers.__file__, "till", str(tmp_path / "ledger")]
    before = asyncio.all_tasks()
    async with McpConnection(StdioServerParameters(command=sys.executable, args=arguments)) as till:
        tools = await mcp_tools(till)
        assert "may have run" in await pay(tools, "ann", then="die")
        assert await pay(tools, "bob") == "done"
    assert "inside `async with McpConnection" in await pay(tools, "nobody")
    assert (tmp_path / "ledger").read_text().split() == ["ann", "bob"]
    assert asyncio.all_tasks() == before


def error(code, message, status=200):
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
    return web.json_response(body, status=status)


@asynccontextmanager
async def with_sessions(refusal=404):
    """A server whose `.session` is the only one that it knows. `.on_call` may answer for it."""
    state = SimpleNamespace(session=0, opened=0, paid=[], on_call=None)
    cents = record(cents={"type": "number", "multipleOf": 0.01})
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "till", "version": "1"},
        },
        "tools/list": {
            "tools": [{"name": "pay", "inputSchema": record(to=TEXT), "outputSchema": cents}]
        },
        "tools/call": {"content": [], "structuredContent": {"cents": 19.99}},
    }

    async def post(request):
        message = await request.json()
        if message["method"] == "initialize":
            state.session = state.opened = state.opened + 1
        elif request.headers.get("mcp-session-id") != str(state.session):
            return web.Response(status=refusal)
        if message["method"] == "tools/call":
            state.paid.append(message["params"]["arguments"]["to"])
            hook, state.on_call = state.on_call, None
            if hook and (answer := await hook(request)) is not None:
                return answer
        if "id" not in message:
            return web.Response(status=202)
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        return web.json_response(reply, headers={"mcp-session-id": str(state.session)})

    app = web.Application()
    app.router.add_post("/", post)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        async with McpConnection(f"http://127.0.0.1:{runner.addresses[0][1]}/") as server:
            yield state, await mcp_tools(server)
    finally:
        await runner.cleanup()


async def test_calls_that_an_expired_session_turns_away_share_one_new_session(caplog):
    async with with_sessions() as (state, tools):
        state.session = None
        assert await asyncio.gather(*(pay(tools, to) for to in "abcdef")) == ["done"] * 6
    assert (sorted(state.paid), state.opened) == (list("abcdef"), 2)
    assert "earlier session is lost" in caplog.text


async def test_a_refusal_in_unknown_words_fails_one_call_and_the_next_one_connects():
    async with with_sessions(refusal=400) as (state, tools):
        state.session = None
        assert "may have run" in await pay(tools, "ann")
        assert await pay(tools, "bob") == "done"
    assert state.paid == ["bob"]


@pytest.mark.parametrize("how", ["gateway", "cut", "relayed"])
async def test_a_call_that_fails_after_it_ran_is_not_sent_again_and_the_session_is_kept(how):
    async def fail(request):
        if how == "cut":
            request.transport.abort()
        relayed = error(-32000, "Bad Request: No valid session ID provided")
        return relayed if how == "relayed" else web.Response(status=504)

    async with with_sessions() as (state, tools):
        state.on_call = fail
        assert "may have run" in await pay(tools, "ann")
        assert await pay(tools, "bob") == "done"
    assert (state.paid, state.opened) == (["ann", "bob"], 1)


async def test_a_call_in_flight_gets_its_answer_though_its_session_has_been_replaced():
    started, go_on = asyncio.Event(), asyncio.Event()

    async def wait(request):
        started.set()
        await go_on.wait()

    async with with_sessions() as (state, tools):
        state.on_call = wait
        slow = asyncio.create_task(pay(tools, "ann"))
        await started.wait()
        state.session = None
        assert await pay(tools, "bob") == "done"
        go_on.set()
        assert await slow == "done"
    assert state.paid == ["ann", "bob"]


async def test_a_server_that_cant_be_reached_at_first_is_an_error_that_leaves_nothing_behind():
    before = asyncio.all_tasks()
    for server in HttpProcess().url, StdioServerParameters(command="/no/such/server"):
        with pytest.raises(ToolServerError, match="could not connect"):
            await McpConnection(server).__aenter__()
    silent = StdioServerParameters(command=sys.executable, args=["-c", "open(0).read()"])
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(McpConnection(silent).__aenter__(), 0.2)
    assert asyncio.all_tasks() == before


async def test_a_connection_is_made_from_a_function_and_entered_once():
    with pytest.raises(ConfigError, match="lambda: Client"):
        McpConnection(Client(mcp_servers.shop()))
    async with McpConnection(lambda: Client(mcp_servers.shop())) as server:
        with pytest.raises(ConfigError, match="open already"):
            await server.__aenter__()
        assert len(await mcp_tools(server)) == 4


@pytest.mark.parametrize(("connect", "is_warned"), [(Client, True), (McpConnection, False)])
async def test_a_plain_client_over_http_is_warned_of_at_once(tmp_path, caplog, connect, is_warned):
    async with (
        HttpProcess(sys.executable, mcp_servers.__file__, "till", tmp_path / "ledger") as process,
        connect(process.url) as server,
    ):
        assert await pay(await mcp_tools(server), "ann") == "done"
    assert ("`McpConnection(url)`" in caplog.text) == is_warned
