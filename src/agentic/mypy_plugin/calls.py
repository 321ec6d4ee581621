"""Runs a rule on a call of the library's, and has mypy infer each operand only once.

mypy infers an argument several times over, and a lambda anywhere inside it defeats its cache, so
nested flows take exponential time. Here each operand is inferred once and pinned to that type
until its call has been checked. A call is loosened only once its fault has been reported, so that
one fault is one error and the rest of the chain is still checked.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import NamedTuple, TypeAlias

from mypy.checker import TypeChecker
from mypy.checkexpr import has_ambiguous_uninhabited_component, has_erased_component
from mypy.erasetype import replace_meta_vars
from mypy.errors import ErrorInfo
from mypy.nodes import ARG_POS, CallExpr, Context, Expression, MemberExpr, OpExpr
from mypy.plugin import (
    CheckerPluginInterface,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
)
from mypy.subtypes import is_subtype
from mypy.types import (
    CallableType,
    FunctionLike,
    Type,
    TypeType,
    UninhabitedType,
    get_proper_type,
)

from agentic.mypy_plugin.faults import WIRING, Fault
from agentic.mypy_plugin.shapes import (
    AGENTIC,
    CASE,
    QUESTIONS,
    Ends,
    arguments,
    as_flow,
    reported,
    with_arguments,
)

Before: TypeAlias = FunctionSigContext | MethodSigContext
After: TypeAlias = FunctionContext | MethodContext


@dataclass(frozen=True)
class Call:
    """A call that has the right number of arguments."""

    checker: TypeChecker
    name: str
    """As a message writes it: `.first` or `together`."""
    node: CallExpr | OpExpr
    args: list[list[Expression]]
    """The arguments, for each parameter."""
    flows: dict[Expression, Ends]
    """The arguments that are flows or cases, and whose ends are known."""
    receiver: Type | None

    @property
    def gets(self) -> Type:
        """What the flow or the questions before the `.` or the `>>` give."""
        ends = as_flow(self.receiver)
        return ends.gives if ends else arguments(self.receiver, QUESTIONS)[0]

    @property
    def place(self) -> Context:
        """Where the call's name is. mypy puts a method call at the start of its whole chain."""
        callee = self.node.callee if isinstance(self.node, CallExpr) else None
        if not (isinstance(callee, MemberExpr) and callee.end_line and callee.end_column):
            return self.node
        place = Context(callee.end_line, callee.end_column - len(callee.name))
        place.end_line, place.end_column = callee.end_line, callee.end_column
        return place

    def infer(self, argument: Expression, expected: Type | None = None) -> Type:
        """The type of an argument. Its own errors are left for mypy to report."""
        with self.checker.msg.filter_errors(), self.checker.local_type_map:
            return self.checker.get_expression_type(argument, expected)

    def spelled(self, argument: Expression) -> Type:
        """The type that an argument such as `list[Joke]` names."""
        form = get_proper_type(self.infer(argument, TypeType(reported(), is_type_form=True)))
        return form.item if isinstance(form, TypeType) else reported()


Finding: TypeAlias = tuple[Context, Fault | None]
Rule: TypeAlias = Callable[[Call], Iterator[Finding]]


def checker_of(api: CheckerPluginInterface) -> TypeChecker:
    """The checker behind a hook, as the plugin interface has too little of it."""
    assert isinstance(api, TypeChecker)
    return api


def before_call(name: str, rule: Rule, ctx: Before) -> CallableType:
    """Pin the operands of a call, and report the first fault that `rule` finds in it."""
    checker, signature, node = checker_of(ctx.api), ctx.default_signature, ctx.context
    if not (isinstance(node, CallExpr | OpExpr) and _is_complete(ctx, node)):
        return signature
    operands = {
        argument: wanted
        for given, wanted in zip(ctx.args, signature.arg_types, strict=True)
        for argument in given
        if as_flow(wanted)
    }
    types = _infer_operands(ctx, node, list(operands))
    flows = {arg: ends for arg, of in types.items() if _is_settled(of) and (ends := as_flow(of))}
    receiver = ctx.type if isinstance(ctx, MethodSigContext) else None
    findings = chain(
        ((arg, _wrong_kind(name, types[arg], wanted)) for arg, wanted in operands.items()),
        rule(Call(checker, name, node, ctx.args, flows, receiver)),
    )
    for where, fault in findings:
        if fault:
            fault.report(checker, where)
            pins = checker.expr_checker.type_overrides
            loosened = {arg: _loosened(of) for arg, of in types.items() if arg in pins}
            fit = _try(ctx, node, loosened).fit
            pins.update(loosened)
            return _taking_anything(signature) if fit is _Fit.REFUSED else signature
    return signature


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


def _is_complete(ctx: Before, node: CallExpr | OpExpr) -> bool:
    """Whether this signature, which may be one overload of several, is the call's."""
    kinds = node.arg_kinds if isinstance(node, CallExpr) else [ARG_POS]
    parameters = zip(ctx.args, ctx.default_signature.arg_kinds, strict=True)
    return (
        not checker_of(ctx.api).current_node_deferred
        and not any(kind.is_star() for kind in kinds)
        and len(kinds) == sum(map(len, ctx.args))
        and all(given or not kind.is_required() for given, kind in parameters)
    )


def _infer_operands(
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
        if _is_settled(alone):
            settled[operand] = alone
            errors += watcher.filtered_errors()

    trial = _try(ctx, node, settled) if operands else _Trial(_Fit.WHOLE, {})
    if settled and trial.fit < _Fit.WHOLE and (free := _try(ctx, node, {})).fit > trial.fit:
        return {operand: free.types[operand] for operand in operands}
    pins.update(settled)
    checker.msg.add_errors(errors)
    return {operand: settled.get(operand) or trial.types[operand] for operand in operands}


class _Fit(IntEnum):
    REFUSED = 0
    UNEXPECTED_RESULT = 1
    WHOLE = 2


class _Trial(NamedTuple):
    fit: _Fit
    types: dict[Expression, Type]


def _try(ctx: Before, node: CallExpr | OpExpr, pinned: dict[Expression, Type]) -> _Trial:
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
    if watcher.has_new_errors() or not _is_settled(result):
        return _Trial(_Fit.REFUSED, types)
    if expected and not is_subtype(result, replace_meta_vars(expected, reported())):
        return _Trial(_Fit.UNEXPECTED_RESULT, types)
    return _Trial(_Fit.WHOLE, types)


def _is_settled(of: Type) -> bool:
    """Whether inference has found the whole type, as it can't for a lambda with no context."""
    ends = as_flow(of)
    return not (
        has_ambiguous_uninhabited_component(of)
        or has_erased_component(of)
        or (ends and isinstance(get_proper_type(ends.takes), UninhabitedType))
    )


def _wrong_kind(name: str, operand: Type, wanted: Type) -> Fault | None:
    if arguments(wanted, CASE):
        message = "`route` takes cases, but gets a flow: write `when(T) >> flow`"
        return Fault(WIRING, message) if arguments(operand, AGENTIC) else None
    if isinstance(get_proper_type(operand), FunctionLike):
        given = "a function: wrap it in `arr` if it is pure, or else in `act`"
    elif arguments(operand, QUESTIONS):
        given = "questions: wrap them in `judge`"
    elif arguments(operand, CASE):
        given = "a case: pass it to `route` with the others"
    else:
        return None
    return Fault(WIRING, f"`{name}` takes a flow, but gets {given}")


def _taking_anything(signature: CallableType) -> CallableType:
    anything: list[Type] = [reported() for _ in signature.arg_types]
    return CallableType(
        anything, signature.arg_kinds, signature.arg_names, reported(), signature.fallback
    )


def _loosened(operand: Type) -> Type:
    """The operand as one that takes anything, and gives what it gave."""
    ends = as_flow(operand)
    return with_arguments(operand, reported(), ends.gives) if ends else reported()
