"""Whether a step is given the same data as before a deploy, without storing that data.

    mark = mark_of(order)  # Stored when the act begins. Its size doesn't grow with the order's.
    is_same_data(mark, order)  # Later, when `Order` may have gained fields.

Data is the same if the fields that it had are equal, and each new field holds a constant default.
"""

import json
from collections import deque
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from typing import Any

from agentic._pydantic.classes import private_attributes
from agentic.contracts.fields import is_record
from agentic.stored.comparing import SCALARS, difference, fields_of
from agentic.stored.containers import base_of, is_constant
from agentic.stored.fingerprints import compact_json, fingerprint
from agentic.stored.leaves import is_numpy, pack_leaf
from agentic.stored.records import defaults_of

# The walk is over values of any type at all, hence `Any`.


def mark_of(value: object) -> str:
    """A hash of `value`, and the names of its records' fields. Any value has one, even a client."""
    outliner = _Outliner({})
    digest = fingerprint(outliner.outline(value))
    names = {cls: sorted(fields) for cls, fields in sorted(outliner.seen.items())}
    return digest + (compact_json(names) if names else "")


def is_same_data(mark: str, value: object) -> bool:
    """Whether `value` is the data that `mark_of` gave `mark` for.

    A new field may hold a plain default, or an empty container or default record from a factory.
    A new id or time makes other data, as does a field that has gone or a class of another name.
    """
    digest, fields = _parts_of(mark)
    return fingerprint(_Outliner(fields).outline(value)) == digest


def other_data(mark: str, value: object) -> str:
    """Says that `value` isn't the data of `mark`, and which of its classes or fields differ."""
    old = _parts_of(mark)[1]
    outliner = _Outliner(old)
    outliner.outline(value)
    then, now = {cls: set(fields) for cls, fields in old.items()}, outliner.seen
    gone, come = (
        {f"`{cls}`" for cls in one.keys() - other.keys()}
        | {f"`{cls}.{name}`" for cls in one.keys() & other.keys() for name in one[cls] - other[cls]}
        for one, other in ((then, now), (now, then))
    )
    changes = [
        f"{word} {', '.join(sorted(names))}"
        for word, names in (("with", come), ("without", gone))
        if names
    ]
    return f"its input would now be other data, {' and '.join(changes) or 'with other values'}"


def _parts_of(mark: str) -> tuple[str, dict[str, list[str]]]:
    digest, brace, names = mark.partition("{")
    return digest, json.loads(brace + names) if brace else {}


class _Outliner:
    def __init__(self, known: Mapping[str, list[str]]) -> None:
        self._known = known
        self._around: set[int] = set()
        self.seen: dict[str, set[str]] = {}

    def outline(self, value: Any) -> object:
        """`value` as lists, without the new fields that hold constant defaults."""
        cls: type = value.__class__
        if cls in SCALARS:
            return ["int", hex(value)] if cls is int and abs(value) >> 64 else value
        if id(value) in self._around:
            return ["cycle"]
        self._around.add(id(value))
        try:
            return [cls.__name__, self._contents(value, cls)]
        except RecursionError:
            return value  # `fingerprint` explains it.
        finally:
            self._around.remove(id(value))

    def _contents(self, value: Any, cls: type) -> object:
        if is_record(cls):
            held = _data_of(value)
            self.seen.setdefault(cls.__name__, set()).update(held)
            old = self._known.get(cls.__name__, held)
            names = (name for name in held if name in old or not _is_default(cls, name, held[name]))
            return [[name, self.outline(held[name])] for name in sorted(names)]
        if issubclass(cls, list | tuple | deque):
            return [self.outline(item) for item in value]
        if issubclass(cls, Mapping | AbstractSet):
            items = value.items() if issubclass(cls, Mapping) else value
            return sorted(fingerprint(self.outline(item)) for item in items)
        # An array's repr may leave items out.
        return (is_numpy(value.__class__) and pack_leaf(value)) or value


def _data_of(record: Any) -> dict[str, Any]:
    held = fields_of(record)
    return dict(record._asdict()) if held is None else held


def _is_default(cls: type, name: str, value: Any) -> bool:
    """Whether `value` is what the field holds by default, in every process and at every time."""
    default = defaults_of(cls).get(name)
    if default is None:
        private = private_attributes(cls).get(name)
        return private is not None and difference(private.default, value) is None
    own: type = value.__class__
    if default.factory is None:
        return difference(default.make({}), value) is None
    if is_record(own):
        held = _data_of(value).items()
        return default.factory is own and all(_is_default(own, *field) for field in held)
    if is_constant(default.factory) or default.factory is base_of(own):
        return difference(default.make({}), value) is None
    return False
