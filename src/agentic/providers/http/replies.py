"""Reading a reply, whole or as a stream of events."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from typing import Protocol

from agentic.errors import BadReply
from agentic.providers.deltas import DeltaBuffer
from agentic.providers.http.bodies import capped
from agentic.providers.http.failures import Failure, excerpt, rejection, reported
from agentic.providers.http.wire import MISREAD, Wire, items, parse, record

CONNECT_TIMEOUT = 10
DONE: Wire = {"type": "done"}
"""What a reader takes for the line `[DONE]`."""
# llama.cpp reports an error in a field that the standard doesn't have, and others as bare JSON.
_ERROR_LINE = re.compile(rb'^(?:error:|(?=\{\s*"error"))', re.MULTILINE)
_ERROR_EVENT = b"\nevent: error\ndata:"
_PINGS = ("ping", "keepalive", "keep_alive", "heartbeat")


@dataclass(slots=True)
class Response:
    """A reply whose body is still to be read."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterable[bytes]


class Sender(Protocol):
    """A way to one server. It raises `Failure` if the connection breaks."""

    def send(
        self, body: bytes | None, headers: Mapping[str, str], url: str = ""
    ) -> AbstractAsyncContextManager[Response]:
        """POST `body`, or with none GET, at the service's own URL unless given another."""
        ...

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
    content = b"".join([chunk async for chunk in capped(response.chunks)])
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
    deltas: DeltaBuffer | None,
    deadline: asyncio.Timeout,
    silence: float,
) -> Wire:
    """The reply that a stream adds up to. Any news moves the deadline on by `silence`."""
    import httpx
    from httpx_sse import EventSource

    clock = asyncio.get_running_loop().time
    source = httpx.Response(
        200, headers={"content-type": "text/event-stream"}, content=_lines(response)
    )
    async with aclosing(EventSource(source).aiter_sse()) as events:
        async for event in events:
            if event.event == "error":
                raise reported(parse(event.data) or {"error": event.data or "no reason given"})
            if not event.data or event.event in _PINGS:
                continue
            body = DONE if event.data == "[DONE]" else _checked(event.data.encode())
            try:
                delta = reader.take(body)
                if delta or not _is_ping(body):
                    deadline.reschedule(clock() + silence)
            except MISREAD as error:
                raise misread(error) from None
            if deltas and delta is None:
                deltas.void()
            elif deltas and delta:
                deltas.write(delta)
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
    if (body.get("error") and "output" not in body) or "error" in (
        body.get("type"),
        body.get("object"),
    ):
        raise reported(body)
    return body


def _is_ping(event: Wire) -> bool:
    if "choices" not in event:
        return event.get("type") in _PINGS
    deltas = (record(choice.get("delta")) for choice in items(event["choices"]))
    return not any(news for delta in deltas for name, news in delta.items() if name != "role")


async def _lines(response: Response) -> AsyncIterator[bytes]:
    """The stream in whole lines, with its errors and its last event put as the standard has it."""
    held = bytearray()
    async for chunk in capped(response.chunks):
        if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
            yield _ERROR_LINE.sub(_ERROR_EVENT, bytes(held) + chunk[:end])
            held.clear()
        held += chunk[end:]
    last = bytes(held)
    if _ERROR_LINE.match(last) or last.endswith(b"[DONE]") or parse(last.removeprefix(b"data:")):
        yield _ERROR_LINE.sub(_ERROR_EVENT, last)
    yield b"\n\n"
