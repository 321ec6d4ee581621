"""The open waits of a run that this process is driving."""

import asyncio
from contextlib import suppress

from agentic.durable.journal.rows import History
from agentic.durable.journal.storage import RunStorage
from agentic.errors import DurableError
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.pool import Slot
from agentic.runtime.scheduler import Scheduler

_POLL_SECONDS = 0.1


class ParkedWaits(Scheduler):
    """Gives answers to the branches that wait for them, and stops the run once they all wait."""

    def __init__(self, storage: RunStorage, history: History, stop: asyncio.Timeout) -> None:
        self._storage, self._history, self._stop = storage, history, stop
        self._last = history.last_answer
        self._parked: dict[str, asyncio.Future[str]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self.failure: DurableError | None = None
        """What the database last raised."""
        self.stopped_on: set[str] = set()
        """Once every branch waits, the ids of those waits."""

    def on_idle(self) -> None:
        if not self.stopped_on:
            self.stopped_on = set(self._parked)
            self._stop.reschedule(0)

    async def receive(self, id: str, slot: Slot) -> str:
        """The answer to a wait, if it comes while other branches keep the run going."""
        if id in self._history.answers:
            return self._history.answers[id]
        checkpoint()
        answer = self._parked[id] = asyncio.Future[str]()
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        try:
            return await slot.released_during(lambda: answer)
        finally:
            del self._parked[id]

    def close(self) -> None:
        """Stop looking for answers."""
        if self._watcher:
            self._watcher.cancel()

    async def poll(self, *, behind_writers: bool = False) -> None:
        """Take up new answers, and if `behind_writers`, those that are being committed too."""
        run, last = self._history.run, self._last
        try:
            found = await self._storage.answers_after(run, last, behind_writers=behind_writers)
        except DurableError as error:
            self.failure = error
            raise
        answers, last = found
        self._last = max(self._last, last)
        self._history.answers.update(answers)
        for id, text in answers.items():
            if (parked := self._parked.get(id)) and not (parked.done() or self.stopped_on):
                parked.set_result(text)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(DurableError):  # The run's next commit reports a broken database.
                await self.poll()
