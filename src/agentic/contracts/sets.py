"""Sets in a schema, put in an order that doesn't depend on the hash seed."""

import inspect
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from decimal import Decimal
from typing import Any, NamedTuple, get_args, get_origin
from uuid import UUID

from pydantic import RootModel
from pydantic.fields import FieldInfo
from pydantic.json_schema import Examples
from pydantic_core import to_json, to_jsonable_python
from typing_extensions import is_typeddict

from agentic._pydantic.classes import field_infos
from agentic.contracts.annotations import hints_of
from agentic.contracts.fields import is_record


class Attribute(NamedTuple):
    """A field, whose annotation is looked up only if it is needed."""

    owner: type
    name: str


def set_order(data: Any) -> tuple[int, Any]:
    """A sort key for the items of a set, which doesn't depend on their hashes."""
    if type(data) in (int, float):
        return 0, data
    return (1, data) if type(data) is str else (2, to_json(data))


class SetSorter:
    """Turns the values in one type's schema into JSON data."""

    def __init__(self) -> None:
        self.within: list[object] = []
        """The types and the `Attribute`s being compiled, outermost first."""
        self.has_sorted: bool = False

    def data(self, value: object) -> Any:
        return self.ordered(value, _jsonable(value))

    def examples(self, data: object) -> Any:
        """Pydantic has made lists of the sets in `data`, so go back to what its author wrote."""
        written = (each for each in _examples(self.within[::-1]) if _jsonable(each) == data)
        before, self.has_sorted = self.has_sorted, False
        ordered = self.data(next(written, data))
        changed, self.has_sorted = self.has_sorted, self.has_sorted or before
        return ordered if changed else self.data(data)

    def schema(self, schema: Any) -> Any:
        """A JSON Schema that pydantic made, as data."""
        cls: type[object] = schema.__class__
        if cls is dict:
            return {
                key: self.examples(part)
                if key == "examples" and part.__class__ is list
                else self.schema(part)
                for key, part in schema.items()
            }
        return list(map(self.schema, schema)) if cls is list else self.data(schema)

    def ordered(self, value: Any, data: Any) -> Any:
        """`data`, which stands for `value`, with what were sets sorted."""
        cls: type[object] = value.__class__
        kind: type[object] = data.__class__
        if issubclass(cls, RootModel):
            return self.ordered(value.root, data)
        if kind is list and issubclass(cls, Sequence | AbstractSet) and len(value) == len(data):
            items = list(map(self.ordered, value, data))
            if issubclass(cls, set | frozenset) and len(items) > 1 and not _has_fixed_hash(value):
                self.has_sorted = True
                items.sort(key=set_order)
            return items
        if kind is not dict:
            return data
        if issubclass(cls, Mapping) and len(value) == len(data):
            return dict(zip(data, map(self.ordered, value.values(), data.values()), strict=True))
        fields = field_infos(value.__class__) or {}
        names: dict[Any, Any] = {info.serialization_alias: name for name, info in fields.items()}
        return {k: self.ordered(getattr(value, names.get(k, k), None), v) for k, v in data.items()}


def _jsonable(value: object) -> Any:
    return to_jsonable_python(value, fallback=str)


def _has_fixed_hash(value: Any) -> bool:
    """Numbers hash alike in every process, so a set of them has one order as it is."""
    cls: type[object] = value.__class__
    if cls in (set, frozenset, tuple):
        return all(map(_has_fixed_hash, value))
    return cls in (int, float, bool, Decimal, UUID)


def _examples(roots: list[object]) -> Iterator[object]:
    """The examples given in `roots` and in the types that they mention, nearest first."""
    seen: dict[int, object] = {}
    for root in roots:
        pending: deque[Any] = deque([root])
        while pending:
            if id(hint := pending.popleft()) not in seen:
                seen[id(hint)] = hint
                if isinstance(hint, FieldInfo | Examples) and hint.examples:
                    yield hint.examples
                pending += _mentioned(hint)


def _mentioned(hint: Any) -> list[object]:
    if isinstance(hint, FieldInfo):
        extra: Any = hint.json_schema_extra
        given = extra.get("examples") if isinstance(hint.json_schema_extra, dict) else None
        return [hint.annotation, *hint.metadata, *([FieldInfo(examples=given)] if given else [])]
    if isinstance(hint, Attribute):
        owner, name = hint
        if info := (field_infos(owner) or {}).get(name):
            return [info]
        declared = getattr(owner, "__dataclass_fields__", {}).get(name)
        default = declared.default if declared else getattr(owner, "_field_defaults", {}).get(name)
        return [default, hints_of(owner).get(name)]
    if origin := get_origin(hint):
        return [*get_args(hint), origin]
    if inspect.isclass(hint) and (is_record(hint) or is_typeddict(hint)):
        return [Attribute(hint, name) for name in hints_of(hint)]
    return [getattr(hint, name, None) for name in ("__value__", "__supertype__")]
