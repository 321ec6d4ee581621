"""Rules for the steps that name a type."""

from collections.abc import Iterator

from mypy.nodes import ARG_POS, CallExpr, Expression, StrExpr
from mypy.types import Type, TypeType, get_proper_type

from agentic.mypy_plugin.calls import Call, Finding
from agentic.mypy_plugin.contracts import contract_fault
from agentic.mypy_plugin.faults import CONTRACT, Diagnostic
from agentic.mypy_plugin.functions import declared_function
from agentic.mypy_plugin.joints import joint_fault
from agentic.mypy_plugin.operands import After, after_call
from agentic.mypy_plugin.shapes import arguments, with_arguments


def names_a_type(call: Call) -> Iterator[Finding]:
    """`identity` and `when`: the type is there at run time."""
    yield _unquoted(call.args[0][0])


def names_a_contract(call: Call) -> Iterator[Finding]:
    """`draft`, `converse` and `wait_for`: a model or a person can write the type."""
    yield from _has_contract(call, call.args[0][0])


def offers_a_tool(call: Call) -> Iterator[Finding]:
    """`tool`: a model can write the input of the function or the flow, and read its result."""
    node = call.node
    assert isinstance(node, CallExpr)
    if "flow" in node.arg_names or node.arg_kinds.count(ARG_POS) > 1:
        return _offers_a_flow(call)
    return _offers_a_function(call, has_key="using" in node.arg_names)


def _offers_a_function(call: Call, *, has_key: bool) -> Iterator[Finding]:
    argument = call.args[0][0]
    function = declared_function(call)
    if function is None:
        return
    for kind, form in list(zip(function.arg_kinds, function.arg_types, strict=True))[has_key:]:
        if kind.is_required():  # One with a default may be kept from the model.
            yield argument, contract_fault(call.checker, form, written=True)
    result = next(iter(arguments(function.ret_type, "typing.Awaitable")), function.ret_type)
    yield argument, contract_fault(call.checker, result)


def _offers_a_flow(call: Call) -> Iterator[Finding]:
    named = call.args[2][0]
    yield from _has_contract(call, named)
    for flow, ends in call.flows.items():
        yield flow, joint_fault(call.checker, call.spelled(named), ends.takes, "The tool's flow")
        yield flow, contract_fault(call.checker, ends.gives)


def keep_exact(name: str, ctx: After) -> Type:
    """`identity(T)` and `when(T)` take a `T`, which mypy would widen to fit its context."""
    result = after_call(ctx)
    form = get_proper_type(ctx.arg_types[0][0]) if ctx.arg_types[0] else None
    return with_arguments(result, form.item, form.item) if isinstance(form, TypeType) else result


def _has_contract(call: Call, named: Expression) -> Iterator[Finding]:
    yield _unquoted(named)
    yield named, contract_fault(call.checker, call.spelled(named), written=True)


def _unquoted(named: Expression) -> Finding:
    fault = Diagnostic(CONTRACT, "A type in quotes is only a string at run time: remove the quotes")
    return named, fault if isinstance(named, StrExpr) else None
