"""Hashes by which stored data is found again. Each format's is fixed, byte for byte."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from datetime import date, time
from enum import Enum
from hashlib import blake2b, sha256
from pathlib import PurePath
from typing import Any, cast
from uuid import UUID

from agentic.contracts import Json
from agentic.contracts.faults import SECRETS
from agentic.errors import DurableError
from agentic.stored.comparing import SCALARS, attributes_of, fields_of

_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


compact_json: Callable[[object], str] = json.JSONEncoder(
    separators=(",", ":"), check_circular=False
).encode


def fingerprint(*values: object) -> str:
    """A durable run's hash of `values`. Every process agrees on it, whatever its hash seed."""
    try:
        text = compact_json([_outline(value, set()) for value in values])
    except RecursionError:
        raise DurableError("the step's input nests too deeply to be journalled") from None
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _outline(value: Any, around: set[int]) -> object:
    cls: type = value.__class__
    if cls in SCALARS:
        return value
    if id(value) in around:
        return ["cycle"]
    around.add(id(value))
    outline = _contents(value, around)
    around.remove(id(value))
    # `pathlib` picks a class by the system.
    return ["Path" if isinstance(value, PurePath) else cls.__name__, outline]


def _contents(value: Any, around: set[int]) -> object:
    def unordered(items: Iterable[object]) -> list[str]:
        return sorted(compact_json(_outline(item, around)) for item in items)

    match value:
        case list() | tuple() | deque():
            return [_outline(item, around) for item in cast(Sequence[object], value)]
        case Enum():
            return value.name
        case BaseException() | UUID() | PurePath() | date() | time():
            return str(value)
        case bytes() | bytearray():
            return blake2b(value).hexdigest()
        case Mapping():
            return unordered(cast(Mapping[object, object], value).items())
        case AbstractSet():
            return unordered(cast(AbstractSet[object], value))
        case _ if issubclass(value.__class__, SECRETS):
            return _outline(value.get_secret_value(), around)
        case _ if callable(value) and hasattr(value, "__qualname__"):
            return value.__qualname__
        case _:
            held = fields_of(value)
            held = _visible(value) if held is None else held
            return {name: _outline(held[name], around) for name in sorted(held)}


def _visible(value: object) -> dict[str, Any]:
    """What tells one instance of an ordinary class from another."""
    held = attributes_of(value)
    if type(value).__repr__ is object.__repr__:
        return held
    public = {name: item for name, item in held.items() if not name.startswith("_")}
    return public or {"": _MEMORY_ADDRESS.sub("", repr(value))}


def digest(value: Json) -> str:
    """Keys aren't sorted: a model reads fields in their order, so that is part of a request."""
    return sha256(json.dumps(value).encode()).hexdigest()[:32]
