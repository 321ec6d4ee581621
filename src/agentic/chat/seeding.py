"""Messages in the form of OpenAI's Chat Completions, which most chat products keep."""

import re
from base64 import b64decode
from collections.abc import Mapping
from typing import Any

from agentic.chat.messages import Message, ToolCall
from agentic.contracts import Document, Image, Media
from agentic.errors import DecodeError

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""The types of part that hold words, each with its key for them."""


def message_of(given: Mapping[str, Any]) -> Message:
    """`given` as a `Message`. Whatever can't be carried over is a `DecodeError`."""
    try:
        return _read(given)
    except (AttributeError, KeyError, TypeError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else "it has another form"
        raise DecodeError(
            f"expected a `Message` or a `role` and `content`, but {problem}"
        ) from None


def _read(given: Mapping[str, Any]) -> Message:
    role: Any = "system" if given["role"] == "developer" else given["role"]
    calls = [
        ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in given.get("tool_calls") or ()
    ]
    if given.get("function_call"):
        raise DecodeError(
            "a `function_call` has no id to pair it with its result: use `tool_calls`"
        )
    refusal = given.get("refusal")
    content = (given.get("content") if calls or refusal else given["content"]) or refusal or ""
    parts: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content
    texts = [part[key] for part in parts if (key := _TEXT_PARTS.get(part["type"]))]
    return Message(
        role,
        "\n\n".join(texts),
        media=tuple(_medium(part) for part in parts if part["type"] not in _TEXT_PARTS),
        calls=tuple(calls),
        call_id=given["tool_call_id"] if role == "tool" else "",
    )


def _medium(part: Mapping[str, Any]) -> Media:
    if part["type"] == "image_url":
        if inline := _DATA_URL.fullmatch(url := part["image_url"]["url"]):
            return Image.from_bytes(b64decode(inline[2]), media_type=inline[1])
        return Image.from_url(url)
    if part["type"] == "file" and (inline := _DATA_URL.fullmatch(part["file"]["file_data"])):
        name = part["file"].get("filename", "document")
        return Document.from_bytes(b64decode(inline[2]), media_type=inline[1], name=name)
    raise DecodeError(f"a part of the type {part['type']!r:.40} can't be read: pass a `Message`")
