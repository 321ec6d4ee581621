"""The one interpreter, run as a Temporal workflow."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, FailureError

from agentic.contracts.faults import message_of
from agentic.durable.effects import deadline
from agentic.durable.journal.results import dump_result
from agentic.durable.steps import Mismatch, indices_in, load_stored
from agentic.durable.temporal.budget import Message, SharedBudget, has_budget, spent_since
from agentic.durable.temporal.commands import outcome_of
from agentic.durable.temporal.lookups import QUERY
from agentic.durable.temporal.parts import ChildWorkflows, parent_of, workflow_id
from agentic.durable.temporal.payloads import (
    PART,
    RUN,
    from_payload,
    given_in,
    pack_error,
    to_details,
    to_payload,
)
from agentic.durable.temporal.program import programs
from agentic.durable.temporal.seam import ActivitySeam, work_limit
from agentic.runtime.address import Address
from agentic.runtime.cancellation import drop_deferred_cancel
from agentic.runtime.metering import Metered
from agentic.runtime.pool import Slot
from agentic.runtime.run import EachPart, Stack, start_run
from agentic.runtime.scheduler import Scheduler
from agentic.runtime.scope import RunSettings
from agentic.runtime.seam import Body
from agentic.stored.values import pack, unpack
from agentic.usage import Spend

_LONGEST_MESSAGE = 1000
_COMMON = ("root", "path", "seed", "limits", "takeover", "flow")


@workflow.defn(name=RUN)
class RunWorkflow:
    """A whole run."""

    @workflow.run
    async def run(self, payload: RawValue) -> RawValue:
        return await _WorkflowRun(from_payload(payload)).serve()


@workflow.defn(name=PART)
class PartWorkflow:
    """A batch of the items of one `each`."""

    @workflow.run
    async def run(self, payload: RawValue) -> RawValue:
        return await _WorkflowRun(from_payload(payload)).serve()


class _WorkflowRun(Scheduler):
    """Runs a flow or a batch, sends large lists to child workflows, and answers queries."""

    def __init__(self, params: dict[str, Any]) -> None:
        info = workflow.info()
        self._program = program = programs[info.namespace, info.task_queue]
        self._part = params.get("part")
        self._given = given_in(self._part or params)
        self._params = params = {key: params[key] for key in _COMMON if key in params}
        self._matched = program.version.matched(params.get("flow", ""))
        self._seam = seam = ActivitySeam(program.live, self._matched, params, self._part or {})
        if program.on_start:
            program.on_start(seam)
        # The limits decide the order of steps, so they are the run's and not this worker's.
        limits = unpack(params["limits"])
        if "tool_calls_per_turn" not in params["limits"]["fields"]:  # The run was started by 0.1.0.
            limits = replace(limits, tool_calls_per_turn=None)
        self._metered = Metered(seam, seam.models, limits, None)
        self._budget = None
        if self._part:
            shares = self._part.get("shares_budget")
        else:
            seam.ends_at = limits.seconds and workflow.time() + limits.seconds
            shares = has_budget(limits) and not self._matched.is_first_release
        if shares:
            self._budget = SharedBudget(self._metered, parent_of(params["path"]), self._send)
        self._parts = ChildWorkflows(seam, self._metered, self._budget, limits, params)
        self._settings = RunSettings(program.live, limits)
        self._is_idle = False
        self._signals: dict[str, asyncio.Task[None]] = {}
        self._holders: list[str] = []
        """The paths of the workflows below this one that have held an unstored result."""
        seam.unstored.on_hold = lambda: self._signal_once("", "unstored")

    async def serve(self) -> RawValue:
        sdk: Any = workflow  # It leaves the types of handlers unknown.
        sdk.set_query_handler(QUERY, self._seam.in_flight.page)
        sdk.set_signal_handler("budget", self._on_budget_signal)
        sdk.set_query_handler("state", self._state)
        sdk.set_query_handler("wait", self._wait)
        sdk.set_update_handler("answer", self._answer)
        sdk.set_update_handler("answers", self._answers)
        sdk.set_update_handler("resolve", self._resolve)
        sdk.set_signal_handler("unstored", self._note_holder)
        sdk.set_signal_handler("idle", self._parts.wake)
        work = asyncio.create_task(self._report())

        async def watch() -> None:
            await workflow.wait_condition(lambda: work.done() or bool(self._mismatch()))
            if mismatch := self._mismatch():
                # This fails the workflow's task and not the run, which the right code can resume.
                raise mismatch

        try:
            return await outcome_of(work, watch)
        finally:
            drop_deferred_cancel()

    async def run_root(self, body: Body) -> object:
        return await body()  # A result counts even if it came during a cancellation.

    def offer_items(
        self, at: Address, items: Sequence[object], slot: Slot
    ) -> Awaitable[object] | None:
        return self._parts.offer(at, items, slot)

    def on_idle(self) -> None:
        self._is_idle = True
        self._signal_once(parent_of(self._params["path"]) or "", "idle")

    def on_busy(self) -> None:
        self._is_idle = False

    async def _report(self) -> RawValue:
        try:
            stack = Stack(self._budget or self._metered, self._metered, self)
            result = await start_run(self._program.flow, self._start(), self._settings, stack)
            if not self._part and (text := dump_result(result, self._program.flow)):
                return to_payload({"stored": text}, "the result")
            return to_payload(self._reporting(result=pack(result, "the result")), "the result")
        except Mismatch as mismatch:
            await self._seam.refuse(mismatch)
        except Exception as error:
            report = to_details(self._reporting(error=pack_error(error)))
            message, kind = message_of(error)[:_LONGEST_MESSAGE], type(error).__name__
            raise ApplicationError(message, report, type=kind, non_retryable=True) from None
        except asyncio.CancelledError:
            if not self._part:
                raise
            return to_payload(self._reporting(cancelled=True), "the report")
        finally:
            drop_deferred_cancel()

    def _reporting(self, **outcome: object) -> dict[str, object]:
        if not self._part:
            return outcome
        spent = spent_since(unpack(self._part["spent"]), self._metered.spent)
        return {**outcome, "digest": self._part["digest"], "spent": pack(spent, "the spend")}

    def _start(self) -> object:
        """The run's input, or a child's batch with what its parent had spent and its deadline."""
        if not (part := self._part):
            return load_stored(self._program.takes, self._given, "the run's input")
        if (place := self._matched.each_at(part.get("anchor"), tuple(part["place"]))) is None:
            raise Mismatch(workflow.info().workflow_id, "this `each` has gone")
        self._metered.carry(unpack(part["spent"]))
        deadline.set(part["deadline"])
        work_limit.set(part.get("seconds"))
        return EachPart(place, indices_in(part["indices"]), part["first"], unpack(self._given))

    def _mismatch(self) -> Mismatch | None:
        return self._seam.mismatch(at_end=not workflow.unsafe.is_replaying())

    def _signal_once(self, path: str, name: str) -> None:
        """Tell a workflow above this one, if there is any, of this one's path."""
        if self._part and name not in self._signals:
            self._signals[name] = asyncio.create_task(
                self._signal(path, name, self._params["path"])
            )

    async def _signal(self, path: str, name: str, content: object) -> None:
        with suppress(FailureError):  # It has ended, which its parent hears of anyway.
            handle = workflow.get_external_workflow_handle(workflow_id(self._params["root"], path))
            await handle.signal(name, content)

    async def _send(self, path: str, message: Message, total: Spend) -> None:
        signal = self._params["path"], message, pack(total, "the spend")
        await self._signal(path, "budget", to_payload(signal, "the spend"))

    def _note_holder(self, path: str) -> None:
        self._holders.append(path)

    def _on_budget_signal(self, signal: RawValue) -> None:
        sender, message, total = from_payload(signal)
        if self._budget and (sender in self._parts.live or message in ("lend", "recall", "deny")):
            self._budget.receive(sender, message, unpack(total))

    def _state(self) -> RawValue:
        seam = self._seam
        if mismatch := seam.mismatch(at_end=True):
            raise mismatch
        state = self._is_idle, seam.waits.open(), list(self._parts.live)
        return to_payload((*state, seam.unstored.acts, self._holders), "the list of waits")

    def _wait(self, id: str) -> RawValue:
        waits = self._seam.waits
        return to_payload((waits.asked.get(id), waits.answers.get(id)), "the wait")

    def _answers(self, texts: RawValue) -> RawValue:
        return to_payload(self._seam.waits.keep(from_payload(texts)), "the answers")

    def _answer(self, reply: RawValue) -> RawValue:
        """One answer, as a history of 0.1.0 holds it."""
        id, text = from_payload(reply)
        return to_payload(self._seam.waits.keep({id: text}).get(id, text), "the answer")

    def _resolve(self, resolution: RawValue) -> RawValue:
        return to_payload(self._seam.unstored.resolve(*from_payload(resolution)), "the result")
