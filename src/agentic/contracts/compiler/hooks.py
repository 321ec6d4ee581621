"""The choices and bounds that a type gives through pydantic's JSON Schema hooks.

A hook may edit any part of a schema. So pydantic writes the schema with and without it, and what
differs is what the hook says.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from agentic._pydantic.classes import config_of
from agentic._pydantic.core_schemas import (
    schema_extra,
    users_schema_hooks,
    with_schema_extra,
)
from agentic._pydantic.generating import Core
from agentic.contracts.json_schema import NUMBER_BOUNDS, Schema
from agentic.contracts.sets import SetSorter

_RULES = (
    *("enum", *NUMBER_BOUNDS),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    *("pattern", "format", "uniqueItems"),
)


def hooked_rules(core: Core, definitions: Mapping[str, Core], *, whole: bool = False) -> Schema:
    """What the hooks on `core` itself add, as JSON Schema. `whole` asks for all that it states."""
    configured, extra = "json_schema_extra" in config_of(core.get("cls")), schema_extra(core)
    if not (whole or configured or extra or any(users_schema_hooks(core))):
        return {}
    core = {key: part for key, part in core.items() if key != "ref"}
    plain = {key: part for key, part in core.items() if key != "metadata"}
    if configured:
        plain = core.get("schema") or {key: part for key, part in plain.items() if key != "cls"}
    try:
        if extra and not callable(extra):
            core = with_schema_extra(core, SetSorter().data(extra))
        old: Schema = {} if whole else _Generator(definitions).written(plain)
        new = _Generator(definitions).written(core)
        return SetSorter().data(_Comparison(old, new).added(old, new)) or {}
    except Exception:  # A hook that gives pydantic no schema has nothing to tell a model either.
        return {}


class _Generator(GenerateJsonSchema):
    """Passes over the parts that pydantic has no schema for, such as a class with a codec."""

    def __init__(self, definitions: Mapping[str, Core]) -> None:
        super().__init__()
        self._unwritten: dict[str, Any] = dict(definitions)

    def written(self, core: Any) -> Schema:
        return self.generate(core)

    def definition_ref_schema(self, schema: Any) -> Schema:
        if target := self._unwritten.pop(schema["schema_ref"], None):
            self.generate_inner(target)
        return super().definition_ref_schema(schema)

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass


class _Comparison:
    def __init__(self, old: Schema, new: Schema) -> None:
        self._old, self._new = old.get("$defs", {}), new.get("$defs", {})
        self._followed: set[str] = set()

    def added(self, old: Any, new: Any) -> Schema:
        """The rules in `new` that aren't in `old`, at any depth."""
        old, new = _flat(old, self._old, set()), _flat(new, self._new, self._followed)
        added = {key: new[key] for key in _RULES if new.get(key) not in (None, old.get(key))}
        for key in ("items", "additionalProperties", "propertyNames"):
            if key in new and (inner := self.added(old.get(key), new[key])):
                added[key] = inner
        before, after = _parts(old), _parts(new)
        parts = {key: self.added(before.get(key), part) for key, part in after.items()}
        if parts := {key: part for key, part in parts.items() if part}:
            added["properties"] = parts
        return added


def _parts(schema: Schema) -> Schema:
    """An object's properties, or a tuple's items under the keys that a model writes."""
    items = {f"item{place}": item for place, item in enumerate(schema.get("prefixItems", ()), 1)}
    return {**items, **schema.get("properties", {})}


def _flat(given: Any, definitions: Schema, followed: set[str]) -> Schema:
    """`given` with the keywords of its reference and of its arms as its own."""
    schema: Schema = given
    if not isinstance(given, dict):
        return {}
    flat: Schema = {"enum": [schema["const"]]} if "const" in schema else {}
    if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in followed:
        followed.add(name)
        flat |= _flat(definitions.get(name), definitions, followed)
    for arm in schema.get("allOf", ()):
        flat |= _flat(arm, definitions, followed)
    arms = [_flat(a, definitions, followed) for k in ("anyOf", "oneOf") for a in schema.get(k, ())]
    kinds = Counter(str(arm.get("type")) for arm in arms)
    for arm in arms:  # A keyword holds for one type, so arms of different types can be merged.
        flat |= arm if kinds[str(arm.get("type"))] == 1 else {}
    unlisted = {str(arm.get("type")) for arm in arms if "enum" not in arm}
    if listed := [arm for arm in arms if str(arm.get("type")) not in unlisted]:
        flat["enum"] = [value for arm in listed for value in SetSorter().data(arm["enum"])]
    return flat | schema
