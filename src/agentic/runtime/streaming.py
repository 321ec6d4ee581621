"""A run whose events are read one by one."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Generic, NoReturn, TypeVar

from agentic.errors import ConfigError
from agentic.runtime.cancellation import wait_shielded
from agentic.runtime.events import Done, Event, Partial

O = TypeVar("O")

# The event loop holds tasks weakly, and a run that waits for its reader has no other owner.
_runs: set["asyncio.Task[object]"] = set()


class Channel:
    """Hands events to one reader. The run does no more than the reader has asked to see."""

    def __init__(self, *, sub_agents: bool) -> None:
        self._sub_agents = sub_agents
        self._events: deque[Event] = deque()
        self._news = asyncio.Event()
        self._reader_waiting = asyncio.Event()
        self.closed = False
        """Whether the reader has had the result, or has left."""

    def put(self, event: Event) -> None:
        """Queue an event for the reader, unless it is a sub-agent's text that wasn't asked for."""
        if isinstance(event, Partial) and not self._sub_agents and event.is_sub_agent:
            return
        self._events.append(event)
        self._reader_waiting.clear()
        self._news.set()

    async def caught_up(self) -> None:
        """Wait until the reader has taken every event and wants another."""
        if self.closed:  # A step has outlasted its cancellation, as a thread does.
            raise asyncio.CancelledError
        await self._reader_waiting.wait()

    def wake(self) -> None:
        """Have the reader look again at whether the run has ended."""
        self._news.set()

    async def take(self, ended: asyncio.Event) -> Event | None:
        """The next event, or `None` once the run has `ended`."""
        while not self._events and not ended.is_set():
            self._news.clear()
            self._reader_waiting.set()
            await self._news.wait()
        return self._events.popleft() if self._events else None


class _Reader(Generic[O]):
    def __init__(self, channel: Channel, run: "asyncio.Task[O]") -> None:
        self._channel, self._run = channel, run
        self.ended = asyncio.Event()
        _runs.add(run)
        run.add_done_callback(self._end)

    def _end(self, run: "asyncio.Task[O]") -> None:
        _runs.discard(run)
        if not run.cancelled():
            run.exception()  # A reader that has left doesn't want it logged as unseen.
        self.ended.set()
        self._channel.wake()

    def __aiter__(self) -> "_Reader[O]":
        return self

    async def __anext__(self) -> Event | Done[O]:
        if self._channel.closed:
            raise StopAsyncIteration
        if event := await self._channel.take(self.ended):
            return event
        self._channel.closed = True
        return Done(self._run.result())

    async def close(self) -> None:
        self._channel.closed = True
        self._run.cancel()
        if cancellation := await wait_shielded(self.ended, lambda: None):
            raise cancellation


class Streamed(Generic[O]):
    """Runs `start` for as long as the block lasts.

    It is no `asynccontextmanager`: inside a generator that is dropped, as a web framework drops
    one on a hang-up, the garbage collector would close both generators at once.
    """

    def __init__(
        self, start: Callable[[Channel], Coroutine[object, object, O]], *, sub_agents: bool
    ) -> None:
        self._start, self._sub_agents = start, sub_agents
        self._reader: _Reader[O] | None = None

    async def __aenter__(self) -> AsyncIterator[Event | Done[O]]:
        if self._reader:
            raise ConfigError("a stream is one run: call `runtime.stream` again for another")
        channel = Channel(sub_agents=self._sub_agents)
        self._reader = _Reader(channel, asyncio.create_task(self._start(channel)))
        return self._reader

    async def __aexit__(self, *_: object) -> None:
        if self._reader:
            await self._reader.close()

    def __aiter__(self) -> NoReturn:
        raise TypeError(
            "a stream is opened first, so that leaving it stops the run: write "
            "`async with ….stream(…) as events:` and then `async for event in events:`"
        )
