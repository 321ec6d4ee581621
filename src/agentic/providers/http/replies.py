"""Reading a reply, whole or as a stream of events."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from typing import Protocol

from agentic.errors import BadReply
from agentic.providers.deltas import DeltaBuffer
from agentic.providers.http.failures import Failure, excerpt, rejection, reported
from agentic.providers.http.wire import MISREAD, Wire, parse

CONNECT_TIMEOUT = 10
MAX_REPLY_BYTES = 64 * 2**20


@dataclass(slots=True)
class Response:
    """A reply whose body is still to be read."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterable[bytes]


class Sender(Protocol):
    """A way to one URL. It raises `Failure` if the connection breaks."""

    def post(
        self, body: bytes, headers: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Response]: ...

    async def aclose(self) -> None: ...


class StreamReader(Protocol):
    """Puts a stream's events together into the reply that would have come unstreamed."""

    def take(self, event: Wire) -> str | None:
        """Return more of the output, or `None` if the text so far turns out not to be output."""

    def reply(self) -> Wire:
        """The whole reply, once the stream has ended."""
        ...


async def whole(response: Response) -> Wire:
    """The JSON object in a reply."""
    content = b"".join([chunk async for chunk in _capped(response)])
    if not 200 <= response.status < 300:
        raise rejection(response.status, response.headers, content)
    return _checked(content)


def is_stream(response: Response) -> bool:
    """Whether the reply is events. An error isn't, and some servers never stream."""
    kind = response.headers.get("content-type", "")
    return response.status == 200 and kind.startswith("text/event-stream")


async def streamed(
    response: Response,
    reader: StreamReader,
    deltas: DeltaBuffer,
    deadline: asyncio.Timeout,
    silence: float,
) -> Wire:
    """The reply that a stream adds up to. Each event moves the deadline on by `silence`."""
    import httpx
    from httpx_sse import EventSource

    clock = asyncio.get_running_loop().time
    capped = httpx.Response(
        200, headers={"content-type": "text/event-stream"}, content=_capped(response)
    )
    async with aclosing(EventSource(capped).aiter_sse()) as events:
        async for event in events:
            if event.data in ("", "[DONE]"):
                continue
            try:
                delta = reader.take(_checked(event.data.encode()))
            except MISREAD as error:
                raise misread(error) from None
            if delta is None:
                deltas.void()
            elif delta:
                deltas.write(delta)
            deadline.reschedule(clock() + silence)
    try:
        return reader.reply()
    except MISREAD as error:
        raise misread(error) from None


def misread(error: Exception) -> Failure:
    """The failure of a reply that is JSON, but not what the protocol says."""
    problem = f"it has no {error}" if isinstance(error, KeyError) else error
    return Failure(
        BadReply, f"the reply doesn't follow the protocol, so check `base_url`: {problem}"
    )


def _checked(content: bytes) -> Wire:
    body = parse(content)
    if body is None:
        problem = f"expected a JSON object, so check `base_url`, but got: {excerpt(content)}"
        raise Failure(BadReply, problem, transient=True)
    # A failed response of OpenAI's has an error too, and is left to its reader, for its usage.
    if (body.get("error") and "output" not in body) or body.get("type") == "error":
        raise reported(body)
    return body


async def _capped(response: Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.chunks:
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise Failure(BadReply, f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        yield chunk
