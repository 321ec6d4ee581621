"""Finding a field of the input that its type would drop, such as a misspelt one."""

import json
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any, TypeAlias

from agentic.contracts import Json, Plain, show
from agentic.errors import ContractError, DecodeError

_Path: TypeAlias = tuple[str | int, ...]

_MOST_TRIALS = 100  # Each one validates the whole input.


def refuse_unknown_fields(
    reader: Plain[object],
    text: str,
    value: object,
    fix: str = "correct it",
    allowed: Container[str] = (),
) -> None:
    """Raise `DecodeError` if `reader` ignored a field of `text` when it made `value` of it."""
    for path in unknown_fields(reader, text, value, allowed):
        raise DecodeError(f"{path}: no such field in {reader.name}; {fix}")


def unknown_fields(
    reader: Plain[object], text: str, value: object, allowed: Container[str] = ()
) -> Iterator[str]:
    """The paths of the fields of `text` that `reader` ignored when it made `value` of it.

    The outermost keys that are `allowed` are left out.
    """
    given: Json = json.loads(text)
    if isinstance(given, dict):
        given = {key: part for key, part in given.items() if key not in allowed}
    written: list[Json] = []
    with suppress(ContractError, DecodeError):
        written.append(json.loads(reader.dump(value, reveal=True)))
        if next(_missing(given, written, ()), None) is None:
            return
        # What one run prints is another's input, with its computed fields and its classes' names.
        written += json.loads(reader.dump(value)), show(value).data
    if not written:
        return
    by_field = {
        tuple(key for key in path if isinstance(key, str))[-2:]: path
        for path in reversed(list(_missing(given, written, ())))
    }
    for path in islice(reversed(by_field.values()), _MOST_TRIALS):
        if _is_ignored(reader, text, path):
            yield ".".join(map(str, path))


def _missing(given: Json, written: Sequence[Json], path: _Path) -> Iterator[_Path]:
    """The keys in `given` that none of the `written` forms has in that place."""
    if isinstance(given, dict) and (records := [w for w in written if isinstance(w, dict)]):
        for key, inner in given.items():
            if found := [record[key] for record in records if key in record]:
                yield from _missing(inner, found, (*path, key))
            else:
                yield (*path, key)
    elif isinstance(given, list):
        lists = [w for w in written if isinstance(w, list) and len(w) == len(given)]
        for index, inner in enumerate(given):
            yield from _missing(inner, [items[index] for items in lists], (*path, index))


def _is_ignored(reader: Plain[object], text: str, path: _Path) -> bool:
    """An alias or a validator may read a key that is never written. It would notice nonsense."""
    data: Any = json.loads(text)
    reduce(getitem, path[:-1], data)[path[-1]] = object()
    try:
        reader.dump(reader.accept(data), reveal=True)
    except Exception:  # A user's validator may raise anything at it.
        return False
    return True
