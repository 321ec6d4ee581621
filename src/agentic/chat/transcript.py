"""The part of a chat that a person is shown."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from pydantic_core import from_json

from agentic.chat.messages import Message


def transcript_of(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The user's messages and the assistant's replies to them."""
    shown: list[Message] = []
    for message, following in zip_longest(messages, messages[1:]):
        if message.role == "user":
            shown.append(message)
        elif message.role != "assistant" or message.failed or not message.text.strip():
            continue
        elif not message.structured:
            shown.append(Message("assistant", message.text) if message.calls else message)
        elif not (following and following.role == "note"):  # That was a hand-off, and no reply.
            shown.append(_in_words(message))
    return tuple(shown)


def _in_words(answer: Message) -> Message:
    """`answer` without its JSON if it is only text, as one of a `str | Refund` may be."""
    with suppress(ValueError):  # The stored text may have been edited.
        match from_json(answer.text):
            case {"value": str(words), **rest} if not rest:
                return Message("assistant", words)
            case _:
                pass
    return answer
