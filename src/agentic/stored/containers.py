"""The standard containers, what they hold besides their items, and subclasses of built-in types."""

import builtins
from collections import (
    ChainMap,
    Counter,
    OrderedDict,
    UserDict,
    UserList,
    UserString,
    defaultdict,
    deque,
)
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import FunctionType, MappingProxyType, SimpleNamespace
from typing import Any

from agentic.contracts.fields import is_record

# These are containers of anything at all, hence `Any`.

COLLECTIONS: dict[str, type] = {cls.__name__: cls for cls in (tuple, set, frozenset, deque)}
MAPPINGS: dict[str, type] = {
    cls.__name__: cls for cls in (dict, OrderedDict, Counter, defaultdict, MappingProxyType)
}

WRAPPERS: tuple[type, ...] = (ChainMap, UserDict, UserList, UserString, SimpleNamespace)
"""All that these hold is in their attributes."""

_MUTABLE = (list, set, deque, dict, OrderedDict, Counter, defaultdict, bytearray)
_IMMUTABLE: tuple[type, ...] = (tuple, frozenset, str, bytes, int, float, Decimal)
_TIME = ("hour", "minute", "second", "microsecond", "tzinfo")
_PARTS: dict[type, tuple[str, ...]] = {
    datetime: ("year", "month", "day", *_TIME),
    date: ("year", "month", "day"),
    time: _TIME,
    timedelta: ("days", "seconds", "microseconds"),
}
_BASES = (*_MUTABLE, *_IMMUTABLE, *_PARTS)


def is_factory(cls: object) -> bool:
    """Whether `cls` makes mere data, so that a stored `defaultdict` may call it."""
    return isinstance(cls, type) and (cls in (*_BASES, bool) or is_record(cls))


def is_constant(function: object) -> bool:
    """Whether `function` can only ever make one value, as `lambda: defaultdict(int)` does."""
    if not isinstance(function, FunctionType) or function.__closure__ or function.__defaults__:
        return False
    known = vars(builtins) | function.__globals__
    return all(any(known.get(name) is cls for cls in _BASES) for name in function.__code__.co_names)


def base_of(cls: type) -> type | None:
    """The standard class from which `cls` has its contents, if any."""
    return next((base for base in cls.__mro__ if base in _BASES), None)


def as_base(value: Any, base: Any) -> object:
    """The contents of `value` in an instance of `base` itself."""
    if base is str:
        return str.__str__(value)
    return _filled(base, base, value)


def as_subclass(cls: type, contents: Any) -> object:
    """An instance of `cls` with these contents. Its own `__new__` and `__init__` don't run."""
    if contents is None and issubclass(cls, WRAPPERS):
        blank: Any = cls
        return (SimpleNamespace if SimpleNamespace in cls.__mro__ else object).__new__(blank)
    base: Any = contents.__class__
    if base not in _BASES:
        raise TypeError(f"a {cls.__name__} can't be made of a {base.__name__}")
    return _filled(cls, base, contents)


def _filled(cls: type, base: Any, source: Any) -> object:
    new, init = base.__new__, base.__init__
    kind: type = base
    if kind in _PARTS:
        fold = {"fold": source.fold} if kind in (datetime, time) else {}
        return new(cls, *(getattr(source, name) for name in _PARTS[base]), **fold)
    if kind in _IMMUTABLE:
        return new(cls, source)
    made = new(cls)
    if kind in MAPPINGS.values():
        for key, item in base.items(source):
            base.__setitem__(made, key, item)
        if base is defaultdict:
            object.__setattr__(made, "default_factory", source.default_factory)
    else:
        init(made, source, *([source.maxlen] if base is deque else []))
    return made
