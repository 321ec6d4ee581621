"""What a result's structured content adds to its content, which often says the same."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from mcp import types

REPEATED = "[given in another part of this result]"

_SHORT = len(REPEATED)
"""A value of up to this many characters is clearer in its place than a reference to it."""

_OPENINGS = (re.compile(r"\{"), re.compile(r"\["), re.compile(r"^[\[{]", re.MULTILINE))
_WRAPPERS = ("result", "content", "text", "data", "blob", "resource", "value", "output")
_LABELS = ("type", "mimeType", "uri")


class Repeats:
    """The values that the blocks of a result's content hold. They are JSON, hence `Any`."""

    def __init__(self, blocks: Sequence[types.ContentBlock]) -> None:
        self._values: Counter[Hashable] = Counter()
        self._sizes: set[int | None] = set()
        self._labels: set[str] = set()
        texts: list[str] = []
        for block in blocks:
            whole = block.model_dump(mode="json", by_alias=True, exclude_none=True)
            inner = whole.get("resource", whole)
            self._labels |= {part[key] for part in (whole, inner) for key in _LABELS if key in part}
            held = [whole, *(inner[key] for key in ("text", "data", "blob") if key in inner)]
            if "text" in inner:
                texts.append(inner["text"])
                held += _data_in(inner["text"])
            self._sizes.update(map(_size, held))
            with suppress(RecursionError):
                self._values.update({_key(value) for value in held})
        self._text = "\n".join(texts)

    def cover(self, data: Any, *, is_root: bool = True) -> bool:
        """Whether `data` is only the content again, perhaps under a name or with its labels."""
        part: Any = data
        if self._holds(part):
            return True
        if type(data) is list:
            counts = Counter(map(_key, part))
            if len(counts) < len(part) or any(type(item) is list for item in part):
                return counts <= self._values
            return bool(part) and all(self.cover(item, is_root=False) for item in part)
        if type(data) is not dict:
            return type(data) is str and self._is_quoted(data)
        rest = [(k, v) for k, v in part.items() if not (type(v) is str and v in self._labels)]
        rest = rest or list(part.items())
        if len(rest) != 1:
            return False
        [(name, value)] = rest
        # The name of a number, or of a short value further in, may be what the data has to say.
        is_wrapper = (
            name in _WRAPPERS
            or (is_root and type(value) in (str, list, dict))
            or (type(value) is str and len(value) > _SHORT)
        )
        return is_wrapper and self.cover(value, is_root=False)

    def removed(self, data: Any) -> Any:
        """`data` with a reference in place of each long part that the content holds."""
        part: Any = data
        if self._holds(part) and len(str(part)) > _SHORT:
            return REPEATED
        if type(data) is dict:
            return {name: self.removed(value) for name, value in part.items()}
        if type(data) is list:
            return [self.removed(item) for item in part]
        return REPEATED if type(data) is str and self._is_quoted(data) else part

    def _holds(self, data: object) -> bool:
        return _size(data) in self._sizes and _key(data) in self._values

    def _is_quoted(self, text: str) -> bool:
        if text.startswith("data:") and text.partition(";base64,")[2] in self._values:
            return len(text) > _SHORT
        # Only a good share of the text is searched for, so that the time stays linear.
        return len(text) > max(_SHORT, len(self._text) // 100) and text in self._text


def _data_in(text: str) -> Iterator[object]:
    """The JSON that `text` is, or that follows its first words."""
    with suppress(ValueError, RecursionError):
        yield json.loads(text)
        return
    for start in {found.start() for opening in _OPENINGS if (found := opening.search(text))}:
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start)[0]


def _size(data: Any) -> int | None:
    return len(data) if data.__class__ in (dict, list) else None


def _key(data: Any) -> Hashable:
    """Equal for equal JSON, in which 1 is 1.0 but isn't true."""
    part: Any = data
    if type(data) is dict:
        return frozenset((name, _key(value)) for name, value in part.items())
    if type(data) is list:
        return tuple(map(_key, part))
    return (bool, part) if type(data) is bool else part
