"""The SDK's client, set up so that its errors tell whether a call can have run."""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import httpx2
from mcp import Client, MCPError, SessionNotFoundError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

ServerSource: TypeAlias = str | StdioServerParameters | Callable[[], Client]

_TIMEOUT = httpx2.Timeout(30, read=300)  # The SDK's own.
_MAX_EVENT_BYTES = 64 * 2**20  # The SDK's default of 1 MiB is less than many a screenshot.
# The protocol asks for a 404, but servers on the TypeScript SDK often send a 400 with these words.
_UNKNOWN_SESSION = re.compile(r"Bad Request: (No valid session ID|Server not initialized)", re.I)


def new_client(server: ServerSource) -> Client:
    """A client for `server` that has not been opened yet."""
    if isinstance(server, str):
        client = Client(_http_transport(server))
    else:
        client = Client(server) if isinstance(server, StdioServerParameters) else server()
    # To validate a result, the SDK may list the tools after the call. An unknown session would
    # then no longer prove that the tool didn't run. It would also discard what a tool has done.
    is_url = isinstance(client.server, str)
    return replace(client, validate_tool_results=False, keep_open_on_network_error=is_url)


def is_unknown_session(client: Client, error: MCPError) -> bool:
    """Whether the server says that it ran nothing, as it doesn't know the session."""
    if client.extensions:  # One may send requests of its own once the tool has run.
        return False
    return isinstance(error, SessionNotFoundError) or bool(_UNKNOWN_SESSION.match(error.message))


@asynccontextmanager
async def _http_transport(url: str) -> AsyncGenerator[Any]:  # The streams' type isn't public.
    async with (
        httpx2.AsyncClient(timeout=_TIMEOUT, event_hooks={"response": [_correct_status]}) as http,
        streamable_http_client(
            url,
            http_client=http,
            keep_open_on_network_error=True,
            max_sse_event_size=_MAX_EVENT_BYTES,
        ) as streams,
    ):
        yield streams


async def _correct_status(response: httpx2.Response) -> None:
    """The reference server's refusal is no valid JSON-RPC, so the SDK would drop its words."""
    if response.status_code == 400 and "mcp-session-id" in response.request.headers:
        await response.aread()
        if _UNKNOWN_SESSION.search(response.text):
            response.status_code = 404
