"""Telling the members of a union apart: by a tag, or else by how well a value fits each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from enum import Enum
from typing import Any

from typing_extensions import is_typeddict

from agentic.contracts.faults import InvalidValue, one_of
from agentic.contracts.foreign import converter_of, is_row, plain_value
from agentic.contracts.graph import (
    JSON_TYPES,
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
    bare,
    free_name,
    kind_of,
    kinds,
    name_of,
    tag_key,
)
from agentic.contracts.hiding import Redacted


def flatten(union: OneOf) -> None:
    """Make the members of nested unions the union's own."""
    union.members = list({member.node: member for member in _leaves(union, union)}.values())


def settle(union: OneOf, declared: object) -> None:
    """Give a tag to each member that needs one. `declared` is the user's discriminator."""
    members = union.members
    if len(members) < 2:
        return
    records = [node for member in members if isinstance(node := bare(member.node), Record)]
    special = [member for member in members if not _is_verbatim(member.node)]
    for member in special:
        own = kinds(member.node)
        others = set[str]().union(*(kinds(m.node) for m in members if m is not member))
        clashes = bool(own & others) or ("object" in own and len(special) > 1)
        member.boxed = clashes and not isinstance(bare(member.node), Record)
    shared = [] if any(member.boxed for member in members) else _discriminators(records)
    union.own_key = bool(shared)
    if shared:
        named = (key for key in shared if declared in (key, records[0].fields[key].name))
        union.key = next(named, shared[0])
    else:
        union.key = tag_key({key for record in records for key in record.fields})
    tags: set[str] = set()
    for member in members:
        if member.boxed or isinstance(bare(member.node), Record):
            member.tag = free_name(name_of(member.node), tags)
            tags.add(member.tag)


def tagged(union: OneOf, tag: object, *, wire: bool = False) -> Member:
    """The member that `tag` names."""
    labels: list[object] = []
    near: list[Member] = []
    for member in union.members:
        node = bare(member.node)
        if union.own_key and isinstance(node, Record):
            constants = bare(node.fields[union.key].node)
            assert isinstance(constants, Constants)
            if tag in (spellings := constants.wire if wire else constants.plain):
                return member
            labels += spellings
            near += [member] * (constants.index(tag) is not None)
        elif member.tag:
            if tag == member.tag:
                return member
            labels.append(member.tag)
            near += [member] * (isinstance(tag, str) and tag.casefold() == member.tag.casefold())
    if len(near) == 1:
        return near[0]
    raise InvalidValue(f'needs "{union.key}" to say which it is, as one of {one_of(labels)}')


def _leaves(union: OneOf, root: OneOf) -> Iterator[Member]:
    root.nullable |= union.nullable
    for member in union.members:
        node = member.node
        while isinstance(node, Definition) or (
            isinstance(node, Constrained) and not node.validated
        ):
            node = node.inner
        if isinstance(node, Scalar) and node.type == "null":
            root.nullable = True
        elif isinstance(node, OneOf) and len(union.members) > 1:
            yield from _leaves(node, root)
        else:
            yield Member(member.node, member.core)


def _is_verbatim(node: Node) -> bool:
    """Whether a value and its JSON are one and the same, so that no tag could add anything."""
    match bare(node):
        case Scalar(cls=cls):
            return cls in JSON_TYPES
        case Constants(listed=listed):
            return not any(isinstance(value, Enum) for value in listed.values)
        case other:
            return isinstance(other, Anything)


def _discriminators(records: Sequence[Record]) -> list[str]:
    """The fields that every record has, with constants that no two of them share."""

    def tells_apart(key: str) -> bool:
        nodes = [bare(record.fields[key].node) for record in records if key in record.fields]
        constants = [node for node in nodes if isinstance(node, Constants)]
        labels = [label for node in constants for label in {*node.wire, *node.plain}]
        return len(constants) == len(records) and len(set(labels)) == len(labels)

    return list(filter(tells_apart, records[0].fields)) if len(records) > 1 else []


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
