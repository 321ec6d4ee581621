"""Adding a hook's choices and bounds to a strict schema, in keywords that every provider takes."""

import json
from collections.abc import Mapping
from typing import Any

from agentic.contracts.bounds import annotate, describe
from agentic.contracts.freeform import OPENING
from agentic.contracts.graph import JSON_TYPES
from agentic.contracts.json_schema import NUMBER_BOUNDS, Schema, compact

_MOST_CHOICES = 250
"""Providers limit the size of an `enum`, so a longer list goes in the description."""

_KEYWORDS: Mapping[str, tuple[str, ...]] = {
    "integer": NUMBER_BOUNDS,
    "number": NUMBER_BOUNDS,
    # A decimal is text here, and a mapping is an array.
    "string": (*NUMBER_BOUNDS, "minLength", "maxLength", "pattern", "format"),
    "array": ("minItems", "maxItems", "minProperties", "maxProperties", "uniqueItems"),
}


def narrow(schema: Schema, rules: Schema, definitions: Mapping[str, Schema]) -> Schema:
    """`schema` with each of `rules` that it doesn't already state."""
    if not rules:
        return schema
    if "$ref" in schema:
        target = definitions.get(schema["$ref"].rpartition("/")[2])
        if target is None or (narrowed := narrow(target, rules, definitions)) == target:
            return schema
        return describe(narrowed, schema.get("description", ""))
    about = schema.get("description", "")
    if schema.get("type") == "string" and OPENING in about:
        return describe(schema, last=f"The JSON also fits {compact(rules)}.")
    rules = {k: v for k, v in rules.items() if not (said := _words(k, v)) or said not in about}
    if "anyOf" in schema:
        arms = [narrow(arm, _for_arm(arm, rules), definitions) for arm in schema["anyOf"]]
        return schema | {"anyOf": arms}
    if "properties" in schema:
        inner = rules.get("properties", {})
        parts = schema["properties"].items()
        return schema | {
            "properties": {k: narrow(part, inner.get(k, {}), definitions) for k, part in parts}
        }
    if "items" in schema:
        entry = {"key": rules.get("propertyNames"), "value": rules.get("additionalProperties")}
        inner = rules.get("items") or {"properties": {k: v for k, v in entry.items() if v}}
        schema = schema | {"items": narrow(schema["items"], inner, definitions)}
    elif isinstance(choices := rules.get("enum"), list) and choices:
        schema = _with_choices(schema, rules["enum"])
    keywords = _KEYWORDS.get(schema.get("type", ""), ())
    bounds = {k: v for k, v in rules.items() if k in keywords and _is_tighter(k, v, schema)}
    unique = "No item twice." if bounds.pop("uniqueItems", False) else ""
    return describe(annotate(schema, {_ours(k): v for k, v in bounds.items()}), last=unique)


def _for_arm(arm: Schema, rules: Schema) -> Schema:
    """`rules`, but for choices that are all meant for other arms of the union."""
    if "type" in arm and (arm["type"] == "null" or not _of_type(arm, rules.get("enum", ()))):
        return {key: rule for key, rule in rules.items() if key != "enum"}
    return rules


def _with_choices(schema: Schema, choices: list[Any]) -> Schema:
    fitting = _of_type(schema, choices)
    if "enum" in schema:
        # An enum's members may be written by name, and then its values say nothing.
        return schema | {
            "enum": [each for each in schema["enum"] if each in fitting] or schema["enum"]
        }
    if 0 < len(fitting) <= _MOST_CHOICES:
        return schema | {"enum": list(dict.fromkeys(fitting))}
    return describe(schema, last=f"One of: {json.dumps(fitting or choices, ensure_ascii=False)}.")


def _of_type(schema: Schema, choices: list[Any]) -> list[Any]:
    kinds = ("integer", "number") if schema["type"] == "number" else (schema["type"],)
    return [each for each in choices if JSON_TYPES[type(each)] in kinds and kinds != ("array",)]


def _is_tighter(key: str, value: Any, schema: Schema) -> bool:
    """Whether a rule adds to the type's own, which is the one that is checked."""
    own = schema.get(key.replace("Properties", "Items"))
    if key in ("pattern", "format"):
        return own is None and isinstance(value, str)
    if key == "uniqueItems":
        return True
    if type(value) not in (int, float):
        return False
    is_lower = "min" in key.lower()
    return own is None or (key != "multipleOf" and (value > own if is_lower else value < own))


def _ours(key: str) -> str:
    return key.replace("Items", "Length").replace("Properties", "Length")


def _words(key: str, value: object) -> str:
    """The sentence for a rule, or its start where the unit depends on the type."""
    if key == "uniqueItems":
        return "No item twice."
    if key == "format" and not isinstance(value, str):
        return ""
    words: str = annotate({}, {_ours(key): value}).get("description", "")
    return words.removesuffix("items.").removesuffix("item.")
