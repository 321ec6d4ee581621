"""The portable schema of a contract, cut down to what one provider takes.

Whatever is cut is also stated in the field's description, and checked when the output is decoded.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from math import inf
from typing import Any, TypeAlias

from agentic.contracts.json_schema import map_subschemas, walk
from agentic.providers.http.wire import Wire, encode, record

Keywords: TypeAlias = Mapping[str, Callable[[Any], bool]]
"""The optional keywords that a provider takes, each with a test of its value."""

_PLAIN = {
    *("type", "enum", "const", "required", "additionalProperties", "$ref", "description"),
    *("properties", "$defs", "anyOf", "items"),
}
_EXOTIC_REGEX = re.compile(r"\(\?(?!:)|\\[1-9bBAZzpPk]|\{\d*,?\d{3}|\[:|[*+?}]\+")
_ESCAPED = re.compile(r'["\\\x00-\x1f]')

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
    ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    lambda bound: bound not in (inf, -inf),  # JSON has no such number.
)
LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")


def trimmed(schema: Mapping[str, Any], keywords: Keywords) -> Wire:
    """A copy of `schema` with its structure and `keywords`, in the order that it had."""
    kept = {k: v for k, v in schema.items() if k in _PLAIN or (k in keywords and keywords[k](v))}
    return map_subschemas(kept, lambda inner: trimmed(inner, keywords))


def without_escapes(schema: Wire) -> Wire:
    """`schema` for OpenAI, whose strict mode takes no literal with a quote or a line break.

    Such a choice becomes a string, with its options in the description.
    """
    schema = map_subschemas(schema, without_escapes)
    options = schema.get("enum") or [schema.get("const")]
    if not any(isinstance(option, str) and _ESCAPED.search(option) for option in options):
        return schema
    listed = f"Exactly one of: {encode(options).decode()}"
    description = f"{schema.get('description', '')}\n{listed}".lstrip()
    if others := [option for option in options if not isinstance(option, str)]:
        return {"anyOf": [{"type": "string"}, {"enum": others}], "description": description}
    return {"type": "string", "description": description}


def has_escaped_field(schema: Wire) -> bool:
    """Whether a field's name has a quote or a line break, as the option of a question may."""
    nodes = (node for _, node in everywhere(schema, ""))
    return any(_ESCAPED.search(field) for node in nodes for field in node.get("properties", ()))


def everywhere(schema: Wire, name: str) -> Iterator[tuple[tuple[str, ...], Wire]]:
    """As `walk`, and then the same for each definition."""
    yield from walk(schema, (name,))
    for defined, inner in record(schema.get("$defs")).items():
        yield from walk(inner, (defined,))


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
        return max((path + below(inner.get("$ref")) for path, inner in walk(node, ())), key=len)

    return within(schema)
