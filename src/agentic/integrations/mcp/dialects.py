"""Older drafts of JSON Schema, and OpenAPI's, in today's keywords.

Servers seldom say which they follow, and often mix them, so each keyword is read by its form.
"""

from collections.abc import Callable
from typing import Any

from agentic.contracts.json_schema import Schema

_BY_NAME = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions", "schemas"),
)
_IN_PLACE = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "components"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "extends"),
)
_ANNOTATIONS: dict[str, type[object]] = {
    "description": str,
    "title": str,
    "format": str,
    "examples": list,
    "$id": str,
}
_NEVER_NULL = (
    *(*_BY_NAME, *_IN_PLACE, "type", "enum", "required", "pattern", "uniqueItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
)
_NULLABLE = ("nullable", "x-nullable")
_COMPOSED = ("$ref", "allOf", "anyOf", "oneOf", "const")


def upgraded(schema: Schema) -> Schema:
    """`schema` with the same meaning. What is in today's keywords already stays as it is."""
    arguments = {key: value for key, value in schema.items() if key not in _NULLABLE}
    return rewritten(arguments, _upgrade)


def rewritten(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """`schema` with `change` applied to it, and then to every schema inside it."""

    def inside(part: Any) -> Any:
        if _is(part, list):
            return [inside(each) for each in part]
        return rewritten(part, change) if _is(part, dict) else part

    copy = dict(change(schema))
    for keyword, part in copy.items():
        if keyword in _BY_NAME and _is(part, dict):
            copy[keyword] = {name: inside(each) for name, each in part.items()}
        elif keyword in _IN_PLACE:
            copy[keyword] = inside(part)
    return copy


def _upgrade(given: Schema) -> Schema:
    schema: Schema = {
        key: value
        for key, value in given.items()
        if isinstance(value, _ANNOTATIONS.get(key, object))
        and not (value is None and key in _NEVER_NULL)
    }
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if _is(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "divisibleBy" in schema:
        schema["multipleOf"] = schema.pop("divisibleBy")
    if _is(bases := schema.get("extends"), dict, list) and "allOf" not in schema:
        schema["allOf"] = bases if _is(schema.pop("extends"), list) else [bases]
    if schema.get("type") == "any":
        del schema["type"]
    elif schema.get("type") == "file":
        schema["type"] = "string"
    _gather_required(schema)
    return _or_null(schema) if any(schema.get(key) is True for key in _NULLABLE) else schema


def _gather_required(schema: Schema) -> None:
    """Draft 3, and OpenAPI's parameters, mark a field as required on the field itself."""
    if _is(schema.get("required"), bool):
        del schema["required"]
    names, fields = schema.get("required", []), schema.get("properties", {})
    if _is(names, list) and _is(fields, dict) and all(_is(name, str) for name in names):
        marked = [k for k, v in fields.items() if _is(v, dict) and v.get("required") is True]
        if names or marked:
            schema["required"] = list(dict.fromkeys([*names, *marked]))


def _or_null(schema: Schema) -> Schema:
    if any(key in schema for key in _COMPOSED):
        outer = {key: schema[key] for key in ("description", "default") if key in schema}
        inner = {k: v for k, v in schema.items() if k not in outer and k not in _NULLABLE}
        return outer | {"anyOf": [inner, {"type": "null"}]}
    if _is(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for keyword, null in ("type", "null"), ("enum", None):
        if _is(schema.get(keyword), list) and null not in schema[keyword]:
            schema[keyword] = [*schema[keyword], null]
    return schema


def _is(data: object, *classes: type) -> bool:
    """Unlike `isinstance`, this leaves JSON data as `Any` for the type checkers."""
    return type(data) in classes
