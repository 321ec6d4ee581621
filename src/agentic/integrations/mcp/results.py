"""What an MCP tool gave, as a value that a model can read and a durable run can store."""

import json
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from typing import assert_never

from mcp import types

from agentic.contracts import Document, Image, Media

# Any other kind would have the provider reject the whole request.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True)
class McpResult:
    """What the tool gave."""

    content: tuple[str | Image | Document, ...]
    is_error: bool = False


def result_of(reply: types.CallToolResult) -> McpResult:
    """The parts of `reply`. Its structured content is used where there is no text to repeat it."""
    parts = [_part(block) for block in reply.content]
    has_text = any(isinstance(block, types.TextContent) for block in reply.content)
    if reply.structured_content is not None and not has_text:
        parts.append(json.dumps(reply.structured_content, ensure_ascii=False))
    return McpResult(tuple(parts), reply.is_error)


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
