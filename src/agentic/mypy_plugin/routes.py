"""Rules for `route`."""

from collections.abc import Iterator

from mypy.typeops import get_all_type_vars, make_simplified_union
from mypy.types import Instance, LiteralType, NoneType, ProperType, TupleType, TypedDictType

from agentic.mypy_plugin.calls import Call, Finding
from agentic.mypy_plugin.faults import ROUTE, Diagnostic, show
from agentic.mypy_plugin.joints import missing_cases
from agentic.mypy_plugin.shapes import as_flow, members


def has_one_case_each(call: Call) -> Iterator[Finding]:
    """No two cases look alike at run time, and a declared input has no member without a case."""
    taken: dict[object, tuple[object, ProperType]] = {}
    for case, ends in call.flows.items():
        for member in members(ends.takes):
            owner, earlier = taken.setdefault(_at_run_time(member), (case, member))
            if owner is not case:
                first, second = show(call.checker, earlier, member)
                same = f"`route` has two cases for {first}: remove one"
                alike = f"`route` can't tell {first} from {second} at run time"
                yield case, Diagnostic(ROUTE, same if earlier == member else alike)

    declared = as_flow(call.checker.type_context[-1])
    if declared and not get_all_type_vars(declared.takes) and len(call.flows) == len(call.args):
        covered = make_simplified_union([ends.takes for ends in call.flows.values()])
        yield call.node, missing_cases(call.checker, declared.takes, covered, "This route")


def _at_run_time(member: ProperType) -> object:
    """What `route` can see of a type. It is equal to no other if it isn't known."""
    match member:
        case LiteralType() | NoneType():
            return member
        case Instance():
            return member.type.fullname
        case TupleType():
            return member.partial_fallback.type.fullname
        case TypedDictType():
            return "builtins.dict"
        case _:
            return object()
