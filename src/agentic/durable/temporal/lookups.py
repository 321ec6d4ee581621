"""What an activity asks of its workflow, so that the history needn't hold it.

That is a draft's conversation, which would make the history grow with the square of the turns,
and the place of a step that was scheduled before a deploy.
"""

import json
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from temporalio import activity, workflow
from temporalio.common import RawValue

from agentic.chat.chat import chat_of
from agentic.durable.temporal.payloads import from_payload, to_payload
from agentic.durable.temporal.visits import Checks, Visit
from agentic.runtime.messages import Conversation, Exchange
from agentic.stored.values import pack, unpack

QUERY = "visit"
_PAGE = 1_000_000
"""The characters in one reply to a query, which the server limits as it does a payload."""


class Found(NamedTuple):
    """A visit in flight, according to the flow of this `version`."""

    version: str
    place: Any
    indices: Any
    conversation: Any
    """A draft's input, its history and its earlier messages."""
    brief: str


class InFlight:
    """The visits of one workflow that have an activity, by number."""

    def __init__(self, version: str, checks: Checks) -> None:
        self.visits: dict[int, Visit] = {}
        self._version, self._checks = version, checks
        _in_memory[workflow.info().run_id] = self

    def find(self, number: int, facts: Any) -> Found:
        """The visit that was scheduled with `facts`, or a `Mismatch` if it is now another."""
        visit = self.visits[number]
        self._checks.check(visit, facts)
        asked = visit.request
        conversation = None
        if isinstance(asked, Conversation):
            conversation = asked.input, asked.history, chat_of(asked.earlier)
        at = visit.at
        return Found(self._version, at.site.place, at.indices, conversation, visit.brief)

    def page(self, question: RawValue) -> RawValue:
        """Answer the query: a piece of what `find` gives as JSON, and the length of it all."""
        number, facts, start = from_payload(question)
        found = self.find(number, facts)
        if found.conversation:
            shown, history, earlier = found.conversation
            found = found._replace(conversation=(shown, tuple(map(_as_data, history)), earlier))
        text = json.dumps(pack(tuple(found), "the conversation"))
        return to_payload((text[start : start + _PAGE], len(text)), "the conversation")


_in_memory: WeakValueDictionary[str, InFlight] = WeakValueDictionary()


def _as_data(exchange: Exchange) -> Exchange:
    """Without the values that its texts have been decoded to."""
    turn = exchange.turn
    calls = tuple(replace(call, arguments=str(call.arguments)) for call in turn.calls)
    results = tuple(replace(r, call=call) for r, call in zip(exchange.results, calls, strict=True))
    return replace(exchange, turn=replace(turn, text=str(turn.text), calls=calls), results=results)


async def look_up(number: int, facts: Any, version: str) -> Found:
    """This activity's visit, from memory if its workflow is there, and else by a query."""
    info = activity.info()
    assert info.workflow_id and info.workflow_run_id
    here = _in_memory.get(info.workflow_run_id)
    if here and number in here.visits and (found := here.find(number, facts)).version == version:
        return found
    client: Any = activity.client()  # Its overloads are part unknown.
    handle = client.get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id)
    text, length = "", 1
    while len(text) < length:
        question = to_payload((number, facts, len(text)), "the query")
        piece, length = from_payload(await handle.query(QUERY, question, result_type=RawValue))
        text += piece
    found = Found(*unpack(json.loads(text)))
    if found.version != version:
        raise LookupError("the workflow is on a worker with another version of the flow")
    return found
