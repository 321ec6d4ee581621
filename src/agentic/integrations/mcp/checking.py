"""Holding arguments to the server's own JSON Schema, before the call."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

import jsonschema
from jsonschema import ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from agentic.contracts.faults import InvalidValue
from agentic.contracts.json_schema import Schema
from agentic.integrations.mcp.dialects import rewritten

_MOST_FAULTS = 5
_MAY_BE_FOREIGN = ("pattern", "patternProperties", "additionalProperties", "$ref")

# jsonschema builds its classes at run time, so they have no useful type.
_library: Any = validators
_DRAFT_7: Any = jsonschema.Draft7Validator
_DRAFT_2019: Any = jsonschema.Draft201909Validator
_DRAFT_2020: Any = jsonschema.Draft202012Validator


def checker_of(schema: Schema) -> Callable[[object], object]:
    """A function that hands on what fits `schema`, and otherwise says which rules it breaks."""
    dialect = _library.validator_for(schema, _DRAFT_2020)
    if dialect not in (_DRAFT_2019, _DRAFT_2020):
        dialect = _DRAFT_7  # `upgraded` has replaced what it lacks of the older ones.
    # 2019-09 is the last draft in which `items` may be a list.
    if (error := _fault(dialect, schema)) and _fault(_DRAFT_2019, schema):
        rule = f"this is not valid JSON Schema: {error.message}"
        raise InvalidValue(rule, *(step for step in error.path if step != "properties"))
    keywords = {name: _if_readable(dialect.VALIDATORS[name]) for name in _MAY_BE_FOREIGN}
    keywords |= {"multipleOf": _multiple_of, "items": _items, "oneOf": _one_of}
    # A `$schema` would switch back to the stock dialect. With no registry, a reference to a URL
    # would be fetched.
    body = rewritten(schema, lambda part: {k: v for k, v in part.items() if k != "$schema"})
    validator = _library.extend(dialect, keywords)(body, registry=Registry[object]())

    def check(arguments: object) -> object:
        errors: list[ValidationError] = list(islice(validator.iter_errors(arguments), _MOST_FAULTS))
        if errors:
            raise ValueError(
                "; ".join(InvalidValue(_rule(e), *e.absolute_path).at() for e in errors)
            )
        return arguments

    return check


def fits_its_draft(schema: Schema) -> bool:
    """Whether `schema` is valid as it stands, in the draft that it names."""
    return _fault(_library.validator_for(schema, _DRAFT_2020), schema) is None


def _fault(dialect: Any, schema: Schema) -> jsonschema.SchemaError | None:
    try:
        dialect.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        return error
    return None


def _multiple_of(validator: Any, step: float, value: object, _: Schema) -> Iterator[object]:
    """By the digits as written: in binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and _exact(value) % _exact(step):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _exact(number: object) -> Fraction:
    return Fraction(number if isinstance(number, int) else str(number))


def _items(validator: Any, items: object, value: object, schema: Schema) -> Iterator[object]:
    draft = _DRAFT_7 if isinstance(items, list) else _DRAFT_2020
    yield from draft.VALIDATORS["items"](validator, schema["items"], value, schema)


def _one_of(validator: Any, arms: object, value: object, schema: Schema) -> Iterator[object]:
    """OpenAPI's `discriminator` picks an arm, so it doesn't matter if others fit as well."""
    keyword = "anyOf" if "discriminator" in schema else "oneOf"
    yield from _DRAFT_2020.VALIDATORS[keyword](validator, arms, value, schema)


def _rule(error: ValidationError) -> str:
    """The broken rule, without the value that opens the message and may fill it."""
    rule = error.message.removeprefix(repr(error.instance)).strip()
    reasons = dict.fromkeys(map(_rule, error.context or ()))
    return f"{rule} ({', or '.join(reasons)})" if reasons else rule


def _if_readable(keyword: Callable[..., Iterator[object]]) -> Callable[..., Iterator[object]]:
    """Leave to the server a pattern that Python can't read, or a reference that leads outside."""

    def apply(*arguments: object) -> Iterator[object]:
        with suppress(re.error, Unresolvable):
            yield from keyword(*arguments)

    return apply
