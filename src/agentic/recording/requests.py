"""A request as a recording sees it: a key, and the same facts in a form that people read."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from agentic.chat.log import Log
from agentic.contracts import Json, Shown
from agentic.flow.nodes import ModelStep
from agentic.runtime.messages import Conversation, Exchange, Judgement, ModelId, Turn
from agentic.stored.fingerprints import digest
from agentic.stored.identity import recorded_input, recorded_task
from agentic.stored.replies import dump_record


class SharedValue(NamedTuple):
    """Something that many calls share, so that a file spells it out once."""

    name: str
    value: Json


class Request(NamedTuple):
    """All that a model is asked, apart from which model it is."""

    key: str
    task: SharedValue
    delta: dict[str, Json]
    """The input, or for a later turn the key of the one before and what has happened since."""
    glossaries: dict[str, Json]


_tasks: WeakKeyDictionary[ModelStep, SharedValue] = WeakKeyDictionary()
# The key of the request that follows an exchange, so that no turn reads the whole history.
_keys: WeakKeyDictionary[Exchange, str] = WeakKeyDictionary()


def request_of(asked: Conversation | Judgement, step: ModelStep) -> Request:
    """What `step` is asking."""
    task = _tasks.get(step) or _tasks.setdefault(step, _named(step.kind, recorded_task(step)))
    return _request(task, asked, asked.history if isinstance(asked, Conversation) else ())


@lru_cache(256)
def named_model(model: ModelId) -> SharedValue:
    """`model`, settings and all."""
    return _named(str(model), dump_record(model))


def _request(
    task: SharedValue, asked: Conversation | Judgement, history: Sequence[Exchange]
) -> Request:
    glossaries: dict[str, Json] = {}
    if not history:
        opening = _shown("input", asked.input, glossaries)
        if isinstance(asked, Conversation) and asked.earlier.messages:
            opening["chat"] = _chat(asked.earlier)
        return Request(digest([task.name, opening]), task, opening, glossaries)
    last = history[-1]
    before = _keys.get(history[-2]) if len(history) > 1 else None
    delta: dict[str, Json] = {"after": before or _request(task, asked, history[:-1]).key}
    if last.rejection:
        delta["rejection"] = last.rejection
    if last.results:
        delta["results"] = [
            {"tool": result.call.name}
            | (
                {"rejection": result.content}
                if isinstance(result.content, str)
                else _shown("output", result.content, glossaries)
            )
            for result in last.results
        ]
    key = _keys[last] = key_after(last.turn, delta)
    return Request(key, task, delta, glossaries)


def key_after(turn: Turn, delta: Json) -> str:
    """The key of the request that tells a model what came of its `turn`."""
    calls = [dump_record(call) for call in turn.calls]
    raw = json.dumps(turn.raw, sort_keys=True)  # It may have been through an editor.
    return digest([turn.text, calls, raw, delta])


def _shown(field: str, shown: Shown, glossaries: dict[str, Json]) -> dict[str, Json]:
    name = ""
    if shown.glossary:
        name, glossaries[name] = _named("glossary", dict(shown.glossary))
    return recorded_input(field, shown, name)


def _chat(log: Log) -> str:
    """A hash, or the lines of a long chat would grow with its square."""
    # A provider's own messages come from earlier lines, which may have been through an editor.
    natives = json.dumps([native and native.items for native in log.natives], sort_keys=True)
    return f"{len(log.messages)} messages, {digest([Log().plus(*log.messages).digest(), natives])}"


def _named(kind: str, value: Json) -> SharedValue:
    return SharedValue(f"{kind}#{digest(value)[:16]}", value)
