"""Matching a column or a key to a field, whatever its case or spacing."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from pydantic import AliasChoices
from pydantic.fields import FieldInfo

from agentic.contracts.fields import layout_of
from agentic.contracts.graph import Converted, Entries, Field, Many, Node, OneOf, Record, bare
from agentic.errors import DecodeError


@lru_cache(4096)
def folded(name: str) -> str:
    """What `Order ID`, `orderId` and `order_id` have in common."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold()) or name.strip()


def matches(spellings: Iterable[str], names: Iterable[str]) -> list[str]:
    """Those of `names` that come closest to one of `spellings`, if any is close enough."""
    spellings, names = list(spellings), list(names)
    for form in (str.strip, _caseless, folded):
        for spelling in map(form, spellings):
            if found := [name for name in names if form(name) == spelling]:
                return found
    return []


def _caseless(name: str) -> str:
    return name.strip().casefold()


@lru_cache(1024)
def alternatives(node: Node) -> list[Node]:
    """What a value of `node` may be, without unions, names or wrappers. `None` is left out."""
    match node := bare(node):
        case OneOf():
            return [each for member in node.members for each in alternatives(member.node)]
        case Converted():
            return alternatives(node.inner)
        case _:
            return [node]


@lru_cache(1024)
def records_of(node: Node) -> list[Record]:
    """The records that a value of `node` may be."""
    return [each for each in alternatives(node) if isinstance(each, Record)]


def spellings_of(record: Record, field: Field) -> Iterator[str]:
    """A field's key, its name and its aliases."""
    yield from (field.key, field.name)
    if spec := layout_of(record.cls).specs.get(field.name):
        yield spec.key
        for part in spec.parts:
            if isinstance(part, FieldInfo) and isinstance(part.validation_alias, AliasChoices):
                yield from (each for each in part.validation_alias.choices if isinstance(each, str))


def respell(node: Node, data: Any) -> bool:
    """Give the keys in JSON `data` their fields' spelling, in place. Says whether any changed."""
    cls: type[object] = data.__class__
    if cls is not dict and cls is not list:
        return False
    changed = False
    if records := _named_by(node, data) if cls is dict else ():
        for key, field in _renames(records, tuple(data)):
            data[field], changed = data.pop(key), True
    for each in records or alternatives(node):
        parts: Iterable[tuple[Node, object]] = ()
        if isinstance(each, Record) and cls is dict:
            parts = [(field.node, data.get(key)) for key, field in each.fields.items()]
        elif isinstance(each, Entries) and cls is dict:
            parts = [(each.value, value) for value in data.values()]
        elif isinstance(each, Many) and cls is list:
            parts = [(each.item, item) for item in data]
        for inner, part in parts:
            if part.__class__ in (dict, list):
                changed |= respell(inner, part)
    return changed


def _named_by(node: Node, data: Any) -> tuple[Record, ...]:
    """The records that `data` may be: in a union, the one that its tag names."""
    union = bare(node)
    if isinstance(union, OneOf) and union.key:
        node = next((m.node for m in union.members if m.tag == data.get(union.key)), node)
    return tuple(records_of(node))


@lru_cache(256)
def _renames(records: tuple[Record, ...], keys: tuple[str, ...]) -> list[tuple[str, str]]:
    spare = [key for key in keys if not any(key in record.fields for record in records)]
    renames: dict[str, str] = {}
    for record in records:
        for key, field in record.fields.items():
            if key in keys or key in renames.values():
                continue
            match matches(spellings_of(record, field), spare):
                case [only]:
                    renames[only] = key
                    spare.remove(only)
                case [first, second, *_]:
                    raise DecodeError(f"{key}: both {first!r} and {second!r} name it; remove one")
                case _:
                    pass
    return list(renames.items())
