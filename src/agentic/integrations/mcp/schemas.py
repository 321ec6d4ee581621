"""Reading a JSON Schema: its references, its conjunctions and its rules in words."""

import json
import re
from collections.abc import Iterator
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from agentic.contracts.bounds import annotate
from agentic.contracts.faults import InvalidValue
from agentic.contracts.json_schema import Schema, compact

_REFERENCE = re.compile(r'(?<!\\)"\$ref":("(?:[^"\\]|\\.)*")')
_BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength"
WORDED = {name: name for name in (*_BOUNDS.split(), "pattern", "format", "examples")} | {
    "minItems": "minLength",
    "maxItems": "maxLength",
    "minProperties": "minLength",
    "maxProperties": "maxLength",
}
_QUOTED = (
    *("anyOf", "oneOf", "not", "if", "then", "else", "uniqueItems", "contains"),
    *("propertyNames", "patternProperties", "dependentRequired", "dependentSchemas"),
    *("dependencies", "minContains", "maxContains"),
)


class SchemaDocument:
    """One tool's input schema."""

    def __init__(self, root: Schema) -> None:
        self._resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root))
        self.quoted: dict[str, object] = {}
        """What the quoted schemas refer to, by reference."""

    def flatten(self, schema: Schema | bool, seen: set[str]) -> Schema:
        """`schema` with its `$ref` and `allOf` merged in. Each reference is added to `seen`."""
        if isinstance(schema, bool):
            return {} if schema else {"enum": []}
        parts: list[Schema | bool] = list(schema.get("allOf", ()))
        if (reference := schema.get("$ref")) is not None and reference not in seen:
            seen.add(reference)
            parts.append(self._lookup(reference))
        merged: Schema = {}
        for part in parts:
            merged = merge(merged, self.flatten(part, seen))
        return merge(merged, {k: v for k, v in schema.items() if k not in ("$ref", "allOf")})

    def words(self, schema: Schema, kind: str) -> str:
        """The description of `schema`, and then every rule that a strict schema can't carry."""
        bounds = {WORDED[key]: value for key, value in schema.items() if key in WORDED}
        bounds = {key: value for key, value in bounds.items() if not isinstance(value, bool)}
        lines = [schema.get("description"), annotate({"type": kind}, bounds).get("description")]
        if schema.get("default") is not None:
            lines.append(f"Default: {compact(schema['default'])}.")
        if rules := {key: schema[key] for key in _QUOTED if key in schema}:
            lines.append(f"It must also fit the JSON Schema {self.quote(rules)}")
        return "\n".join(filter(None, lines))

    def quote(self, schema: object) -> str:
        """`schema` as text. What it refers to is kept for `definitions`."""
        text = compact(schema)
        for reference in _references(text):
            if reference not in self.quoted:
                self.quoted[reference] = target = self._lookup(reference)
                self.quote(target)
        return text

    def definitions(self) -> str:
        """What the quoted schemas refer to, if anything."""
        return f"Schemas by `$ref`: {compact(self.quoted)}" if self.quoted else ""

    def _lookup(self, reference: str) -> Schema | bool:
        try:
            target: Any = self._resolver.lookup(reference).contents
        except (Unresolvable, ValueError, TypeError):
            target = None
        if type(target) not in (dict, bool):
            raise InvalidValue(
                f"it refers to {reference!r}, which is not a part of the tool's schema"
            )
        found: Schema | bool = target
        return found


def merge(first: Schema, second: Schema) -> Schema:
    """The fields of both, and otherwise the keywords of `second`. The check holds to them all."""
    merged = first | second
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        shared = {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
        merged["properties"] = ours | theirs | shared
    if "required" in first and "required" in second:
        merged["required"] = [*first["required"], *second["required"]]
    return merged


def _references(text: str) -> Iterator[str]:
    return map(json.loads, _REFERENCE.findall(text))
