"""Runs a rule on a call of the library's.

A call is loosened only once its fault has been reported, so that one fault is one error, no real
error is hidden, and the rest of the chain is still checked.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from mypy.checker import TypeChecker
from mypy.nodes import ARG_POS, CallExpr, Context, Expression, MemberExpr, OpExpr
from mypy.plugin import MethodSigContext
from mypy.types import CallableType, FunctionLike, Instance, Type, TypeType, get_proper_type

from agentic.mypy_plugin.faults import WIRING, Diagnostic, show
from agentic.mypy_plugin.operands import Before, Fit, attempt, checker_of, is_settled, pin_operands
from agentic.mypy_plugin.shapes import (
    AGENTIC,
    CASE,
    QUESTIONS,
    VALUE,
    Ends,
    arguments,
    as_flow,
    reported,
    with_arguments,
)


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
    values: dict[Expression, Type]
    """The arguments that are a workflow's values, and what each stands for."""
    receiver: Type | None

    @property
    def gets(self) -> Type:
        """What the flow, value or questions before the `.` or the `>>` give."""
        ends = as_flow(self.receiver)
        return ends.gives if ends else arguments(self.receiver, QUESTIONS, VALUE)[0]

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

    def pin(self, argument: Expression, expected: Type) -> Type:
        """Check an argument in the context of `expected`, and have mypy keep to that type."""
        pins = self.checker.expr_checker.type_overrides
        pins.pop(argument, None)
        pins[argument] = self.checker.get_expression_type(argument, expected)
        return pins[argument]

    def spelled(self, argument: Expression) -> Type:
        """The type that an argument such as `list[Joke]` names."""
        form = get_proper_type(self.infer(argument, TypeType(reported(), is_type_form=True)))
        return form.item if isinstance(form, TypeType) else reported()


Finding: TypeAlias = tuple[Context, Diagnostic | None]
Rule: TypeAlias = Callable[[Call], Iterator[Finding]]


def before_call(name: str, rule: Rule, ctx: Before) -> CallableType:
    """Pin the operands of a call, and report the first fault that `rule` finds in it."""
    checker, signature, node = checker_of(ctx.api), ctx.default_signature, ctx.context
    if not (isinstance(node, CallExpr | OpExpr) and _is_complete(ctx, node)):
        return signature
    operands = {
        argument: wanted
        for given, wanted in zip(ctx.args, signature.arg_types, strict=True)
        for argument in given
        if as_flow(wanted) or arguments(wanted, VALUE)
    }
    types = pin_operands(ctx, node, list(operands))
    flows = {arg: ends for arg, of in types.items() if is_settled(of) and (ends := as_flow(of))}
    values = {arg: held for arg, of in types.items() for held in arguments(of, VALUE)}
    receiver = ctx.type if isinstance(ctx, MethodSigContext) else None
    findings = chain(
        ((arg, _wrong_kind(checker, name, types[arg], wanted)) for arg, wanted in operands.items()),
        rule(Call(checker, name, node, ctx.args, flows, values, receiver)),
    )
    for where, fault in findings:
        if fault:
            fault.report(checker, where)
            pins = checker.expr_checker.type_overrides
            loosened = {arg: _loosened(of) for arg, of in types.items() if arg in pins}
            fit = attempt(ctx, node, loosened).fit
            pins.update(loosened)
            return _taking_anything(signature) if fit is Fit.REFUSED else signature
    return signature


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


def _wrong_kind(checker: TypeChecker, name: str, operand: Type, wanted: Type) -> Diagnostic | None:
    if arguments(wanted, VALUE):
        return _no_value(checker, name, operand)
    if arguments(wanted, CASE):
        message = "`route` takes cases, but gets a flow: write `when(T) >> flow`"
        return Diagnostic(WIRING, message) if arguments(operand, AGENTIC) else None
    if isinstance(get_proper_type(operand), FunctionLike):
        given = "a function: wrap it in `arr` if it is pure, or else in `act`"
    elif arguments(operand, QUESTIONS):
        given = "questions: wrap them in `judge`"
    elif arguments(operand, CASE):
        given = "a case: pass it to `route` with the others"
    elif arguments(operand, VALUE):
        given = "a Value: a line starts with its value, as in `value >> step`"
    else:
        return None
    return Diagnostic(WIRING, f"`{name}` takes a flow, but gets {given}")


def _no_value(checker: TypeChecker, name: str, operand: Type) -> Diagnostic | None:
    proper = get_proper_type(operand)
    if not isinstance(proper, Instance) or proper.type.fallback_to_any or arguments(proper, VALUE):
        return None
    if as_flow(operand):
        given = "a flow: run it on one, with `value >> flow`"
    elif any(arguments(item, VALUE) for item in arguments(operand, "typing.Iterable")):
        given = "a collection of them: pass each as an argument of its own"
    else:
        given = f"{show(checker, operand)[0]}: make a constant with `value.map(lambda _: ...)`"
    return Diagnostic(WIRING, f"`{name}` takes a Value, but gets {given}")


def _taking_anything(signature: CallableType) -> CallableType:
    anything: list[Type] = [reported() for _ in signature.arg_types]
    return CallableType(
        anything, signature.arg_kinds, signature.arg_names, reported(), signature.fallback
    )


def _loosened(operand: Type) -> Type:
    """The operand as one that takes anything, and gives what it gave."""
    ends = as_flow(operand)
    return with_arguments(operand, reported(), ends.gives) if ends else reported()
