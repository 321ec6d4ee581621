"""A chat's stored form. What one release has written, every later one reads."""

from base64 import b64decode, b64encode
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, ValidationError, with_config
from typing_extensions import TypedDict

from agentic.chat.log import Log, Native, is_models_output
from agentic.chat.messages import Message, ToolCall, check_order
from agentic.contracts import Document, Image, Media
from agentic.contracts.faults import first_fault
from agentic.contracts.showing import sendable_text
from agentic.contracts.typeforms import adapter_of
from agentic.errors import DecodeError

FORMAT = 1

_CLOSED = ConfigDict(extra="forbid", strict=True)


@with_config(_CLOSED)
class _StoredMedium(TypedDict):
    type: Literal["image", "document"]
    media_type: str
    data: NotRequired[str]
    url: NotRequired[str]
    name: NotRequired[str]


@with_config(_CLOSED)
class _StoredCall(TypedDict):
    id: str
    name: str
    arguments: str


@with_config(_CLOSED)
class _StoredNative(TypedDict):
    binding: str
    json: str


@with_config(_CLOSED)
class _StoredMessage(TypedDict):
    role: Any  # `Message` has the better error.
    text: str
    media: NotRequired[list[_StoredMedium]]
    calls: NotRequired[list[_StoredCall]]
    call_id: NotRequired[str]
    failed: NotRequired[bool]
    structured: NotRequired[bool]
    native: NotRequired[_StoredNative]


@with_config(_CLOSED)
class _StoredChat(TypedDict):
    format: int
    messages: list[_StoredMessage]
    extra_tokens: NotRequired[Annotated[int, Field(ge=0)]]
    checksum: NotRequired[str]


def dump_chat(log: Log) -> dict[str, Any]:
    """`log` as JSON data."""
    messages = list(map(_dump_message, log.messages, log.natives))
    stored: dict[str, Any] = {"format": FORMAT, "messages": messages}
    if log.extra_tokens:
        stored["extra_tokens"] = log.extra_tokens
    if any(log.natives):
        stored["checksum"] = log.digest()
    return stored


def load_chat(data: Any) -> Log:
    """The log that `dump_chat` gave `data` for, or a `DecodeError` that says what is wrong."""
    _check_format(data)
    try:
        stored: _StoredChat = adapter_of(_StoredChat).validate_python(data)
    except ValidationError as error:
        raise DecodeError(f"the chat is damaged: {first_fault(error)}") from None
    messages: list[Message] = []
    natives: list[Native | None] = []
    with _damage():
        for each in stored["messages"]:
            try:
                messages.append(_load_message(each))
                natives.append(_load_native(each))
            except ValueError as error:
                raise DecodeError(f"message {len(natives) + 1}: {error}") from None
        check_order(messages)
    log = Log(tuple(messages), tuple(natives), stored.get("extra_tokens", 0))
    if any(natives) and stored.get("checksum") != log.digest():
        return Log().plus(*messages)  # It was edited, so its native forms say something else.
    return log


def _check_format(data: Any) -> None:
    version = data.get("format") if data.__class__ is dict else None
    if type(version) is not int or version < 1:
        raise DecodeError(
            "this is no chat that `Chat.to_json` wrote. For a list of messages from elsewhere, "
            "use `Chat.from_messages`"
        )
    if version > FORMAT:
        raise DecodeError(f"the chat has format {version}, from a later release: upgrade agentic")


@contextmanager
def _damage() -> Generator[None]:
    try:
        yield
    except DecodeError as error:
        raise DecodeError(f"the chat is damaged: {error}") from None


def _dump_message(message: Message, native: Native | None) -> dict[str, object]:
    stored: dict[str, object] = {"role": message.role, "text": message.text}
    if message.media:
        stored["media"] = list(map(_dump_medium, message.media))
    if message.calls:
        calls = message.calls
        stored["calls"] = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in calls]
    if message.call_id:
        stored["call_id"] = message.call_id
    if message.failed:
        stored["failed"] = True
    if message.structured:
        stored["structured"] = True
    if native:
        stored["native"] = {"binding": native.binding, "json": native.text}
    return stored


def _load_message(stored: _StoredMessage) -> Message:
    return Message(
        stored["role"],
        stored["text"],
        media=tuple(map(_load_medium, stored.get("media", ()))),
        calls=tuple(ToolCall(**call) for call in stored.get("calls", ())),
        call_id=stored.get("call_id", ""),
        failed=stored.get("failed", False),
        structured=stored.get("structured", False),
    )


def _load_native(stored: _StoredMessage) -> Native | None:
    if "native" not in stored:
        return None
    native = Native(stored["native"]["binding"], stored["native"]["json"])
    items: Any = native.items
    is_list = items.__class__ is list and bool(items)
    if not (stored["role"] == "assistant" and is_list and all(map(is_models_output, items))):
        raise DecodeError("its provider's message is not a model's own output")
    return native


def _dump_medium(medium: Media) -> dict[str, str]:
    stored = {"type": "image", "media_type": medium.media_type}
    if isinstance(medium, Document):
        stored |= {"type": "document", "name": sendable_text(medium.name)}
    if medium.url:
        return stored | {"url": medium.url}
    return stored | {"data": b64encode(medium.data or b"").decode()}


def _load_medium(stored: _StoredMedium) -> Media:
    data = b64decode(stored["data"], validate=True) if "data" in stored else None
    kind, url = stored["media_type"], stored.get("url")
    if stored["type"] == "image":
        return Image(media_type=kind, data=data, url=url)
    return Document(media_type=kind, data=data, url=url, name=stored.get("name", "document"))
