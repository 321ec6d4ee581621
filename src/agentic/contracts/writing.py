"""From a value to JSON data, by its declared type."""

import math
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from pydantic_core import MISSING, PydanticSerializationError, to_json, to_jsonable_python
from typing_extensions import is_typeddict

from agentic.contracts.compiling import compile_type
from agentic.contracts.faults import MASK, SECRETS, Misfit
from agentic.contracts.fitting import best_members
from agentic.contracts.forms import CACHED_TYPES, per_class
from agentic.contracts.layouts import is_record, layout_of
from agentic.contracts.nodes import (
    JSON_TYPES,
    Anything,
    Constants,
    Entries,
    Field,
    Fixed,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    Scalar,
    Via,
    bare,
    kind_of,
    kinds,
    name_of,
)
from agentic.contracts.scalars import scalar_base
from agentic.contracts.types import Json
from agentic.errors import ContractError, DecodeError

_ANYTHING = Anything()
_ANY_MAPPING = Entries(_ANYTHING, _ANYTHING)
_ABSENT: object = MISSING  # which a field may also hold, to say that it has no value


def keyed_by_text(node: Entries) -> bool:
    """Whether a file holds this mapping as an object, rather than as an array of entries."""
    key = bare(node.key)
    if isinstance(key, Constants):
        return len(set(map(kind_of, key.plain))) == 1
    return kinds(key) in ({"string"}, {"number"}, {"boolean"}, kinds(_ANYTHING))


def set_order(data: Any) -> tuple[int, Any]:
    """A sort key for the items of a set, which doesn't depend on their hashes."""
    if type(data) in (int, float):
        return 0, data
    return (1, data) if type(data) is str else (2, to_json(data))


def float_data(value: float) -> float | str:
    """JSON has no NaN or infinity, so they are written as text."""
    return float(value) if math.isfinite(value) else to_json(float(value)).decode()


@dataclass(frozen=True)
class Writer:
    """Checks a value's structure on the way. Bounds and validators are left to the reader."""

    wire: bool
    reveal: bool

    def data(self, node: Node, value: object, name: str) -> Json:
        try:
            data: Json = self.write(node, value)
        except Misfit as misfit:
            raise DecodeError(misfit.at(name)) from None
        except RecursionError:
            raise DecodeError(f"{name}: the value holds itself, or nests too deeply") from None
        return data

    def write(self, node: Node, value: Any) -> Any:
        node = bare(node)
        cls: type[object] = value.__class__
        if type(node) is Scalar and cls is node.cls and cls in (str, int, bool):
            return value
        if issubclass(cls, SECRETS) and not isinstance(node, OneOf):
            return self.write(node, value.get_secret_value()) if self.reveal else MASK
        match node:
            case Record():
                return self.record(node, value)
            case Scalar():
                return self.scalar(node, value)
            case Constants() if (index := node.index(value)) is not None:
                return (node.wire if self.wire else node.plain)[index]
            case Many() if issubclass(cls, Sequence | AbstractSet) and not issubclass(
                cls, str | bytes
            ):
                items = [self.under(i, node.item, item) for i, item in enumerate(value)]
                return sorted(items, key=set_order) if issubclass(cls, AbstractSet) else items
            case Fixed() if issubclass(cls, tuple | list) and len(value) == len(node.items):
                items = [self.under(i, node.items[i], item) for i, item in enumerate(value)]
                return dict(zip(node.keys, items, strict=True)) if self.wire else items
            case Entries() if issubclass(cls, Mapping):
                return self.entries(node, value)
            case OneOf():
                return self.union(node, value)
            case Via():
                return self.via(node, value)
            case Anything():
                return self.anything(value)
            case _:
                raise _misfit(node, value)

    def under(self, step: str | int, node: Node, value: object) -> Any:
        try:
            return self.write(node, value)
        except Misfit as misfit:
            raise misfit.under(step) from None

    def scalar(self, node: Scalar, value: Any) -> object:
        cls: type[object] = value.__class__
        if issubclass(cls, float | Decimal) and node.cls in (float, Decimal):
            if self.wire and not Decimal(value).is_finite():
                raise Misfit("expected a finite number")
            if node.cls is float:
                return float_data(float(value))
            return format(Decimal(str(value)), "f" if self.wire else "")
        if issubclass(cls, bytes) and node.cls is bytes:
            return self.binary(node, value)
        if cls in JSON_TYPES:
            if kind_of(value) in kinds(node) and (node.type != "integer" or cls is int):
                return value
        elif issubclass(cls, node.cls) and not (node.cls is date and issubclass(cls, datetime)):
            return to_jsonable_python(value)
        raise _misfit(node, value)

    def binary(self, node: Scalar, value: bytes) -> object:
        if node.encoding != "utf8":
            return value.hex() if node.encoding == "hex" else urlsafe_b64encode(value).decode()
        try:
            return value.decode()
        except UnicodeDecodeError:
            if self.wire:
                raise Misfit("expected bytes that are UTF-8 text") from None
            return {"base64": b64encode(value).decode()}

    def entries(self, node: Entries, value: Mapping[object, object]) -> object:
        keys = [self.under("[key]", node.key, key) for key in value]
        texts = [key if type(key) is str else to_json(key).decode() for key in keys]
        items = [self.under(t, node.value, v) for t, v in zip(texts, value.values(), strict=True)]
        if self.wire or not keyed_by_text(node):
            return [{"key": key, "value": item} for key, item in zip(keys, items, strict=True)]
        if len(set(texts)) < len(texts):
            raise Misfit("two keys are written alike, so one would be lost")
        return dict(zip(texts, items, strict=True))

    def record(self, node: Record, value: Any) -> object:
        cls: type[object] = value.__class__
        extras: Mapping[str, object]
        read: Callable[[str, object], object]
        if not is_typeddict(node.cls) and issubclass(cls, node.cls):
            layout, read = layout_of(cls), partial(getattr, value)
            extras = getattr(value, "__pydantic_extra__", None) or {}
        elif issubclass(cls, Mapping):
            layout, names = layout_of(node.cls), {k: f.name for k, f in node.fields.items()}
            extras = {k: v for k, v in value.items() if k not in names and k not in layout.slots}
            read = {names.get(key, key): item for key, item in value.items()}.get
            if extras and node.extra != "allow":
                raise Misfit("no such field", str(next(iter(extras))))
        else:
            raise _misfit(node, value)
        if not self.reveal and layout.rewritten:
            return self.anything(layout.serialize(value))
        custom = not self.reveal and layout.serialized
        own: dict[str, object] = layout.serialize(value) if custom else {}
        data: dict[str, object] = {}
        for field in node.fields.values() if self.reveal else _published(node):
            key, item = field.key, read(field.name, _ABSENT)
            if item is _ABSENT or (item is None and field.null_is_default):
                if not field.optional:
                    raise Misfit("Field required", key)
                if self.wire:
                    data[key] = None
            elif self.reveal or (slot := layout.slots.get(field.name)) is None:
                data[key] = self.under(key, field.node, item)
            elif not slot.hides(item):
                declared = _ANYTHING if field.name in own else field.node
                data[key] = self.under(key, declared, slot.veiled(own.get(field.name, item)))
        return data if self.wire or not extras else data | self.write(_ANY_MAPPING, extras)

    def union(self, node: OneOf, value: object) -> object:
        if value is None and node.nullable:
            return None
        members = node.members
        if len(members) > 1:
            members = best_members(node, value, data=False)
        if not members:
            raise _misfit(node, value)
        for member in members[:-1]:  # They differ further down than `best_members` looks.
            with suppress(Misfit):
                return self.member(node, member, value)
        return self.member(node, members[-1], value)

    def member(self, node: OneOf, member: Member, value: object) -> object:
        data = self.write(member.node, value)
        if member.boxed:
            return {node.key: member.tag, "value": data}
        if not member.tag or kind_of(data) != "object":
            return data
        return {node.key: data.get(node.key) if node.own_key else member.tag, **data}

    def via(self, node: Via, value: object) -> object:
        if node.cls and not isinstance(value, node.cls):
            raise _misfit(node, value)
        if node.cls:
            return self.write(node.inner, node.unwrap(value))
        try:
            return self.write(node.inner, node.unwrap(value))
        except (Misfit, PydanticSerializationError):
            # Its serializer is for display, and no inverse of its validator.
            return self.write(node.inner, value)

    def anything(self, value: Any) -> object:
        cls: type[object] = value.__class__
        if cls in (str, int, bool) or value is None:
            return value
        if not is_record(cls) and not hasattr(cls, "__contract__"):
            if issubclass(cls, Mapping):
                return self.entries(_ANY_MAPPING, value)
            if issubclass(cls, list | tuple | AbstractSet):
                return self.write(Many(list, _ANYTHING), value)
        try:
            return self.write(_node_of(cls), value)
        except ContractError as error:
            raise Misfit(str(error)) from None


@lru_cache(CACHED_TYPES)
def _published(node: Record) -> list[Field]:
    """A record's fields, and those that it computes, unless they would stop it from loading."""
    fields = list(node.fields.values())
    names = {field.name for field in fields}
    derived = (slot for slot in layout_of(node.cls).slots.values() if slot.name not in names)
    if node.extra == "ignore":
        fields += (Field(slot.name, slot.key, _ANYTHING, "", True) for slot in derived)
    return fields


@per_class
def _node_of(cls: type[object]) -> Node:
    return compile_type(scalar_base(cls), wire=False).node


def _misfit(node: Node, value: object) -> Misfit:
    return Misfit(f"expected {name_of(node)}, but got {type(value).__name__}")
