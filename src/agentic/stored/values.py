"""Values as JSON and back, each tagged with its own class, so that nothing about it is lost.

Only data is rebuilt: containers, enums, records, exceptions and what has a contract. A class must
be loaded already, and no function that the JSON names is ever called.
"""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import partial
from math import isfinite
from typing import Any, cast

from pydantic import BaseModel

from agentic._pydantic import classes
from agentic.contracts import Json
from agentic.contracts.faults import SECRETS, InvalidValue
from agentic.contracts.fields import is_named_tuple, is_record
from agentic.contracts.foreign import converter_of
from agentic.contracts.typeforms import per_class
from agentic.errors import ContractError, DurableError
from agentic.stored import containers
from agentic.stored.by_contract import contract_of, dump_checked
from agentic.stored.class_names import find_class, name_of
from agentic.stored.comparing import attributes_of
from agentic.stored.containers import COLLECTIONS, MAPPINGS
from agentic.stored.exceptions import ExceptionState, UnstoredField, rebuilt, state_of
from agentic.stored.leaves import LEAF_READERS, pack_leaf
from agentic.stored.records import built, completed, defaults_of, held_by

_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_INT = 2000
"""In bits. Python can be set to refuse a decimal integer of more than 640 digits."""

_is_record = per_class(is_record)

# Every walk here is over values of any type at all, hence `Any`.


class NoStoredForm(InvalidValue):
    """A value's own class doesn't say how to store it, though a type around it may."""


def pack(value: object, role: str) -> Json:
    """`value` as JSON data, or a `DurableError` that names the field which can't be stored."""
    try:
        return _pack(value)
    except InvalidValue as invalid:
        place = invalid.at(type(value).__name__)
        raise DurableError(f"{role} can't be stored: {place}") from invalid
    except RecursionError:
        raise DurableError(f"{role} can't be stored: it holds itself, or nests deeply") from None


def pack_error_briefly(error: Exception, most: int) -> Json:
    """`error` as `pack` gives it, without the arguments and fields of over `most` characters."""
    state = state_of(error)
    return _error(state._replace(message=state.message[:most]), most)


def unpack(data: Any) -> Any:
    """The value that `pack` gave `data` for. A field that is new since then has its default."""
    return _READER.read(data)


def unpack_error(data: Any, among: tuple[type[Exception], ...]) -> Exception | None:
    """The exception that `pack` gave `data` for, if its class derives from one of `among`."""
    return _READER.error(data, among)


def _pack(value: Any) -> Json:
    cls: type = value.__class__
    if (
        (cls is str and (value.isascii() or not _SURROGATE.search(value)))
        or (cls is int and value.bit_length() < _LONGEST_INT)
        or (cls is float and isfinite(value))
        or cls is bool
        or value is None
    ):
        return cast(Json, value)
    return _packer(cls)(value)


@per_class
def _packer(cls: type[object]) -> Callable[[Any], Json]:
    """What packs instances of `cls`."""
    if cls is list:
        return _items
    if COLLECTIONS.get(cls.__name__) is cls:
        return _collection
    if MAPPINGS.get(cls.__name__) is cls:
        return _mapping
    if issubclass(cls, Exception):
        return lambda error: _error(state_of(error))
    if issubclass(cls, Enum):
        return _member
    if is_record(cls):
        return lambda record: {"class": name_of(cls), **_record(record, cls)}
    if convert := converter_of(cls):  # A driver's row or a pandas column is its plain value.
        return lambda value: pack_leaf(value) or _pack(convert(value))
    return lambda value: pack_leaf(value) or {"class": name_of(cls), **_other(value, cls)}


def _member(member: Enum) -> Json:
    try:
        return {"class": name_of(type(member)), "member": _pack(member.value)}
    except NoStoredForm:
        return {"class": name_of(type(member)), "name": member.name}


def _collection(value: Any) -> Json:
    bound = {"maxlen": value.maxlen} if value.__class__ is deque else {}
    return {"collection": value.__class__.__name__, "items": _items(value), **bound}


def _mapping(value: Any) -> Json:
    pairs = [[_pack(key), _part(key, item)] for key, item in value.items()]
    factory = _factory(value.default_factory) if value.__class__ is defaultdict else {}
    return {"mapping": value.__class__.__name__, "items": pairs, **factory}


def _factory(factory: Any) -> dict[str, Json]:
    if factory is None:
        return {}
    if containers.is_factory(factory):
        return {"factory": name_of(factory)}
    if isinstance(factory, _Constant) or containers.is_constant(factory):
        return {"default": _pack(factory())}
    raise InvalidValue(
        "a defaultdict's factory is code, which isn't stored: "
        "give it a class such as `list`, or a lambda that gives a constant, or use `dict(...)`"
    )


class _Constant(partial[object]):
    """Stands for a factory that always makes the same value."""


def _record(value: Any, cls: type) -> dict[str, Json]:
    try:
        held = held_by(value)
        state: dict[str, Json] = {"fields": _fields(held)}
        if absent := defaults_of(cls).keys() - held.keys():
            state["absent"] = sorted(absent)
        if isinstance(value, BaseModel):
            _, given, extra, private = classes.state_of(value)
            if given != held.keys():
                state["set"] = sorted(given)
            if extra is not None or private is not None:
                state |= {"extra": _pack(extra), "private": _pack(private)}
    except NoStoredForm:
        with suppress(ContractError, InvalidValue):  # Its class may say how to store that field.
            return _by_contract(value, cls)
        raise
    return state


def _by_contract(value: object, cls: type) -> dict[str, Json]:
    if not isinstance(value, BaseModel):
        return {"json": dump_checked(contract_of(cls), value)}
    # A contract writes every field, so which of them were set is kept beside it.
    whole = value.model_copy()
    whole.model_fields_set.update(defaults_of(cls))
    return {"json": dump_checked(contract_of(cls), whole), "set": sorted(value.model_fields_set)}


def _other(value: Any, cls: type) -> dict[str, Json]:
    if issubclass(cls, SECRETS):
        return {"secret": _pack(value.get_secret_value())}
    if issubclass(cls, containers.WRAPPERS):
        return {"attributes": _fields(attributes_of(value))}
    if base := containers.base_of(cls):
        with suppress(TypeError, NoStoredForm):  # A class written in C can't be made this way.
            contents = containers.as_base(value, base)
            containers.as_subclass(cls, contents)
            return {"base": _pack(contents), "attributes": _fields(attributes_of(value))}
    try:
        return _by_contract(value, cls)
    except (ContractError, InvalidValue):
        raise NoStoredForm(
            f"a {cls.__name__} would not come back equal; use a dataclass or a pydantic model, "
            "or give the class a `__contract__` classmethod"
        ) from None


def _error(state: ExceptionState, most: int | None = None) -> Json:
    def kept(name: str, value: object) -> Json:
        # A failure must be handled even if it carries a socket or a response.
        with suppress(InvalidValue, RecursionError):
            packed = _pack(value)
            if most is None or len(json.dumps(packed)) <= most:
                return packed
        return {"lost": f"{state.lineage[0].partition(':')[2]}.{name}"}

    return {
        "raised": state.lineage,
        "message": _pack(state.message),
        "args": [kept(f"args[{index}]", arg) for index, arg in enumerate(state.args)],
        "fields": {name: kept(name, value) for name, value in state.fields.items()},
    }


def _items(items: Iterable[object]) -> list[Json]:
    return [_part(index, item) for index, item in enumerate(items)]


def _fields(held: dict[str, object]) -> dict[str, Json]:
    return {name: _part(name, item) for name, item in held.items()}


def _part(step: object, value: object) -> Json:
    try:
        return _pack(value)
    except InvalidValue as invalid:
        raise invalid.under(step if type(step) is int else str(step)) from None


class Reader:
    """Makes values of packed data. `find` gives the class that a stored name now stands for."""

    def __init__(self, find: Callable[[str], type | None]) -> None:
        self._find = find

    def read(self, data: Any) -> Any:
        """The value that `pack` gave `data` for."""
        kind: type = data.__class__
        if kind is not dict:
            return [self.read(item) for item in data] if kind is list else data
        if "class" in data:
            return self._instance(self._class(data["class"]), data)
        if "mapping" in data:
            return self._mapping(MAPPINGS[data["mapping"]], data)
        if "collection" in data:
            bound = [data["maxlen"]] if "maxlen" in data else []
            return COLLECTIONS[data["collection"]](self.read(data["items"]), *bound)
        if "raised" in data:
            return self.error(data, (Exception,))
        if "lost" in data:
            return UnstoredField(data["lost"])
        name = next(iter(data), "")
        return LEAF_READERS[name](data[name]) if name in LEAF_READERS else data

    def error(self, data: Any, among: tuple[type[Exception], ...]) -> Exception | None:
        """The exception that `pack` gave `data` for, if its class derives from one of `among`."""
        message, args = self.read(data["message"]), self.read(data["args"])
        held = self._fields(data["fields"])
        return rebuilt(ExceptionState(data["raised"], message, args, held), among)

    def _class(self, name: str) -> type:
        if (cls := self._find(name)) is None:
            raise DurableError(
                f"the run holds a {name}, but no such class is loaded: import it first"
            )
        return cls

    def _fields(self, data: dict[str, Any]) -> dict[str, Any]:
        return {name: self.read(item) for name, item in data.items()}

    def _mapping(self, cls: type, data: Any) -> object:
        held = {self.read(key): self.read(item) for key, item in data["items"]}
        if cls is not defaultdict:
            return held if cls is dict else cls(held)
        if "default" in data:
            return defaultdict(_Constant(self.read, data["default"]), held)
        factory = self._class(data["factory"]) if "factory" in data else None
        if factory and not containers.is_factory(factory):
            raise DurableError(
                f"the run holds a defaultdict of {data['factory']}, which is no data"
            )
        return defaultdict(factory, held)

    def _instance(self, cls: Any, data: Any) -> object:
        if "json" in data:
            value = contract_of(cls).load(data["json"])
            if isinstance(value, BaseModel) and "set" in data:
                value.model_fields_set.intersection_update(data["set"])
            return value
        if "member" in data and issubclass(cls, Enum):
            return cls(self.read(data["member"]))
        if "name" in data and issubclass(cls, Enum):
            return cls[data["name"]]
        if "secret" in data and issubclass(cls, SECRETS):
            return cls(self.read(data["secret"]))
        if "attributes" in data:
            value = containers.as_subclass(cls, self.read(data.get("base")))
            for name, item in self._fields(data["attributes"]).items():
                object.__setattr__(value, name, item)
            return value
        if "items" in data and is_named_tuple(cls):  # As 0.1.0 stored it.
            data = {"fields": dict(zip(cls._fields, data["items"], strict=False))}
        if "fields" not in data or not _is_record(cls):
            raise DurableError(
                f"the run holds a {name_of(cls)}, which is now another kind of class"
            )
        held = self._fields(data["fields"])
        given = set(data.get("set", held))
        if held.keys() != defaults_of(cls).keys():
            held = completed(cls, held, data.get("absent", []))
        extra, private = self.read(data.get("extra")), self.read(data.get("private"))
        return built(cls, classes.ModelState(held, given, extra, private))


_READER = Reader(lambda name: find_class(name, object))
