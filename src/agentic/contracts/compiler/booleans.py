"""Refusing `true` and `false` where a number is wanted. Pydantic would take them for 1 and 0."""

from collections.abc import Iterable
from typing import Any

from agentic._pydantic.generating import Core
from agentic.contracts.compiler.context import Context
from agentic.contracts.compiler.validators import before
from agentic.contracts.faults import InvalidValue
from agentic.contracts.graph import (
    Converted,
    Entries,
    Fixed,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    bare,
    kinds,
)

_RULE = "Input should not be true or false"


def no_boolean(context: Context, core: Core) -> Core:
    """Check a scalar. A plain number passes without a call into Python."""
    if context.lenient:
        return core
    if core["type"] not in ("int", "float"):
        return before(_not_boolean, core)
    arms: list[Core] = [
        {"type": "int", "strict": True},
        {"type": "is-instance", "cls": float},
        {"type": "function-plain", "function": {"type": "no-info", "function": _not_boolean}},
    ]
    check = {
        "type": "union",
        "mode": "left_to_right",
        "choices": [arms[1], arms[0], arms[2]] if core["type"] == "float" else arms,
        "custom_error_type": "boolean",
        "custom_error_message": "Input should be a number, and not true or false",
    }
    return {"type": "chain", "steps": [check, core]}


def no_booleans_within(context: Context, node: Node, core: Core) -> Core:
    """Check all of a value, where `core` hands it to a validator that isn't ours."""

    def check(data: object) -> object:
        try:
            return refuse_booleans(node, data)
        except InvalidValue as invalid:
            raise InvalidValue(invalid.at()) from None

    return core if context.lenient else before(check, core)


def _not_boolean(value: object) -> object:
    if type(value) is bool:
        raise InvalidValue(_RULE)
    return value


def refuse_booleans(node: Node, data: Any) -> object:
    """`data`, unless it has a truth value where `node` takes none."""
    cls: type[object] = data.__class__
    if cls not in (bool, dict, list):
        return data
    parts: Iterable[tuple[Any, Node, object]] = ()
    match bare(node):
        case _ if cls is bool and "boolean" not in kinds(node):
            raise InvalidValue(_RULE)
        case Converted(inner=inner) | OneOf(members=[Member(node=inner)]):
            refuse_booleans(inner, data)
        case Record(fields=fields) if cls is dict:
            parts = ((key, field.node, data[key]) for key, field in fields.items() if key in data)
        case Many(item=item) if cls is list:
            parts = ((index, item, each) for index, each in enumerate(data))
        case Fixed(items=items) if cls is list:
            parts = zip(range(len(items)), items, data, strict=False)
        case Entries(value=value) if cls is dict:
            parts = ((str(key), value, each) for key, each in data.items())
        case _:
            pass
    for step, inner, part in parts:
        try:
            refuse_booleans(inner, part)
        except InvalidValue as invalid:
            raise invalid.under(step) from None
    return data
