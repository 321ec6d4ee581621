"""Values as a report keeps them: plain data, with the secrets that a model wouldn't see hidden."""

import json
import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, cast

from agentic._text import clip, printable
from agentic.contracts import Document, Image, Json
from agentic.contracts.declared import Declared
from agentic.contracts.faults import message_of
from agentic.contracts.hiding import Typed
from agentic.contracts.placeholders import LenientPresenter
from agentic.errors import AgenticError

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PLAIN = frozenset((int, bool, type(None)))
_SORTED = json.JSONEncoder(ensure_ascii=False, sort_keys=True)
_AS_GIVEN = json.JSONEncoder(ensure_ascii=False)
_LONGEST_KEPT, _LONGEST_ERROR = 200, 2000


def snapshot(value: object, known: Declared) -> Json:
    """`value` as it is now. What has no contract is its class and a hash."""
    is_plain = type(value) in _PLAIN or (type(value) is str and value.isascii())
    if is_plain and not known.contents.hides:
        return cast(Json, value)
    try:
        return _SnapshotPresenter().shown(Typed(value, known)).data
    except Exception:  # What it hides is unknown, and a serializer may raise anything.
        return f"<{type(value).__name__}>"


def error_text(error: Exception, *, may_leak: bool) -> str:
    """The error and its step. Another's message may quote any secret that its step was given."""
    said = message_of(error) if isinstance(error, AgenticError) or not may_leak else ""
    notes: Sequence[str] = getattr(error, "__notes__", ())
    where = next((f" ({note})" for note in notes if note.startswith("in step ")), "")
    text = f"{type(error).__name__}: {said[:_LONGEST_ERROR]}".removesuffix(": ") + where
    return text.encode(errors="backslashreplace").decode()


def canonical(data: object) -> str:
    """Text that is equal for equal data."""
    return _SORTED.encode(data)


def abridged(data: Json) -> str:
    """`canonical`, with a hash in place of the end of a long text."""
    text = canonical(data)
    return text if len(text) <= _LONGEST_KEPT else f"{text[:_LONGEST_KEPT]}… {_hash(text)}"


def as_text(data: Json) -> str:
    """`data` for people. Quotes tell `"1"` from `1`."""
    return _AS_GIVEN.encode(data)


def clipped(text: str, length: int) -> str:
    """`text` on one line of about `length` characters at most, safe for a terminal."""
    return printable(clip(text, length))


def contrasted(one: str, other: str, length: int) -> tuple[str, str]:
    """Both `clipped`, from shortly before where they first differ if that would be cut off."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    same = next(differing, min(len(one), len(other)))
    if one != other and same > length - 20 and max(len(one), len(other)) > length:
        one, other = (f"…{text[same - length // 3 :]}" for text in (one, other))
    return clipped(one, length), clipped(other, length)


class _SnapshotPresenter(LenientPresenter):
    """Adds a hash wherever two examples would otherwise look the same."""

    def show(self, value: Any, room: int) -> Any:
        if isinstance(value, Image | Document):  # A model is shown only its number.
            return f"<{type(value).__name__} {_hash(value.url or value.data or b'')}>"
        return super().show(value, room)

    def placeholder(self, value: object) -> str:
        if isinstance(value, bytes | bytearray):
            return f"<{len(value)} bytes {_hash(bytes(value))}>"
        is_bare = type(value).__repr__ is object.__repr__
        said = repr(getattr(value, "__dict__", "") if is_bare else value)
        return f"<{type(value).__name__} {_hash(_ADDRESS.sub('', said))}>"


def _hash(content: str | bytes) -> str:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return "#" + blake2b(data, digest_size=6).hexdigest()
