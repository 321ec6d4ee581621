"""Telling the members of a union apart."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any

from agentic.contracts.annotations import Core
from agentic.contracts.compiler.validators import before
from agentic.contracts.faults import UNSEEN, InvalidValue, one_of
from agentic.contracts.fitting import best_members
from agentic.contracts.graph import (
    JSON_TYPES,
    Anything,
    Constants,
    Constrained,
    Definition,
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


def validator(union: OneOf, original: Core) -> Core:
    """A core schema that sends a value to its member, by its tag or else by its looks."""
    if len(union.members) == 1:
        only = union.members[0].core
        return {"type": "nullable", "schema": only} if union.nullable else only
    routes = {member: f"{UNSEEN}{index}" for index, member in enumerate(union.members)}
    has_tags = any(member.tag for member in union.members)

    def has_tag(value: Any) -> bool:
        return has_tags and isinstance(value, dict) and union.key in value

    def route(value: Any) -> str:
        if has_tag(value):
            try:
                return routes[tagged(union, value[union.key])]
            except InvalidValue:
                return f"{UNSEEN}untagged"
        if callable(original.get("discriminator")) or original.get("mode") == "left_to_right":
            return f"{UNSEEN}original"
        best = best_members(union, value, data=True)
        if len(best) == 1:
            return routes[best[0]]
        # Pydantic may choose among scalars, but it would take the first of two equal records.
        alike = kind_of(value) == "object" or (kind_of(value) == "array" and best and value)
        return f"{UNSEEN}untagged" if has_tags and alike else f"{UNSEEN}original"

    def untag(member: Member) -> Callable[[Any], object]:
        def strip(value: Any) -> object:
            if not has_tag(value):
                return value
            if member.boxed and "value" not in value:
                raise InvalidValue(f'needs "value" beside "{union.key}"')
            return (
                value["value"]
                if member.boxed
                else {k: v for k, v in value.items() if k != union.key}
            )

        return strip

    choices = {
        name: before(untag(member), member.core)
        if member.tag and not union.own_key
        else member.core
        for member, name in routes.items()
    }
    floats = [member.core for member in routes if _is_scalar(member, float)]
    for member, name in routes.items():
        if floats and _is_scalar(member, int):  # An integer out of its bounds may be a float.
            arms = [(core, UNSEEN) for core in (member.core, *floats)]
            choices[name] = {"type": "union", "mode": "left_to_right", "choices": arms}
    choices[f"{UNSEEN}original"] = original
    choices[f"{UNSEEN}untagged"] = before(lambda _: tagged(union, ...), {"type": "any"})
    core = {"type": "tagged-union", "discriminator": route, "choices": choices}
    return {"type": "nullable", "schema": core} if union.nullable else core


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


def _is_scalar(member: Member, cls: type) -> bool:
    return isinstance(node := bare(member.node), Scalar) and node.cls is cls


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
