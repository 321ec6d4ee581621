"""The one interpreter, run as a Temporal workflow."""

import asyncio
import json
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from operator import sub
from typing import Any
from weakref import WeakValueDictionary

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, FailureError

from agentic.contracts import Plain
from agentic.contracts.faults import message_of
from agentic.durable.effects import deadline
from agentic.durable.packing import pack, unpack
from agentic.durable.steps import Mismatch, Steps, load_stored
from agentic.durable.temporal.activities import indices_in
from agentic.durable.temporal.commands import outcome_of
from agentic.durable.temporal.parts import Parts
from agentic.durable.temporal.payloads import PART, RUN, seal, unseal
from agentic.durable.temporal.seam import Scheduler
from agentic.runtime.cancellation import by_deadline, forgive
from agentic.runtime.interpreter import Plan
from agentic.runtime.live import Live
from agentic.runtime.metering import Metered
from agentic.runtime.pool import Slot
from agentic.runtime.scope import Run, Scope
from agentic.usage import Spend, Usage

_LONGEST_MESSAGE = 1000


@dataclass(frozen=True)
class Program:
    """What a worker knows that no history holds."""

    plan: Plan
    steps: Steps
    takes: Plain[object]
    live: Live


programs: WeakValueDictionary[tuple[str, str], Program] = WeakValueDictionary()
"""By namespace and task queue. The SDK makes each workflow itself, and hands it nothing."""


@workflow.defn(name=RUN)
class RunWorkflow:
    """A whole run."""

    @workflow.run
    async def run(self, order: RawValue) -> RawValue:
        return await _Host(unseal(order)).serve()


@workflow.defn(name=PART)
class PartWorkflow:
    """A batch of the items of one `each`."""

    @workflow.run
    async def run(self, order: RawValue) -> RawValue:
        return await _Host(unseal(order)).serve()


class _Host(Slot):
    """Runs an order and answers clients. As the run's own slot, it hears when all of it waits."""

    def __init__(self, order: dict[str, Any]) -> None:
        info = workflow.info()
        self._program = program = programs[info.namespace, info.task_queue]
        self._input, self._part = order.pop("input", ""), order.pop("part", None)
        self._order = order
        self._scheduler = scheduler = Scheduler(
            program.live, program.steps, order["seed"], order["path"], order["takeover"]
        )
        # The limits decide the order of steps, so they are the run's and not this worker's.
        limits, models = unpack(order["limits"]), program.live.models
        if "tool_calls_per_turn" not in vars(limits):  # The run was started by 0.1.0.
            limits = replace(limits, tool_calls_per_turn=None)
        self._metered = Metered(scheduler, models, limits, None)
        self._parts = Parts(program.plan.eaches, scheduler, self._metered, order)
        self._run = Run(self._metered, models, limits)
        self._run.elsewhere = self._parts.offer
        self._is_idle = False
        self._told_parent: asyncio.Task[None] | None = None

    async def serve(self) -> RawValue:
        sdk: Any = workflow  # It leaves the types of handlers unknown.
        sdk.set_query_handler("input", self._given)
        sdk.set_query_handler("state", self._state)
        sdk.set_query_handler("wait", self._wait)
        sdk.set_update_handler("answer", self._answer)
        sdk.set_signal_handler("idle", self._parts.wake)
        work = asyncio.create_task(self._report())

        async def watch() -> None:
            await workflow.wait_condition(lambda: work.done() or bool(self._scheduler.mismatch))
            if self._scheduler.mismatch:
                # This fails the workflow's task and not the run, which the right code can resume.
                raise self._scheduler.mismatch

        try:
            return await outcome_of(work, watch)
        finally:
            forgive()

    def vacate(self) -> None:
        self._is_idle = True
        if self._part and not self._told_parent:
            self._told_parent = asyncio.create_task(self._tell_parent())

    async def reclaim(self) -> None:
        self.seize()

    def seize(self) -> None:
        self._is_idle = False

    async def _report(self) -> RawValue:
        try:
            result = await (self._run_part() if self._part else self._run_whole())
            return seal(self._reporting(result=pack(result, "the result")), "the result")
        except Mismatch as mismatch:
            await self._scheduler.refuse(mismatch)
        except Exception as error:
            report = json.dumps(self._reporting(error=pack(error, "the error")))
            message, kind = message_of(error)[:_LONGEST_MESSAGE], type(error).__name__
            raise ApplicationError(message, report, type=kind, non_retryable=True) from None
        except asyncio.CancelledError:
            if not self._part:
                raise
            return seal(self._reporting(cancelled=True), "the report")
        finally:
            forgive()

    def _reporting(self, **outcome: object) -> dict[str, object]:
        if not self._part:
            return outcome
        spent = _less(self._metered.spent, unpack(self._part["spent"]))
        return {**outcome, "digest": self._part["digest"], "spent": pack(spent, "the spend")}

    async def _run_whole(self) -> object:
        value = load_stored(self._program.takes, self._input, "the run's input")
        seconds = self._run.limits.seconds
        body = partial(self._program.plan.code, value, Scope(self._run, (), self))
        if seconds is None:
            return await body()
        return await by_deadline(seconds, body, partial(self._metered.overspent, f"{seconds:g} s"))

    async def _run_part(self) -> object:
        part = self._part
        plan = self._program.plan.eaches.get(tuple(part["place"]))
        if plan is None:
            raise Mismatch(workflow.info().workflow_id, "this `each` has gone")
        items, indices = unpack(part["items"]), indices_in(part["indices"])
        self._metered.carry(unpack(part["spent"]))
        deadline.set(part["deadline"])

        def job(index: int, here: Scope) -> Awaitable[object]:
            outside = replace(here, indices=indices)
            return plan.code(items[index], outside.inside("item", part["first"] + index))

        scope = Scope(self._run, indices, self)
        return await scope.side_by_side("item", len(items), job, len(items))

    async def _tell_parent(self) -> None:
        if parent := workflow.info().parent:
            with suppress(FailureError):  # It has ended, and this workflow is about to.
                handle = workflow.get_external_workflow_handle(parent.workflow_id)
                await handle.signal("idle", self._order["path"])

    def _given(self) -> RawValue:
        return seal(self._input, "the input")

    def _state(self) -> RawValue:
        state = self._is_idle, self._scheduler.open_waits(), list(self._parts.live)
        return seal(state, "the list of waits")

    def _wait(self, id: str) -> RawValue:
        return seal((self._scheduler.asked.get(id), self._scheduler.answers.get(id)), "the wait")

    def _answer(self, reply: RawValue) -> RawValue:
        return seal(self._scheduler.keep(*unseal(reply)), "the answer")


def _less(now: Spend, before: Spend) -> Spend:
    usage = Usage(*map(sub, astuple(now.usage), astuple(before.usage)))
    cost = None if now.cost is None or before.cost is None else now.cost - before.cost
    return Spend(now.calls - before.calls, 0, usage, cost)
