"""Rules for the operator, methods and functions that join flows."""

from collections.abc import Iterator
from itertools import combinations

from mypy.lookup import lookup_fully_qualified
from mypy.meet import is_overlapping_types
from mypy.nodes import TypeInfo
from mypy.types import Instance, TupleType, Type, UnionType, get_proper_types

from agentic.mypy_plugin import shapes
from agentic.mypy_plugin.calls import Call, Finding
from agentic.mypy_plugin.contracts import contract_fault
from agentic.mypy_plugin.faults import WIRING, Diagnostic, show
from agentic.mypy_plugin.joints import joint_fault
from agentic.mypy_plugin.shapes import is_contract, reported


def follows(call: Call) -> Iterator[Finding]:
    """`f >> g` and `f.alongside(g)`, where `f` may be a value: `g` takes what `f` gives."""
    for operand, ends in call.flows.items():
        yield operand, joint_fault(call.checker, call.gets, ends.takes)


def takes_a_half(call: Call) -> Iterator[Finding]:
    """`.first` and `.second`: the flow before gives a pair, and the operand takes its half."""
    for operand, ends in call.flows.items():
        halves = _one_of_two(ends.takes, first=call.name == ".first")
        pair = TupleType(halves, call.checker.named_type("builtins.tuple"))
        yield operand, joint_fault(call.checker, call.gets, pair, f"`{call.name}`")


def takes_a_side(call: Call) -> Iterator[Finding]:
    """`.left` and `.right`: the flow before gives an Either, and the operand takes its side."""
    for operand, ends in call.flows.items():
        left, right = _one_of_two(ends.takes, first=call.name == ".left")
        either = UnionType([_of(call, shapes.LEFT, left), _of(call, shapes.RIGHT, right)])
        yield operand, joint_fault(call.checker, call.gets, either, f"`{call.name}`")


def judges_it(call: Call) -> Iterator[Finding]:
    """`.gate`: a model reads the value."""
    yield call.place, contract_fault(call.checker, call.gets)


def judges_its_items(call: Call) -> Iterator[Finding]:
    """`.keep`: a model reads each item of a list."""
    items = _of(call, shapes.ITEMS, reported())
    yield call.place, joint_fault(call.checker, call.gets, items, "`.keep`")
    yield call.place, contract_fault(call.checker, call.gets)


def share_an_input(call: Call) -> Iterator[Finding]:
    """`together` and `or_else`: some value is an input of every operand."""
    inputs = [(operand, ends.takes) for operand, ends in call.flows.items()]
    for (_, earlier), (operand, later) in combinations(inputs, 2):
        if is_contract(earlier) != is_contract(later):
            yield operand, contract_fault(call.checker, later if is_contract(earlier) else earlier)
        elif not (is_overlapping_types(earlier, later) or _are_interfaces(earlier, later)):
            first, second = show(call.checker, earlier, later)
            message = f"one takes {first} and this one takes {second}"
            yield (
                operand,
                Diagnostic(WIRING, f"`{call.name}` gives its flows one input, but {message}"),
            )


def feeds_itself(call: Call) -> Iterator[Finding]:
    """`repeat_until`: the body takes what it gives."""
    for operand, ends in call.flows.items():
        yield operand, joint_fault(call.checker, ends.gives, ends.takes, "The loop's next round")


def feeds_its_left_side_back(call: Call) -> Iterator[Finding]:
    """`loop`: the body gives an Either, and takes what it sends `Left`."""
    either = UnionType([_of(call, side, reported()) for side in (shapes.LEFT, shapes.RIGHT)])
    for operand, ends in call.flows.items():
        yield operand, joint_fault(call.checker, ends.gives, either, "`loop`")
        for member in shapes.members(ends.gives):
            for held in shapes.arguments(member, shapes.LEFT):
                yield operand, joint_fault(call.checker, held, ends.takes, "The loop's next round")


def has_no_joint(call: Call) -> Iterator[Finding]:
    """`each`, `split` and `choose`: any flows will do, and the `>>` before them is checked."""
    return iter(())


def _are_interfaces(*types: Type) -> bool:
    """One class may implement them all, as `list` does `Items` and `Sized`."""
    return all(
        isinstance(of, Instance) and (of.type.is_protocol or of.type.is_abstract)
        for of in get_proper_types(types)
    )


def _one_of_two(takes: Type, *, first: bool) -> list[Type]:
    return [takes, reported()] if first else [reported(), takes]


def _of(call: Call, generic: str, argument: Type) -> Instance:
    symbol = lookup_fully_qualified(generic, call.checker.modules)
    assert symbol and isinstance(symbol.node, TypeInfo)
    return Instance(symbol.node, [argument])
