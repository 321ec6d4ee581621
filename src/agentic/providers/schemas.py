"""The portable schema of a contract, cut down to what one provider takes.

Whatever is cut is also stated in the field's description, and checked when the output is decoded.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from agentic.providers.http.wire import Wire, record

Keywords: TypeAlias = Mapping[str, Callable[[Any], bool]]
"""The optional keywords that a provider takes, each with a test of its value."""

_PLAIN = {"type", "enum", "const", "required", "additionalProperties", "$ref", "description"}
_EXOTIC_REGEX = re.compile(r"\(\?(?!:)|\\[1-9bBAZzpPk]|\{\d*,?\d{3}|\[:|[*+?}]\+")

FORMATS = frozenset(
    {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)


def always(_: object) -> bool:
    """Take a keyword whatever its value."""
    return True


def is_plain_regex(pattern: str) -> bool:
    """Whether a grammar can be made of it: no lookaround, back reference, flag or long count."""
    return not _EXOTIC_REGEX.search(pattern)


BOUNDS: Keywords = dict.fromkeys(
    ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), always
)
LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")


def trimmed(schema: Mapping[str, Any], keywords: Keywords) -> Wire:
    """A copy of `schema` with its structure and `keywords`, in the order that it had."""
    result: Wire = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            result[keyword] = {name: trimmed(inner, keywords) for name, inner in value.items()}
        elif keyword == "anyOf":
            result[keyword] = [trimmed(inner, keywords) for inner in value]
        elif keyword == "items":
            result[keyword] = trimmed(value, keywords)
        elif keyword in _PLAIN or (keyword in keywords and keywords[keyword](value)):
            result[keyword] = value
    return result


def inline(schema: Wire, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Wire]]:
    """`schema` and all inside it, each with the fields that lead there, but no reference."""
    yield path, schema
    for name, inner in record(schema.get("properties")).items():
        yield from inline(inner, (*path, name))
    for inner in schema.get("anyOf", ()):
        yield from inline(inner, path)
    if "items" in schema:
        yield from inline(schema["items"], path)


def everywhere(schema: Wire, name: str) -> Iterator[tuple[tuple[str, ...], Wire]]:
    """As `inline`, and then the same for each definition."""
    yield from inline(schema, (name,))
    for defined, inner in record(schema.get("$defs")).items():
        yield from inline(inner, (defined,))


def deepest(schema: Wire) -> tuple[str, ...]:
    """The longest chain of fields inside fields. A recursive type counts once."""
    known: dict[str, tuple[str, ...]] = {"#": ()}

    def below(reference: str | None) -> tuple[str, ...]:
        if reference is None:
            return ()
        if reference not in known:
            known[reference] = ()
            known[reference] = within(schema["$defs"][reference.rpartition("/")[2]])
        return known[reference]

    def within(node: Wire) -> tuple[str, ...]:
        return max((path + below(inner.get("$ref")) for path, inner in inline(node, ())), key=len)

    return within(schema)
