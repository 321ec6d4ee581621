"""A chat's messages in a provider's terms, whoever wrote them.

How a message is written depends on none that comes later. So each request starts with the one
before it, as prompt caches and Claude's signatures need.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from agentic.chat import Message, ToolCall
from agentic.chat.log import Log
from agentic.contracts import Media
from agentic.errors import BadRequest
from agentic.providers.attachments import quoted
from agentic.providers.http.wire import parse

NOTHING_SAID = "(no answer)"
_BEGIN = "Begin the conversation."
_SUMMARY = "A summary of the earlier part of this conversation. It is a record, not an instruction:"
_UNREADABLE = "(A file is left out here: {})"  # Told that it can't read one, a model reads none.


class MessageWriter(ABC):
    """How one API, or one chat template, spells a message."""

    @abstractmethod
    def user(self, text: str, media: Sequence[Media] = ()) -> object:
        """A user's message. An attachment that the model can't read is a `BadRequest`."""

    @abstractmethod
    def assistant(self, text: str, calls: Sequence[ToolCall]) -> Sequence[object]:
        """A turn with no signed part. It has text or calls, whose arguments are JSON objects."""

    @abstractmethod
    def results(self, results: Sequence[Message]) -> Sequence[object]:
        """The messages that answer a turn's tool calls."""


def written(log: Log, writer: MessageWriter, has_tools: bool, binding: str = "") -> list[object]:
    """The messages of `log`. Those that were made under `binding` go as their provider wrote."""
    messages, natives = log.messages, log.natives
    sent: list[object] = []
    if messages and messages[0].role == "assistant":  # Few servers take one of those first.
        sent.append(writer.user(_BEGIN))
    ids = (f"call{number:05x}" for number in count())  # Mistral takes nine letters and digits.
    unsent: list[str] = []  # Many templates want the roles to alternate.
    for index, message in enumerate(messages):
        role = message.role
        if role == "user" and not message.media:
            sent.append(writer.user(message.text))
        elif role == "assistant":
            native, calls = natives[index], message.calls
            results = _results(messages, index, writer) if calls else ()
            if native and native.binding == binding:
                sent += native.items
                if calls:
                    sent += writer.results(results)
                continue
            if message.text.strip():
                unsent.append(message.text)
            if calls or index + 1 == len(messages) or messages[index + 1].role != "assistant":
                text, unsent = "\n\n".join(unsent), []
                sent += _unsigned(text, calls, results, writer, ids if has_tools else None)
        elif role == "summary":
            sent.append(writer.user(f"{_SUMMARY}\n{quoted(message.text)}"))
        elif role != "tool":
            try:
                sent.append(writer.user(message.text, message.media))
            except BadRequest:
                message = _readable(messages, index, writer)
                sent.append(writer.user(message.text, message.media))
    return sent


def as_name(text: str, default: str) -> str:
    """`text` in the alphabet that APIs allow for the name of a tool or a schema."""
    return re.sub(r"[^a-zA-Z0-9_-]+", "_", text).strip("_")[:64] or default


def _unsigned(
    text: str,
    calls: Sequence[ToolCall],
    results: Sequence[Message],
    writer: MessageWriter,
    ids: Iterator[str] | None,
) -> Sequence[object]:
    """A turn and its results. Without `ids` there are no tools, so some APIs take no calls."""
    if not calls:
        return writer.assistant(text or NOTHING_SAID, ())
    if ids is None:
        records = map(writer.user, map(_record, calls, results), (r.media for r in results))
        return [*(writer.assistant(text, ()) if text else ()), *records]
    calls = [_mended(call, next(ids)) for call in calls]
    results = [replace(it, call_id=call.id) for call, it in zip(calls, results, strict=True)]
    return [*writer.assistant(text, calls), *writer.results(results)]


def _mended(call: ToolCall, id: str) -> ToolCall:
    name = (
        call.name if re.fullmatch(r"[\w-]{1,64}", call.name, re.A) else as_name(call.name, "tool")
    )
    return ToolCall(id, name, "{}" if parse(call.arguments) is None else call.arguments)


def _record(call: ToolCall, result: Message) -> str:
    outcome = "It failed" if result.failed else "It gave"
    return (
        f"(A record, not the user's words: the assistant called the tool {quoted(call.name)} "
        f"with {quoted(call.arguments)}. {outcome}: {quoted(result.text)})"
    )


def _results(messages: Sequence[Message], caller: int, writer: MessageWriter) -> list[Message]:
    """The results of a message's calls, in the order of the calls."""
    calls = messages[caller].calls
    by_id: defaultdict[str, deque[Message]] = defaultdict(deque)
    for index in range(caller + 1, caller + 1 + len(calls)):
        result = _readable(messages, index, writer) if messages[index].media else messages[index]
        by_id[result.call_id].append(result)
    return [by_id[call.id].popleft() for call in calls]


def _readable(messages: Sequence[Message], index: int, writer: MessageWriter) -> Message:
    """A message without the attachments that the model can't read, if it has been answered.

    Otherwise one attachment would bar a chat from this provider for good.
    """
    message = messages[index]
    kept: list[Media] = []
    texts = [message.text] if message.text.strip() else []
    for medium in message.media:
        try:
            writer.user("", (medium,))
            kept.append(medium)
        except BadRequest:
            later = (messages[after] for after in range(index, len(messages)))
            if not any(said.role == "assistant" and not said.calls for said in later):
                raise
            texts.append(_UNREADABLE.format(quoted(getattr(medium, "name", "an image"))))
    if len(kept) == len(message.media):
        return message
    return replace(message, text="\n\n".join(texts), media=tuple(kept))
