"""All that a chat holds: its messages, and beside them what only the library reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from agentic.chat.messages import Message
from agentic.contracts import Document, Media
from agentic.contracts.showing import sendable_text

# A message with no role is an item of OpenAI's. Besides calls, these are what its side writes.
_OWN_ITEMS = (
    *("reasoning", "compaction", "mcp_list_tools", "program", "program_output"),
    *("tool_search_output", "shell_call_output", "clock_call_output"),
    *("current_time_reminder", "reasoning_deadline"),
)
_CLIENTS_PARTS = (
    *("tool_result", "search_result", "tool_addition", "tool_removal"),
    *("image", "image_url", "document", "document_url", "file"),
)


@dataclass(frozen=True)
class Native:
    """An assistant's message as its provider wrote it, signed parts and all."""

    binding: str
    """A hash of the model, instruction and tools that it was written under."""
    text: str
    """A JSON array. Kept as text, no database can reorder what a signature covers."""

    @cached_property
    def items(self) -> list[Any]:
        """The provider's messages. They are shared, so copy one to change it."""
        items: list[Any] = from_json(self.text)
        return items

    @classmethod
    def of(cls, binding: str, raw: object) -> "Native | None":
        """What to keep of a turn's `raw`: nothing, unless all of it is the model's own output."""
        items = list(_objects_in(raw)) if binding else []
        if not (items and all(map(is_models_output, items))):
            return None
        return cls(binding, to_json(items).decode())


class Log(NamedTuple):
    """The contents of a `Chat`."""

    messages: tuple[Message, ...] = ()
    natives: tuple[Native | None, ...] = ()
    """One for each message."""
    extra_tokens: int = 0
    """How many more tokens a provider last counted than were estimated."""

    def plus(self, *messages: Message) -> "Log":
        """This log, and then `messages`, which have no native forms."""
        natives = self.natives + (None,) * len(messages)
        return Log(self.messages + messages, natives, self.extra_tokens)

    def digest(self) -> str:
        """A hash of the messages and their native forms."""
        facts = [
            (
                *(message.role, message.text, message.call_id, message.failed),
                [(call.id, call.name, call.arguments) for call in message.calls],
                list(map(_identity, message.media)),
                native and native.text,
            )
            for message, native in zip(self.messages, self.natives, strict=True)
        ]
        return sha256(to_json(facts)).hexdigest()[:32]


def is_models_output(item: Any) -> bool:
    """Whether a provider's message is one that a model writes, and no user, system or tool."""
    if item.__class__ is not dict or item.get("role", "assistant") != "assistant":
        return False
    kind = str(item.get("type", "message"))
    is_item = kind in _OWN_ITEMS or kind.endswith("_call")
    if not ("role" in item if kind == "message" else is_item) or item.get("execution") == "client":
        return False
    parts = (str(part.get("type")) for part in _objects_in(item.get("content")))
    return not any(part in _CLIENTS_PARTS or part.startswith("input_") for part in parts)


def _objects_in(raw: Any) -> Iterator[Any]:
    """The objects in nested lists. A `Fallback` wraps its member's list in one of its own."""
    if raw.__class__ is dict:
        yield raw
    elif raw.__class__ is list:
        for part in raw:
            yield from _objects_in(part)


def _identity(medium: Media) -> tuple[str, ...]:
    content = sha256(medium.data or (medium.url or "").encode(errors="replace")).hexdigest()
    if isinstance(medium, Document):  # As it is loaded, whatever its subclass.
        return "Document", medium.media_type, sendable_text(medium.name), content
    return "Image", medium.media_type, "", content
