"""A streamed reply of Chat Completions, put back together."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from agentic.providers.chat_replies import stated_usage, words
from agentic.providers.deltas import Streamed
from agentic.providers.http.failures import cut_short
from agentic.providers.http.replies import DONE
from agentic.providers.http.wire import Wire, arguments_text, record
from agentic.providers.unwrapping import AnswerFilter, ThoughtFilter

_TEXT_FIELDS = ("refusal", "reasoning", "reasoning_content")


class ChunkReader:
    """Reads one stream."""

    def __init__(self, streamed: Streamed = "output") -> None:
        self._content: list[Any] = []
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[Wire] = []
        self._calls: list[list[Wire]] = []
        self._open_calls: dict[object, list[Wire]] = {}
        self._answer = (
            ThoughtFilter() if streamed == "words" else AnswerFilter(streamed == "preamble")
        )
        self._message: Wire = {}
        self._reply: Wire = {}
        self._ending: Wire | None = None
        self._is_done = False

    def take(self, event: Wire) -> str | None:
        """More of the answer."""
        if usage := stated_usage(event):
            self._reply["usage"] = usage
        for field in "model", "system_fingerprint":
            if stated := event.get(field):
                self._reply[field] = stated
        choice: Wire = event["choices"][0] if event.get("choices") else {}
        self._is_done |= event is DONE
        if choice.get("index"):
            return ""
        if choice.get("finish_reason"):
            self._ending = choice
        delta = record(choice.get("delta"))
        for field in _TEXT_FIELDS:
            if delta.get(field) is not None:
                self._pieces[field].append(words(delta[field]))
        self._details += delta.get("reasoning_details") or ()
        if delta.get("extra_content"):
            self._message["extra_content"] = delta["extra_content"]
        for fragment in delta.get("tool_calls") or ():
            self._take_call(fragment)
        if not (content := delta.get("content")):
            return ""
        self._content.append(content)
        return self._answer.take(words(content))

    def reply(self) -> Wire:
        """The reply as it would have come unstreamed."""
        message = {field: "".join(pieces) for field, pieces in self._pieces.items()} | self._message
        message["content"] = _joined_content(self._content)
        message["reasoning_details"] = list(_joined_details(self._details))
        message["tool_calls"] = list(map(_joined_call, self._calls))
        if self._ending is None and not self._is_done:  # Some servers give no finish reason.
            raise cut_short()
        return {**self._reply, "choices": [{**(self._ending or {}), "message": message}]}

    def _take_call(self, fragment: Wire) -> None:
        index, id = fragment.get("index"), fragment.get("id")
        call = self._open_calls.get(index)
        # Some servers give every call the index 0, or none. A name then starts the next.
        is_named = bool(record(fragment.get("function")).get("name"))
        if call is None or (is_named and (id != call[0].get("id") if id else index is None)):
            call = self._open_calls[index] = []
            self._calls.append(call)
        call.append(fragment)


def _joined_call(fragments: list[Wire]) -> Wire:
    functions = [record(fragment.get("function")) for fragment in fragments]
    arguments = "".join(arguments_text(function.get("arguments") or "") for function in functions)
    function = {**_joined(functions), "arguments": arguments}
    return {**_joined(fragments), "index": None, "function": function}


def _joined_content(pieces: list[Any]) -> object:
    """Text, or parts if the model's thoughts came as such."""
    said = "".join(map(words, pieces))
    parts = (part for piece in pieces if type(piece) is not str for part in piece)
    thought = "".join(words(part["thinking"]) for part in parts if part["type"] == "thinking")
    if not thought:
        return said
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
    return [thinking, {"type": "text", "text": said}] if said else [thinking]


def _joined_details(details: list[Wire]) -> Iterator[Wire]:
    """OpenRouter's thoughts, each in one piece, since a signature covers the whole."""
    for _, run in groupby(details, lambda detail: (detail.get("type"), detail.get("index"))):
        pieces = list(run)
        if any(piece.get("data") for piece in pieces):  # What is encrypted comes whole.
            yield from pieces
        else:
            yield _joined(pieces, "text", "summary")


def _joined(pieces: list[Wire], *texts: str) -> Wire:
    """The fields of all `pieces`, with those named in `texts` run together."""
    whole = dict(pieces[0])
    for piece in pieces:
        whole |= {name: value for name, value in piece.items() if value}
    for name in whole.keys() & texts:
        whole[name] = "".join(piece.get(name) or "" for piece in pieces)
    return whole
