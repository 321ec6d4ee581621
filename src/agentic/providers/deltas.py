"""Passing a reply's text on to a listener, without letting a slow one hold up the model."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Literal, TypeAlias

from agentic.contracts.text_shape import is_text
from agentic.flow.briefs import Brief
from agentic.runtime.cancellation import wait_shielded
from agentic.runtime.messages import Listener, Turn

Streamed: TypeAlias = Literal["output", "preamble", "words"]
"""What a listener hears: only the output, also the words that it may replace, or plain text."""


def streamed_of(brief: Brief) -> Streamed:
    """What a step's listener hears. The words before a call are of use only among other text."""
    if brief.output.is_plain_text:
        return "words"
    return "preamble" if brief.tools and is_text(brief.output.form) else "output"


class DeltaBuffer:
    """Queues one turn's deltas for its listener, who ends up with exactly the turn's text.

    The reply is read as fast as it comes, and what the listener has yet to hear waits here. So a
    slow reader holds no connection, and none of the provider's slots, which other runs share.
    """

    def __init__(self, streamed: Streamed = "output") -> None:
        self.streamed: Streamed = streamed
        self._written: list[str] = []
        self._news: asyncio.Queue[str | None] = asyncio.Queue()
        """Deltas, with an empty one to void those before it, and `None` at the end."""

    def write(self, delta: str) -> None:
        if delta:
            self._written.append(delta)
            self._news.put_nowait(delta)

    def void(self) -> None:
        if self._written:
            self._written.clear()
            self._news.put_nowait("")

    async def tell(self, listener: Listener, call: Coroutine[object, object, Turn]) -> Turn:
        """Run `call`, which writes here, and leave `listener` with exactly its turn's text."""
        ended = asyncio.Event()

        def end(task: asyncio.Task[Turn]) -> None:
            if not (task.cancelled() or task.exception()):
                turn = task.result()
                keeps_preamble = turn.calls and self.streamed == "words"
                self._settle(turn.preamble if keeps_preamble else turn.text)
            self._news.put_nowait(None)
            ended.set()

        task = asyncio.create_task(call)
        task.add_done_callback(end)
        try:
            while (delta := await self._news.get()) is not None:
                if delta:
                    await listener.write(delta)
                else:
                    listener.void()
        except BaseException:
            task.cancel()
            await wait_shielded(ended, task.cancel)
            raise
        return task.result()

    def _settle(self, output: str) -> None:
        written = "".join(self._written)
        if not output.startswith(written):
            self.void()
            written = ""
        self.write(output[len(written) :])


PARAGRAPH = "\n\n"
"""Goes between the passages of a reply, such as those before and after a server's tool."""


class Passages:
    """A reply's words as they come, with a blank line wherever something else came between."""

    def __init__(self) -> None:
        self._gap = ""
        self._has_words = False

    def take(self, delta: str) -> str:
        """What `delta` adds to the words."""
        if not delta:
            return ""
        gap, self._gap, self._has_words = self._gap, "", True
        return gap + delta

    def end(self) -> None:
        """End a passage."""
        self._gap = PARAGRAPH if self._has_words else ""
