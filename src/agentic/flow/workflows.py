"""Flows written as functions: `@workflow` with its `Value` and `join`, and `@recursive`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar, TypeVarTuple, overload

from agentic._callables import arity_problem, check_pure, check_spread, function_name, is_async
from agentic.contracts import Contract
from agentic.errors import FlowError
from agentic.flow import adapters, nodes
from agentic.flow.agentic import Agentic, Erased, around, operand, pure_step, tuple_length
from agentic.flow.annotations import annotations_of, keep_local_types, type_argument
from agentic.flow.definitions import add_line, defining
from agentic.flow.placeholder import Placeholder
from agentic.flow.variables import FlowFunction, Variable

O = TypeVar("O", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
G = TypeVar("G")
H = TypeVar("H")
Ts = TypeVarTuple("Ts")

_NO_STEP: Erased = Agentic(nodes.Pass())


class Value(Placeholder, Generic[O]):
    """Stands for an `O` that a run will have, inside a function under `@workflow`.

    Pass it to a step with `>>`, to a pure function with `.map`, or to `join`. Any other use, such
    as `if`, an attribute or an f-string, raises `FlowError`.
    """

    _variable: Variable
    _items: int | None
    """How many items it has, if it is known to be a tuple. A record has 0."""

    def __init__(self, variable: Variable, items: int | None = None) -> None:
        if type(variable) is not Variable:
            raise FlowError(
                "only a workflow makes a `Value`: for a constant, write `value.map(lambda _: 3)`"
            )
        vars(self).update(_variable=variable, _items=items)

    def __rshift__(self, step: Agentic[O, B]) -> Value[B]:
        """Add a line that runs `step` on this value, once, and stand for its result."""
        line = add_line((self._variable,), operand(step, "`>>`"))
        return Value(line, tuple_length(step.node))

    def map(self, f: Callable[[O], B], *, name: str = "") -> Value[B]:
        """Pass this value through a pure function. `name` names that step."""
        check_pure(f, "`.map`")
        return self >> pure_step(f, name)

    def into(self: Value[tuple[*Ts]], f: Callable[[*Ts], B], *, name: str = "") -> Value[B]:
        """Spread a tuple over a record or a pure function: `join(a, b).into(Record)`."""
        if self._items == 0:
            raise FlowError("`.into` passes values by position: write `join(a, b)`, with no names")
        check_spread(f, self._items)
        return self >> pure_step(adapters.Spread(f), name)


def workflow(body: Callable[[Value[A]], Value[B]]) -> Agentic[A, B]:
    """Make a flow of a function, which is called once, now, with a placeholder for the input.

    ```python
    @workflow
    def handle(email: Value[Email]) -> Value[Reply]:
        order = email >> act(find_order)
        return join(email=email, order=order) >> draft(Reply, "Reply to this customer")
    ```

    A line with an act or a wait in it keeps its place in the order. Other lines overlap.
    """
    definition = FlowFunction(_checked_name(body, "`@workflow`", "a `Value` for the flow's input"))
    given = Variable(definition)
    with defining(definition) as unfinished:
        returned = body(Value(given))
        result = _variable_of(returned, f"the workflow `{definition.name}` must return")
        unfinished.check_values([result])
    lines = tuple(unfinished.lines)
    used = dict.fromkeys([*(variable for line in lines for variable in line.uses), result])
    gives, takes, *_ = *annotations_of(body), object
    node = nodes.Workflow(
        _parameter_name(body),
        given,
        lines,
        result,
        free=tuple(variable for variable in used if variable.owner is not definition),
        takes=type_argument(takes, Value, 0),
        gives=type_argument(gives, Value, 0),
    )
    return _named(around(node, *unfinished.steps), definition)


def recursive(body: Callable[[Agentic[A, B]], Agentic[A, B]]) -> Agentic[A, B]:
    """Make a flow that can call itself, from a function that is handed that very flow.

    ```python
    @recursive
    def dig(again: Agentic[str, Notes]) -> Agentic[str, Notes]:
        return draft(Notes, "Research this", tools=[tool("ask", "Hand on a part", str, again)])
    ```

    Calls that nest deeper than `Limits.depth` raise `TooDeep`.
    """
    name = _checked_name(body, "`@recursive`", "the flow itself")
    itself = Variable(FlowFunction(name, is_recursive=True))
    returned, parameter, *_ = *annotations_of(body), object
    takes, gives = (
        type_argument(returned, Agentic, end) or type_argument(parameter, Agentic, end)
        for end in (0, 1)
    )
    with defining(itself.owner) as unfinished:
        flow: Erased = body(Agentic(nodes.Recurse(itself, takes, gives)))
        if type(flow) is not Agentic:
            raise FlowError(
                f"`{name}` is under `@recursive`, so it must return a flow, but gave "
                f"{type(flow).__name__}. For lines, define a `@workflow` inside it and return that"
            )
        free = tuple(used for used in unfinished.check_flow(flow) if used is not itself)
    return _named(
        around(nodes.Recursive(itself, flow.node, free, takes, gives), flow), itself.owner
    )


@overload
def join(a: Value[A], b: Value[B], /) -> Value[tuple[A, B]]: ...
@overload
def join(a: Value[A], b: Value[B], c: Value[C], /) -> Value[tuple[A, B, C]]: ...
@overload
def join(a: Value[A], b: Value[B], c: Value[C], d: Value[D], /) -> Value[tuple[A, B, C, D]]: ...
@overload
def join(
    a: Value[A], b: Value[B], c: Value[C], d: Value[D], e: Value[E], /
) -> Value[tuple[A, B, C, D, E]]: ...
@overload
def join(
    a: Value[A], b: Value[B], c: Value[C], d: Value[D], e: Value[E], f: Value[F], /
) -> Value[tuple[A, B, C, D, E, F]]: ...
@overload
def join(
    a: Value[A], b: Value[B], c: Value[C], d: Value[D], e: Value[E], f: Value[F], g: Value[G], /
) -> Value[tuple[A, B, C, D, E, F, G]]: ...
@overload
def join(
    a: Value[A],
    b: Value[B],
    c: Value[C],
    d: Value[D],
    e: Value[E],
    f: Value[F],
    g: Value[G],
    h: Value[H],
    /,
) -> Value[tuple[A, B, C, D, E, F, G, H]]: ...
@overload
def join(**named: Value[Contract]) -> Value[dict[str, Contract]]: ...
def join(*values: Value[object], **named: Value[object]) -> Value[object]:
    """Put values together: `join(a, b)` is a tuple, and `join(name=a)` a record for a model."""
    if (values and named) or not (named or len(values) > 1):
        raise FlowError(
            "`join` takes two or more values for a tuple, as in `join(a, b)`, or only named ones "
            "for a record, as in `join(email=a, order=b)`"
        )
    reads = tuple(_variable_of(value, "`join` takes") for value in values or named.values())
    return Value(add_line(reads, _NO_STEP, tuple(named)), len(values))


def _variable_of(value: object, expects: str) -> Variable:
    if not isinstance(value, Placeholder):
        if isinstance(value, Agentic):
            fix = "run the flow on one, with `value >> flow`"
        elif value is None:
            fix = "return the result of a line"
        else:
            fix = (
                "put values together with `join(a, b)` or `join(a, b).into(Record)`, "
                "and make a constant with `value.map(lambda _: constant)`"
            )
        raise FlowError(f"{expects} a `Value`, but got {_class_name(value)}: {fix}")
    variable: Variable = vars(value)["_variable"]
    return variable


def _class_name(value: Any) -> str:
    return str(value.__class__.__name__)


def _checked_name(body: Callable[..., object], user: str, argument: str) -> str:
    """The name of the function `body`, if it can be called at once with one argument."""
    if not callable(body):
        raise FlowError(
            f"{user} takes a function, but got {type(body).__name__}. To use both decorators, "
            "define the `@workflow` inside the `@recursive` function"
        )
    name = function_name(body)
    if is_async(body):
        raise FlowError(f"`{name}` only wires steps together, so {user} needs it without `async`")
    if problem := arity_problem(body, 1):
        raise FlowError(f"{user} calls its function with one argument, {argument}, but {problem}")
    keep_local_types(body)
    return name


def _parameter_name(body: Callable[..., object]) -> str:
    code = getattr(inspect.unwrap(body), "__code__", None)
    names: tuple[str, ...] = code.co_varnames[: code.co_argcount] if code else ()
    return next(iter(names[inspect.ismethod(body) :]), "input")


def _named(flow: Erased, definition: FlowFunction) -> Erased:
    return flow if definition.name == "<lambda>" else flow.named(definition.name)
