"""The branches of a workflow that only a client can take on: waits, and unstored results."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

from temporalio import workflow

from agentic.durable.effects import StoredWait
from agentic.durable.temporal.commands import outcome_of
from agentic.durable.temporal.visits import Outcome, Visit
from agentic.runtime.address import Place
from agentic.runtime.cancellation import defer_cancel
from agentic.runtime.pool import Slot


class Waits:
    """Every wait that a workflow has opened, by id."""

    def __init__(self) -> None:
        self.asked: dict[str, StoredWait] = {}
        self.answers: dict[str, str] = {}
        self._numbers: dict[str, int] = {}
        self._parked: dict[str, asyncio.Future[str]] = {}

    async def answer_to(self, asked: StoredWait, number: int, slot: Slot) -> str:
        """Open a wait, and give its answer as it is stored."""
        id = asked.id
        self.asked[id], self._numbers[id] = asked, number
        answer = self._parked[id] = asyncio.get_running_loop().create_future()
        try:
            await slot.released_during(lambda: answer)
        except asyncio.CancelledError as cancellation:
            if id not in self.answers:
                raise
            defer_cancel(cancellation)
        finally:
            del self._parked[id]
        return self.answers[id]

    def open(self) -> list[StoredWait]:
        """The waits that can be answered, in the order in which the flow got to them."""
        ids = sorted(filter(self._is_open, self._parked), key=self._numbers.__getitem__)
        return [self.asked[id] for id in ids]

    def keep(self, texts: Mapping[str, str]) -> dict[str, str | None]:
        """Take all of these answers, or else give the waits that have closed, with their own."""
        closed = {id: self.answers.get(id) for id in texts if not self._is_open(id)}
        for id, text in () if closed else texts.items():
            self.answers[id] = text
            self._parked[id].set_result(text)
        return closed

    def _is_open(self, id: str) -> bool:
        if id not in self._parked or self._parked[id].done():
            return False
        end = self.asked[id].deadline
        return end is None or workflow.time() < end


class UnstoredAct(NamedTuple):
    """An act that has returned a result which couldn't be stored."""

    key: str
    reason: str
    step: str
    place: Place
    identity: str


class UnstoredActs:
    """Holds each such act, through any timeout or failure around it, until a client resolves it."""

    def __init__(self) -> None:
        self.on_hold: Callable[[], object] = lambda: None
        self._held: dict[str, tuple[UnstoredAct, asyncio.Event]] = {}
        self._results: dict[str, str | None] = {}

    @property
    def acts(self) -> list[UnstoredAct]:
        """Those that are held."""
        return [act for act, _ in self._held.values()]

    async def resolution(self, visit: Visit, outcome: Outcome) -> str | None:
        """The result that someone supplies, or None if they ask for another try."""
        at, resolved = visit.at, asyncio.Event()
        act = UnstoredAct(outcome.key, outcome.text, str(at), at.site.place, visit.step.identity)
        self._held[act.key] = act, resolved
        self.on_hold()
        # In a task of its own, which only the workflow's eviction from memory cancels.
        await outcome_of(asyncio.create_task(resolved.wait()), ends_itself=lambda: True)
        return self._results.pop(act.key)

    def resolve(self, key: str, text: str | None) -> bool:
        """Let an act go on, and say whether it was held."""
        if held := self._held.pop(key, None):
            self._results[key] = text
            held[1].set()
        return bool(held)
