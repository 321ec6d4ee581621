"""Random data for a contract's schema. Like a model, it reads the bounds in the descriptions."""

import json
import math
import re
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
from agentic.contracts.freeform import OPENING
from agentic.testing.patterns import matching

Schema: TypeAlias = Mapping[str, Any]  # JSON, whose outline depends on the keyword.

_WORDS = ("amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "inlet", "maple")
_DEEP = 4
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_YEAR = 365 * 86400
_PLACEHOLDERS = {
    "email": "{word}@example.com",
    "name-email": "{word} <{word}@example.com>",
    "hostname": "{word}.example.com",
    "uri": "https://example.com/{word}",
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


class Sampler:
    """Makes data for the schema `root`. What only a validator knows is left to chance."""

    def __init__(self, root: Schema, random: Random) -> None:
        self._root, self._random = root, random
        self._uuid_version = random.choice("1345678")  # A schema need not say which it wants.

    def sample(self, schema: Schema, depth: int = 0) -> Json:
        """Data for `schema`. `depth` counts the references followed, so that recursion ends."""
        random = self._random
        match schema:
            case {"$ref": str(reference)}:
                # In JSON text, a reference may be to a server's schema, which isn't at hand.
                target = self._root.get("$defs", {}).get(reference.rpartition("/")[2])
                return self.sample(target or {"type": "object"}, depth + 1)
            case {"const": value}:
                constant: Json = value
                return constant
            case {"enum": values}:
                chosen: Json = random.choice(values)
                return chosen
            case {"type": [*kinds]}:
                return self.sample({**schema, "type": random.choice(kinds)}, depth)
            case {"anyOf": arms} | {"oneOf": arms}:
                ending = [arm for arm in arms if depth >= _DEEP and _ends(arm)]
                about = {"description": schema.get("description", "")}
                arm = random.choice(ending or arms)
                return self.sample({**arm, **about} if "description" not in arm else arm, depth)
            case {"type": "object", "properties": properties}:
                return {
                    name: self.sample(_schema(part), depth) for name, part in properties.items()
                }
            case {"type": "object"}:
                values = _schema(schema.get("additionalProperties"))
                keys = random.sample(_WORDS, random.randint(1, 3))
                return {key: self.sample(values, depth + 1) for key in keys if depth < _DEEP}
            case {"type": "array", "prefixItems": items}:
                return [self.sample(_schema(item), depth) for item in items]
            case {"type": "array"}:
                return self._items(schema, depth)
            case {"type": "null"}:
                return None
            case {"type": "boolean"}:
                return random.random() < 0.5
            case {"type": "integer"}:
                return int(self._number(schema, Fraction(1)))
            case {"type": "number"}:
                return float(self._number(schema, Fraction(1, 100), may_refine=True))
            case _:
                return self._text(schema)

    def _items(self, schema: Schema, depth: int) -> Json:
        least, most = schema.get("minItems", 0), schema.get("maxItems", math.inf)
        wanted = least if depth >= _DEEP else min(most, max(least, self._random.randint(1, 3)))
        about = schema.get("description", "")
        if "No item twice" not in about and "Each key at most once" not in about:
            return [self.sample(_schema(schema.get("items")), depth) for _ in range(wanted)]
        distinct: dict[str, Json] = {}
        for _ in range(wanted * 20):
            item = self.sample(_schema(schema.get("items")), depth)
            key = item["key"] if "Each key" in about and isinstance(item, Mapping) else item
            distinct[json.dumps(key)] = item
            if len(distinct) == wanted:
                break
        return list(distinct.values())

    def _text(self, schema: Schema) -> str:
        random, about = self._random, schema.get("description", "")
        if OPENING in about or "JSON text, to this schema: " in about:
            content = _stated_json(schema, "(?:fits the JSON Schema|to this schema:) ")
            return json.dumps(self.sample(_schema(content), 1))
        if choices := _stated_json(schema, "One of: "):
            return str(random.choice(choices))
        form = schema.get("format") or _stated(schema, r"Format: ([\w-]+)\.") or ""
        least, most = schema.get("minLength", 0), schema.get("maxLength", math.inf)
        if form in ("date", "time", "date-time", "duration") or "With no time zone" in about:
            return self._moment(schema, form or ("time" if "HH:MM" in about else "date-time"))
        if form.startswith("uuid"):
            version = form[4:] or self._uuid_version
            bits = UUID(int=random.getrandbits(128), version=4).hex
            return str(UUID(f"{bits[:12]}{version}{bits[13:]}"))
        if form in _PLACEHOLDERS:
            word, number = random.choice(_WORDS), random.randint(1, 254)
            return _PLACEHOLDERS[form].format(word=word, number=number)
        if schema.get("pattern") == r"^-?[0-9]+(\.[0-9]+)?$":
            places = int(_stated(schema, r"At most (\d+) decimal places") or 2)
            amount = self._number(schema, Fraction(1, 10**places), may_refine=True)
            return f"{Decimal(amount.numerator) / amount.denominator:f}"
        if "pattern" in schema:
            tries = (matching(schema["pattern"], random, max(5, 2 * least)) for _ in range(50))
            return next((text for text in tries if least <= len(text) <= most), "")
        if example := _stated(schema, r'For example: "(3/4|1\+2j)"'):
            return example
        text = " ".join(random.choices(_WORDS, k=random.randint(2, 4) + least // 5))
        return re.sub(" $", "s", text[: min(most, len(text))])

    def _number(self, schema: Schema, step: Fraction, *, may_refine: bool = False) -> Fraction:
        if multiple := _stated(schema, r"A multiple of (\S+)\.(?!\S)"):
            step, may_refine = Fraction(multiple), False
        digits = _stated(schema, r"At most (\d+) digits")
        ceiling = (10 ** int(digits) - 1) * step if digits else None
        return self._between(
            _bounds(schema, Fraction), step, 0, 100, ceiling, may_refine=may_refine
        )

    def _moment(self, schema: Schema, form: str) -> str:
        about = schema.get("description", "")
        start = 200 * _YEAR if "In the future" in about else 0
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
        zone = (
            ""
            if "With no time zone" in about or (form == "time" and "With a" not in about)
            else "Z"
        )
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
        lows = [math.ceil(b / step) for word, b in bounds.items() if word == "At least"]
        lows += [math.floor(b / step) + 1 for word, b in bounds.items() if word == "Greater than"]
        highs = [math.floor(b / step) for word, b in bounds.items() if word == "At most"]
        highs += [math.ceil(b / step) - 1 for word, b in bounds.items() if word == "Less than"]
        highs += [int(ceiling / step)] if ceiling else []
        width, first = max(1, int(span / step)), int(start / step)
        high = min(highs, default=None)
        low = max(lows, default=first if high is None or high >= first else high - width)
        high = low + width if high is None else min(high, low + width)
        if low > high and may_refine and step > Fraction(1, 10**30):
            return self._between(bounds, step / 100, start, span, None, may_refine=True)
        return self._random.randint(low, max(low, high)) * step


def _schema(given: Any) -> Schema:
    """An ordinary JSON Schema may leave a part out, or give it as `true`."""
    schema: Schema = given
    return schema if isinstance(given, dict) else {}


def _ends(schema: Schema) -> bool:
    """Whether `schema` has data that follows no reference."""
    match schema:
        case {"anyOf": arms}:
            return any(map(_ends, arms))
        case {"properties": properties}:
            return all(_ends(_schema(part)) for part in properties.values())
        case {"items": items, "minItems": least} if least:
            return _ends(_schema(items))
        case _:
            return "$ref" not in schema


def _stated(schema: Schema, pattern: str) -> str | None:
    # The last, since the author's own words come before the contract's.
    found: list[str] = re.findall(pattern, schema.get("description", ""))
    return found[-1] if found else None


def _stated_json(schema: Schema, opening: str) -> Any:
    try:
        return json.loads(_stated(schema, opening + r"([\[{].*[\]}])\.") or "null")
    except ValueError:  # The words are the author's own.
        return None


def _bounds(schema: Schema, read: Callable[[str], Fraction]) -> dict[str, Fraction]:
    keywords = {"At least": "minimum", "At most": "maximum"}  # JSON text has them without words.
    bounds = {w: Fraction(str(schema[key])) for w, key in keywords.items() if key in schema}
    for words in "At least", "Greater than", "At most", "Less than":
        if text := _stated(schema, rf"{words} (\S+)\.(?!\S)"):
            with suppress(ValueError):
                bounds[words] = read(text)
    return bounds


def _seconds(text: str, form: str) -> Fraction:
    if form == "duration":
        return Fraction(TypeAdapter(timedelta).validate_python(text).total_seconds())
    if form == "time":
        moment = datetime.combine(date(2000, 1, 1), time.fromisoformat(text))
    else:
        moment = datetime.fromisoformat(text)
    return Fraction((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds())
