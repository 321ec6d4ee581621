"""The HTTP requests that manage batches."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias, TypeVar

from agentic.errors import BadReply, Unavailable
from agentic.providers.http import replies
from agentic.providers.http.bodies import MAX_REPLY_BYTES
from agentic.providers.http.failures import Failure
from agentic.providers.http.replies import Response
from agentic.providers.http.retries import RetryPolicy, Throttle
from agentic.providers.http.settings import HttpSettings
from agentic.providers.http.wire import MISREAD, Wire

A = TypeVar("A")

_Send: TypeAlias = Callable[
    [str, bytes | None, Mapping[str, str]], AbstractAsyncContextManager[Response]
]
"""Posts a body to a path, or with `None` gets it."""


class BatchClient:
    """Raises `Failure`, and repeats a request only under `retrying`."""

    def __init__(self, send: _Send, settings: HttpSettings) -> None:
        self._send, self._settings = send, settings

    async def json(
        self, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Wire:
        """The object that a GET gives or, with a `body`, a POST."""
        deadline = asyncio.timeout(self._settings.timeout)
        async with deadline, self._send(path, body, headers) as response:
            try:
                return await replies.whole(response)
            except Failure as failure:
                failure.status = response.status
                raise

    async def read_lines(self, path: str, take: Callable[[bytes], None]) -> None:
        """Have `take` read each line of a file of any size."""
        seconds, held = self._settings.timeout, bytearray()
        async with asyncio.timeout(seconds) as deadline, self._send(path, None, {}) as response:
            if response.status != 200:
                await replies.whole(response)
            async for chunk in response.chunks:
                deadline.reschedule(asyncio.get_running_loop().time() + seconds)
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    if line := (bytes(held) + end).strip():
                        take(line)
                    held.clear()
                held += rest
                if len(held) > MAX_REPLY_BYTES:
                    raise Failure(BadReply, f"a result is over {MAX_REPLY_BYTES >> 20} MiB")
        if line := bytes(held).strip():
            take(line)

    async def once(self, attempt: Callable[[], Awaitable[A]]) -> A:
        """`attempt`, with each way in which it can go wrong as a `Failure`."""
        try:
            return await attempt()
        except TimeoutError:
            problem = f"no reply came in {self._settings.timeout:g} s"
            raise Failure(Unavailable, problem, transient=True) from None
        except MISREAD as error:
            raise replies.misread(error) from None

    async def retrying(self, attempt: Callable[[], Awaitable[A]]) -> A:
        """`attempt`, which is safe to repeat, under the provider's `retries`."""
        policy = RetryPolicy(self._settings.retries, self._settings.backoff, Throttle(None, None))
        while True:
            try:
                return await self.once(attempt)
            except Failure as failure:
                if (pause := policy.pause_after(failure)) is None:
                    raise
            await asyncio.sleep(pause)

    async def through_outage(self, attempt: Callable[[], Awaitable[A]]) -> A:
        """`retrying`, through an outage as long as `timeout`: a wait of hours will meet one."""
        clock = asyncio.get_running_loop().time
        start = clock()
        while True:
            try:
                return await self.retrying(attempt)
            except Failure as failure:
                if not failure.transient or clock() - start > self._settings.timeout:
                    raise
                await self.pause(start, failure.wait)

    async def pause(self, since: float, least: float = 0) -> None:
        """Wait before the next look: the longer it has taken, the longer, up to a minute."""
        elapsed = asyncio.get_running_loop().time() - since
        await asyncio.sleep(min(max(self._settings.backoff, elapsed / 4, least), 60))
