"""A draft's conversation, which each turn's activity fetches from the workflow.

To send it with every turn would make the history grow with the square of the turns.
"""

import json
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from temporalio import activity, workflow
from temporalio.common import RawValue

from agentic.durable.effects import Effect
from agentic.durable.temporal.payloads import from_payload, to_payload
from agentic.runtime.messages import Conversation
from agentic.stored.values import pack, unpack

QUERY = "conversation"
_PAGE = 1_000_000
"""The characters in one reply to a query, which the server limits as it does a payload."""


class Conversations:
    """Those of one workflow that have a turn in flight, by the turn's address and request."""

    def __init__(self) -> None:
        self.open: dict[str, Conversation] = {}
        _in_memory[workflow.info().run_id] = self

    @contextmanager
    def during(self, effect: Effect) -> Generator[None]:
        """Have the conversation of `effect`, if it has one, at hand inside the block."""
        key = effect.at.key + effect.digest
        if isinstance(effect.request, Conversation):
            self.open[key] = effect.request
        try:
            yield
        finally:
            self.open.pop(key, None)

    def page(self, key: str, start: int) -> RawValue:
        """Answer the query: a piece of one conversation's JSON, and the length of it all."""
        conversation = self.open[key]
        text = json.dumps(pack((conversation.input, conversation.history), "the conversation"))
        return to_payload((text[start : start + _PAGE], len(text)), "the conversation")


_in_memory: WeakValueDictionary[str, Conversations] = WeakValueDictionary()


async def fetched(key: str) -> Any:
    """The input and the history of a conversation, from memory if its workflow is there."""
    info = activity.info()
    assert info.workflow_id and info.workflow_run_id
    here = _in_memory.get(info.workflow_run_id)
    if here and (conversation := here.open.get(key)):
        return conversation.input, conversation.history
    handle: Any = activity.client().get_workflow_handle(
        info.workflow_id, run_id=info.workflow_run_id
    )
    text, length = "", 1
    while len(text) < length:
        reply = await handle.query(QUERY, args=(key, len(text)), result_type=RawValue)
        piece, length = from_payload(reply)
        text += piece
    return unpack(json.loads(text))
