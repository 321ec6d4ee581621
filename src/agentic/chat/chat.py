"""`Chat`, and what `converse` gives."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, final

from pydantic_core import CoreSchema, core_schema, from_json, to_json

from agentic.chat.log import Log
from agentic.chat.messages import Message, check_order
from agentic.chat.seeding import message_of
from agentic.chat.transcript import transcript_of
from agentic.contracts import Codec, Contract, Document, Image, show
from agentic.errors import DecodeError

O = TypeVar("O", covariant=True)


@final
class Chat:
    """A conversation so far. It never changes: `say` and `converse` give a longer one.

    ```python
    said = await runtime.run(assistant, Chat().say("Hello"))
    said = await runtime.run(assistant, said.chat.say("And then?"))
    ```

    Keep it on the server. Its JSON shows every tool's result, and a forged one looks the same.
    """

    __slots__ = ("__weakref__", "_log")

    def __init__(self) -> None:
        self._log = Log()

    @staticmethod
    def from_messages(messages: Iterable[Message | Mapping[str, Any]]) -> Chat:
        """A chat of `Message`s, or of dicts in the form of OpenAI's Chat Completions."""
        read: list[Message] = []
        for message in messages:
            try:
                read.append(message if isinstance(message, Message) else message_of(message))
            except ValueError as error:
                raise DecodeError(f"message {len(read) + 1}: {error}") from None
        check_order(read)
        return chat_of(Log().plus(*read))

    @staticmethod
    def from_json(stored: str | bytes | Mapping[str, Any], /) -> Chat:
        """The chat that `to_json` wrote, as text or as a JSON column's driver has parsed it.

        A damaged one is a `DecodeError`.
        """
        if isinstance(stored, Mapping):
            return _load(dict(stored))
        text = stored.encode(errors="replace") if isinstance(stored, str) else stored
        try:
            data = from_json(bytes(memoryview(text)).removeprefix(BOM_UTF8), cache_strings="keys")
        except (ValueError, TypeError) as error:
            raise DecodeError(f"the chat is damaged: it is not JSON ({error})") from None
        return _load(data)

    def to_json(self) -> str:
        """The whole chat as text, to store. Every later release reads it."""
        return to_json(_dump(self)).decode()

    @property
    def messages(self) -> tuple[Message, ...]:
        """Everything that a model is sent, tool calls and rejected answers included."""
        return self._log.messages

    @property
    def transcript(self) -> tuple[Message, ...]:
        """What to show a person: their own messages, and the assistant's accepted answers."""
        return transcript_of(self.messages)

    def say(self, message: Contract, *attachments: Image | Document) -> Chat:
        """This chat, and then the user's `message`: text, an attachment, or a value as JSON."""
        if message is None:
            raise DecodeError("a user's message can't be None: pass text or an attachment")
        if isinstance(message, Image | Document):
            attachments = message, *attachments
            message = ""
        if not isinstance(message, str):
            shown = show(message)
            message, attachments = shown.text, (*shown.media, *attachments)
        return chat_of(self._log.plus(Message("user", message, media=attachments)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chat) and self._log == other._log

    def __hash__(self) -> int:
        return hash(self._log)

    def __repr__(self) -> str:
        return f"<Chat of {len(self.messages):,} message{'' if len(self.messages) == 1 else 's'}>"

    def __shown__(self) -> tuple[Message, ...]:
        return self.messages

    @classmethod
    def __contract__(cls) -> Codec[Chat]:
        return Codec(dict[str, Any], _load, _dump)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        # This lets a pydantic model hold a chat. The `ref` has contracts see the class within.
        return core_schema.no_info_before_validator_function(
            lambda given: given if isinstance(given, Chat) else _load(given),
            core_schema.is_instance_schema(cls),
            ref="agentic.Chat",
            json_schema_input_schema=core_schema.dict_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(
                _dump, return_schema=core_schema.dict_schema()
            ),
        )


@dataclass(frozen=True)
class Said(Generic[O]):
    """What `converse` gives: the answer, and the chat with that answer in it."""

    value: O
    chat: Chat


def log_of(chat: Chat) -> Log:
    """The contents of `chat`."""
    return chat._log  # pyright: ignore[reportPrivateUsage]


def chat_of(log: Log) -> Chat:
    """The chat of `log`, whose order has been checked."""
    chat = Chat()
    chat._log = log  # pyright: ignore[reportPrivateUsage]
    return chat


def _load(data: object) -> Chat:
    from agentic.chat.format import load_chat  # A program that stores no chat never waits for it.

    return chat_of(load_chat(data))


def _dump(chat: Chat) -> dict[str, Any]:
    from agentic.chat.format import dump_chat

    return dump_chat(log_of(chat))
