"""What is wrong where one type meets another, in a flow's own terms."""

from mypy.checker import TypeChecker
from mypy.subtypes import is_subtype
from mypy.typeops import make_simplified_union
from mypy.types import Type, TypeOfAny, is_named_instance

from agentic.mypy_plugin import shapes
from agentic.mypy_plugin.contracts import contract_fault
from agentic.mypy_plugin.faults import ANY, ROUTE, WIRING, Diagnostic, show
from agentic.mypy_plugin.shapes import any_origin, arguments, as_either, as_tuple

FIRST, SECOND = "the first half of the pair", "the second half of the pair"
LEFT, RIGHT = "the Left side of the Either", "the Right side of the Either"


def joint_fault(
    checker: TypeChecker, gets: Type, takes: Type, step: str = "This step", part: str = ""
) -> Diagnostic | None:
    """Why `step`, which takes one type, can't be given another. `part` is where in its input."""
    subject = f"The step for {part}" if part else step
    if any_origin(gets) is not None or any_origin(takes) is not None:
        return _any_fault(checker, gets, takes, subject)
    if shapes.is_contract(takes):
        return contract_fault(checker, gets)
    for inner_gets, inner_takes, inner in _parts(gets, takes):
        within = f"{inner} in {part}" if part else inner
        if fault := joint_fault(checker, inner_gets, inner_takes, step, within):
            return fault
    if is_subtype(gets, takes, options=checker.options):
        return None
    return _mismatch(checker, gets, takes, subject)


def missing_cases(checker: TypeChecker, gets: Type, takes: Type, subject: str) -> Diagnostic | None:
    """The members of a union that a step leaves out, if it takes the others."""
    cases = shapes.cases(gets)
    missing = [case for case in cases if not is_subtype(case, takes, options=checker.options)]
    if len(missing) in (0, len(cases)):
        return None
    left_out, whole = show(checker, make_simplified_union(missing), gets)
    advice = "`route` needs a `when` for each"
    return Diagnostic(ROUTE, f"{subject} has no case for {left_out}, but gets {whole}: {advice}")


def _parts(gets: Type, takes: Type) -> list[tuple[Type, Type, str]]:
    """The joints inside a joint, where both types are tuples, Eithers or lists."""
    parts: list[tuple[Type, Type, str]] = []
    wanted_items, wanted_sides = as_tuple(takes), as_either(takes)
    for member in shapes.members(gets):
        items = as_tuple(member)
        if items and wanted_items and len(items) == len(wanted_items):
            numbered = [f"item {n} of the tuple" for n in range(1, len(items) + 1)]
            names = (FIRST, SECOND) if len(items) == 2 else numbered
            parts += zip(items, wanted_items, names, strict=True)
        if wanted_sides:
            parts += [(held, wanted_sides[0], LEFT) for held in arguments(member, shapes.LEFT)]
            parts += [(held, wanted_sides[1], RIGHT) for held in arguments(member, shapes.RIGHT)]
        for wanted in arguments(takes, shapes.ITEMS):
            listed = arguments(member, "typing.MutableSequence", shapes.ITEMS)
            parts += [(item, wanted, "each item") for item in listed]
    return parts


def _any_fault(checker: TypeChecker, gets: Type, takes: Type, subject: str) -> Diagnostic | None:
    given, taken = any_origin(gets), any_origin(takes)
    if taken == TypeOfAny.unannotated and given is None:
        (name,) = show(checker, gets)
        return Diagnostic(ANY, f"{subject} gets {name}, but its input has no type: annotate it")
    if taken is not None or given == TypeOfAny.from_error:
        return None
    if is_named_instance(takes, "builtins.object"):
        return None
    (name,) = show(checker, takes)
    return Diagnostic(
        ANY, f"{subject} takes {name}, but gets Any, which hides a miswiring: give it a type"
    )


def _mismatch(checker: TypeChecker, gets: Type, takes: Type, subject: str) -> Diagnostic:
    given, wanted = show(checker, gets, takes)
    items, wanted_items = as_tuple(gets), as_tuple(takes)
    advice = ""
    if items is not None and wanted_items is not None and len(items) != len(wanted_items):
        wanted, given = _tuple_of(len(wanted_items)), f"{_tuple_of(len(items))}, {given}"
    elif wanted_items is not None and items is None:
        wanted = _tuple_of(len(wanted_items))
        advice = "`choose` takes an Either" if as_either(gets) else "`together` makes one"
    elif as_either(takes):
        wanted, advice = "an Either", "`.branch`, `.gate` and `.catch` make one"
        if items is not None and len(items) == 2:
            given, advice = f"a pair, {given}", "`split` takes a pair"
    elif as_either(gets):
        advice = "handle both sides with `choose`"
    elif fault := missing_cases(checker, gets, takes, subject):
        return fault
    elif shapes.is_named_join(gets):
        advice = "a named `join` is for a model, and `join(a, b).into(Record)` makes a record"
    elif arguments(takes, shapes.ITEMS):
        wanted = "a list"
    elif any(is_subtype(item, takes) for item in arguments(gets, "builtins.list")):
        advice = "`each` runs a step on every item"
    message = f"{subject} takes {wanted}, but gets {given}"
    return Diagnostic(WIRING, f"{message}: {advice}" if advice else message)


def _tuple_of(length: int) -> str:
    return "a pair" if length == 2 else f"a tuple of {length}"
