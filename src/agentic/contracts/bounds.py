"""Bounds as schema keywords and as words, since no provider enforces them all."""

import json
from collections.abc import Mapping
from typing import Any

from agentic.contracts.json_schema import compact

_NUMERIC = {
    "minimum": "At least {}.",
    "exclusiveMinimum": "Greater than {}.",
    "maximum": "At most {}.",
    "exclusiveMaximum": "Less than {}.",
    "multipleOf": "A multiple of {}.",
}
_OTHER = {
    "pattern": "Matches the pattern `{}`.",
    "max_digits": "At most {} digits.",
    "decimal_places": "At most {} decimal places.",
    "now_op": "In the {}.",
    "version": "Of version {}.",
}
_FORMATS = {
    "date": "A date, as YYYY-MM-DD.",
    "time": "A time of day, in ISO 8601.",
    "date-time": "A date and time, in ISO 8601.",
    "duration": "A duration, in ISO 8601, such as PT1H30M.",
    "email": "An email address.",
    "hostname": "A host name.",
    "ipv4": "An IPv4 address.",
    "ipv6": "An IPv6 address.",
    "uri": "A URL.",
    "uuid": "A UUID.",
}
_LENGTHS = {
    "string": ("Length", "character"),
    "array": ("Items", "item"),
    "object": ("Properties", "item"),
}


def annotate(schema: dict[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """`schema` with each bound in its description, and as a keyword where its type has one."""
    kind = schema.get("type", "")
    kept: dict[str, Any] = {}
    words: list[str] = []
    for key, value in keywords.items():
        if key in _NUMERIC:
            words.append(_NUMERIC[key].format(value))
            if kind in ("integer", "number") and type(value) in (int, float):
                kept[key] = value
        elif key in ("minLength", "maxLength"):
            suffix, unit = _LENGTHS.get(kind, ("", "item"))
            limit = "At least" if key == "minLength" else "At most"
            words.append(f"{limit} {value} {unit}{'' if value == 1 else 's'}.")
            if suffix:
                kept[key[:3] + suffix] = value
        elif key == "format":
            if value in ("binary", schema.get("format")):
                continue
            words.append(_FORMATS.get(value, f"Format: {value}."))
            if value in _FORMATS:
                kept[key] = value
        elif key == "tz_constraint":
            words.append("With no time zone." if value == "naive" else "With a time zone.")
            if value == "naive":  # The format demands an offset, which the type refuses.
                schema = {k: v for k, v in schema.items() if k != "format"}
                kept.pop("format", None)
        elif key == "examples":
            words.append(f"For example: {json.dumps(value, ensure_ascii=False)}.")
        elif key == "allowed_schemes" and "https" not in value:  # A model assumes https.
            words.append(f"The scheme is one of: {', '.join(value)}.")
        elif key == "ascii_only" and value:
            words.append("ASCII only.")
        elif key == "contentSchema":
            words.append(f"JSON text, to this schema: {compact(value)}." if value else "JSON text.")
        elif key in _OTHER:
            words.append(_OTHER[key].format(value))
            if key == "pattern" and kind == "string":
                kept[key] = value
    return describe(schema | kept, keywords.get("description", ""), " ".join(words))


def describe(schema: dict[str, Any], first: str = "", last: str = "") -> dict[str, Any]:
    """`schema` with words before and after its description."""
    parts = dict.fromkeys(filter(None, (first, schema.get("description"), last)))
    return schema | {"description": "\n".join(parts)} if parts else schema
