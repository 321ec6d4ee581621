"""Rules for a line, for `join`, and for the functions under `@workflow` and `@recursive`."""

from collections.abc import Iterator

from mypy.expandtype import expand_type
from mypy.nodes import ARG_NAMED, ARG_POS, ARG_STAR, ARG_STAR2, CallExpr, FuncDef, TempNode
from mypy.subtypes import is_subtype
from mypy.types import CallableType, Instance, Type, get_proper_type

from agentic.mypy_plugin.calls import Call, Finding, before_call
from agentic.mypy_plugin.contracts import contract_fault
from agentic.mypy_plugin.faults import ASYNC, WIRING, Diagnostic, show
from agentic.mypy_plugin.operands import After, Before, checker_of
from agentic.mypy_plugin.placeholders import misuses
from agentic.mypy_plugin.shapes import AGENTIC, VALUE, arguments, as_flow, reported
from agentic.mypy_plugin.wiring import follows

_MOST_JOINED = 8


def before_line(ctx: Before) -> CallableType:
    """Check `value >> step`, and have it stand for what the step gives, whatever is expected.

    Left alone, mypy blames the `>>` of a sound line whose result is returned as another type.
    """
    signature = before_call(">>", follows, ctx)
    step = as_flow(checker_of(ctx.api).expr_checker.type_overrides.get(ctx.args[0][0]))
    if step is None or not signature.variables:
        return signature
    (gives,) = signature.variables
    solved = expand_type(signature, {gives.id: step.gives})
    solved.variables = ()
    return solved


def before_join(ctx: Before) -> CallableType:
    """Check one overload of `join`. The last one also answers for a call that fits none."""
    signature, node = ctx.default_signature, ctx.context
    is_last = signature.arg_kinds == [ARG_STAR2]
    if is_last and isinstance(node, CallExpr) and (problem := _no_overload(node)):
        Diagnostic(WIRING, problem).report(checker_of(ctx.api), node)
        anything: list[Type] = [reported(), reported()]
        kinds = [ARG_STAR, ARG_STAR2]
        return CallableType(anything, kinds, [None, None], reported(), signature.fallback)
    return before_call("join", _names_have_contracts, ctx)


def _no_overload(call: CallExpr) -> str:
    kinds = call.arg_kinds
    if ARG_POS in kinds and ARG_NAMED in kinds:
        return "`join` makes a tuple or a record: name all of its values, or none"
    if ARG_NAMED in kinds or any(kind.is_star() for kind in kinds):
        return ""
    if len(kinds) > _MOST_JOINED:
        return f"`join` has types for a tuple of up to {_MOST_JOINED}: name the values, or nest it"
    return "`join` takes two or more values, or named ones" if len(kinds) < 2 else ""


def _names_have_contracts(call: Call) -> Iterator[Finding]:
    if isinstance(call.node, CallExpr) and ARG_NAMED in call.node.arg_kinds:
        for value, held in call.values.items():
            yield value, contract_fault(call.checker, held)


def wires_values(name: str, ctx: After) -> Type:
    """`@workflow`: the function goes from a `Value` to a `Value`, and only passes them around."""
    function = _function(ctx)
    if function is None:
        return ctx.default_return_type
    checker = checker_of(ctx.api)
    if fault := _signature_fault(name, ctx, function, VALUE, "a Value"):
        fault.report(checker, ctx.context)
    # As a plain call, `workflow` may be given a function from another file.
    elif isinstance(ctx.args[0][0], TempNode) and isinstance(function.definition, FuncDef):
        for where, misuse in misuses(function.definition).items():
            misuse.report(checker, where)
    return ctx.default_return_type


def returns_itself(name: str, ctx: After) -> Type:
    """`@recursive`: the flow that the function returns can stand for the one that it is handed."""
    function = _function(ctx)
    if function is None:
        return ctx.default_return_type
    fault = _signature_fault(name, ctx, function, AGENTIC, "a flow") or _other_ends(ctx, function)
    if fault:
        fault.report(checker_of(ctx.api), ctx.context)
    return ctx.default_return_type


def _function(ctx: After) -> CallableType | None:
    given = get_proper_type(ctx.arg_types[0][0]) if ctx.arg_types[0] else None
    return given if isinstance(given, CallableType) else None


def _signature_fault(
    name: str, ctx: After, function: CallableType, kind: str, noun: str
) -> Diagnostic | None:
    subject = f"A function under `@{name}`"
    parameter = function.argument_by_position(0)
    if arguments(function.ret_type, "typing.Coroutine"):
        return Diagnostic(ASYNC, f"{subject} only wires steps together: remove `async`")
    if parameter is None or function.min_args > 1:
        advice = "for several inputs, take a record or a tuple"
        return Diagnostic(WIRING, f"{subject} takes one argument, {noun}: {advice}")
    for verb, declared in ("takes", parameter.typ), ("returns", function.ret_type):
        proper = get_proper_type(declared)
        if isinstance(proper, Instance) and _is_unrelated(proper, kind):
            (shown,) = show(checker_of(ctx.api), declared)
            advice = f": write Value[{shown}]" if kind == VALUE and not as_flow(declared) else ""
            return Diagnostic(
                WIRING, f"{subject} {verb} {noun}, but this one {verb} {shown}{advice}"
            )
    return None


def _is_unrelated(of: Instance, kind: str) -> bool:
    info = of.type
    return not (info.has_base(kind) or info.is_protocol or info.fullname == "builtins.object")


def _other_ends(ctx: After, function: CallableType) -> Diagnostic | None:
    checker, handed, returned = checker_of(ctx.api), function.arg_types[0], function.ret_type
    if not (as_flow(handed) and as_flow(returned)):
        return None
    if is_subtype(returned, handed, options=checker.options):
        return None
    first, second = show(checker, handed, returned)
    message = f"`@recursive` hands a flow itself, but this one is handed {first} and is {second}"
    return Diagnostic(WIRING, message)
