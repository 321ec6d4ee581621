"""Parsing JSON text, in which a key may stand only once."""

import json
import re
from typing import Any

from pydantic_core import from_json, to_json

from agentic.contracts.faults import InvalidValue

_ESCAPED_COLON = re.compile(r"\\u003[aA]")


class WrittenFloat(float):
    """A JSON number that remembers its digits, in case a `Decimal` is wanted."""

    digits: str

    @classmethod
    def parse(cls, digits: str) -> float:
        number = cls(digits)
        number.digits = digits
        return number


class _Pairs(list[tuple[str, object]]):
    """An object with all of its keys, repeated or not."""


def parse_json(
    text: str | bytes, problem: str = "this is not valid JSON", *, repeats: bool = False
) -> Any:
    """The data in `text`. Raises `InvalidValue`, starting with `problem` if it is no JSON.

    With `repeats`, the last of two equal keys wins.
    """
    try:
        # By default, short values would stay in a cache of the whole process after their run.
        data = from_json(text, allow_inf_nan=False, cache_strings="keys")
    except (ValueError, TypeError) as error:
        raise InvalidValue(f"{problem}: {error}") from None
    if repeats:
        return data
    # A key that is lost takes its colon with it, so counting colons spares a slower parse.
    # A colon that is written as an escape could make up for it.
    text = text if isinstance(text, str) else text.decode()
    colons = text.count(":")
    if colons > (len(data) if data.__class__ is dict else 0) and (
        colons != to_json(data).count(b":") or ("\\" in text and _ESCAPED_COLON.search(text))
    ):
        _refuse_repeats(json.loads(text, object_pairs_hook=_Pairs))
    return data


def parse_field(text: str) -> Any:
    """The data in a string that stands for free-form JSON."""
    return parse_json(text, "this string should hold JSON, but doesn't")


def _refuse_repeats(data: Any) -> None:
    seen: set[str | int] = set()
    cls: type[object] = data.__class__
    for step, part in data if cls is _Pairs else enumerate(data) if cls is list else ():
        if step in seen:
            raise InvalidValue("this key is given twice; write each key once", step)
        seen.add(step)
        try:
            _refuse_repeats(part)
        except InvalidValue as invalid:
            raise invalid.under(step) from None
