"""Values with no declared type as JSON and back, each tagged with its own class.

Only data is rebuilt: containers, enums, records, exceptions and what has a contract. A class must
be loaded already, and no function that the JSON names is ever called.
"""

from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from types import MappingProxyType
from typing import Any, cast

from pydantic import BaseModel

from agentic._pydantic import classes
from agentic.contracts import Json
from agentic.contracts.faults import InvalidValue
from agentic.contracts.fields import is_named_tuple, is_record
from agentic.errors import ContractError, DurableError
from agentic.stored.class_names import find_class, name_of
from agentic.stored.comparing import SCALARS, attributes_of
from agentic.stored.exceptions import ExceptionState, UnstoredField, rebuilt, state_of
from agentic.stored.typed_values import plain, store

_COLLECTIONS: dict[str, type] = {cls.__name__: cls for cls in (tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, type] = {
    cls.__name__: cls for cls in (dict, OrderedDict, Counter, MappingProxyType)
}

# Every walk here is over values of any type at all, hence `Any`.


def pack(value: object, role: str) -> Json:
    """`value` as JSON data, or a `DurableError` that names the field which can't be stored."""
    try:
        return _pack(value)
    except InvalidValue as invalid:
        raise DurableError(f"{role} can't be stored: {invalid.at(type(value).__name__)}") from None
    except RecursionError:
        raise DurableError(f"{role} can't be stored: it holds itself, or nests deeply") from None


def unpack(data: Any) -> Any:
    """The value that `pack` gave `data` for."""
    match data:
        case list():
            return [unpack(item) for item in cast(list[object], data)]
        case {"class": str(name)}:
            return _instance(name, data)
        case {"mapping": str(name), "items": items}:
            return _MAPPINGS[name]({unpack(key): unpack(item) for key, item in items})
        case {"collection": str(name), "items": items}:
            return _COLLECTIONS[name](map(unpack, items))
        case {"bytes": str(text)}:
            return b64decode(text)
        case {"raised": list()}:
            return unpack_error(data, (Exception,))
        case {"lost": str(name)}:
            return UnstoredField(name)
        case _:
            return data


def unpack_error(data: Any, among: tuple[type[Exception], ...]) -> Exception | None:
    """The exception that `pack` gave `data` for, if its class derives from one of `among`."""
    held = {name: unpack(item) for name, item in data["fields"].items()}
    return rebuilt(
        ExceptionState(data["raised"], data["message"], unpack(data["args"]), held), among
    )


def _pack(value: Any) -> Json:
    cls: type = value.__class__
    if cls in SCALARS:
        return cast(Json, value)
    if cls is list:
        return _items(value)
    if cls is bytes:
        return {"bytes": b64encode(value).decode()}
    if _COLLECTIONS.get(cls.__name__) is cls:
        return {"collection": cls.__name__, "items": _items(value)}
    if _MAPPINGS.get(cls.__name__) is cls:
        pairs = [[_pack(key), _part(str(key), item)] for key, item in value.items()]
        return {"mapping": cls.__name__, "items": pairs}
    if isinstance(value, Exception):
        return _error(state_of(value))
    return {"class": name_of(cls), **_state(value, cls)}


def _state(value: Any, cls: type) -> dict[str, Json]:
    if isinstance(value, Enum):
        return {"member": _pack(value.value)}
    if is_named_tuple(cls):
        return {"items": _items(value)}
    if isinstance(value, BaseModel):
        held = classes.state_of(value)
        return {
            "fields": _fields(held.fields),
            "set": sorted(held.fields_set),
            "extra": _pack(held.extra),
            "private": _pack(held.private),
        }
    if is_dataclass(value):
        declared = {field.name: getattr(value, field.name, None) for field in fields(value)}
        derived = attributes_of(value) if hasattr(cls, "__post_init__") else {}
        return {"fields": _fields(declared | derived)}
    try:
        return {"json": store(plain(cls), value, "it")[0]}
    except (ContractError, DurableError):
        raise InvalidValue(
            f"a {cls.__name__} would not come back equal; use a dataclass or a pydantic model, "
            "or give the class a `__contract__` classmethod"
        ) from None


def _instance(name: str, data: Any) -> object:
    cls: Any = find_class(name, object)
    if cls is None:
        raise DurableError(f"the run holds a {name}, but no such class is loaded: import it first")
    if "json" in data:
        return plain(cls).load(data["json"])
    if issubclass(cls, Enum):
        return cls(unpack(data["member"]))
    if is_named_tuple(cls):
        return cls._make(unpack(data["items"]))
    if not is_record(cls):
        raise DurableError(f"the run holds a {name}, which is no longer a record")
    # The value has been through its validators once, and a second time might change it.
    value: object = object.__new__(cast(type[object], cls))
    held = {field: unpack(item) for field, item in data["fields"].items()}
    if isinstance(value, BaseModel):
        extra, private = unpack(data["extra"]), unpack(data["private"])
        classes.restore_state(value, classes.ModelState(held, set(data["set"]), extra, private))
    else:
        for field, item in held.items():
            object.__setattr__(value, field, item)
    return value


def _error(state: ExceptionState) -> Json:
    def kept(name: str, value: object) -> Json:
        # A failure must be handled even if it carries a socket or a response.
        with suppress(InvalidValue, RecursionError):
            return _pack(value)
        return {"lost": f"{state.lineage[0].partition(':')[2]}.{name}"}

    return {
        "raised": state.lineage,
        "message": state.message,
        "args": [kept(f"args[{index}]", arg) for index, arg in enumerate(state.args)],
        "fields": {name: kept(name, value) for name, value in state.fields.items()},
    }


def _items(items: Iterable[object]) -> list[Json]:
    return [_part(index, item) for index, item in enumerate(items)]


def _fields(held: dict[str, object]) -> dict[str, Json]:
    return {name: _part(name, item) for name, item in held.items()}


def _part(step: str | int, value: object) -> Json:
    try:
        return _pack(value)
    except InvalidValue as invalid:
        raise invalid.under(step) from None
