"""What a record's class says about its fields: their words, and which of them may be seen."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import EnumType
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, PlainSerializer, TypeAdapter, WrapSerializer
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticUndefined, SchemaSerializer
from typing_extensions import Format, NoExtraItems, get_annotations, is_typeddict

from agentic._pydantic import classes
from agentic._pydantic.versions import serializer_of
from agentic.contracts.annotations import core_of, hints_of
from agentic.contracts.docstrings import attribute_docs, class_doc
from agentic.contracts.faults import SECRETS
from agentic.contracts.typeforms import per_class, per_type

_SkipJsonSchema: Any = SkipJsonSchema  # an alias of `Annotated` to a type checker
_METADATA = ("description", "exclude", "exclude_if")  # Pydantic reads these in a dataclass's field.


@dataclass(frozen=True)
class FieldSpec:
    """One field of a record."""

    name: str
    key: str
    """The name under which the class's own dumps list it."""
    about: str
    excluded: bool = False
    exclude_if: Callable[[Any], bool] | None = None
    unlisted: bool = False
    """Its author keeps it out of schemas."""
    secret: bool = False
    """It is declared to hold secrets, though a default or a dataclass may hold the bare text."""
    parts: tuple[object, ...] = ()
    """Every type and annotation that its hint mentions, after the hint itself."""
    hint: object = object
    is_computed: bool = False

    def hides(self, value: object) -> bool:
        return self.excluded or bool(self.exclude_if and self.exclude_if(value))

    def is_required_key(self, cls: Any) -> bool:
        # The class can't see a `NotRequired` in a quoted annotation.
        marks = {getattr(get_origin(part), "_name", "") for part in self.parts}
        return self.name in cls.__required_keys__ and "NotRequired" not in marks


@dataclass(frozen=True)
class Layout:
    """A pydantic model, dataclass, NamedTuple or TypedDict, as far as its class tells."""

    cls: type[Any]
    about: str
    specs: Mapping[str, FieldSpec]

    @cached_property
    def rewritten(self) -> bool:
        """Whether a `model_serializer` decides what the whole record looks like."""
        return classes.has_model_serializer(self.cls)

    @cached_property
    def self_serialized(self) -> set[str]:
        """The fields with a serializer of their own, which may be there to redact them."""
        named = classes.fields_with_serializers(self.cls)
        return {
            name
            for name, spec in self.specs.items()
            if {name, "*"} & named or _has_serializer(spec)
        }

    @cached_property
    def serialized(self) -> set[str]:
        """The fields that pydantic writes: those, and any with a TypedDict that it would change."""
        altered = {name for name, spec in self.specs.items() if _alters_output(spec, (self.cls,))}
        return self.self_serialized | altered

    @cached_property
    def extras(self) -> object:
        """The declared type of the values under other keys, or None."""
        if is_typeddict(self.cls):
            hint = getattr(self.cls, "__extra_items__", NoExtraItems)
            return None if hint is NoExtraItems else hint
        if classes.config_of(self.cls).get("extra") != "allow":
            return None
        return next(iter(get_args(hints_of(self.cls).get(classes.EXTRAS))[1:]), None)

    @cached_property
    def names(self) -> dict[object, str]:
        """Each field's name, by that name and by its key."""
        pairs = [(spec.key, name) for name, spec in self.specs.items()]
        return dict([*pairs, *((name, name) for name in self.specs)])

    @cached_property
    def excludes(self) -> bool:
        """Whether a dump may leave out a field."""
        return any(spec.excluded or spec.exclude_if for spec in self.specs.values())

    @cached_property
    def bare_enums(self) -> dict[str, object]:
        """The hints of the fields where `use_enum_values` leaves values in place of members."""
        config = classes.config_of(self.cls)
        return {
            name: spec.parts[0]
            for name, spec in self.specs.items()
            if config.get("use_enum_values") and any(isinstance(p, EnumType) for p in spec.parts)
        }

    @property
    def redacts(self) -> bool:
        """Whether a dump may leave out or rewrite a field."""
        return self.excludes or self.rewritten or bool(self.serialized)

    def serialize(self, record: object) -> Any:
        """What the class's own serializers give: for a `rewritten` record, or else by field."""
        if self.rewritten:
            return self._serializer.to_python(record, by_alias=True, warnings=False)
        if not issubclass(self.cls, tuple):
            only = self.serialized
            return self._serializer.to_python(record, include=only, by_alias=False, warnings=False)
        fields = zip(self.specs, self._serializer.to_python(record, warnings=False), strict=True)
        return {name: item for name, item in fields if name in self.serialized}

    def serialize_root(self, record: object) -> object:
        """What a `RootModel`'s serializers give."""
        return self._serializer.to_python(record, by_alias=False, warnings=False)

    def serialize_key(self, typed_dict: Mapping[str, object], key: str) -> object:
        """What a TypedDict's serializer gives for one of its keys."""
        data = self._serializer.to_python(dict(typed_dict), include={key}, warnings=False)
        return next(iter(data.values()), None)

    @cached_property
    def _serializer(self) -> SchemaSerializer:
        return serializer_of(self.cls, lambda: core_of(self.cls))


def is_record(cls: type[object]) -> bool:
    """Whether instances of `cls` have named fields."""
    return is_named_tuple(cls) or hasattr(cls, "__dataclass_fields__") or BaseModel in cls.__mro__


def is_named_tuple(cls: type[object]) -> bool:
    """Whether `cls` is a `NamedTuple`."""
    return hasattr(cls, "_fields") and tuple in cls.__mro__


@per_class
def layout_of(cls: type[Any]) -> Layout:
    """Read the fields of a record's class, computed ones last."""
    docs = attribute_docs(cls)
    specs = {
        name: _field_spec(name, hint, docs.get(name, "")) for name, hint in _hints(cls).items()
    }
    for name, info in classes.computed_fields(cls).items():
        hides = getattr(info, "exclude_if", None)  # From pydantic 2.13.
        spec = FieldSpec(name, info.alias or name, info.description or "", False, hides)
        specs[name] = dataclasses.replace(spec, hint=_computed_hint(info), is_computed=True)
    return Layout(cls, class_doc(cls), specs)


def annotated_serializer(form: object) -> Callable[[Any], object] | None:
    """What a serializer in the annotations of `form` itself makes of a value, if it has one."""
    if not any(isinstance(note, PlainSerializer | WrapSerializer) for note in _notes(form)):
        return None
    return lambda value: _adapter(form).dump_python(value, mode="json", warnings=False)


_adapter = per_type(TypeAdapter[Any])


def resolved(hint: object, owner: Any) -> object:
    """A quoted annotation as the module of `owner`, a class or a function, would read it."""
    names: dict[str, object] = {"__annotations__": {"it": hint}}
    for name in "__module__", "__qualname__", "__type_params__":
        names |= {name: getattr(owner, name)} if hasattr(owner, name) else {}
    own = {owner.__name__: owner} if isinstance(owner, type) else {}
    return hints_of(type("Holder", (), own | names))["it"]


def is_qualified(hint: object) -> bool:
    """Whether `hint` is a `Required`, `NotRequired`, `ReadOnly` or `Final` around a type."""
    name = getattr(get_origin(hint), "_name", None) or ""
    return name.endswith(("Required", "Only", "Final"))


def _computed_hint(info: Any) -> object:
    if info.return_type is not PydanticUndefined:
        return info.return_type
    getter = getattr(info.wrapped_property, "fget", None) or info.wrapped_property.func
    return get_annotations(getter, format=Format.FORWARDREF).get("return", object)


def _hints(cls: type[Any]) -> dict[str, Any]:
    """Each field's annotation, with its `Field(...)` inside it wherever that was written."""
    annotated: Any = Annotated
    if (infos := classes.field_infos(cls, inherited=False)) is not None:
        return {
            name: annotated[info.annotation, info]
            for name, info in infos.items()
            if not info.init_var
        }
    hints = hints_of(cls)
    for name, hint in get_annotations(cls, format=Format.FORWARDREF).items():
        # A TypedDict takes over its bases' quoted annotations, which their own modules must read.
        module = getattr(hint, "__forward_module__", None)
        if is_typeddict(cls) and module and module != cls.__module__:
            hints[name] = resolved(hint, type("Base", (), {"__module__": module}))
    if dataclasses.is_dataclass(cls):
        defaults = {field.name: field.default for field in dataclasses.fields(cls)}
        for field in dataclasses.fields(cls):
            if said := {key: field.metadata[key] for key in _METADATA if key in field.metadata}:
                hints[field.name] = annotated[hints[field.name], FieldInfo(**said)]
    else:
        given = getattr(cls, "_field_defaults", {})
        defaults = {name: given.get(name) for name in getattr(cls, "_fields", hints)}
    return {
        name: annotated[hints[name], default] if isinstance(default, FieldInfo) else hints.get(name)
        for name, default in defaults.items()
    }


def _field_spec(name: str, hint: object, doc: str) -> FieldSpec:
    notes, parts = list(_notes(hint)), tuple(_parts(hint, ()))
    infos = [note for note in reversed(notes) if isinstance(note, FieldInfo)]
    return FieldSpec(
        name,
        next((info.serialization_alias for info in infos if info.serialization_alias), name),
        next((info.description for info in infos if info.description), doc),
        any(info.exclude for info in infos),
        next((info.exclude_if for info in infos if info.exclude_if), None),
        any(isinstance(note, _SkipJsonSchema) for note in notes),
        any(map(_is_secret, parts)),
        parts,
        object if hint is None else hint,
    )


def _is_secret(part: object) -> bool:
    return isinstance(part, type) and issubclass(part, SECRETS)


def _notes(hint: object) -> Iterator[object]:
    """The annotations on a field itself, as opposed to those on its items."""
    if get_origin(hint) is Annotated or is_qualified(hint):
        inner, *notes = get_args(hint)
        yield from _notes(inner)
        for note in notes:
            yield from (note, *note.metadata) if isinstance(note, FieldInfo) else (note,)


def _parts(hint: object, aliases: tuple[object, ...]) -> Iterator[object]:
    if hint not in aliases:
        yield hint
        inner = hint.metadata if isinstance(hint, FieldInfo) else get_args(hint)
        for part in inner:
            yield from _parts(part, aliases)
        if type(hint).__name__ == "TypeAliasType":
            yield from _parts(getattr(hint, "__value__", None), (*aliases, hint))


def typed_dicts_in(spec: FieldSpec) -> list[Any]:
    """The TypedDicts that a field may hold, whose values don't know their class."""
    return [cls for part in spec.parts if is_typeddict(cls := get_origin(part) or part)]


def _has_serializer(spec: FieldSpec) -> bool:
    return any(isinstance(part, PlainSerializer | WrapSerializer) for part in spec.parts)


def _alters_output(spec: FieldSpec, seen: tuple[type, ...]) -> bool:
    return _has_serializer(spec) or any(
        inner.excluded or inner.exclude_if or _alters_output(inner, (*seen, cls))
        for cls in typed_dicts_in(spec)
        if cls not in seen
        for inner in layout_of(cls).specs.values()
    )
