"""From JSON text to data, and from a model's strict form to the form that validators expect."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any, TypeAlias

from pydantic_core import ValidationError

from agentic.contracts.compiler.compiling import Compiled
from agentic.contracts.compiler.validators import mapping_of
from agentic.contracts.faults import InvalidValue, explain, one_of
from agentic.contracts.graph import (
    Anything,
    Constants,
    Constrained,
    Converted,
    Definition,
    Entries,
    Fixed,
    JsonText,
    Many,
    Node,
    OneOf,
    Record,
    Scalar,
    kind_of,
    kinds,
    tag_key,
)
from agentic.contracts.parsing import WrittenFloat, parse_field, parse_json
from agentic.contracts.unions import tagged
from agentic.errors import DecodeError

Reader: TypeAlias = Callable[[Any], Any]
"""Rewrites freshly parsed data, in place where it can. Data of the wrong type passes through."""

_NUMBER = re.compile(r"\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*")


def parse(compiled: Compiled, text: str | bytes, *, repeats: bool = False) -> Any:
    try:
        data = parse_json(text, repeats=repeats)
    except InvalidValue as invalid:
        raise DecodeError(invalid.at()) from None
    return json.loads(text, parse_float=WrittenFloat.parse) if compiled.has_decimals else data


def validate(compiled: Compiled, data: object, read: Reader | None = None, root: str = "") -> Any:
    # No error is chained, as pydantic's quotes the input, which may be secret.
    try:
        return compiled.validator.validate_python(read(data) if read else data)
    except ValidationError as error:
        problem = explain(error, root, secret=compiled.has_secrets)
    except InvalidValue as invalid:
        problem = invalid.at(root)
    except RecursionError:
        problem = "this is nested too deeply"
    raise DecodeError(problem)


def reader_of(node: Node, known: dict[Definition, Reader | None]) -> Reader | None:
    """The reader for `node`, or None where the two forms agree."""
    match node:
        case Scalar() if node.cls in (date, datetime, time, timedelta):
            return _no_seconds
        case Scalar() | Anything():
            return None
        case JsonText():
            return _json_text
        case Constrained() | Converted():
            return reader_of(node.inner, known)
        case Definition():
            if node not in known:
                named = node
                known[node] = lambda data: (known[named] or _same)(data)
                known[node] = reader_of(node.inner, known)
            return known[node]
        case Constants():
            return _constants(node)
        case Many():
            item = reader_of(node.item, known)
            return item and _many(item)
        case Fixed():
            return _fixed(node.keys, [reader_of(item, known) for item in node.items])
        case Entries():
            return _entries(reader_of(node.key, known), reader_of(node.value, known))
        case Record():
            return _record(node, known)
        case OneOf():
            return _union(node, known)


def _same(data: Any) -> Any:
    return data


def _json_text(data: object) -> object:
    """A model that nothing holds to the schema may write the data itself, which is as good."""
    return parse_field(data) if isinstance(data, str) else data


def _no_seconds(data: object) -> object:
    """Pydantic takes a number for seconds, so a model's "20270102" would be a day in 1970."""
    if kind_of(data) == "number" or (isinstance(data, str) and _NUMBER.fullmatch(data)):
        raise InvalidValue(
            "Input should be text in ISO 8601, such as 2000-12-31, 2000-12-31T23:59:00, 23:59:00 "
            "or PT1H30M, and not a bare number"
        )
    return data


def _constants(node: Constants) -> Reader:
    def read(data: object) -> object:
        index = node.index(data, wire=True)
        return data if index is None else node.plain[index]

    return read


def _many(item: Reader) -> Reader:
    def read(data: Any) -> object:
        items: list[object] = data
        if type(data) is not list:
            raise InvalidValue("Input should be an array")
        for index, each in enumerate(items):
            try:
                items[index] = item(each)
            except InvalidValue as invalid:
                raise invalid.under(index) from None
        return items

    return read


def _fixed(keys: list[str], readers: list[Reader | None]) -> Reader:
    expected = set(keys)
    changed = [(key, reader) for key, reader in zip(keys, readers, strict=True) if reader]

    def read(data: Any) -> object:
        fields: dict[str, object] = data
        if type(data) is not dict or fields.keys() != expected:
            raise InvalidValue(f"Input should be an object with just the keys {one_of(keys)}")
        _read_fields(fields, changed)
        return [fields[key] for key in keys]

    return read


def _entries(key: Reader | None, value: Reader | None) -> Reader:
    def read(data: Any) -> object:
        if type(data) is not list:
            raise InvalidValue('Input should be an array of objects with "key" and "value"')
        return mapping_of(data, key, value)

    return read


def _record(node: Record, known: dict[Definition, Reader | None]) -> Reader:
    keys, tag, name = frozenset(node.fields), tag_key(node.fields), node.cls.__name__
    fields = node.fields.values()
    defaulted = [f.key for f in fields if f.null_is_default]
    changed = [(f.key, reader) for f in fields if (reader := reader_of(f.node, known))]

    def read(data: Any) -> object:
        given: dict[str, object] = data
        if type(data) is not dict:
            raise InvalidValue("Input should be an object")
        if not keys.issuperset(given):
            if given.get(tag) == name:  # A model may copy the tag from its input.
                del given[tag]
            # A misspelt key would otherwise be dropped, and its field take the default.
            if unknown := [key for key in given if key not in keys]:
                raise InvalidValue(
                    f"no such field; the fields are {one_of(node.fields)}", unknown[0]
                )
        for key in defaulted:
            if given.get(key, key) is None:
                del given[key]
        if changed:
            _read_fields(given, changed)
        return given

    return read


def _read_fields(fields: dict[str, object], readers: list[tuple[str, Reader]]) -> None:
    for key, reader in readers:
        if key in fields:
            try:
                fields[key] = reader(fields[key])
            except InvalidValue as invalid:
                raise invalid.under(key) from None


def _union(node: OneOf, known: dict[Definition, Reader | None]) -> Reader | None:
    readers = {member: reader_of(member.node, known) for member in node.members}
    has_tags = any(member.tag for member in node.members)
    if not has_tags and not any(readers.values()):
        return None
    by_kind: dict[str, list[Reader | None]] = {}
    for member, reader in readers.items():
        for kind in () if member.tag else kinds(member.node):
            by_kind.setdefault(kind, []).append(reader)
    if _no_seconds in readers.values():
        by_kind.setdefault("number", [_no_seconds])

    def read(data: Any) -> object:
        given: dict[str, Any] = data
        if data is None and node.nullable:
            return None
        if has_tags and type(data) is dict:
            member = tagged(node, given.get(node.key, ...), wire=True)
            reader: Reader = readers[member] or _same
            if node.own_key:
                return reader(given)
            del given[node.key]
            if member.boxed:
                _read_fields(given, [("value", reader)])
            return {node.key: member.tag, **(given if member.boxed else reader(given))}
        match by_kind.get(kind_of(given)):
            case [only]:
                return only(given) if only else given
            case None if has_tags:
                return tagged(node, ..., wire=True)
            case _:
                return given

    return read
