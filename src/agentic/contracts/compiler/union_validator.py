"""The validator of a union."""

from collections.abc import Callable
from typing import Any

from agentic._pydantic.generating import Core
from agentic.contracts.compiler.validators import before
from agentic.contracts.faults import UNSEEN, InvalidValue
from agentic.contracts.graph import Member, OneOf, Scalar, bare, kind_of
from agentic.contracts.unions import best_members, tagged


def union_validator(union: OneOf, original: Core) -> Core:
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


def _is_scalar(member: Member, cls: type) -> bool:
    return isinstance(node := bare(member.node), Scalar) and node.cls is cls
