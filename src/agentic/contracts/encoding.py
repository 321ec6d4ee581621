"""From a value to JSON data, by its declared type."""

import math
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Container, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

from pydantic import RootModel
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python
from typing_extensions import is_typeddict

from agentic._pydantic.classes import EXTRAS
from agentic.contracts.compiler.compiling import compile_type
from agentic.contracts.declared import Declared, own_type
from agentic.contracts.faults import MASK, SECRETS, InvalidValue
from agentic.contracts.fields import is_record, layout_of
from agentic.contracts.foreign import converter_of, is_row
from agentic.contracts.graph import (
    JSON_TYPES,
    Anything,
    Constants,
    Converted,
    Entries,
    Field,
    Fixed,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    Scalar,
    bare,
    kind_of,
    kinds,
    name_of,
)
from agentic.contracts.hiding import (
    ABSENT,
    Redacted,
    Serialized,
    extras_type,
    hide,
    visible,
    wire_type,
)
from agentic.contracts.scalars import scalar_base
from agentic.contracts.sets import set_order
from agentic.contracts.typeforms import CACHED_TYPES, per_class
from agentic.contracts.types import Json
from agentic.contracts.unions import best_members
from agentic.errors import ContractError, DecodeError

_ANYTHING = Anything()
_ANY_MAPPING = Entries(_ANYTHING, _ANYTHING)


def keyed_by_text(node: Entries) -> bool:
    """Whether a file holds this mapping as an object, rather than as an array of entries."""
    key = bare(node.key)
    if isinstance(key, Constants):
        return len(set(map(kind_of, key.plain))) == 1
    return kinds(key) in ({"string"}, {"number"}, {"boolean"}, kinds(_ANYTHING))


def float_data(value: float) -> float | str:
    """JSON has no NaN or infinity, so they are written as text."""
    return float(value) if math.isfinite(value) else to_json(float(value)).decode()


@dataclass(frozen=True)
class Encoder:
    """Checks a value's structure on the way. Bounds and validators are left to the reader."""

    wire: bool
    reveal: bool

    def data(self, node: Node, value: object, name: str, known: Declared | None = None) -> Json:
        try:
            data: Json = self.write(node, hide(value, known) if known else value)
        except InvalidValue as invalid:
            raise DecodeError(invalid.at(name)) from None
        except RecursionError:
            raise DecodeError(f"{name}: the value holds itself, or nests too deeply") from None
        return data

    def write(self, node: Node, value: Any) -> Any:
        node = bare(node)
        cls: type[object] = value.__class__
        if type(node) is Scalar and cls is node.cls and cls in (str, int, bool):
            return value
        if cls is Serialized:
            return self.anything(value.data)
        if issubclass(cls, SECRETS) and not isinstance(node, OneOf):
            return self.write(node, value.get_secret_value()) if self.reveal else MASK
        if cls not in JSON_TYPES and (convert := converter_of(cls)):
            plain = convert(value)
            is_missing = plain is None and not isinstance(node, Converted)
            if is_missing or not _takes_as_it_is(node, cls):
                return self.write(node, plain)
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
            case Fixed() if (issubclass(cls, tuple | list) or is_row(cls)) and len(value) == len(
                node.items
            ):
                items = [self.under(i, node.items[i], item) for i, item in enumerate(value)]
                return dict(zip(node.keys, items, strict=True)) if self.wire else items
            case Entries() if issubclass(cls, Mapping):
                return self.entries(node, value)
            case OneOf():
                return self.union(node, value)
            case Converted():
                return self.converted(node, value)
            case Anything():
                return self.anything(value)
            case _:
                raise _wrong_type(node, value)

    def under(self, step: str | int, node: Node, value: object) -> Any:
        try:
            return self.write(node, value)
        except InvalidValue as invalid:
            raise invalid.under(step) from None

    def scalar(self, node: Scalar, value: Any) -> object:
        cls: type[object] = value.__class__
        if issubclass(cls, float | Decimal) and node.cls in (float, Decimal):
            if self.wire and not Decimal(value).is_finite():
                raise InvalidValue("expected a finite number")
            if node.cls is float:
                return float_data(float(value))
            return format(Decimal(str(value)), "f" if self.wire else "")
        if issubclass(cls, bytes) and node.cls is bytes:
            return self.binary(node, value)
        if cls in JSON_TYPES:
            if kind_of(value) in kinds(node) and (node.type != "integer" or cls is int):
                return value
        elif issubclass(cls, node.cls) and not (node.cls is date and issubclass(cls, datetime)):
            return str(value) if node.cls is Fraction else to_jsonable_python(value)
        raise _wrong_type(node, value)

    def binary(self, node: Scalar, value: bytes) -> object:
        if node.encoding != "utf8":
            return value.hex() if node.encoding == "hex" else urlsafe_b64encode(value).decode()
        try:
            return value.decode()
        except UnicodeDecodeError:
            if self.wire:
                raise InvalidValue("expected bytes that are UTF-8 text") from None
            return {"base64": b64encode(value).decode()}

    def entries(self, node: Entries, value: Mapping[object, object]) -> object:
        keys = [self.under("[key]", node.key, key) for key in value]
        texts = [key if type(key) is str else to_json(key).decode() for key in keys]
        items = [self.under(t, node.value, v) for t, v in zip(texts, value.values(), strict=True)]
        if self.wire or not keyed_by_text(node):
            return [{"key": key, "value": item} for key, item in zip(keys, items, strict=True)]
        if len(set(texts)) < len(texts):
            raise InvalidValue("two keys are written alike, so one would be lost")
        return dict(zip(texts, items, strict=True))

    def record(self, node: Record, value: Any) -> object:
        cls: type[object] = value.__class__
        extras: Mapping[str, object]
        held: Callable[[str, object], object]
        if is_instance := not is_typeddict(node.cls) and issubclass(cls, node.cls):
            held, extras = partial(getattr, value), getattr(value, EXTRAS, None) or {}
            extras = hide(extras, extras_type(cls)) if extras and not self.reveal else extras
        elif issubclass(cls, Mapping):
            value = value if self.reveal else hide(value, own_type(node.cls))
            specs = layout_of(node.cls).specs
            extras = {k: v for k, v in value.items() if k not in node.fields and k not in specs}
            held = _by_name(node, value.whole if type(value) is Redacted else value).get
            if extras and node.extra != "allow":
                raise InvalidValue("no such field", str(next(iter(extras))))
        else:
            raise _wrong_type(node, value)
        shown: Mapping[str, object] | None = None
        serialized: Container[str] = ()
        if not self.reveal:
            view = visible(cls if is_instance else node.cls)
            if view.layout.rewritten:
                return self.anything(view.rewritten(value))
            if not is_instance:
                shown, serialized = _by_name(node, value), getattr(value, "serialized", ())
            elif not view.is_ordinary:
                shown, serialized = view.fields(value), view.layout.serialized
        data: dict[str, object] = {}
        for field in node.fields.values() if self.reveal else _published(node):
            key, item = field.key, held(field.name, ABSENT)
            if item is ABSENT or (item is None and field.null_is_default):
                if not field.optional:
                    raise InvalidValue("Field required", key)
                if self.wire:  # Where null is a value of the field's, its default is spelt out.
                    is_null = field.null_is_default or field.default is None
                    data[key] = None if is_null else self.under(key, field.node, field.default)
            elif shown is None:
                data[key] = self.under(key, field.node, item)
            elif field.name in shown:
                stated = _ANYTHING if field.name in serialized else field.node
                data[key] = self.under(key, stated, shown[field.name])
        return data if self.wire or not extras else data | self.write(_ANY_MAPPING, extras)

    def union(self, node: OneOf, value: object) -> object:
        if value is None and node.nullable:
            return None
        members = node.members
        if len(members) > 1:
            members = best_members(node, value, data=False)
        if not members:
            raise _wrong_type(node, value)
        for member in members[:-1]:  # They differ further down than `best_members` looks.
            with suppress(InvalidValue):
                return self.member(node, member, value)
        return self.member(node, members[-1], value)

    def member(self, node: OneOf, member: Member, value: object) -> object:
        data = self.write(member.node, value)
        if member.boxed:
            return {node.key: member.tag, "value": data}
        if not member.tag or kind_of(data) != "object":
            return data
        return {node.key: data.get(node.key) if node.own_key else member.tag, **data}

    def converted(self, node: Converted, value: object) -> object:
        if node.cls and not isinstance(value, node.cls):
            raise _wrong_type(node, value)
        if not self.reveal and node.cls and RootModel in node.cls.__mro__:
            view = visible(value.__class__)
            if view.layout.rewritten or view.layout.self_serialized:
                own = view.rewritten if view.layout.rewritten else view.root
                return self.anything(own(value))
        if node.cls:
            inner = node.unwrap(value)
            return self.write(
                node.inner, inner if self.reveal else hide(inner, wire_type(node.cls))
            )
        try:
            return self.write(node.inner, node.unwrap(value))
        except (InvalidValue, PydanticSerializationError):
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
            raise InvalidValue(str(error)) from None


def _by_name(node: Record, value: Mapping[str, object]) -> dict[str, object]:
    return {node.fields[k].name if k in node.fields else k: item for k, item in value.items()}


def _takes_as_it_is(node: Node, cls: type) -> bool:
    """Whether the type has its own way to write a value that would otherwise be made plain."""
    match node := bare(node):
        case OneOf():
            return any(_takes_as_it_is(member.node, cls) for member in node.members)
        case Converted():
            return node.cls is None or issubclass(cls, node.cls)
        case _:
            return isinstance(node, Many | Fixed) and is_row(cls) and issubclass(cls, Sequence)


@lru_cache(CACHED_TYPES)
def _published(node: Record) -> list[Field]:
    """A record's fields, and those that it computes, unless they would stop it from loading."""
    fields = list(node.fields.values())
    names = {field.name for field in fields}
    derived = (spec for spec in layout_of(node.cls).specs.values() if spec.name not in names)
    if node.extra == "ignore":
        fields += (Field(spec.name, spec.key, _ANYTHING, "", True) for spec in derived)
    return fields


@per_class
def _node_of(cls: type[object]) -> Node:
    return compile_type(scalar_base(cls), wire=False).node


def _wrong_type(node: Node, value: object) -> InvalidValue:
    return InvalidValue(f"expected {name_of(node)}, but got {type(value).__name__}")
