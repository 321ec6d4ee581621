"""Noticing that Ollama has cut a prompt, which it does with HTTP 200 and can't be told not to.

It drops the oldest messages until the rest fit its window, and then tokens if they still don't.
A reply says neither how large the window is nor what was dropped. So its count of the prompt only
raises a suspicion, and the same request with a marker in its first message settles that.
"""

from agentic.providers.chat_history import as_parts
from agentic.providers.chat_replies import usage_in, words
from agentic.providers.http.endpoint import Endpoint
from agentic.providers.http.wire import Wire, encode, record, text
from agentic.runtime.messages import Turn
from agentic.usage import Usage

FINGERPRINT = "fp_ollama"

_MARKER = "\n(checking the window: 7 3 9 1)"
_LEAST_WINDOW = 256
_MOST_BYTES_A_TOKEN = 6  # Prose has about 4.
_TEMPLATE_TOKENS = 64


async def check_prompt(endpoint: Endpoint, request: Wire, counted: int) -> tuple[bool, Usage]:
    """Whether the prompt of `counted` tokens lacked part of `request`, and what the check used."""
    messages: list[Wire] = request["messages"]
    droppable = _droppable(messages)
    is_too_few = (bool(droppable) or counted >= _LEAST_WINDOW) and _is_too_few(counted, messages)
    needs_count = is_too_few or _fills_a_window(counted)
    if not counted or not (needs_count or _may_lack_one(counted, droppable)):
        return False, Usage()
    probe = {name: value for name, value in request.items() if not name.startswith("stream")}
    probe |= {"messages": _marked(messages), "max_tokens": 1}
    if not needs_count:
        probe["_debug_render_only"] = True  # It runs no model, and leaves the prompt cache alone.
    found = await endpoint.call(probe, _read_probe)
    if found.text:
        return _MARKER.strip() not in found.text, found.usage
    # A marker that is read changes the count, even one that leaves out what a cache held.
    return found.usage.input_tokens == counted, found.usage


def _read_probe(reply: Wire) -> Turn:
    shown = record(reply.get("_debug_info")).get("rendered_template")
    return Turn(text(shown or ""), usage=usage_in(reply))


def _fills_a_window(counted: int) -> bool:
    """Whether it is a round number. A cut leaves the window, or half and a few tokens that stay."""
    return counted >= _LEAST_WINDOW - 1 and (counted % 100 == 0 or (counted + 1) % 256 < 4)


def _is_too_few(counted: int, messages: list[Wire]) -> bool:
    # Thoughts are left out, as a template may do.
    said = (words(message["content"]) for message in messages if message["role"] != "assistant")
    size = sum(len(each.encode()) for each in said)
    return size > max(counted, _LEAST_WINDOW) * _MOST_BYTES_A_TOKEN


def _droppable(messages: list[Wire]) -> list[Wire]:
    """All but the system's and the last. Ollama makes a message of each part."""
    kept = messages[-1] if isinstance(messages[-1]["content"], str) else None
    return [message for message in messages if message is not kept and message["role"] != "system"]


def _may_lack_one(counted: int, droppable: list[Wire]) -> bool:
    """Whether a window may lie between the count and the count with one more message."""
    window = min(-(-counted // step) * step for step in (500, 512))
    # No token is less than a byte.
    return any(counted + len(encode(each)) + _TEMPLATE_TOKENS > window for each in droppable)


def _marked(messages: list[Wire]) -> list[Wire]:
    first = next(index for index, message in enumerate(messages) if message["role"] == "user")
    content = messages[first]["content"]
    if isinstance(content, str):
        content += _MARKER
    else:
        content = [*as_parts(_MARKER), *content]
    return [*messages[:first], {"role": "user", "content": content}, *messages[first + 1 :]]
