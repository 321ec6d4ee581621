"""The worker's side of a model call or an act."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple
from math import inf
from typing import Any, assert_never

from temporalio import activity
from temporalio.client import WorkflowQueryFailedError
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from agentic.chat.chat import log_of
from agentic.chat.log import Log
from agentic.durable.effects import Effect, ask_model, call_act, dump_model_reply
from agentic.durable.journal.drafts import load_brief
from agentic.durable.runs import summary_of
from agentic.durable.steps import Mismatch, indices_in
from agentic.durable.temporal.drafts import decoded, goes_on
from agentic.durable.temporal.heartbeats import beat
from agentic.durable.temporal.lookups import look_up
from agentic.durable.temporal.payloads import (
    REFUSED,
    from_payload,
    given_in,
    pack_error,
    to_payload,
)
from agentic.durable.temporal.versions import Version
from agentic.durable.temporal.visits import Outcome, Visit
from agentic.errors import DurableError, FatalError
from agentic.flow import nodes
from agentic.runtime.address import Address
from agentic.runtime.cancellation import drop_deferred_cancel, wait_shielded
from agentic.runtime.live import Live
from agentic.runtime.messages import Conversation, Judgement, Turn
from agentic.stored.typed_values import store
from agentic.stored.values import unpack

_YEAR = 365 * 86_400


class Activities:
    """Does whichever step of one flow it is asked to, so each activity has its step's name.

    `live_for` gives the models and the dependencies of a run, from its workflow's id and its seed.
    """

    def __init__(self, version: Version, live_for: Callable[[str, str], Awaitable[Live]]) -> None:
        self._version, self._live_for = version, live_for

    @activity.defn(dynamic=True)
    async def perform(self, arguments: Sequence[RawValue]) -> RawValue:
        """A step's failure is this activity's result, so Temporal retries only what was cut off."""
        params = from_payload(arguments[0])
        end = params.get("deadline")
        left = inf if end is None else end - activity.info().started_time.timestamp()
        due = asyncio.get_running_loop().time() + left
        beating = asyncio.create_task(beat(inf if params.get("ends_itself") else left))
        try:
            visit, live = await self._prepared(params)
            if params.get("ends_itself"):
                return await self._by_deadline(visit, live, params, due)
            return await self._outcome(visit, live, params)
        finally:
            beating.cancel()

    async def _prepared(self, params: dict[str, Any]) -> tuple[Visit, Live]:
        """If this raises, the step is offered again, perhaps to a worker with the right code."""
        try:
            visit = await (self._visit(params) if "facts" in params else self._released(params))
            root = params.get("root") or str(activity.info().workflow_id)
            return visit, await self._live_for(root, params["seed"])
        except WorkflowQueryFailedError as error:
            if Mismatch.OPENING not in error.message:
                raise
            raise ApplicationError(error.message, type=REFUSED) from None
        except FatalError as error:
            raise ApplicationError(summary_of(error), type=REFUSED) from error

    async def _visit(self, params: dict[str, Any]) -> Visit:
        place, indices, given, brief = params["place"], params["indices"], None, ""
        if params["version"] != self._version.digest or "given" not in params:
            _, place, indices, given, brief = await look_up(
                params["number"], params["facts"], self._version.digest
            )
        return self._visit_to(place, indices, given or unpack(params["given"]), brief)

    async def _released(self, params: dict[str, Any]) -> Visit:
        """The visit of an activity that 0.1.0 scheduled. `params` gains what it lacks."""
        place, digest = tuple(params["place"]), params["digest"]
        step = self._version.steps.expect(place, params["identity"], params["step"])
        visit = self._visit_to(place, params["indices"], unpack(given_in(params)), "")
        params["key"] = Effect(step, visit.at, None, digest).key(params["seed"])
        params["facts"] = params["step"], digest
        params["root"] = _root_of(str(activity.info().workflow_id))
        return visit

    def _visit_to(self, place: Any, indices: Any, given: Any, brief: str) -> Visit:
        step = self._version.steps.by_place[tuple(place)]
        request: object
        match node := step.node:
            case nodes.Draft():
                is_edited = brief not in ("", self._version.described[step.site.place].brief)
                asked = load_brief(brief, node.brief) if is_edited else node.brief
                earlier = log_of(given[2]) if len(given) > 2 else Log()
                request = Conversation(asked, given[0], given[1], None, step.site.names, earlier)
            case nodes.Judge():
                request = Judgement(node.questions.asked, given, step.site.names)
            case nodes.Act() | nodes.WaitFor():
                request = given
            case _:
                assert_never(node)
        return Visit(0, step, Address(step.site, indices_in(indices)), request)

    async def _by_deadline(
        self, visit: Visit, live: Live, params: dict[str, Any], due: float
    ) -> RawValue:
        """Do an act that ends by itself when a timeout is due, unless a crash has cut it off.

        Then it may have had its effect, so it runs to its end, within the timeouts on its work.
        """
        now = asyncio.get_running_loop().time()
        if activity.info().attempt > 1:
            due = max(due, now + (params["seconds"] or inf))
        if due > now:
            work, ended = asyncio.create_task(self._outcome(visit, live, params)), asyncio.Event()
            work.add_done_callback(lambda _: ended.set())
            timer = asyncio.get_running_loop().call_at(min(due, now + _YEAR), work.cancel)
            cancellation = await wait_shielded(ended, work.cancel)
            timer.cancel()
            if not work.cancelled():
                return work.result()
            if cancellation:
                raise cancellation
        return _payload_of(Outcome("cancelled", "", params["facts"], params["key"]))

    async def _outcome(self, visit: Visit, live: Live, params: dict[str, Any]) -> RawValue:
        node, blank = visit.step.node, Outcome("result", "", params["facts"], params.get("key", ""))
        try:
            if isinstance(node, nodes.WaitFor):  # Only the question is stored. A person answers it.
                return _payload_of(blank._replace(kind="asked"))
            if isinstance(node, nodes.Act):
                result = await call_act(live, node, visit.request, visit.at, blank.key)
                return _result_payload(visit, result, blank)
            return await self._reply(visit, node, live, blank)
        except Exception as error:
            model = astuple(live.models.asked(node)) if isinstance(node, nodes.ModelStep) else None
            text = json.dumps(pack_error(error))
            return _payload_of(blank._replace(kind="raised", text=text, model=model))
        finally:
            drop_deferred_cancel()  # What finished during its cancellation counts.

    async def _reply(
        self, visit: Visit, step: nodes.ModelStep, live: Live, blank: Outcome
    ) -> RawValue:
        reply = await ask_model(live, step, visit.request, visit.at)
        outcome = blank._replace(text=dump_model_reply(reply))
        if isinstance(reply, Turn) and isinstance(step, nodes.Draft):
            values = decoded(reply, visit.request.brief, step.brief)
            begins = visit.at.indices[-1] == ("turn", 0) and goes_on(step, reply, values)
            brief = self._version.described[visit.at.site.place].brief if begins else ""
            outcome = outcome._replace(decoded=values, brief=brief)
        return _payload_of(outcome)


def _result_payload(visit: Visit, result: object, blank: Outcome) -> RawValue:
    try:
        text, _ = store(visit.step.gives, result, "its result")
        return _payload_of(blank._replace(text=text), "its result")
    except DurableError as error:
        return _payload_of(blank._replace(kind="unstored", text=str(error)))


def _payload_of(outcome: Outcome, role: str = "the step's result") -> RawValue:
    return to_payload(
        {name: part for name, part in outcome._asdict().items() if part} | {"text": outcome.text},
        role,
    )


def _root_of(workflow: str) -> str:
    """A child's id starts with its path and an `@`, which no queue's name holds."""
    path, at, root = workflow.partition("@")
    return root if at and "/" not in path else workflow
