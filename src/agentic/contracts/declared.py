"""What declared types say about the secrets in a value. A dict doesn't know its TypedDict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from inspect import isclass
from typing import Any, ForwardRef, Literal, NamedTuple, TypeVar, get_args, get_origin

from typing_extensions import is_typeddict

from agentic._pydantic.classes import complete
from agentic.contracts.annotations import Unresolved
from agentic.contracts.faults import SECRETS
from agentic.contracts.fields import (
    Layout,
    annotated_serializer,
    is_qualified,
    is_record,
    layout_of,
    resolved,
)
from agentic.contracts.scalars import SCALARS
from agentic.contracts.typeforms import annotated_members, per_class, per_type, union_members

_SIMPLE = (*(cls for cls, _, _ in SCALARS.values()), Enum, *SECRETS)
_LONGEST_GENERIC = 1000  # Ends a class that refers to itself with ever longer arguments.


@dataclass(frozen=True, eq=False)
class DeclaredMember:
    """One member of a union, or a type that is no union. An unknown type is `object`."""

    cls: type[Any]
    parts: Mapping[Any, Declared] = field(default_factory=dict[Any, "Declared"])
    """A record's fields by name, or a tuple's items by position."""
    items: Declared | None = None
    """A collection's items, or a mapping's values."""
    keys: Declared | None = None
    layout: Layout | None = None
    constants: tuple[object, ...] = ()
    """The values of a `Literal`."""
    extras: Declared | None = None
    """A record's values under keys that are no fields."""
    serializer: Callable[[Any], object] | None = None
    """One that annotates a type outside any record. A record applies those in its fields."""

    @cached_property
    def is_secret(self) -> bool:
        return issubclass(self.cls, SECRETS)

    @cached_property
    def inner(self) -> list[Declared]:
        return [*self.parts.values(), *filter(None, (self.items, self.keys, self.extras))]


class SecretContents(NamedTuple):
    """What a type holds, at any depth."""

    hides: bool = False
    """A secret, an excluded field or a TypedDict's serializer."""
    dicts: frozenset[DeclaredMember] = frozenset()
    """The TypedDicts that have something to hide."""
    is_open: bool = False
    """It has room for a dict, or for keys, that it doesn't declare."""


class Declared:
    """A value's type as far as it is known. Its parts are read on demand, as types may recur."""

    def __init__(
        self,
        cases: Callable[[], Iterable[DeclaredMember]],
        passed: frozenset[DeclaredMember] = frozenset(),
    ) -> None:
        self._cases = cases
        self.passed: frozenset[DeclaredMember] = passed
        """TypedDicts from earlier steps, which may be wherever this type leaves room for them."""

    @cached_property
    def cases(self) -> tuple[DeclaredMember, ...]:
        return tuple(dict.fromkeys(self._cases()))

    @cached_property
    def contents(self) -> SecretContents:
        cases = list(_reachable([self]))
        dicts = [c for c in cases if is_typeddict(c.cls) and any(map(_hides, _within(c)))]
        return SecretContents(any(map(_hides, cases)), frozenset(dicts), any(map(_is_open, cases)))

    @property
    def holds_secret(self) -> bool:
        """Whether a secret is declared anywhere in it."""
        return any(case.is_secret for case in _reachable([self]))

    def after(self, passed: frozenset[DeclaredMember]) -> Declared:
        """This type, for the result of a function that was given those TypedDicts."""
        if not (passed and self.contents.is_open):
            return self
        return _made(self.cases, [self], self.passed | passed)

    def part(self, cls: type, key: int | str | None = None) -> Declared:
        """The field or position `key` of a `cls` of this type, or with no key, any of its items."""
        found: list[Declared] = []
        for case in self.cases:
            parts = list(case.parts.values())
            if case.cls is object:
                found.append(UNKNOWN)
            elif isinstance(key, str):
                found += [case.parts.get(key, UNKNOWN)] if issubclass(case.cls, cls) else []
            elif case.items:
                found.append(case.items)
            else:
                found += parts if key is None else parts[key : key + 1]
        return (either(found) if found else UNKNOWN).after(self.passed)


@per_type
def declared(form: object) -> Declared:
    """What the type `form` says."""
    return Declared(lambda: _cases(form, None))


@per_class
def own_type(cls: type[Any]) -> Declared:
    """What a record's class says, once it has an instance."""
    return Declared(lambda: [_record(cls)])


def either(options: Iterable[Declared]) -> Declared:
    """The type of a value that is one of `options`."""
    distinct = list(dict.fromkeys(options))
    if len(distinct) == 1:
        return distinct[0]
    passed = frozenset[DeclaredMember]().union(*(option.passed for option in distinct))
    return _made([case for option in distinct for case in option.cases], distinct, passed)


def tuple_of(parts: Iterable[Declared]) -> Declared:
    """The type of a tuple of `parts`."""
    return _around(DeclaredMember(tuple, dict(enumerate(parts))))


def list_of(items: Declared) -> Declared:
    """The type of a list of `items`."""
    return _around(DeclaredMember(list, items=items))


def dict_of(values: Declared) -> Declared:
    """The type of a dict from text to `values`."""
    return _around(DeclaredMember(Mapping, keys=declared(str), items=values))


def side_of(side: type, value: Declared) -> Declared:
    """The type of a `Left` or a `Right` that holds `value`."""
    return _around(DeclaredMember(side, {"value": value}, layout=layout_of(side)))


def _around(case: DeclaredMember) -> Declared:
    return _made([case], case.inner, frozenset())


def _made(
    cases: Iterable[DeclaredMember], sources: list[Declared], passed: frozenset[DeclaredMember]
) -> Declared:
    made, inner = Declared(lambda: cases, passed), [source.contents for source in sources]
    dicts = passed.union(*(each.dicts for each in inner))
    hides = bool(dicts) or any(each.hides for each in inner)
    made.contents = SecretContents(hides, dicts, any(each.is_open for each in inner))
    return made


def _cases(form: object, owner: type | None) -> Iterator[DeclaredMember]:
    try:
        members = union_members(form)
        yield from () if owner else _serialized(form)
    except NameError:  # an alias of a name that only checkers import
        members = (object,)
    for member in members:
        if is_qualified(member):
            yield from _cases(get_args(member)[0], owner)
        elif isinstance(member, str | ForwardRef):
            yield from _cases(resolved(member, owner), None) if owner else UNKNOWN.cases
        elif isinstance(member, TypeVar):
            yield from _cases(member.__bound__ or object, owner)
        elif get_origin(member) is Literal:
            yield DeclaredMember(type(None), constants=get_args(member))
        elif isinstance(cls := get_origin(member) or member, type) and member is not Any:
            is_named = is_record(cls) or is_typeddict(cls)
            if not is_named:
                yield _container(cls, get_args(member), owner)
            else:
                yield _record(member) if complete(cls) else DeclaredMember(object)
        else:
            yield DeclaredMember(object)


def _serialized(form: object) -> Iterator[DeclaredMember]:
    for annotated in annotated_members(form):
        if serializer := annotated_serializer(annotated):
            for member in union_members(annotated):
                origin: Any = get_origin(member) or member
                cls: Any = origin if isclass(origin) and member is not Any else object
                yield DeclaredMember(Mapping if is_typeddict(cls) else cls, serializer=serializer)


def _container(cls: type[Any], arguments: tuple[object, ...], owner: type | None) -> DeclaredMember:
    bases, heir = _bases(cls), cls
    inner = [_inside(argument, owner) for argument in arguments if argument is not ...]
    if issubclass(cls, _SIMPLE) or not issubclass(cls, Iterable):
        return (
            DeclaredMember(cls) if issubclass(cls, _SIMPLE) or not inner else DeclaredMember(object)
        )
    if not inner:
        for base in bases:  # as in `class Logins(list[Login])`
            origin: Any = get_origin(base)
            if hasattr(origin, "__iter__"):
                return _container(origin, get_args(base), heir)
    if issubclass(cls, Mapping):
        keys, items = inner if len(inner) == 2 else (UNKNOWN, UNKNOWN)
        return DeclaredMember(Mapping, keys=keys, items=items)
    if cls is tuple and inner and ... not in arguments:
        return DeclaredMember(tuple, dict(enumerate(inner)))
    return DeclaredMember(list, items=inner[0] if inner else UNKNOWN)


def _inside(form: object, owner: type | None) -> Declared:
    return Declared(lambda: _cases(form, owner))


@per_type
def _record(form: Any) -> DeclaredMember:
    cls = get_origin(form) or form
    hints = _hints(cls if len(repr(form)) > _LONGEST_GENERIC else form)
    parts = {name: _inside(hint, cls) for name, hint in hints.items()}
    layout = layout_of(cls)
    extras = None if layout.extras is None else _inside(layout.extras, cls)
    return DeclaredMember(cls, parts, layout=layout, extras=extras)


def _hints(form: Any) -> dict[str, object]:
    """The types of a record's fields, with its own arguments and its bases' filled in."""
    cls = get_origin(form) or form
    own = {name: spec.hint for name, spec in layout_of(cls).specs.items()}
    for base in _bases(cls):
        origin: Any = get_origin(base) or base
        if isclass(origin) and (is_record(origin) or is_typeddict(origin)):
            specs = layout_of(origin).specs
            own |= {k: hint for k, hint in _hints(base).items() if own.get(k) == specs[k].hint}
    given: dict[object, object] = dict(
        zip(getattr(cls, "__parameters__", ()), get_args(form), strict=False)
    )
    return {name: _filled(hint, given) for name, hint in own.items()} if given else own


def _bases(cls: object) -> tuple[object, ...]:
    bases: tuple[object, ...] = vars(cls).get("__orig_bases__", ())
    return bases


def _filled(hint: Any, given: Mapping[object, object]) -> object:
    if isinstance(hint, TypeVar):
        return given.get(hint, hint)
    if get_origin(hint) and (free := getattr(hint, "__parameters__", ())):
        with suppress(TypeError):
            return hint[tuple(given.get(name, name) for name in free)]
    return hint


def _reachable(roots: Iterable[Declared]) -> Iterator[DeclaredMember]:
    seen: set[DeclaredMember] = set()
    pending = list(roots)
    while pending:
        for case in pending.pop().cases:
            if case not in seen:
                seen.add(case)
                pending += case.inner
                yield case


def _within(case: DeclaredMember) -> Iterator[DeclaredMember]:
    yield case
    yield from _reachable(case.inner)


def _hides(case: DeclaredMember) -> bool:
    if case.layout is None:
        return case.is_secret or bool(case.serializer) or isinstance(case.cls, Unresolved)
    return case.layout.excludes or (is_typeddict(case.cls) and bool(case.layout.self_serialized))


def _is_open(case: DeclaredMember) -> bool:
    is_closed = case.cls in (list, tuple) or issubclass(case.cls, _SIMPLE) or is_record(case.cls)
    return not is_closed


UNKNOWN: Declared = declared(object)
