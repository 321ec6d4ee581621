"""The part of a step's requests that never changes, and having it cached only once."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from agentic.flow.briefs import Brief

_CHARACTERS_PER_ATTACHMENT = 4096
_LIFETIME = 270  # Seconds. Claude's cache lasts for five minutes from its last use.
_LONGEST_WAIT = 5  # A prompt is in the cache once the reply begins, which it has by then.


def fixed_size(brief: Brief) -> int:
    """About how many characters of instruction and examples each request starts with."""
    return len(brief.instruction) + sum(
        len(given.text) + len(answer) + len(given.media) * _CHARACTERS_PER_ATTACHMENT
        for given, answer in brief.examples
    )


class CacheWarmer:
    """While a cache is cold, lets one request go ahead, since each would pay to write it."""

    def __init__(self) -> None:
        self._warm_until = 0.0
        self._writing: dict[asyncio.AbstractEventLoop, asyncio.Event] = {}

    @asynccontextmanager
    async def turn(self) -> AsyncGenerator[None]:
        """Encloses one request."""
        loop, written = asyncio.get_running_loop(), None
        if time.monotonic() > self._warm_until:
            if first := self._writing.get(loop):
                await first.wait()
            else:
                written = self._writing[loop] = asyncio.Event()
                loop.call_later(_LONGEST_WAIT, written.set)
        started = time.monotonic()
        try:
            yield
            self._warm_until = max(self._warm_until, started + _LIFETIME)
        finally:
            if written:
                del self._writing[loop]
                written.set()
