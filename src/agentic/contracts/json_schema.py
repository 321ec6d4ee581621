"""Walking and building JSON Schema."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

NUMBER_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
_BY_NAME = ("properties", "$defs")
_LISTED = ("anyOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "propertyNames")


def compact(data: object) -> str:
    """`data` as JSON text to quote to a model."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def closed_object(properties: Schema) -> Schema:
    """An object with just these properties, all required, as strict output demands."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def map_subschemas(schema: Mapping[str, Any], change: Callable[[Schema], Schema]) -> Schema:
    """A copy of `schema`, with `change` applied to each schema directly inside it."""
    copy = dict(schema)
    for keyword, part in schema.items():
        if keyword in _BY_NAME:
            copy[keyword] = {name: change(each) for name, each in part.items()}
        elif keyword in _LISTED:
            copy[keyword] = list(map(change, part))
        elif keyword in _SINGLE and part:
            copy[keyword] = change(part)
    return copy


def walk(schema: Schema, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Schema]]:
    """`schema` and all inside it, each with the properties that lead there, but no definition."""
    yield path, schema
    for name, inner in schema.get("properties", {}).items():
        yield from walk(inner, (*path, name))
    for keyword in _LISTED:
        for inner in schema.get(keyword, ()):
            yield from walk(inner, path)
    for inner in filter(None, map(schema.get, _SINGLE)):
        yield from walk(inner, path)
