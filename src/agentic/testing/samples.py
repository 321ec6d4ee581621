"""Random data for a type, from its explicit schema, in which every rule is a keyword."""

import json
import math
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from random import Random
from typing import Any, TypeAlias
from uuid import UUID

from pydantic import TypeAdapter

from agentic.contracts import Json
from agentic.contracts.graph import JSON_TYPES
from agentic.contracts.scalars import SCALARS
from agentic.testing.patterns import matching

Schema: TypeAlias = Mapping[str, Any]  # JSON, whose outline depends on the keyword.

WORDS = ("amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "inlet", "maple")
DEEP = 4
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_YEAR = 365 * 86400
_PLACEHOLDERS = {
    "email": "{word}@example.com",
    "name-email": "{word} <{word}@example.com>",
    "hostname": "{word}.example.com",
    "uri": "{scheme}://example.com/{word}",
    "ipv4": "192.0.2.{number}",
    "ipv6": "2001:db8::{number}",
    "ipvanyaddress": "192.0.2.{number}",
    "ipv4network": "192.0.2.{number}/32",
    "ipv6network": "2001:db8::{number}/128",
    "ipv4interface": "192.0.2.{number}/24",
    "base64": "{number:04}",
    "zoneinfo": "UTC",
    "ulid": "01J{number:023}",
    "json-string": "{number}",
}


_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_DECIMAL = SCALARS["decimal"][2]["pattern"]
_SOLE_EXAMPLES = (SCALARS["fraction"][2]["examples"], SCALARS["complex"][2]["examples"])


class Sampler:
    """Makes data for the schema `root`. What only a validator knows is left to chance."""

    def __init__(self, root: Schema, random: Random) -> None:
        self._root, self._random = root, random

    def sample(self, schema: Schema, depth: int = 0) -> Json:
        """Data for `schema`. `depth` counts the references followed, so that recursion ends."""
        random = self._random
        match schema:
            case {"type": "string"} if len(schema) == 1:  # The commonest, so it goes first.
                return self._text(schema)
            case {"$ref": str(reference)}:
                target = self._root["$defs"][reference.rpartition("/")[2]]
                return self.sample(_within(target, schema, "$ref"), depth + 1)
            case {"anyOf": arms} | {"oneOf": arms}:
                ending = [arm for arm in arms if depth >= DEEP and _ends(as_schema(arm))]
                arm = as_schema(random.choice(ending or arms))
                return self.sample(_within(arm, schema, "anyOf", "oneOf"), depth)
            case {"type": "null"}:
                return None
            case {"allOf": [first, *rest]}:
                return self.sample(_narrowed({**schema, "allOf": rest}, as_schema(first)), depth)
            case {"const": value} | {"enum": [value]}:
                constant: Json = value
                return constant
            case {"enum": values} if values:
                chosen: Json = random.choice(values)
                return chosen
            case {"type": "object", "properties": parts}:
                return {name: self.sample(as_schema(part), depth) for name, part in parts.items()}
            case {"type": "array"}:
                return self._items(schema, depth)
            case {"type": "boolean"}:
                return random.random() < 0.5
            case {"type": "integer"}:
                return int(self._number(schema, Fraction(1)))
            case {"type": "number"}:
                return float(self._number(schema, Fraction(1, 100), may_refine=True))
            case _:
                return self._text(schema)

    def _items(self, schema: Schema, depth: int) -> Json:
        least, most = lengths(schema)
        wanted = least if depth >= DEEP else min(most, max(least, self._random.randint(1, 3)))
        by_key = "uniqueKeys" in schema
        if not (by_key or schema.get("uniqueItems")):
            return [self.sample(as_schema(schema.get("items")), depth) for _ in range(wanted)]
        distinct: dict[str, Json] = {}
        for _ in range(wanted * 20):
            item = self.sample(as_schema(schema.get("items")), depth)
            distinct[json.dumps(item["key"] if by_key and isinstance(item, dict) else item)] = item
            if len(distinct) == wanted:
                break
        return list(distinct.values())

    def _text(self, schema: Schema) -> str:
        random, form = self._random, str(schema.get("format", ""))
        least, most = lengths(schema)
        if form in ("date", "time", "date-time", "duration"):
            return self._moment(schema, form)
        if form.startswith("uuid"):
            bits = UUID(int=random.getrandbits(128), version=4).hex
            return str(UUID(f"{bits[:12]}{schema.get('version') or form[4:] or 4}{bits[13:]}"))
        if form in _PLACEHOLDERS:
            word, number = random.choice(WORDS), random.randint(1, 254)
            scheme = schema.get("allowed_schemes", ["https"])[-1]
            return _PLACEHOLDERS[form].format(word=word, number=number, scheme=scheme)
        if schema.get("pattern") == _DECIMAL:
            step = Fraction(1, 10 ** schema.get("decimal_places", 2))
            amount = self._number(schema, step, may_refine=True)
            return f"{Decimal(amount.numerator) / amount.denominator:f}"
        if "pattern" in schema:
            tries = (matching(schema["pattern"], random, max(5, 2 * least)) for _ in range(50))
            return next((text for text in tries if least <= len(text) <= most), "")
        if schema.get("examples") in _SOLE_EXAMPLES:
            return str(schema["examples"])
        text = " ".join(random.choices(WORDS, k=random.randint(2, 4) + least // 5))
        return text if len(text) <= most else re.sub(" $", "s", text[:most])

    def _number(self, schema: Schema, step: Fraction, *, may_refine: bool = False) -> Fraction:
        if multiple := schema.get("multipleOf"):
            step, may_refine = Fraction(str(multiple)), False
        ceiling = (10 ** schema["max_digits"] - 1) * step if "max_digits" in schema else None
        return self._between(
            _bounds(schema, Fraction), step, 0, 100, ceiling, may_refine=may_refine
        )

    def _moment(self, schema: Schema, form: str) -> str:
        start = 200 * _YEAR if schema.get("now_op") == "future" else 0
        span = 86399 if form in ("time", "duration") else 20 * _YEAR
        step = Fraction(86400 if form == "date" else 1)
        bounds = _bounds(schema, lambda text: _seconds(text, form))
        ceiling = Fraction(span) if form == "time" else None
        seconds = int(self._between(bounds, step, start, span, ceiling))
        if form == "duration":
            return f"{'-' * (seconds < 0)}PT{abs(seconds)}S"
        moment = _EPOCH + timedelta(seconds=seconds)
        if form == "date":
            return moment.date().isoformat()
        zoning = schema.get("tz_constraint", "naive" if form == "time" else "aware")
        zone = "" if zoning == "naive" else "Z"
        return moment.strftime("%H:%M:%S" if form == "time" else "%Y-%m-%dT%H:%M:%S") + zone

    def _between(
        self,
        bounds: Mapping[str, Fraction],
        step: Fraction,
        start: int,
        span: int,
        ceiling: Fraction | None,
        *,
        may_refine: bool = False,
    ) -> Fraction:
        """A multiple of `step` within `bounds`, and within `span` of them or else of `start`."""
        lows = [math.ceil(b / step) for key, b in bounds.items() if key == "minimum"]
        lows += [math.floor(b / step) + 1 for key, b in bounds.items() if key == "exclusiveMinimum"]
        highs = [math.floor(b / step) for key, b in bounds.items() if key == "maximum"]
        highs += [math.ceil(b / step) - 1 for key, b in bounds.items() if key == "exclusiveMaximum"]
        highs += [int(ceiling / step)] if ceiling else []
        width, first = max(1, int(span / step)), int(start / step)
        high = min(highs, default=None)
        low = max(lows, default=first if high is None or high >= first else high - width)
        high = low + width if high is None else min(high, low + width)
        if low > high and may_refine and step > Fraction(1, 10**30):
            return self._between(bounds, step / 100, start, span, None, may_refine=True)
        return self._random.randint(low, max(low, high)) * step


def as_schema(given: Any) -> Schema:
    """An ordinary JSON Schema may leave a part out, or give it as `true`."""
    schema: Schema = given
    return schema if isinstance(given, dict) else {}


def _within(inner: Schema, outer: Schema, *leading: str) -> Schema:
    """`inner`, which the keywords `leading` of `outer` lead to, held to the rest of `outer`."""
    rest = {key: rule for key, rule in outer.items() if key not in (*leading, "allOf")}
    return {**inner, "allOf": [*inner.get("allOf", ()), rest, *outer.get("allOf", ())]}


def _narrowed(schema: Schema, rules: Schema) -> Schema:
    """`schema` with `rules` too. Where both have a keyword, that of `schema` is checked."""
    both = {**rules, **schema}
    if choices := rules.get("enum"):
        own = schema.get("enum") or [c for c in choices if JSON_TYPES[type(c)] == both.get("type")]
        both["enum"] = [choice for choice in own if choice in choices] or own
    items = rules.get("items")
    if "uniqueKeys" in schema:
        entry = {"key": rules.get("propertyNames"), "value": rules.get("additionalProperties")}
        items = {"properties": entry}
    if "items" in schema and items:
        both["items"] = _within(as_schema(schema["items"]), as_schema(items))
    if "properties" in schema and (named := rules.get("properties")):
        parts = schema["properties"].items()
        both["properties"] = {k: _within(as_schema(v), as_schema(named.get(k))) for k, v in parts}
    return both


def lengths(schema: Schema) -> tuple[int, int]:
    get, any_size = schema.get, sys.maxsize
    least = max(get("minLength", 0), get("minItems", 0), get("minProperties", 0))
    most = min(get("maxLength", any_size), get("maxItems", any_size))
    return least, min(most, get("maxProperties", any_size))


def _bounds(schema: Schema, read: Callable[[str], Fraction]) -> dict[str, Fraction]:
    bounds: dict[str, Fraction] = {}
    for keyword in _BOUNDS:
        with suppress(KeyError, ValueError):
            bounds[keyword] = read(str(schema[keyword]))
    return bounds


def _ends(schema: Schema) -> bool:
    """Whether `schema` has data that follows no reference."""
    match schema:
        case {"anyOf": arms}:
            return any(map(_ends, arms))
        case {"properties": properties}:
            return all(_ends(as_schema(part)) for part in properties.values())
        case {"items": items, "minItems": least} if least:
            return _ends(as_schema(items))
        case _:
            return "$ref" not in schema


def _seconds(text: str, form: str) -> Fraction:
    if form == "duration":
        return Fraction(TypeAdapter(timedelta).validate_python(text).total_seconds())
    if form == "time":
        moment = datetime.combine(date(2000, 1, 1), time.fromisoformat(text))
    else:
        moment = datetime.fromisoformat(text)
    return Fraction((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds())
