"""Keeping a conversation inside a window, by summing up its older part."""

import re
from codecs import iterdecode
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from pydantic_core import to_json

from agentic.chat import Chat, Message
from agentic.chat.chat import chat_of
from agentic.chat.log import Log
from agentic.contracts import Document, Media
from agentic.flow.briefs import Brief
from agentic.runtime.messages import Conversation, Turn

Summarise: TypeAlias = Callable[[Chat, int], Awaitable[str]]
"""Sums up one piece of the older part, given its number."""

_BYTES_PER_TOKEN = 3  # Prose has about 4, and JSON or code about 3.
_TOKENS_PER_MESSAGE = 8
_TOKENS_PER_PICTURE = 1600
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")


class Compactor:
    """Sizes one step's requests by an estimate, which the provider's own counts correct."""

    def __init__(self, brief: Brief, most: int) -> None:
        self._most, self._is_chat = most, brief.is_chat
        texts = [to_json(brief.output.schema).decode(), brief.instruction * brief.is_chat]
        texts += (f"{t.description}{to_json(t.takes.schema).decode()}" for t in brief.tools)
        texts += (given.text + answer for given, answer in brief.examples)
        self._fixed = sum(map(_tokens_in, texts))

    def corrected(self, conversation: Conversation, turn: Turn) -> Log:
        """`conversation.earlier`, with how far the estimate fell short of the count in `turn`."""
        counted = (turn.shares[-1][1] if turn.shares else turn.usage).input_tokens
        estimate = self._fixed + _size(_messages_of(conversation))
        return conversation.earlier._replace(extra_tokens=max(counted - estimate, 0))

    async def fitted(self, conversation: Conversation, summarise: Summarise) -> Conversation:
        """`conversation`, compacted if it is too long and there is enough to gain."""
        messages, extra = _messages_of(conversation), conversation.earlier.extra_tokens
        estimate = self._fixed + _size(messages)
        if estimate + extra <= self._most:
            return conversation
        most = self._most * estimate / (estimate + extra)  # In estimated tokens.
        cut = _start_of_latest(messages, most / 4)
        if messages[-1].role == "tool" and _size(messages[cut:]) > most:
            cut = len(messages)  # No request can hold these results whole.
        first, last = self._tasks(messages, cut, most / 8)
        older = [message for i, message in enumerate(messages[:cut]) if i not in (first, last)]
        if _size([message for message in older if message.role != "summary"]) < most / 8:
            return conversation
        head, task = ([] if index is None else [messages[index]] for index in (first, last))
        # The one who sums up needs to know the task, but not at any length.
        context = [message for message in head + task if _size([message]) < most / 4]
        summary: list[Message] = []
        for number, piece in enumerate(_pieces(older, most * 0.9 - _size(context))):
            text = await summarise(chat_of(Log().plus(*context, *summary, *piece)), number)
            summary = [Message("summary", text)]
        kept = [*(head if self._is_chat else ()), *summary, *task, *messages[cut:]]
        extra = extra * _size(kept) // estimate
        return replace(conversation, history=(), earlier=Log(extra_tokens=extra).plus(*kept))

    def _tasks(
        self, messages: Sequence[Message], cut: int, room: float
    ) -> tuple[int | None, int | None]:
        """Where the user's first and latest messages are, if they are before `cut` and stay."""
        asks = [index for index, message in enumerate(messages) if message.role == "user"]
        if not asks or asks[0] >= cut:
            return None, None
        if any(message.role == "summary" for message in messages[: asks[0]]):
            first = None  # Their very first has been summed up already.
        elif len(asks) == 1:
            return asks[0], None
        else:
            first = asks[0] if _size([messages[asks[0]]]) <= room else None
        return first, asks[-1] if asks[-1] < cut else None


def _messages_of(conversation: Conversation) -> list[Message]:
    messages = list(replace(conversation, history=()).log().messages)
    for past in conversation.history:
        messages += past.messages
    return messages


def _start_of_latest(messages: Sequence[Message], room: float) -> int:
    """Where the latest turns that fit in `room` start. The very last stays, whatever its size."""
    cut, size = len(messages), 0
    for index in reversed(range(len(messages))):
        size += _size([messages[index]])
        if size > room and cut < len(messages):
            break
        if _starts_a_turn(messages[index]):
            cut = index
    return cut


def _pieces(messages: Sequence[Message], room: float) -> Iterator[Sequence[Message]]:
    """`messages` in runs that fit in `room`, so that a chat many windows long can be summed up."""
    piece: list[Message] = []
    size = 0
    starts = [i for i, message in enumerate(messages) if i and _starts_a_turn(message)]
    for begins, ends in zip([0, *starts], [*starts, len(messages)], strict=True):
        turn = messages[begins:ends]
        for part in [turn] if _size(turn) <= room else _parts_of_turn(turn, int(room * 0.8)):
            if piece and size + _size(part) > room:
                yield piece
                piece, size = [], 0
            piece += part
            size += _size(part)
    yield piece


def _parts_of_turn(turn: Sequence[Message], room: int) -> Iterator[Sequence[Message]]:
    """A turn that is too long for one request. Each part of a result comes after its call."""
    calls = {call.id: call for call in turn[0].calls}
    for message in turn:
        for part in _parts(replace(message, calls=()), room):
            if call := calls.get(message.call_id):
                yield Message("assistant", calls=(call,)), part
            else:
                yield (part,)


def _parts(message: Message, room: int) -> Iterator[Message]:
    """`message` as several, each with some of its text or with one attachment."""
    if _size([message]) <= room:
        if message.text or message.role != "assistant":
            yield message
        return
    for text in _chunks(message.text.encode(), room):
        yield replace(message, text=text, media=())
    for medium in message.media:
        if isinstance(medium, Document) and medium.data and medium.media_type.startswith("text/"):
            for text in _chunks(medium.data, room):
                yield replace(message, text="", media=(replace(medium, data=text.encode()),))
        else:
            yield replace(message, text="", media=(medium,))


def _chunks(data: bytes, room: int) -> Iterator[str]:
    """The text of `data` in runs of about `room` tokens, with no character cut in two."""
    step = room * _BYTES_PER_TOKEN
    slices = (data[start : start + step] for start in range(0, len(data), step))
    return filter(str.strip, iterdecode(slices, "utf-8", "replace"))


def _starts_a_turn(message: Message) -> bool:
    return message.role in ("user", "assistant")


def _size(messages: Sequence[Message]) -> int:
    total = _TOKENS_PER_MESSAGE * len(messages)
    for message in messages:
        total += _tokens_in(message.text)
        for call in message.calls:
            total += _TOKENS_PER_MESSAGE + _tokens_in(call.name + call.arguments)
        for medium in message.media:
            total += _tokens_of(medium)
    return total


def _tokens_in(text: str) -> int:
    return len(text if text.isascii() else text.encode(errors="replace")) // _BYTES_PER_TOKEN


def _tokens_of(medium: Media) -> int:
    if not (isinstance(medium, Document) and medium.data):
        return _TOKENS_PER_PICTURE
    if medium.media_type == "application/pdf":
        return _TOKENS_PER_PICTURE * max(len(_PDF_PAGE.findall(medium.data)), 1)
    return len(medium.data) // _BYTES_PER_TOKEN
