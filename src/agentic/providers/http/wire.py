"""JSON as it crosses the wire."""

from collections.abc import Mapping
from typing import Any, TypeAlias, cast

from pydantic_core import PydanticSerializationError, from_json, to_json

from agentic.errors import BadRequest

# A reply's types are erased. Readers index it freely, and the errors in `MISREAD` that a malformed
# one causes become `BadReply` in one place. What leaves a reader passes `text` or `count` first.
Wire: TypeAlias = dict[str, Any]
MISREAD = (LookupError, TypeError, AttributeError, ValueError)


def record(value: object) -> Wire:
    """`value` if it is a JSON object, and otherwise an empty one."""
    return cast(Wire, value) if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """`value` if it is a JSON array, and otherwise an empty one."""
    return cast(list[object], value) if isinstance(value, list) else []


def parse(data: bytes | str) -> Wire | None:
    """The JSON object that `data` spells, if it does."""
    try:
        value = from_json(data, allow_inf_nan=False, cache_strings="keys")
    except ValueError:
        return None
    return cast(Wire, value) if isinstance(value, dict) else None


def encode(value: object) -> bytes:
    """A request, or a part of one, as JSON."""
    try:
        # `1e999` in a call's arguments is parsed as infinity, for which JSON has no number.
        return to_json(value, inf_nan_mode="strings")
    except PydanticSerializationError as error:
        raise BadRequest(f"an instruction or a description is not valid text: {error}") from None


def arguments_text(arguments: object) -> str:
    """A call's arguments, which some servers send as an object, for its tool's contract to read."""
    # Not `encode`: a number that is too large must be rejected, and not pass for a string.
    return arguments if isinstance(arguments, str) else to_json(arguments).decode()


def text(value: object) -> str:
    """A field that has to be a string."""
    if not isinstance(value, str):
        raise TypeError(f"expected a string, but got {type(value).__name__}")
    return value


def count(value: object) -> int:
    """A number of tokens, which a server may leave out."""
    return value if isinstance(value, int) else 0


def merged(body: Mapping[str, object], extra: Mapping[str, object]) -> Wire:
    """`body` with `extra` laid over it: objects merge, lists join, and `None` removes a field."""
    result: Wire = dict(body)
    for name, value in extra.items():
        own = result.get(name)
        if value is None:
            result.pop(name, None)
        elif record(own) and isinstance(value, dict):
            result[name] = merged(record(own), cast(Wire, value))
        elif isinstance(own, list) and isinstance(value, list):
            result[name] = own + value
        else:
            result[name] = value
    return result
