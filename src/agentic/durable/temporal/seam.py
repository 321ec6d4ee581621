"""The seam of a run on Temporal, whose history is the journal."""

import asyncio
import json
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn, cast

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError

from agentic.contracts import Left
from agentic.durable.effects import deadline, ending_by, load_model_reply, wait_as_stored
from agentic.durable.keys import new_key, wait_id
from agentic.durable.steps import Mismatch, load_stored
from agentic.durable.temporal.act_keys import ActKeys
from agentic.durable.temporal.commands import Outbox, outcome_of
from agentic.durable.temporal.drafts import HalfDone, goes_on, with_values
from agentic.durable.temporal.lookups import InFlight
from agentic.durable.temporal.parked import UnstoredActs, Waits
from agentic.durable.temporal.payloads import from_payload, to_payload
from agentic.durable.temporal.versions import Matched
from agentic.durable.temporal.visits import Checks, Facts, Outcome, Visit, outcome_in, position_of
from agentic.errors import DurableError, StepTimeout
from agentic.flow.nodes import Act, Draft, Judge, ModelStep
from agentic.runtime import seam
from agentic.runtime.address import Address
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.deadlines import by_deadline, overruns
from agentic.runtime.live import Live
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.models import Models
from agentic.runtime.pool import Slot
from agentic.stored.fingerprints import fingerprint
from agentic.stored.values import pack, unpack

_MOST_PENDING = 1000  # The server allows a workflow 2,000 activities at once.
_LONGEST_STEP = timedelta(days=365)  # Heartbeats find a dead worker, and `.timeout` a slow step.
_AFTER_A_CRASH = RetryPolicy(maximum_interval=timedelta(seconds=10))

work_limit: ContextVar[float | None] = ContextVar("work_limit", default=None)
"""The shortest of the timeouts around this branch that have no wait inside them."""


@dataclass(frozen=True, eq=False)
class AskedModels(Models):
    """Prices a failed call by the model that its worker asked, which may be the run's own."""

    reported: dict[ModelStep, ModelId] = field(default_factory=dict[ModelStep, ModelId])

    def asked(self, step: ModelStep) -> ModelId:
        return self.reported.get(step) or super().asked(step)


class ActivitySeam(seam.Layer):
    """Model calls and acts become activities. `inner` keeps time, by the workflow's own clock.

    `run` is what all of a run's workflows are told, and `part` what a child is told besides.
    """

    def __init__(
        self, inner: Live, matched: Matched, run: Mapping[str, Any], part: Mapping[str, Any]
    ) -> None:
        super().__init__(inner)
        self.matched: Matched = matched
        self._run = run
        self._parents_deadline = part.get("deadline")
        self._pending, self._visits = asyncio.Semaphore(_MOST_PENDING), 0
        self._mismatch: Mismatch | None = None
        self.models: AskedModels = AskedModels(
            inner.models.system_one, inner.models.system_two, inner.models.roles
        )
        self.outbox: Outbox = Outbox()
        self.waits: Waits = Waits()
        self.unstored: UnstoredActs = UnstoredActs()
        self.keys: ActKeys = ActKeys(run["seed"], part.get("moved", ()))
        self.half_done: HalfDone = HalfDone()
        self.checks: Checks = Checks(matched)
        self.in_flight: InFlight = InFlight(matched.version.digest, self.checks)
        self.unfinished: Mapping[int, Any] = {}
        """By number, the facts of scheduled activities that a replay is to check as well."""
        self.ends_at: float | None = part.get("ends_at")
        """When `Limits.seconds` is up."""

    async def draft(
        self, step: Draft, start: Conversation, body: seam.Body, at: Address, /
    ) -> object:
        result = await body()
        self.half_done.end(Address(at.site, (*at.indices, ("turn", 0))))
        return result

    async def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Turn:
        visit = self._visit(at, conversation)
        visit.brief = self.half_done.brief(at)
        is_short = not (conversation.history or conversation.earlier.messages)
        params = _giving((conversation.input, ())) if is_short else {}
        outcome = await self._ask(step, visit, params)
        turn = cast(Turn, load_model_reply(outcome.text))
        if outcome.decoded is None:  # A worker of 0.1.0 got this reply.
            self.half_done.end(at)
            return turn
        if outcome.brief:
            self.half_done.begin(at, outcome.brief, step.brief)
        elif not goes_on(step, turn, outcome.decoded):
            self.half_done.end(at)
        return with_values(turn, outcome.decoded, at)

    async def answer(self, step: Judge, request: Judgement, at: Address, /) -> Verdict:
        outcome = await self._ask(step, self._visit(at, request), _giving(request.input))
        return cast(Verdict, load_model_reply(outcome.text))

    async def act(self, step: Act, value: object, at: Address, /) -> object:
        visit, params = self._visit(at, value), _giving(value)
        facts = Facts.of(visit, self.matched)
        if self.matched.is_first_release:
            key = visit.as_released(self.matched).key(self._run["seed"])
        else:
            key = self.keys.take(self.matched.ids[at.site.place], facts.data, at.indices, value)
            if end := deadline.get():
                params |= {"ends_itself": True, "deadline": end, "seconds": work_limit.get()}
        text = None
        while text is None:
            outcome = await self._schedule(visit, params | {"key": self.keys.sent_as(key)}, facts)
            self.keys.note(key, outcome.key or key)
            text = _text_of(outcome)
            if outcome.kind == "unstored":
                text = await self.unstored.resolution(visit, outcome)
            elif outcome.kind == "cancelled":  # Its timeout's timer has fired, or is about to.
                checkpoint()
                await asyncio.Event().wait()
        return await self._loaded(visit, text)

    async def wait(self, wait: seam.Wait, slot: Slot, /) -> object:
        visit, seed, path = self._visit(wait.at, wait), self._run["seed"], self._run["path"]
        own = new_key(seed, f"{path}{visit.number}")[:16]
        id = path + (wait_id(seed, wait.at) if self.matched.is_first_release else own)
        asked = wait_as_stored(wait, id, visit.step.identity, "")
        # This puts what was asked in the history, to be checked.
        await self._schedule(visit, _giving(None), Facts.of(visit, self.matched))
        checkpoint()
        return await self._loaded(visit, await self.waits.answer_to(asked, visit.number, slot))

    async def within(self, seconds: float, body: seam.Body, at: Address, /) -> object:
        added = self.matched.added_timeout(at.site.place)
        if added and not workflow.patched(fingerprint(added, position_of(at.indices))[:12]):
            return await body()  # This visit began before the deploy, so it has no timer.
        late, limit = partial(StepTimeout.after, seconds), work_limit.get()
        if at.site.place not in self.matched.version.steps.around_waits:
            limit = min(seconds, limit or seconds)
        outer = work_limit.set(limit)
        try:
            with ending_by(workflow.time() + seconds):
                # In a history of 0.1.0, a timeout cut pure work short.
                return await by_deadline(seconds, body, late, partial(workflow.patched, "overrun"))
        finally:
            work_limit.reset(outer)

    async def attempt(self, errors: seam.Handled, body: seam.Body, at: Address, /) -> seam.Outcome:
        try:
            outcome = await self.inner.attempt(errors, body, at)
        except Mismatch as mismatch:  # A draft's stored value no longer loads.
            await self.refuse(mismatch)
        if isinstance(outcome, Left):
            self.half_done.fail(at)
        return outcome

    def mismatch(self, *, at_end: bool) -> Mismatch | None:
        """Why this code can't take the run on. Some reasons hold only `at_end` of the history."""
        return self._mismatch or (self.half_done.mismatch if at_end else None)

    async def refuse(self, mismatch: Mismatch) -> NoReturn:
        """Stop this branch dead. Raising would cancel the others, and so change the history."""
        self._mismatch = self._mismatch or mismatch
        await asyncio.Event().wait()
        raise mismatch

    def _visit(self, at: Address, request: object) -> Visit:
        self._visits += 1
        return Visit(self._visits, self.matched.version.steps[at], at, request)

    async def _ask(self, step: ModelStep, visit: Visit, params: dict[str, object]) -> Outcome:
        outcome = await self._schedule(visit, params, Facts.of(visit, self.matched))
        if outcome.model:
            self.models.reported[step] = ModelId(*outcome.model)
        _text_of(outcome)
        return outcome

    async def _loaded(self, visit: Visit, text: str) -> object:
        try:
            return load_stored(visit.step.gives, text, visit.at)
        except Mismatch as mismatch:
            await self.refuse(mismatch)

    async def _schedule(self, visit: Visit, params: dict[str, object], facts: Facts) -> Outcome:
        at, run = visit.at, self._run
        common = {
            "facts": facts,
            "number": visit.number,
            "version": self.matched.version.digest,
            "place": at.site.place,
            "indices": at.indices,
            "root": run["root"],
            "seed": run["seed"],
            "deadline": min(filter(None, (deadline.get(), self.ends_at)), default=None),
        }
        payload = to_payload(common | params, "the step's input")
        self.in_flight.visits[visit.number] = visit
        try:
            if visit.number in self.unfinished:
                self.checks.check(visit, self.unfinished[visit.number], facts)
            outcome = await self._activity(visit, payload, ends_itself="ends_itself" in params)
            self.checks.check(visit, outcome.facts, facts)
        except Mismatch as mismatch:
            await self.refuse(mismatch)
        finally:
            del self.in_flight.visits[visit.number]
        return outcome

    async def _activity(self, visit: Visit, payload: RawValue, *, ends_itself: bool) -> Outcome:
        async with self._pending:
            await self.outbox.make_room(payload)
            activity = workflow.start_activity(
                self.matched.label(visit.at.site.place),
                payload,
                result_type=RawValue,
                summary=str(visit.at)[-200:],
                start_to_close_timeout=_LONGEST_STEP,
                heartbeat_timeout=timedelta(seconds=self._run["takeover"]),
                retry_policy=_AFTER_A_CRASH,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            try:
                # The server would drop an act that is between two tries, and may have run.
                result = await outcome_of(
                    activity, ends_itself=lambda: ends_itself and self._is_late()
                )
            except ActivityError as error:
                raise DurableError(f"Temporal gave the step up: {error.cause}") from None
        return outcome_in(from_payload(result))

    def _is_late(self) -> bool:
        """Whether it is a timeout that has cancelled this branch."""
        end = self._parents_deadline
        return overruns() or bool(end and workflow.time() >= end)


def _giving(value: object) -> dict[str, object]:
    return {"given": pack(value, "the step's input")}


def _text_of(outcome: Outcome) -> str:
    """What the step gave. Its failure is raised."""
    if outcome.kind == "raised":
        raise unpack(json.loads(outcome.text))
    return outcome.text
