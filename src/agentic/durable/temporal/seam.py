"""The seam of a run on Temporal, whose history is the journal."""

import asyncio
import json
from datetime import timedelta
from functools import partial
from typing import NoReturn

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError

from agentic.durable.effects import Effect, Journalled, StoredWait, deadline, ending_by, stored_wait
from agentic.durable.keys import wait_id
from agentic.durable.steps import Entry, Mismatch, Steps
from agentic.durable.temporal.activities import order_for
from agentic.durable.temporal.commands import Outbox, outcome_of
from agentic.durable.temporal.conversations import Conversations
from agentic.durable.temporal.payloads import from_payload
from agentic.errors import DurableError, StepTimeout
from agentic.runtime.address import Address
from agentic.runtime.cancellation import checkpoint, defer_cancel
from agentic.runtime.deadlines import by_deadline
from agentic.runtime.pool import Slot
from agentic.runtime.seam import Body, Seam, Wait
from agentic.stored.values import unpack

_MOST_PENDING = 1000  # The server allows a workflow 2,000 activities at once.
_LONGEST_STEP = timedelta(days=365)  # Heartbeats find a dead worker, and `.timeout` a slow step.
_AFTER_A_CRASH = RetryPolicy(maximum_interval=timedelta(seconds=10))


class ActivitySeam(Journalled):
    """Model calls and acts become activities. `inner` keeps time, by the workflow's own clock."""

    def __init__(self, inner: Seam, steps: Steps, seed: str, path: str, takeover: float) -> None:
        super().__init__(inner, steps)
        self._seed, self._path, self._takeover = seed, path, timedelta(seconds=takeover)
        self._pending = asyncio.Semaphore(_MOST_PENDING)
        self._parked: dict[str, asyncio.Future[str]] = {}
        self.outbox: Outbox = Outbox()
        self.conversations: Conversations = Conversations()
        self.ends_at: float | None = None
        """When `Limits.seconds` is up."""
        self.asked: dict[str, StoredWait] = {}
        self.answers: dict[str, str] = {}
        self.mismatch: Mismatch | None = None

    async def once(self, effect: Effect) -> object:
        with self.conversations.during(effect):
            entry = await self._schedule(effect)
        if entry.kind == "raised":
            raise unpack(json.loads(entry.outcome))
        try:
            return effect.replay(entry)
        except Mismatch as mismatch:
            await self.refuse(mismatch)

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        effect, id = self.visit(wait.at, wait), self._path + wait_id(self._seed, wait.at)
        asked = stored_wait(effect, id)
        await self._schedule(effect)  # This puts what was asked in the history, to be checked.
        checkpoint()
        self.asked[id] = asked
        answer = self._parked[id] = asyncio.get_running_loop().create_future()
        try:
            await slot.released_during(lambda: answer)
        except asyncio.CancelledError as cancellation:
            if id not in self.answers:
                raise
            defer_cancel(cancellation)
        finally:
            del self._parked[id]
        try:
            return effect.load(self.answers[id])
        except Mismatch as mismatch:
            await self.refuse(mismatch)

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        late = partial(StepTimeout.after, seconds)
        with ending_by(workflow.time() + seconds):
            # In a history of 0.1.0, a timeout cut pure work short.
            return await by_deadline(seconds, body, late, partial(workflow.patched, "overrun"))

    def first_deadline(self) -> float | None:
        """When a timeout or the run's own limit will cancel what this branch starts now."""
        return min(filter(None, (deadline.get(), self.ends_at)), default=None)

    def open_waits(self) -> list[StoredWait]:
        """The waits that can be answered."""
        return [self.asked[id] for id in self._parked if self._is_open(id)]

    def keep(self, id: str, text: str) -> str | None:
        """Take an answer if its wait is open, and give the answer that stands."""
        if self._is_open(id):
            self.answers[id] = text
            self._parked[id].set_result(text)
        return self.answers.get(id)

    async def refuse(self, mismatch: Mismatch) -> NoReturn:
        """Stop this branch dead. Raising would cancel the others, and so change the history."""
        self.mismatch = self.mismatch or mismatch
        await asyncio.Event().wait()
        raise mismatch

    def _is_open(self, id: str) -> bool:
        if id not in self._parked or self._parked[id].done():
            return False
        end = self.asked[id].deadline
        return end is None or workflow.time() < end

    async def _schedule(self, effect: Effect) -> Entry:
        order = order_for(effect, self._seed, self.first_deadline())
        async with self._pending:
            await self.outbox.make_room(order)
            activity = workflow.start_activity(
                effect.at.site.label[-200:],
                order,
                result_type=RawValue,
                summary=str(effect.at)[-200:],
                start_to_close_timeout=_LONGEST_STEP,
                heartbeat_timeout=self._takeover,
                retry_policy=_AFTER_A_CRASH,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            try:
                entry = Entry(*from_payload(await outcome_of(activity)))
            except ActivityError as error:
                raise DurableError(f"Temporal gave the step up: {error.cause}") from None
        try:
            effect.check(entry.request, entry.step)
        except Mismatch as mismatch:
            await self.refuse(mismatch)
        return entry
