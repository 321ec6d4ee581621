"""Holding arguments to the server's own JSON Schema, before the call."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from agentic.contracts.faults import InvalidValue
from agentic.contracts.json_schema import Schema

_MOST_FAULTS = 5
_MAY_BE_FOREIGN = ("pattern", "patternProperties", "additionalProperties", "$ref")


def checker_of(schema: Schema) -> Callable[[object], object]:
    """A function that hands on what fits `schema`, and otherwise says which rules it breaks."""
    # jsonschema builds its classes at run time, so they have no useful type.
    library: Any = validators
    dialect = library.validator_for(schema, Draft202012Validator)
    try:
        dialect.check_schema(schema, format_checker=None)
    except SchemaError as error:
        rule = f"this is not valid JSON Schema: {error.message}"
        raise InvalidValue(rule, *(step for step in error.path if step != "properties")) from None
    lenient = {name: _if_readable(dialect.VALIDATORS[name]) for name in _MAY_BE_FOREIGN}
    # With `$schema` in it, a reference to the root would switch back to the stock dialect. With
    # no registry, a reference to a URL would be fetched.
    body = {key: value for key, value in schema.items() if key != "$schema"}
    validator = library.extend(dialect, lenient)(body, registry=Registry[object]())

    def check(arguments: object) -> object:
        errors: list[ValidationError] = list(islice(validator.iter_errors(arguments), _MOST_FAULTS))
        if errors:
            raise ValueError(
                "; ".join(InvalidValue(_rule(e), *e.absolute_path).at() for e in errors)
            )
        return arguments

    return check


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
