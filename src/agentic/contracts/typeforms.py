"""Types as values: their names, their members, and caches keyed by them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from itertools import cycle
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Literal, TypeVar, Union, get_args, get_origin

from pydantic import TypeAdapter

T = TypeVar("T")

CACHED_TYPES = 2048
"""How many types each cache of this package holds."""


def type_name(form: object) -> str:
    """A type as it is written in source, without modules: `list[Joke]`, `Joke | None`."""
    origin, arguments = get_origin(form), get_args(form)
    if form is None or form is NoneType:
        return "None"
    if origin is Annotated:
        return type_name(arguments[0])
    if _is_union(form):
        return " | ".join(map(type_name, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(_literal_name, arguments))}]"
    if origin is not None and arguments:
        return f"{type_name(origin)}[{', '.join(map(_argument_name, arguments))}]"
    if isinstance(form, ForwardRef):
        return form.__forward_arg__
    if isinstance(form, str | int | float):
        return repr(form)
    return getattr(origin or form, "__name__", None) or f"a {type(form).__name__} object"


def union_members(form: object) -> tuple[object, ...]:
    """The plain types that `form` may be, with unions, aliases and annotations opened up."""
    return tuple({_identity(member): member for member in _members(form, ())}.values())


def converted(form: object, value: Any, convert: Callable[[type, object], object]) -> object:
    """`value`, with `convert` applied wherever it or an item lacks the class that `form` says."""
    cls: type[object] = value.__class__
    members = union_members(form)
    for member in () if cls in members else members:
        if not isinstance(declared := get_origin(member) or member, type):
            continue
        inner = [argument for argument in get_args(member) if argument is not ...]
        if not declared.__module__.startswith(("builtins", "collections")):
            if (made := convert(declared, value)) is not value:
                return made
        elif issubclass(cls, declared) and issubclass(cls, Mapping) and len(inner) == 2:
            keys = (converted(inner[0], key, convert) for key in value)
            items = (converted(inner[1], item, convert) for item in value.values())
            return dict(zip(keys, items, strict=True))
        elif issubclass(cls, declared) and cls in (list, tuple, set, frozenset) and inner:
            rebuild: Any = cls
            return rebuild(converted(*pair, convert) for pair in zip(cycle(inner), value))
    return value


def per_class(build: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache `build` by class."""
    return lru_cache(CACHED_TYPES)(build)


def per_type(build: Callable[[Any], T]) -> Callable[[object], T]:
    """Cache `build` by type, keeping apart types that only compare equal, as `A | B`, `B | A`."""

    @lru_cache(CACHED_TYPES)
    def cached(key: _TypeKey) -> T:
        return build(key.form)

    return lambda form: cached(_TypeKey(_identity(form), form))


adapter_of: Callable[[Any], TypeAdapter[Any]] = per_class(TypeAdapter)
"""Pydantic's own validator of a class, built when it is first needed."""


@dataclass(frozen=True)
class _TypeKey:
    identity: Hashable
    form: object = field(compare=False)


def _identity(form: object) -> Hashable:
    if arguments := get_args(form):
        return Union if _is_union(form) else get_origin(form), *map(_identity, arguments)
    try:
        hash(form)
    except TypeError:
        return id(form)  # Safe, as the key keeps the object alive.
    return type(form), form


def annotated_members(form: object) -> Iterator[object]:
    """Each `Annotated` that `union_members` opens up."""
    return (each for each in _members(form, (), True) if get_origin(each) is Annotated)


def _members(form: Any, aliases: tuple[object, ...], notes: bool = False) -> Iterator[object]:
    origin, arguments = get_origin(form), get_args(form)
    alias: Any = origin or form
    if origin is Annotated:
        if notes:
            yield form
        yield from _members(arguments[0], aliases, notes)
    elif _is_union(form):
        for argument in arguments:
            yield from _members(argument, aliases, notes)
    elif type(alias).__name__ == "TypeAliasType":  # `typing` and its backport each have one
        if form not in aliases:
            value = alias.__value__
            given = dict(zip(alias.__type_params__, arguments, strict=False))
            if isinstance(value, TypeVar):
                value = given.get(value, value)
            elif given and (free := getattr(value, "__parameters__", ())):
                value = value[tuple(given.get(name, name) for name in free)]
            yield from _members(value, (*aliases, form), notes)
    elif hasattr(form, "__supertype__"):
        yield from _members(form.__supertype__, aliases, notes)
    else:
        yield NoneType if form is None else form


def _is_union(form: object) -> bool:
    return get_origin(form) in (Union, UnionType)


def _literal_name(value: object) -> str:
    return f"{type(value).__name__}.{value.name}" if isinstance(value, Enum) else repr(value)


def _argument_name(argument: Any) -> str:
    if argument.__class__ is list:  # the parameters of a `Callable`
        return f"[{', '.join(map(type_name, argument))}]"
    return "..." if argument is ... else type_name(argument)
