"""What a subclass of `ProviderError` adds, as JSON and back. Nothing is imported or unpickled."""

import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter

from agentic.contracts import Json
from agentic.errors import DecodeError, ProviderError

_OWN = frozenset(("message", "provider", "status", "request_id", "usage", "shares", "step"))
_CREDENTIAL = re.compile(r"key$|token$|secret|passw|authorization|cookie|credential", re.IGNORECASE)
_CONTAINERS: dict[str, Any] = {cls.__name__: cls for cls in (list, tuple, set, frozenset, dict)}
_DATA = (bytes, date, time, timedelta, Decimal, UUID, Enum, BaseModel)


def dump_attributes(error: ProviderError) -> dict[str, Json]:
    """Those that are data. Others, such as a connection, are left out."""
    stored: dict[str, Json] = {}
    for name, value in vars(error).items():
        if name not in _OWN and not name.startswith(("__", "_agentic_")):
            with suppress(Exception):  # A class of someone else's may raise anything here.
                _load(data := _dump(value, name))
                stored[name] = data
    return stored


def restore_attributes(error: ProviderError, stored: Mapping[str, Any]) -> None:
    """Undo `dump_attributes`."""
    for name, data in stored.items():
        try:
            vars(error)[name] = _load(data)
        except (ValueError, TypeError, LookupError) as problem:
            raise DecodeError(f"attributes.{name}: {problem}") from None


def _dump(value: Any, name: object = "") -> Json:
    cls: Any = value.__class__
    if cls in (str, bytes) and _CREDENTIAL.search(str(name)):
        return "**********"
    if value is None or cls in (str, int, float, bool):
        plain: Json = value
        return plain
    if cls is dict:
        return {"dict": [[_dump(key), _dump(item, key)] for key, item in value.items()]}
    if cls in _CONTAINERS.values():
        label = value[0] if cls is tuple and len(value) == 2 else name  # Such as a header.
        items = [_dump(item, label if index else name) for index, item in enumerate(value)]
        return {cls.__name__: items}
    kind = f"{cls.__module__}:{cls.__qualname__}"
    # Pydantic leaves out a record's excluded fields, and masks its secrets.
    return {kind: _dump(TypeAdapter(_find(kind)).dump_python(value, mode="json"))}


def _load(data: Any) -> object:
    if data.__class__ is not dict:
        return data
    [(kind, content)] = data.items()
    if kind == "dict":
        return {_load(key): _load(item) for key, item in content}
    if kind in _CONTAINERS:
        items: Iterable[object] = map(_load, content)
        return _CONTAINERS[kind](items)
    return TypeAdapter(_find(kind)).validate_python(_load(content))


def _find(kind: str) -> Any:
    module, _, path = kind.partition(":")
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    if not _is_data(found):
        raise LookupError(f"{kind} is no kind of data that is loaded")
    return found


def _is_data(cls: object) -> bool:
    parents: tuple[type, ...] = getattr(cls, "__mro__", ())
    return any(parent in _DATA or "__dataclass_fields__" in vars(parent) for parent in parents)
