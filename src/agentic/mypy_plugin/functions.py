"""Rules for the steps that take a plain function."""

from collections.abc import Iterator

from mypy.nodes import LambdaExpr
from mypy.types import CallableType, Type, get_proper_type

from agentic.mypy_plugin.calls import Call, Finding
from agentic.mypy_plugin.faults import ASYNC, WIRING, Diagnostic, show
from agentic.mypy_plugin.joints import joint_fault
from agentic.mypy_plugin.operands import After, after_call, checker_of
from agentic.mypy_plugin.shapes import (
    AGENTIC,
    QUESTIONS,
    VALUE,
    any_origin,
    arguments,
    as_tuple,
    is_named_join,
    reported,
    with_arguments,
)


def takes_the_value(call: Call) -> Iterator[Finding]:
    """`.map` and `.branch`: the function takes what the flow before it gives."""
    argument = call.args[0][0]
    if not isinstance(argument, LambdaExpr) and arguments(call.infer(argument), AGENTIC):
        yield (
            argument,
            Diagnostic(WIRING, f"`{call.name}` takes a function, but gets a flow: use `>>`"),
        )
    function = declared_function(call)
    if function and function.min_args <= 1 and (parameter := function.argument_by_position(0)):
        yield argument, joint_fault(call.checker, call.gets, parameter.typ, _name(function))


def takes_the_items(call: Call) -> Iterator[Finding]:
    """`.into`: the function takes the items of a tuple, by position."""
    where, items = call.args[0][0], as_tuple(call.gets)
    if items is None:
        any_tuple = call.checker.named_generic_type("builtins.tuple", [reported()])
        if any_origin(call.gets) is None and joint_fault(call.checker, call.gets, any_tuple):
            (given,) = show(call.checker, call.gets)
            advice = (
                "write `join(a, b)`, with no names" if is_named_join(call.gets) else "use `.map`"
            )
            yield where, Diagnostic(WIRING, f"`.into` takes a tuple, but gets {given}: {advice}")
        return
    function = declared_function(call)
    if function is None:
        return
    name = _name(function)
    most = len(items) if function.is_var_arg else sum(k.is_positional() for k in function.arg_kinds)
    if not function.min_args <= len(items) <= most:
        count = most if len(items) > most else function.min_args
        message = f"`.into` gets a tuple of {len(items)}, but {name} takes {count} by position"
        advice = "" if most else ": pass keywords from a lambda"
        yield where, Diagnostic(WIRING, message + advice)
    for position, item in enumerate(items):
        if parameter := function.argument_by_position(position):
            step = f"Parameter {position + 1} of {name}"
            yield where, joint_fault(call.checker, item, parameter.typ, step)


def refuse_async(name: str, ctx: After) -> Type:
    """`arr`, `.map` and `.into` don't await what their function returns."""
    result = after_call(ctx)
    results = arguments(result, AGENTIC, QUESTIONS, VALUE)
    if not (results and ctx.args[0] and arguments(results[-1], "typing.Coroutine")):
        return result
    fault = Diagnostic(ASYNC, f"`{name}` takes a pure function, but this one is async: use `act`")
    fault.report(checker_of(ctx.api), ctx.args[0][0])
    # As `act` would have it, so that the next step is checked against the awaited result.
    awaited = arguments(results[-1], "typing.Awaitable")
    return with_arguments(result, *results[:-1], *awaited)


def declared_function(call: Call) -> CallableType | None:
    """The first argument, if its signature is what it is whatever the context."""
    argument = call.args[0][0]
    if isinstance(argument, LambdaExpr):
        return None
    function = get_proper_type(call.infer(argument))
    return function if isinstance(function, CallableType) and not function.variables else None


def _name(function: CallableType) -> str:
    name = function.get_name()
    return f"`{name.partition(' ')[0]}`" if name else "the function"
