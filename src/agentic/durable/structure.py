"""Looking into values whose types are erased: to copy, compare or recognise them."""

import copy
import json
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, time
from enum import Enum
from functools import cached_property
from hashlib import blake2b
from pathlib import PurePath
from types import NoneType
from typing import Any, cast
from uuid import UUID

from pydantic import BaseModel

from agentic.contracts.faults import SECRETS
from agentic.contracts.foreign import converter_of, is_row, plain_value
from agentic.errors import DurableError

SCALARS = frozenset((NoneType, bool, int, float, str))

_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

# Every walk here is over values of any type at all, hence `Any`.


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields that make a dataclass or a pydantic model equal to another."""
    if isinstance(value, BaseModel):
        declared = {name: getattr(value, name, None) for name in type(value).model_fields}
        return declared | (value.__pydantic_extra__ or {}) | (value.__pydantic_private__ or {})
    if is_dataclass(value) and not isinstance(value, type):
        return {f.name: getattr(value, f.name, None) for f in fields(value) if f.compare}
    return None


def attributes_of(value: object) -> dict[str, Any]:
    """What an object holds in its `__dict__` and its slots, but for what it merely caches."""
    state = object.__getstate__(value)
    loose, slots = cast(Any, state if type(state) is tuple else (state, None))
    held: dict[str, Any] = {**(loose or {}), **(slots or {})}
    held.pop("__orig_class__", None)
    cls = type(value)
    return {k: v for k, v in held.items() if not isinstance(getattr(cls, k, 0), cached_property)}


def copy_of(value: Any, made: dict[int, Any]) -> Any:
    """`value` with new containers and records. Anything else in it, such as a client, is shared."""
    cls: Any = value.__class__
    if cls in SCALARS or issubclass(cls, Enum | BaseException):
        return value
    if id(value) in made:
        return made[id(value)]
    if cls is tuple or (tuple in cls.__mro__ and hasattr(cls, "_fields")):
        return getattr(cls, "_make", tuple)([copy_of(item, made) for item in value])
    is_record = BaseModel in cls.__mro__ or hasattr(cls, "__dataclass_fields__")
    if not (is_record or issubclass(cls, list | deque | dict | set | bytearray)):
        return value
    clone = made[id(value)] = copy.copy(value)
    if is_record:
        for name, item in attributes_of(value).items():
            object.__setattr__(clone, name, copy_of(item, made))
    elif dict in cls.__mro__:
        for key, item in value.items():
            clone[key] = copy_of(item, made)
    elif cls in (list, deque):
        clone.clear()
        clone.extend([copy_of(item, made) for item in value])
    return clone


def difference(one: Any, other: Any) -> tuple[str | int, ...] | None:
    """The path to the first place where two values differ, or `None` if they are equal."""
    if converter_of(one.__class__) and not is_row(one.__class__):
        one, other = plain_value(one), plain_value(other)
    with suppress(TypeError, ValueError):  # An array or pandas' `NA` inside is neither.
        if one == other or (one != one and other != other):  # A NaN is as good as another.
            return None
    left, right = _parts(one), _parts(other)
    if left is None or right is None or type(one) is not type(other):
        return ()
    for name in left | right:
        inner = difference(left[name], right[name]) if name in left and name in right else ()
        if inner is not None:
            return (name if isinstance(name, int) else str(name), *inner)
    return None


def fingerprint(*values: object) -> str:
    """A digest of `values` that every process agrees on, whatever its hash seed or `__main__`."""
    try:
        text = _to_json([_outline(value, set()) for value in values])
    except RecursionError:
        raise DurableError("the step's input nests too deeply to be journalled") from None
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(cast(Mapping[object, object], value))
    if isinstance(value, list | tuple):
        return dict(enumerate(cast(Sequence[Any], value)))
    named = fields_of(value)
    has_no_equality = value.__class__.__eq__ is object.__eq__ and not isinstance(value, Enum)
    return (attributes_of(value) or None) if named is None and has_no_equality else named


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
        return sorted(_to_json(_outline(item, around)) for item in items)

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
