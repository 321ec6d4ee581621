"""Noticing that Ollama has cut a prompt, which it does with HTTP 200 and can't be told not to.

It drops the oldest messages until the rest fit its window, and then tokens if they still don't.
A reply says neither how large the window is nor what was dropped. So the request is sent again
with a marker at its start, which is missing from the rendered prompt, or from the count, if it
was cut.
"""

from contextlib import suppress

from agentic.errors import BadRequest
from agentic.providers.chat_history import as_parts
from agentic.providers.chat_replies import usage_in, words
from agentic.providers.http.endpoint import Endpoint
from agentic.providers.http.wire import Wire, encode, record, text
from agentic.runtime.messages import Turn
from agentic.usage import Usage

FINGERPRINT = "fp_ollama"

_MARKER = "\n(window-check-7391)"
_LEAST_WINDOW = 256
_LEAST_ODD_WINDOW = 512
_MOST_BYTES_A_TOKEN = 6  # Prose has about 4.
_TEMPLATE_TOKENS = 64


class PromptCheck:
    """Finds out whether one server has cut a prompt."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._renders = True  # Until it shows that it can't, as an old one or a proxy may.

    async def run(self, request: Wire, counted: int) -> tuple[bool, Usage]:
        """Whether the prompt of `counted` tokens lacked part of `request`, and what that used."""
        if not counted:
            return False, Usage()
        messages: list[Wire] = request["messages"]
        droppable = _droppable(messages)
        may_be_cut = bool(droppable) or counted >= _LEAST_WINDOW
        needs_count = _fills_a_window(counted) or (may_be_cut and _is_too_few(counted, messages))
        # The count with one more message, at most: no token is less than a byte.
        sizes = (len(encode(each)) + _TEMPLATE_TOKENS for each in droppable)
        reach = counted + max(sizes, default=0)
        round_window = min(-(-counted // step) * step for step in (500, 512))
        is_suspect = needs_count or reach > round_window
        if self._renders and not needs_count and (is_suspect or reach > _LEAST_ODD_WINDOW):
            with suppress(BadRequest):
                found = await self._probe(request, render=True)
                if found.text:
                    return _MARKER.strip() not in found.text, found.usage
                self._renders = False
                return is_suspect and found.usage.input_tokens == counted, found.usage
            self._renders = False
        if not is_suspect:
            return False, Usage()
        # A marker that is read changes the count, even one that leaves out what a cache held.
        found = await self._probe(request, render=False)
        return found.usage.input_tokens == counted, found.usage

    async def _probe(self, request: Wire, *, render: bool) -> Turn:
        probe = {name: value for name, value in request.items() if not name.startswith("stream")}
        probe |= {"messages": _marked(request["messages"], apart=render), "max_tokens": 1}
        if render:
            probe["_debug_render_only"] = True  # It runs no model, and leaves the cache alone.
        return await self._endpoint.call(probe, _read_probe)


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


def _marked(messages: list[Wire], *, apart: bool) -> list[Wire]:
    """A marker `apart` is the oldest message, so it is dropped unless all the rest fit."""
    first = next(index for index, message in enumerate(messages) if message["role"] == "user")
    content = messages[first]["content"]
    if isinstance(content, str) and not apart:
        content += _MARKER
    else:
        content = [*as_parts(_MARKER), *as_parts(content)]
    return [*messages[:first], {"role": "user", "content": content}, *messages[first + 1 :]]
