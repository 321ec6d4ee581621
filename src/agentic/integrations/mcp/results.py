"""What an MCP tool gave, as a value that a model can read and a durable run can store."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from typing import assert_never

from mcp import types

from agentic.contracts import Document, Image, Media
from agentic.integrations.mcp.repeats import REPEATED, Repeats

# Any other kind would have the provider reject the whole request.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{256,}={0,2}")
_BASE64_VALUE = re.compile(rf'(?<!\\)"(?:data:[\w/+.-]*;base64,)?({_BASE64.pattern})"')


@dataclass(frozen=True)
class McpResult:
    """What the tool gave."""

    content: tuple[str | Image | Document, ...]
    is_error: bool = False


def result_of(reply: types.CallToolResult) -> McpResult:
    """The parts of `reply`, and then whatever its structured content adds to them."""
    encoded = {data for block in reply.content if (data := _encoded(block))}

    def once(found: re.Match[str]) -> str:
        return REPEATED if found[0] in encoded else found[0]

    parts = [_part(block) for block in reply.content]
    if encoded:
        parts = [_BASE64.sub(once, part) if isinstance(part, str) else part for part in parts]
    data = reply.structured_content
    is_empty = data is None or (data == {} and any(b.type == "text" for b in reply.content))
    if not is_empty and not (repeats := Repeats(reply.content)).cover(data):
        parts += _with_media(json.dumps(repeats.removed(data), ensure_ascii=False), parts)
    return McpResult(tuple(parts), reply.is_error)


def _encoded(block: types.ContentBlock) -> str | None:
    match block:
        case types.ImageContent() | types.AudioContent():
            return block.data
        case types.EmbeddedResource(resource=types.BlobResourceContents(blob=blob)):
            return blob
        case _:
            return None


def _with_media(text: str, given: list[str | Media]) -> list[str | Media]:
    """JSON text, and the images and PDFs taken out of it, which a model can't read as base64."""
    found: dict[str | Media, None] = {}

    def take(value: re.Match[str]) -> str:
        media_type = "application/pdf" if value[1].startswith("JVBERi0") else ""  # "%PDF-"
        if isinstance(media := _binary(value[1], media_type, "document.pdf"), str):
            return value[0]
        found[media] = None
        return json.dumps(REPEATED)

    text, known = _BASE64_VALUE.sub(take, text), set(given)
    return [text, *(media for media in found if media not in known)]


def _part(block: types.ContentBlock) -> str | Media:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _binary(block.data, block.mime_type, block.type)
        case types.ResourceLink():
            return f"A link to {block.name}: {block.uri}\n{block.description or ''}".strip()
        case types.EmbeddedResource():
            resource = block.resource
            if isinstance(resource, types.TextResourceContents):
                return f"{resource.uri}:\n{resource.text}"
            return _binary(resource.blob, resource.mime_type or "", resource.uri)
        case _:
            assert_never(block)


def _binary(encoded: str, declared: str, name: str) -> str | Media:
    media_type = declared.partition(";")[0].strip().lower()
    with suppress(ValueError):  # Broken base64, no data, or data of no known kind.
        data = b64decode(encoded)
        if media_type.startswith("text/"):
            return f"{name}:\n{data.decode()}"
        if media_type == "application/pdf":
            return Document.from_bytes(data, name=name.rpartition("/")[2])
        # Servers mislabel images, and providers check, so the bytes decide.
        if (image := Image.from_bytes(data)).media_type in _IMAGES:
            return image
    return f"[{name} ({media_type or 'of unknown type'}) is left out: it can't be shown to you]"
