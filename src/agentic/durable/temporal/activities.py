"""The worker's side of a model call or an act."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from temporalio import activity
from temporalio.common import RawValue

from agentic.durable.effects import Effect
from agentic.durable.packing import pack, unpack
from agentic.durable.steps import Entry, Steps
from agentic.durable.temporal.payloads import seal, unseal
from agentic.flow import nodes
from agentic.runtime.address import Address, Indices, Site
from agentic.runtime.cancellation import forgive
from agentic.runtime.messages import Conversation, Judgement
from agentic.runtime.seam import Seam

HEARTBEAT_SECONDS = 0.5


def order_for(effect: Effect, seed: str) -> RawValue:
    """What an activity needs to do `effect`. A worker has the flow, its models and their keys."""
    node, request = effect.step.site.node, effect.request
    given: object
    match node:
        case nodes.Draft():
            given = request.input, request.history
        case nodes.Judge():
            given = request.input
        case nodes.WaitFor():
            given = None
        case _:
            given = request
    order = {
        "step": str(effect.at),
        "input": pack(given, "the step's input"),
        "place": effect.at.site.place,
        "indices": effect.at.indices,
        "identity": effect.step.identity,
        "digest": effect.digest,
        "seed": seed,
    }
    return seal(order, "the step's input")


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
        order = unseal(arguments[0])
        # On a worker with other code this raises, and the step is offered again.
        step = self._steps.expect(tuple(order["place"]), order["identity"], order["step"])
        at = Address(step.site, indices_in(order["indices"]))
        effect = Effect(step, at, _request(step.site, unpack(order["input"])), order["digest"])
        beating = asyncio.create_task(_beat())
        try:
            return seal(await self._entry(effect, order["seed"]), "the step's result")
        except Exception as error:
            return seal(effect.entry("raised", json.dumps(pack(error, "the error"))), "the error")
        finally:
            beating.cancel()
            forgive()  # What finished during its cancellation counts.

    async def _entry(self, effect: Effect, seed: str) -> Entry:
        if isinstance(effect.step.site.node, nodes.WaitFor):
            return effect.entry("asked", "null")
        entry, _ = await effect.perform(self._live, seed)
        return entry


def _request(site: Site, given: Any) -> object:
    match site.node:
        case nodes.Draft(brief):
            return Conversation(brief, given[0], given[1], names=site.names)
        case nodes.Judge(questions):
            return Judgement(questions.asked, given, site.names)
        case _:
            return given


async def _beat() -> None:
    """Heartbeats tell the server that this worker lives, and bring back a cancellation."""
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
