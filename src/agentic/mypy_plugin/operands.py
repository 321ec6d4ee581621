"""Has mypy infer each operand of a call once.

mypy infers an argument several times over, and a lambda anywhere inside it defeats its cache, so
nested flows take exponential time. Here an operand is pinned to its type until its call is checked.
"""

from enum import IntEnum
from itertools import chain
from typing import NamedTuple, TypeAlias

from mypy.checker import TypeChecker
from mypy.checkexpr import has_ambiguous_uninhabited_component, has_erased_component
from mypy.erasetype import replace_meta_vars
from mypy.errors import ErrorInfo
from mypy.nodes import ARG_POS, CallExpr, Expression, OpExpr, RefExpr
from mypy.plugin import (
    CheckerPluginInterface,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
)
from mypy.subtypes import is_subtype
from mypy.types import Type, UninhabitedType, get_proper_type

from agentic.mypy_plugin.shapes import as_flow, has_guess, reported

Before: TypeAlias = FunctionSigContext | MethodSigContext
After: TypeAlias = FunctionContext | MethodContext


def checker_of(api: CheckerPluginInterface) -> TypeChecker:
    """The checker behind a hook, as the plugin interface has too little of it."""
    assert isinstance(api, TypeChecker)
    return api


def after_call(ctx: After) -> Type:
    """Unpin the operands, whose types may differ when mypy next passes this way."""
    checker = checker_of(ctx.api)
    for argument in chain.from_iterable(ctx.args):
        pinned = checker.expr_checker.type_overrides.pop(argument, None)
        if pinned is None and isinstance(ctx.context, OpExpr):
            # mypy tries an operator again to report its errors. Were the type that the operand has
            # in this context then taken for its own and pinned, the errors inside it would be lost.
            checker.store_type(argument, UninhabitedType(ambiguous=True))
    return ctx.default_return_type


def pin_operands(
    ctx: Before, node: CallExpr | OpExpr, operands: list[Expression]
) -> dict[Expression, Type]:
    """Infer each operand on its own and pin it, unless it needs its context."""
    checker = checker_of(ctx.api)
    pins = checker.expr_checker.type_overrides
    settled: dict[Expression, Type] = {}
    errors: list[ErrorInfo] = []
    for operand in operands:
        pins.pop(operand, None)  # It is still there if no overload matched last time.
        # mypy infers the right side of an operator, and reports its errors, before any hook.
        known = checker.lookup_type_or_none(operand) if isinstance(node, OpExpr) else None
        with checker.msg.filter_errors(save_filtered_errors=True) as watcher:
            alone = known or checker.get_expression_type(operand)
        if is_settled(alone) and not (_passes_context_on(operand) and has_guess(alone)):
            settled[operand] = alone
            errors += watcher.filtered_errors()

    trial = attempt(ctx, node, settled) if operands else Attempt(Fit.WHOLE, {})
    if settled and trial.fit < Fit.WHOLE and (free := attempt(ctx, node, {})).fit > trial.fit:
        return {operand: free.types[operand] for operand in operands}
    pins.update(settled)
    checker.msg.add_errors(errors)
    return {operand: settled.get(operand) or trial.types[operand] for operand in operands}


class Fit(IntEnum):
    REFUSED = 0
    UNEXPECTED_RESULT = 1
    WHOLE = 2


class Attempt(NamedTuple):
    fit: Fit
    types: dict[Expression, Type]


def attempt(ctx: Before, node: CallExpr | OpExpr, pinned: dict[Expression, Type]) -> Attempt:
    """What mypy would make of the call with these operands pinned. Nothing is reported."""
    checker = checker_of(ctx.api)
    with (
        checker.msg.filter_errors() as watcher,
        checker.local_type_map as types,
        checker.expr_checker.type_overrides_set(list(pinned), list(pinned.values())),
    ):
        call = (
            node if isinstance(node, CallExpr) else CallExpr(node, ctx.args[0], [ARG_POS], [None])
        )
        result, _ = checker.expr_checker.check_call(
            ctx.default_signature, call.args, call.arg_kinds, node, call.arg_names
        )
    expected = checker.type_context[-1]
    if watcher.has_new_errors() or not is_settled(result):
        return Attempt(Fit.REFUSED, types)
    if expected and not is_subtype(result, replace_meta_vars(expected, reported())):
        return Attempt(Fit.UNEXPECTED_RESULT, types)
    return Attempt(Fit.WHOLE, types)


def is_settled(of: Type) -> bool:
    """Whether inference has found the whole type, as it can't for a lambda with no context."""
    ends = as_flow(of)
    return not (
        has_ambiguous_uninhabited_component(of)
        or has_erased_component(of)
        or (ends and isinstance(get_proper_type(ends.takes), UninhabitedType))
    )


def _passes_context_on(operand: Expression) -> bool:
    """Whether a lambda in it may learn its input from outside, as one after a `.` or `>>` can't."""
    callee = operand.callee if isinstance(operand, CallExpr) else None
    return isinstance(callee, RefExpr) and bool(callee.fullname)
