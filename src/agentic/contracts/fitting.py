"""Which member of a union a value belongs to, when no tag says."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from typing_extensions import is_typeddict

from agentic.contracts.foreign import converter_of, is_row, plain_value
from agentic.contracts.graph import (
    Anything,
    Constants,
    Constrained,
    Converted,
    Definition,
    Entries,
    Fixed,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    Scalar,
    kind_of,
    kinds,
)
from agentic.contracts.hiding import Redacted

# How well a value fits a type.
_NO, _LOOSELY, _AS_DATA, _SUBCLASS, _EXACTLY = range(5)
_LOOK_AHEAD = 5


def best_members(union: OneOf, value: object, *, data: bool) -> list[Member]:
    """The members that `value` fits best, looking deeper only while several may hold it.

    `data` says that a dict is as likely to stand for a record as for itself.
    """
    members = union.members
    best: list[Member] = []
    for depth in range(_LOOK_AHEAD):
        scores = {member: _fit(member.node, value, depth, data) for member in members}
        top = max(scores.values(), default=_NO)
        if top == _NO:
            break
        best = [member for member in members if scores[member] == top]
        members = [member for member in members if scores[member] >= min(top, _AS_DATA)]
        if len(members) == 1:
            break
    return best


def _fit(node: Node, value: Any, depth: int, data: bool) -> int:
    def inside(own: int, parts: Callable[[], Iterator[tuple[Node, object]]]) -> int:
        return min([own, *(_fit(n, v, depth - 1, data) for n, v in parts())]) if depth else own

    value = value.whole if type(value) is Redacted else value
    cls: type[object] = value.__class__
    if (
        not data
        and converter_of(cls)
        and not isinstance(node, Constrained | Definition | OneOf | Converted)
    ):
        is_listed = isinstance(node, Many | Fixed) and issubclass(cls, Sequence)
        value = tuple(value) if is_listed and is_row(value.__class__) else plain_value(value)
        cls = value.__class__
    match node:
        case Constrained() | Definition():
            return _fit(node.inner, value, depth, data)
        case Scalar():
            if isinstance(value, node.cls) and (cls is not bool or node.cls is bool):
                return _EXACTLY if cls is node.cls else _SUBCLASS
            fits = kind_of(value) in kinds(node) and (node.type != "integer" or cls is int)
            return _AS_DATA if fits else _NO
        case Constants():
            if (index := node.index(value)) is None:
                return _NO
            constant = node.listed.values[index]
            return _EXACTLY if type(constant) is cls and constant == value else _AS_DATA
        case Converted():
            if node.cls and isinstance(value, node.cls):
                return _EXACTLY if cls is node.cls else _SUBCLASS
            return min(_fit(node.inner, value, depth, data), _AS_DATA) or (
                _NO if node.cls else _LOOSELY
            )
        case Many() if issubclass(cls, Sequence | AbstractSet) and cls not in (str, bytes):
            own = _EXACTLY if cls is node.cls else _AS_DATA
            return inside(own, lambda: ((node.item, item) for item in value))
        case Fixed() if cls in (tuple, list) and len(value) == len(node.items):
            own = _EXACTLY if cls is tuple else _AS_DATA
            return inside(own, lambda: zip(node.items, value, strict=True))
        case Entries() if issubclass(cls, Mapping):
            # Never more than as data, so that a record with these very keys is the better guess.
            keys = inside(_AS_DATA, lambda: ((node.key, key) for key in value)) or _LOOSELY
            return inside(keys, lambda: ((node.value, item) for item in value.values()))
        case Record() if issubclass(cls, Mapping):
            given = node.fields.keys() & value.keys()
            whole = all(field.optional or key in given for key, field in node.fields.items())
            if not whole or len(given) < len(value):
                return _LOOSELY if given else _NO
            if not data and not is_typeddict(node.cls):
                return _LOOSELY
            return inside(_SUBCLASS, lambda: ((node.fields[key].node, value[key]) for key in given))
        case Record() if not is_typeddict(node.cls) and isinstance(value, node.cls):
            fields = [f for f in node.fields.values() if hasattr(value, f.name)] if depth else []
            own = _EXACTLY if cls is node.cls else _SUBCLASS
            return inside(own, lambda: ((f.node, getattr(value, f.name)) for f in fields))
        case OneOf():
            if node.nullable and plain_value(value) is None:
                return _EXACTLY
            return max(
                (_fit(member.node, value, depth, data) for member in node.members), default=_NO
            )
        case Anything():
            return _AS_DATA
        case _:
            return _NO
