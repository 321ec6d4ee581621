"""Looking into values whose types are erased: to copy or compare them."""

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property
from types import NoneType
from typing import Any, cast

from pydantic import BaseModel

from agentic._pydantic import classes
from agentic.contracts.fields import is_named_tuple, is_record
from agentic.contracts.foreign import converter_of, is_row, plain_value

SCALARS = frozenset((NoneType, bool, int, float, str))

_UNSEEN = ("tzinfo", "fold", "maxlen", "default_factory", "model_fields_set")


# Every walk here is over values of any type at all, hence `Any`.


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields that make a dataclass or a pydantic model equal to another."""
    if isinstance(value, BaseModel):
        declared = {name: getattr(value, name, None) for name in type(value).model_fields}
        state = classes.state_of(value)
        return declared | (state.extra or {}) | (state.private or {})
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
    if cls is tuple or is_named_tuple(cls):
        return getattr(cls, "_make", tuple)([copy_of(item, made) for item in value])
    has_fields = is_record(cls)
    if not (has_fields or issubclass(cls, list | deque | dict | set | bytearray)):
        return value
    clone = made[id(value)] = copy.copy(value)
    if has_fields:
        for name, item in attributes_of(value).items():
            object.__setattr__(clone, name, copy_of(item, made))
    elif dict in cls.__mro__:
        for key, item in value.items():
            clone[key] = copy_of(item, made)
    elif cls in (list, deque):
        clone.clear()
        clone.extend([copy_of(item, made) for item in value])
    return clone


def difference(one: Any, other: Any, *, exact: bool = False) -> tuple[str | int, ...] | None:
    """The path to the first place where two values differ, or `None` if they are equal.

    With `exact`, so must be what `==` overlooks: a zone, a bound, or which fields were set.
    """
    if converter_of(one.__class__) and not is_row(one.__class__):
        one, other = plain_value(one), plain_value(other)
    if exact and any(getattr(one, name, None) != getattr(other, name, None) for name in _UNSEEN):
        return ()
    is_equal = False
    with suppress(TypeError, ValueError):  # An array or pandas' `NA` inside is neither.
        # A NaN is as good as another.
        is_equal = bool(one == other or (one != one and other != other))
    if is_equal and not exact:
        return None
    left, right = _parts(one), _parts(other)
    if left is None or right is None or type(one) is not type(other):
        return None if is_equal and left is None else ()
    for name in left | right:
        if name not in left or name not in right:
            inner: tuple[str | int, ...] | None = ()
        else:
            inner = difference(left[name], right[name], exact=exact)
        if inner is not None:
            return (name if isinstance(name, int) else str(name), *inner)
    return None


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(cast(Mapping[object, object], value))
    if isinstance(value, list | tuple):
        return dict(enumerate(cast(Sequence[Any], value)))
    named = fields_of(value)
    has_no_equality = value.__class__.__eq__ is object.__eq__ and not isinstance(value, Enum)
    return (attributes_of(value) or None) if named is None and has_no_equality else named
