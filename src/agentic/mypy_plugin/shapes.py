"""The library's types, as mypy sees them."""

from typing import NamedTuple

from mypy.maptype import map_instance_to_supertype
from mypy.typeops import try_expanding_sum_type_to_union
from mypy.types import (
    AnyType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    UnionType,
    find_unpack_in_list,
    flatten_nested_unions,
    get_proper_type,
    get_proper_types,
)

AGENTIC = "agentic.flow.agentic.Agentic"
CASE = "agentic.flow.routes.Case"
VALUE = "agentic.flow.workflows.Value"
JOIN = "agentic.flow.workflows.join"
KEY = "agentic.flow.nodes.Key"
QUESTIONS = "agentic.questions.asking.Questions"
CONTRACTS = "agentic.contracts.types"
LEFT = f"{CONTRACTS}.Left"
RIGHT = f"{CONTRACTS}.Right"
ITEMS = f"{CONTRACTS}.Items"


class Ends(NamedTuple):
    """What a flow, or a case of a route, takes and gives."""

    takes: Type
    gives: Type


def arguments(of: Type | None, *classes: str) -> tuple[Type, ...]:
    """The type arguments of an instance of one of `classes`, and none for any other type."""
    proper = get_proper_type(of)
    if isinstance(proper, TupleType):
        proper = proper.partial_fallback
    if isinstance(proper, Instance):
        for base in proper.type.mro:
            if base.fullname in classes:
                return map_instance_to_supertype(proper, base).args
    return ()


def with_arguments(of: Type, *types: Type) -> Type:
    """An instance of the same generic class, with other type arguments."""
    proper = get_proper_type(of)
    if isinstance(proper, Instance) and len(proper.args) == len(types):
        return Instance(proper.type, types)
    return of


def as_flow(of: Type | None) -> Ends | None:
    """The ends of a flow or of a case."""
    ends = arguments(of, AGENTIC, CASE)
    return Ends(*ends) if ends else None


def as_tuple(of: Type) -> list[Type] | None:
    """The items of a tuple of a known length."""
    proper = get_proper_type(of)
    if isinstance(proper, TupleType) and find_unpack_in_list(proper.items) is None:
        return proper.items
    return None


def as_either(of: Type) -> tuple[Type, Type] | None:
    """What the `Left` and the `Right` of an Either hold."""
    lefts = [held for member in members(of) for held in arguments(member, LEFT)]
    rights = [held for member in members(of) for held in arguments(member, RIGHT)]
    if len(lefts) == len(rights) == 1 and len(members(of)) == 2:
        return lefts[0], rights[0]
    return None


def members(of: Type) -> list[ProperType]:
    """The members of a union. Any other type is a union of one."""
    return get_proper_types(flatten_nested_unions([of]))


def cases(of: Type) -> list[ProperType]:
    """The members of a union, with each enum and `bool` spelled out as its values."""
    return members(try_expanding_sum_type_to_union(of, None))


def is_contract(of: Type) -> bool:
    """Whether this is `Contract`, which inference may have spelled out as a union."""
    marker = f"{CONTRACTS}.DataclassLike"
    return any(isinstance(m, Instance) and m.type.fullname == marker for m in members(of))


def is_named_join(of: Type) -> bool:
    """Whether this is what `join(name=value)` gives."""
    return any(map(is_contract, arguments(of, "builtins.dict")[1:]))


def any_origin(of: Type) -> int | None:
    """Why a type is `Any`, as a `TypeOfAny`, or `None` if it is not."""
    proper = get_proper_type(of)
    return (proper.source_any or proper).type_of_any if isinstance(proper, AnyType) else None


def has_guess(of: Type) -> bool:
    """Whether a type holds an `Any` that mypy put there, and the user didn't."""
    match of:
        case Instance():
            return any(map(has_guess, of.args))
        case TupleType() | UnionType():
            return any(map(has_guess, of.items))
        case _:
            return any_origin(of) not in (None, TypeOfAny.explicit)


def reported() -> AnyType:
    """Stands in for a type whose fault has been reported, so that no second error follows."""
    return AnyType(TypeOfAny.from_error)
