"""The worker's side of a model call or an act."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, assert_never

from temporalio import activity
from temporalio.common import RawValue

from agentic.durable.effects import Effect
from agentic.durable.steps import Step, Steps
from agentic.durable.temporal.conversations import fetched
from agentic.durable.temporal.heartbeats import beat
from agentic.durable.temporal.payloads import from_payload, given_in, to_payload
from agentic.flow import nodes
from agentic.runtime.address import Address, Indices
from agentic.runtime.cancellation import drop_deferred_cancel
from agentic.runtime.messages import Conversation, Judgement
from agentic.runtime.seam import Seam
from agentic.stored.values import pack, unpack


def order_for(effect: Effect, seed: str, deadline: float | None) -> RawValue:
    """What an activity needs to do `effect`. A worker has the flow, its models and their keys."""
    node, request = effect.step.node, effect.request
    given: object
    match node:
        case nodes.Draft():
            given = None if request.history else (request.input, ())
        case nodes.Judge():
            given = request.input
        case nodes.WaitFor():
            given = None
        case nodes.Act():
            given = request
        case _:
            assert_never(node)
    order = {
        "step": str(effect.at),
        "given": pack(given, "the step's input"),
        "place": effect.at.site.place,
        "indices": effect.at.indices,
        "identity": effect.step.identity,
        "digest": effect.digest,
        "seed": seed,
        "deadline": deadline,
    }
    return to_payload(order, "the step's input")


def indices_in(data: Any) -> Indices:
    """Indices that have been through JSON."""
    return tuple((kind, index) for kind, index in data)


class Activities:
    """Does whichever step of one flow it is asked to, so each activity has its step's name."""

    def __init__(self, steps: Steps, live: Seam) -> None:
        self._steps, self._live = steps, live

    @activity.defn(dynamic=True)
    async def perform(self, arguments: Sequence[RawValue]) -> RawValue:
        """A step's failure is this activity's result, so Temporal retries only what was cut off."""
        order = from_payload(arguments[0])
        # On a worker with other code this raises, and the step is offered again.
        step = self._steps.expect(tuple(order["place"]), order["identity"], order["step"])
        at = Address(step.site, indices_in(order["indices"]))
        beating = asyncio.create_task(beat(order.get("deadline")))
        try:
            given = unpack(given_in(order))
            if given is None and isinstance(step.node, nodes.Draft):
                given = await fetched(at.key + order["digest"])
            effect = Effect(step, at, _request(step, given), order["digest"])
            return await self._outcome(effect, order["seed"])
        finally:
            beating.cancel()
            drop_deferred_cancel()  # What finished during its cancellation counts.

    async def _outcome(self, effect: Effect, seed: str) -> RawValue:
        try:
            entry, _ = await effect.perform(self._live, seed)
            return to_payload(entry, "the step's result")
        except Exception as error:
            return to_payload(
                effect.entry("raised", json.dumps(pack(error, "the error"))), "the error"
            )


def _request(step: Step, given: Any) -> object:
    match step.node:
        case nodes.Draft(brief):
            return Conversation(brief, given[0], given[1], names=step.site.names)
        case nodes.Judge(questions):
            return Judgement(questions.asked, given, step.site.names)
        case nodes.Act() | nodes.WaitFor():
            return given
        case _:
            assert_never(step.node)
