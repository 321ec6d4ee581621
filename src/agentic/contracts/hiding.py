"""What may be seen of a value. Prompts, files, traces and events all hide secrets with this."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from contextlib import suppress
from functools import cached_property
from types import NoneType
from typing import Any, NamedTuple

from pydantic import SecretStr
from pydantic_core import MISSING
from typing_extensions import is_typeddict

from agentic._pydantic.classes import EXTRAS, generic_origin
from agentic.contracts.annotations import Unresolved
from agentic.contracts.codecs import codec_of
from agentic.contracts.declared import (
    UNKNOWN,
    Declared,
    DeclaredMember,
    declared,
    dict_of,
    own_type,
)
from agentic.contracts.faults import SECRETS, InvalidValue
from agentic.contracts.fields import Layout, is_record, layout_of
from agentic.contracts.foreign import converter_of
from agentic.contracts.typeforms import per_class

ABSENT: object = MISSING  # which a field may also hold, to say that it has no value
_COLLECTIONS = (Sequence, AbstractSet, ValuesView, deque)

# Every walk here is over values of any type at all, hence `Any`.


class Typed(NamedTuple):
    """A value on its way to be shown, with what the flow has declared about it."""

    value: object
    type: Declared


class Redacted(dict[Any, Any]):
    """What is left of a mapping. Its owner's code can still look up the rest by key."""

    def __init__(self, whole: Mapping[Any, Any]) -> None:
        super().__init__()
        self.whole: Mapping[Any, Any] = whole.whole if isinstance(whole, Redacted) else whole
        self.serialized: set[str] = set(whole.serialized if isinstance(whole, Redacted) else ())
        """The keys whose values a serializer has replaced."""

    def __missing__(self, key: object) -> object:
        return self.whole[key]


class Serialized:
    """What a serializer made of a value, so it no longer has its declared type."""

    def __init__(self, data: object) -> None:
        self.data: object = data


def hide(value: Any, known: Declared) -> Any:
    """`value`, or a copy without the secrets that only its type tells. `Visible` does the rest."""
    return _Hider(for_serializer=False).run(value, known)


class Visible:
    """What may be seen of the instances of one class."""

    def __init__(self, cls: type[Any]) -> None:
        self.layout: Layout = layout_of(cls)
        self._specs = [spec for spec in self.layout.specs.values() if not spec.excluded]

    @cached_property
    def secret_fields(self) -> dict[str, Declared]:
        """The fields whose types hide something."""
        parts = own_type(self.layout.cls).cases[0].parts
        return {name: part for name, part in parts.items() if part.contents.hides}

    @cached_property
    def is_ordinary(self) -> bool:
        """Whether every field is shown as it is, so that `fields` needn't be asked."""
        return not (self.secret_fields or self.layout.redacts)

    def fields(self, record: object) -> dict[str, Any]:
        """The fields to show, by name, after their serializers."""
        own: dict[str, Any] = self.layout.serialize(record) if self.layout.serialized else {}
        shown: dict[str, Any] = {}
        for spec in self._specs:
            item = getattr(record, spec.name, ABSENT)
            if item is not ABSENT and not (spec.exclude_if and spec.exclude_if(item)):
                shown[spec.name] = item
        if own:
            shown |= {name: item for name, item in own.items() if name in shown}
        for name, known in self.secret_fields.items():
            if name in shown:
                shown[name] = self.field(name, shown[name], known, name in own)
        return shown

    def field(self, name: str, item: object, known: Declared, is_serialized: bool) -> object:
        return _Hider(for_serializer=is_serialized).run(item, known)

    def root(self, record: Any) -> object:
        """What a `RootModel` holds."""
        is_serialized = bool(self.layout.serialized)
        inner = self.layout.serialize_root(record) if is_serialized else record.root
        return _Hider(for_serializer=is_serialized).run(inner, wire_type(self.layout.cls))

    def rewritten(self, record: object) -> object:
        """What a `model_serializer` makes of the record, once the secrets in it are wrapped."""
        hidden = _Hider(for_serializer=True).run(record, own_type(self.layout.cls))
        return self.layout.serialize(hidden)


visible: Callable[[Any], Visible] = per_class(Visible)


@per_class
def wire_type(cls: type[Any]) -> Declared:
    """The type of what a class with `__contract__`, or a `RootModel`, travels as."""
    if codec := codec_of(cls):
        return declared(codec.wire)
    return own_type(cls).cases[0].parts.get("root", UNKNOWN)


@per_class
def extras_type(cls: type[Any]) -> Declared:
    """The type of the dict in which a model keeps its extra fields."""
    return dict_of(own_type(cls).cases[0].extras or UNKNOWN)


class _Hider:
    def __init__(self, *, for_serializer: bool) -> None:
        # Pydantic's serializers do their own work, and turn records into dicts as they go.
        self._for_serializer = for_serializer

    def run(self, value: object, known: Declared) -> Any:
        if not known.contents.hides:
            return value
        try:
            return self.hide(value, [known], frozenset())
        except RecursionError:
            raise InvalidValue("the value holds itself, or nests too deeply") from None

    def hide(self, value: Any, types: Sequence[Declared], passed: frozenset[DeclaredMember]) -> Any:
        cls: type[Any] = value.__class__
        if value is None or not (passed or any(known.contents.hides for known in types)):
            return value
        if cls is Serialized:
            return value
        passed = passed.union(*(known.passed for known in types))
        cases = [case for known in types for case in known.cases]
        for case in () if self._for_serializer else cases:
            if case.serializer and issubclass(cls, case.cls) and not issubclass(cls, SECRETS):
                hidden = _Hider(for_serializer=True).hide(value, types, passed)
                return Serialized(case.serializer(hidden))
        if any(case.is_secret for case in cases) and _is_bare_secret(value, cases):
            return SecretStr(repr(value))  # Distinct secrets stay distinct, in a set or as keys.
        if issubclass(cls, str | bytes | bytearray | memoryview | int | float):
            return value
        if is_record(cls):
            return self.record(value, cases, passed)
        if convert := converter_of(cls):
            if any(case.cls is tuple for case in cases) and issubclass(cls, Sequence):
                names: Any = convert(value)  # a database row that is declared as a tuple
                items = self.collection(list(value), cases, passed)
                return dict(zip(names, items, strict=True)) if _differ(items, value) else value
            hidden = self.hide(plain := convert(value), types, passed)
            return value if hidden is plain else hidden
        if issubclass(cls, Mapping):
            return self.mapping(value, cases, passed)
        return self.collection(value, cases, passed) if issubclass(cls, _COLLECTIONS) else value

    def collection(
        self, value: Any, cases: list[DeclaredMember], passed: frozenset[DeclaredMember]
    ) -> Any:
        cls: type[object] = value.__class__
        shared = [case.items for case in cases if case.items and not case.keys]
        shared += [UNKNOWN for case in cases if case.cls is object]
        tuples = [case for case in cases if case.parts and issubclass(case.cls, tuple)]
        fitting = [case for case in tuples if len(case.parts) == len(value)]
        rows = [list(case.parts.values()) for case in fitting or ([] if shared else tuples)]
        if not (rows or shared):  # It isn't what was declared, so its items may be anything.
            shared = [Declared(lambda: cases).after(passed), UNKNOWN]
        items = [
            self.hide(item, shared + [row[i] for row in rows if i < len(row)] or [UNKNOWN], passed)
            for i, item in enumerate(value)
        ]
        for case in fitting:
            # A NamedTuple's own class hides the same when it is shown.
            if case.layout and not issubclass(cls, case.cls):
                items = _masked(case.layout, items)
        if UNKNOWN in shared and len(items) == 2 and cls is tuple and type(items[0]) is str:
            entry = self.hide(dict([value]), [UNKNOWN], passed)  # as from `dict.items`
            if type(entry) is Redacted:
                items[1] = entry.get(items[0], SecretStr(""))
        if not _differ(items, value):
            return value
        rebuild: Any = next((base for base in (tuple, set, frozenset) if base in cls.__mro__), list)
        return rebuild(items)

    def record(
        self, value: Any, cases: list[DeclaredMember], passed: frozenset[DeclaredMember]
    ) -> Any:
        cls: type[Any] = value.__class__
        own = own_type(cls).cases[0]
        if self._for_serializer and tuple in cls.__mro__ and layout_of(cls).excludes:
            value = cls._make(_masked(layout_of(cls), value))
        named = [
            c for c in cases if c.layout and generic_origin(c.cls) in cls.__mro__ and c is not own
        ]
        if tuple in cls.__mro__ and not named and own not in cases:
            if (items := self.collection(value, [*cases, own], passed)) is value:
                return value
            return cls._make(items)
        changes: dict[str, object] = {}
        for name, part in own.parts.items():
            stated = [case.parts[name] for case in named if name in case.parts]
            # `Visible` sees to the rest when the record is shown.
            needed = stated or self._for_serializer or (passed and part.contents.is_open)
            if needed and not layout_of(cls).specs[name].is_computed:
                item = getattr(value, name, None)
                if (hidden := self.hide(item, stated or [part], passed)) is not item:
                    changes[name] = hidden
        if (passed or self._for_serializer) and (extras := getattr(value, EXTRAS, None)):
            hidden = self.hide(extras, [extras_type(cls), UNKNOWN], passed)
            changes |= {} if hidden is extras else {EXTRAS: hidden}
        if not changes:
            return value
        if tuple in cls.__mro__:
            return value._replace(**changes)
        # A shallow copy would share an ORM's state, so no setter of the class is called.
        clone = copy.copy(value)
        for name, item in changes.items():
            if name in getattr(clone, "__dict__", ()):
                vars(clone)[name] = item
            else:
                object.__setattr__(clone, name, item)
        return clone

    def mapping(
        self, value: Any, cases: list[DeclaredMember], passed: frozenset[DeclaredMember]
    ) -> Any:
        for case in cases:
            if isinstance(case.cls, Unresolved):
                raise InvalidValue(
                    f"its declared type `{case.cls.__name__}` can't be found, so what this dict "
                    "hides is unknown: define that type at the top of a module"
                )
        open_ = [case for case in cases if case.keys or case.cls is object]
        records = _records_for(value, cases, bool(open_))
        keys = [case.keys or UNKNOWN for case in open_]
        others = [case.items or UNKNOWN for case in open_]
        others += [case.extras for case in records if case.extras]
        shown, changed = Redacted(value), False
        for key, item in value.items():
            owners = [case for case in records if _field_name(case, key)]
            types = [] if owners else others or [UNKNOWN]
            if open_ or not owners:  # Nothing says that this key isn't from an earlier step's dict.
                owners += [case for case in passed if _field_name(case, key) and _is_own(case, key)]
            specs = [(c, layout_of(c.cls).specs[_field_name(c, key)]) for c in owners]
            if any(spec.hides(item) for _, spec in specs):
                changed = True
                continue
            hidden = item
            for case, spec in specs:
                if self.serializes(case, spec.name) and key not in shown.serialized:
                    hidden = layout_of(case.cls).serialize_key(value, key)
                    shown.serialized.add(key)
            stated = [case.parts[spec.name] for case, spec in specs]
            hider = _Hider(for_serializer=True) if key in shown.serialized else self
            hidden = hider.hide(hidden, stated, passed) if stated else hidden
            hidden = hider.hide(hidden, types, passed) if types else hidden
            new_key = self.hide(key, keys, passed) if keys and not owners else key
            shown[new_key] = hidden
            changed = changed or hidden is not item or new_key is not key
        return shown if changed else value

    def serializes(self, case: DeclaredMember, name: str) -> bool:
        is_due = not self._for_serializer and is_typeddict(case.cls)
        return is_due and name in layout_of(case.cls).self_serialized


def _masked(layout: Layout, items: Iterable[object]) -> list[object]:
    """A NamedTuple's items less the excluded ones. Pydantic writes them all, by position."""
    pairs = zip(layout.specs.values(), items, strict=True)
    return [SecretStr("excluded") if spec.hides(item) else item for spec, item in pairs]


def _differ(items: Iterable[object], others: Iterable[object]) -> bool:
    return any(item is not other for item, other in zip(items, others, strict=True))


def _is_bare_secret(value: object, cases: list[DeclaredMember]) -> bool:
    if isinstance(value, SECRETS):
        return False
    if any(type(c) is type(value) and c == value for case in cases for c in case.constants):
        return False
    others = [case.cls for case in cases if not case.is_secret and case.cls is not NoneType]
    if isinstance(value, str | bytes):
        return not any(cls in type(value).__mro__[:-1] for cls in others)
    return not others and not any(case.constants for case in cases)


def _field_name(case: DeclaredMember, key: object) -> str:
    """The field of a record that a mapping's `key` stands for, if any."""
    return layout_of(case.cls).names.get(key, "")


def _is_own(case: DeclaredMember, key: object) -> bool:
    """Whether `key` is one that the TypedDict has something to hide in."""
    layout, name = layout_of(case.cls), _field_name(case, key)
    spec, inner = layout.specs[name], case.parts[name].contents
    return bool(spec.excluded or spec.exclude_if or name in layout.self_serialized or inner.hides)


def _records_for(
    value: Mapping[Any, Any], cases: list[DeclaredMember], has_others: bool
) -> list[DeclaredMember]:
    """The records that a mapping may be. Where its keys leave a doubt, each of them counts."""
    records = [case for case in cases if case.layout]
    if len(records) < 2 and not has_others:
        return records
    whole = value.whole if isinstance(value, Redacted) else value
    complete = [case for case in records if is_typeddict(case.cls) and _has_fields(case, whole)]
    exact = [case for case in complete if all(key in case.parts for key in whole)]
    unknown = any(case.cls is object for case in cases)
    return exact or (complete if has_others and not unknown else records)


def _has_fields(case: DeclaredMember, value: Mapping[Any, Any]) -> bool:
    for name, part in case.parts.items():
        if name not in value:
            if layout_of(case.cls).specs[name].is_required_key(case.cls):
                return False
        elif all(each.constants for each in part.cases):
            with suppress(TypeError, ValueError):  # It can't be compared, so it rules out nothing.
                if not any(value[name] in each.constants for each in part.cases):
                    return False
    return True
