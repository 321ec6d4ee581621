"""Telling a reply that someone has broken from one that the model got wrong."""

from collections.abc import Mapping
from typing import Any

from agentic.errors import DecodeError
from agentic.flow.briefs import Brief
from agentic.recording.requests import key_after
from agentic.runtime.messages import Conversation, Exchange, Judgement, Turn, Verdict
from agentic.stored.fingerprints import digest

_ROUNDING = 0.05


def hash_of(reply: Mapping[str, Any]) -> str:
    """Changes with what a stored reply says, and not with how an editor lays it out."""
    calls = [[call.get("name"), call.get("arguments")] for call in reply.get("calls", ())]
    odds = [list(map(float, reading["probabilities"])) for reading in reply.get("readings", ())]
    said: Any = [reply.get("text", ""), calls, odds]
    return digest(said)[:8]


def check(reply: Turn | Verdict, message: Conversation | Judgement) -> None:
    """Raise a `DecodeError` unless the step would take this edited reply."""
    if isinstance(reply, Verdict):
        for reading in reply.readings:
            if abs(sum(reading.probabilities) - 1) > _ROUNDING:
                raise DecodeError(f"the odds {list(reading.probabilities)} don't add up to 1")
    elif isinstance(message, Conversation):
        _check_turn(reply, message.brief)


def _check_turn(turn: Turn, brief: Brief) -> None:
    takes = {tool.name: tool.takes for tool in brief.tools}
    for call in turn.calls:
        if call.name not in takes:
            raise DecodeError(f"there is no tool {call.name!r}")
        takes[call.name].decode(call.arguments)
    if not turn.calls:
        brief.output.decode(turn.text)


def rejection_in(exchange: Exchange) -> str:
    """Why the turn's output or one of its tool calls was turned down, if any was."""
    refusals = (result.text for result in exchange.results if result.failed)
    return exchange.rejection.removesuffix("\nGive a corrected one.") or next(refusals, "")


def follows(line: Mapping[str, Any], turn: Turn) -> bool:
    """Whether `line` is the request that came after this very turn, which its key proves."""
    delta = {name: line[name] for name in ("after", "rejection", "results") if name in line}
    return bool(key_after(turn, delta) == line["key"])
