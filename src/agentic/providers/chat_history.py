"""A conversation's messages, mended where a Chat Completions server would reject them.

It is done as they are sent, so it covers the turns of a run that an earlier release stored.
"""

from collections import deque
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from agentic.providers.history import NOTHING_SAID
from agentic.providers.http.wire import Wire

_BRIDGE = {"role": "assistant", "content": "I have the results."}


def sendable(messages: Sequence[Any], *, user_after_tool: bool) -> list[Wire]:
    """`messages` with no blank text, no call's id twice, and roles in an order that is taken."""
    sent: list[Wire] = []
    ids: set[str] = set()
    unanswered: deque[str] = deque()
    role = ""
    for message in messages:
        before, role = role, message["role"]
        match role:
            case "assistant":
                message = _filled(message)
                if made := message.get("tool_calls"):
                    calls = [_unique(call, ids) for call in made]
                    message = {**message, "tool_calls": calls}
                    unanswered = deque(call["id"] for call in calls)
            case "tool" if unanswered:
                message = {**message, "tool_call_id": unanswered.popleft()}
            case "user" if before == "tool" and not user_after_tool:
                sent.append(_BRIDGE)
            case "user" if before == "user":  # Many templates want the roles to alternate.
                message = {**message, "content": _both(sent.pop()["content"], message["content"])}
            case _:
                pass
        sent.append(message)
    return sent


def _filled(message: Wire) -> Wire:
    content = message.get("content") or ""
    kept: object
    if isinstance(content, str):
        if content.strip():
            return message
        kept = None
    else:
        kept = [part for part in content if part["type"] != "text" or part["text"].strip()]
    return {**message, "content": kept or (None if message.get("tool_calls") else NOTHING_SAID)}


def _unique(call: Wire, taken: set[str]) -> Wire:
    if call["id"] in taken:
        # Nine letters and digits, as Mistral's models require, and the same in every request.
        call = {**call, "id": sha256(f"{len(taken)} {call['id']}".encode()).hexdigest()[:9]}
    taken.add(call["id"])
    return call


def _both(first: str | list[Wire], second: str | list[Wire]) -> object:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*as_parts(first), *as_parts(second)]


def as_parts(content: str | list[Wire]) -> list[Wire]:
    """A message's content as a list of parts."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
