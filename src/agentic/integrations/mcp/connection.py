"""A connection that outlives its server's failures.

The SDK's client connects once, and a network error cancels the task that opened it. So each
client is held by a task of its own, and one that the server no longer knows is replaced.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Self, TypeVar

from mcp import (
    Client,
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    StdioServerParameters,
)

from agentic._text import printable
from agentic.errors import ConfigError, ToolServerError
from agentic.integrations.mcp.clients import ServerSource, is_unknown_session, new_client

T = TypeVar("T")

_log = logging.getLogger("agentic")
_CLOSED = "the MCP connection isn't open: use its tools inside `async with McpConnection(...)`"


@dataclass
class _Session:
    """One client, from its handshake until it is replaced."""

    client: Client
    has_failed: bool = False
    is_replaced: bool = False
    requests: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    async def hold(self, opened: asyncio.Future[None]) -> None:
        try:
            async with self.client:
                opened.set_result(None)
                await self.ended.wait()
        except Exception as error:
            self.has_failed = True
            if not opened.done():  # Later, the requests in flight get errors of their own.
                opened.set_exception(error)

    async def send(self, request: Callable[[Client], Awaitable[T]]) -> T:
        self.requests += 1
        try:
            return await request(self.client)
        except Exception:
            self.has_failed = True
            raise
        finally:
            self.requests -= 1
            self.end_if_unused()

    def end_if_unused(self) -> None:
        if self.is_replaced and not self.requests:
            self.ended.set()

    async def works(self) -> bool:
        """Whether the server still knows this session. Raises if the server can't be asked."""
        try:
            await self.client.list_tools(cache_mode="bypass")  # The newest protocol has no ping.
        except Exception as error:
            is_network = isinstance(error, ConnectionClosedError) and error.__cause__ is not None
            if is_network or isinstance(error, RequestTimeoutError):
                raise  # The session, and whatever the server keeps in it, may yet be there.
            return False
        self.has_failed = False
        return True


class McpConnection:
    """A connection to an MCP server, which connects again after the server has failed.

    ```python
    async with McpConnection("http://localhost:8000/mcp") as server:
        agent = draft(Report, "Look into this", tools=await mcp_tools(server))
    ```

    `server` is a URL, a command to start, or a function that makes a new `Client` with your own
    settings. A call that may have run is never sent again.
    """

    def __init__(self, server: ServerSource) -> None:
        given: object = server
        if not (isinstance(given, str | StdioServerParameters) or callable(given)):
            raise ConfigError(
                "`McpConnection` takes a URL, `StdioServerParameters` or a function such as "
                f"`lambda: Client(...)`, but got {type(given).__name__}"
            )
        self._server = server
        self._context: Context | None = None
        self._session: _Session | None = None
        self._connecting: asyncio.Task[_Session] | None = None
        self._holders: dict[asyncio.Task[None], _Session] = {}

    async def __aenter__(self) -> Self:
        if self._context is not None:
            raise ConfigError("this `McpConnection` is open already: enter it once, and share it")
        self._context = copy_context()
        try:
            await self._working_session()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        connecting = [self._connecting] if self._connecting else []
        self._context = self._session = self._connecting = None
        for task in connecting:
            task.cancel()
        for session in self._holders.values():
            session.ended.set()
        await asyncio.gather(*connecting, *self._holders, return_exceptions=True)

    async def _send(self, request: Callable[[Client], Awaitable[T]]) -> T:
        session = await self._working_session()
        try:
            return await session.send(request)
        except MCPError as error:
            if not is_unknown_session(session.client, error):
                raise
            # If the session still works, it was the tool that failed with those words.
            if (fresh := await self._working_session()) is session:
                raise
        return await fresh.send(request)

    async def _working_session(self) -> _Session:
        if self._context is None:
            raise ToolServerError(_CLOSED)
        if self._session is not None and not self._session.has_failed:
            return self._session
        if self._connecting is None or self._connecting.done():
            # It outlives the run that needed it, so it must not hold on to that run's context.
            self._connecting = asyncio.create_task(self._connect(), context=self._context.copy())
            # Retrieve its error, or asyncio logs it when every waiter has been cancelled.
            self._connecting.add_done_callback(lambda task: task.cancelled() or task.exception())
        connecting = self._connecting
        await asyncio.wait([connecting])  # It is shared, so no caller's cancellation reaches it.
        if connecting.cancelled():
            raise ToolServerError(_CLOSED)
        if error := connecting.exception():
            raise ToolServerError(
                f"could not connect to the MCP server ({reason_of(error)}). Check that it is "
                "running, and its address or command"
            ) from error
        return connecting.result()

    async def _connect(self) -> _Session:
        if (old := self._session) is not None and await old.works():
            return old
        session = _Session(new_client(self._server))
        opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        holder = asyncio.create_task(session.hold(opened))
        self._holders[holder] = session
        holder.add_done_callback(self._holders.pop)
        try:
            await opened
        except asyncio.CancelledError:
            holder.cancel()
            raise
        if old is not None:
            _log.warning("Connected to an MCP server again; its earlier session is lost")
            old.is_replaced = True
            old.end_if_unused()
        self._session = session
        return session


async def send(server: McpConnection | Client, request: Callable[[Client], Awaitable[T]]) -> T:
    """What `request` gives on the client that reaches `server`."""
    if isinstance(server, McpConnection):
        return await server._send(request)  # pyright: ignore[reportPrivateUsage]
    return await request(server)


def reason_of(error: BaseException) -> str:
    """What went wrong, in one safe line."""
    inner: tuple[BaseException, ...] = getattr(error, "exceptions", ())
    return reason_of(inner[0]) if inner else printable(f"{type(error).__name__}: {error!s:.500}")
