"""Following declared types through a flow's wiring, so that what they hide stays hidden."""

from functools import reduce
from typing import assert_never, cast

from agentic.contracts import Left, Right
from agentic.contracts.declared import (
    UNKNOWN,
    Declared,
    declared,
    either,
    list_of,
    side_of,
    tuple_of,
)
from agentic.flow import adapters, nodes
from agentic.flow.agentic import Agentic, Erased
from agentic.flow.annotations import annotations_of
from agentic.flow.io_types import input_type
from agentic.flow.nodes import Node, chain, children


def taking(flow: Erased, form: object) -> Erased:
    """`flow`, for a caller who knows the type of its input. Its steps keep their places."""
    if form is None or not declared(form).contents.hides:
        return flow
    twin: Erased = Agentic(flow.node, flow.depth, flow.size)
    twin.derived[taking] = declared(form)
    return twin


def flow_input(flow: Erased) -> Declared | None:
    """The type of the flow's input, or None if no type in the flow has anything to hide."""
    stated = cast(Declared, flow.derived.get(taking, UNKNOWN))
    if stated.contents.hides or _has_secrets(flow.node):
        return _both(stated, _stated(input_type(flow.node)))
    return None


def flow_output(flow: Erased) -> Declared:
    """The type of the flow's result, as far as it hides anything."""
    given = flow_input(flow)
    return UNKNOWN if given is None else result_of(flow.node, given)


def step_input(node: Node, given: Declared) -> Declared:
    """`given`, and what the step itself declares about its input."""
    is_step = isinstance(node, nodes.Pass | nodes.Arr | nodes.Act)
    return _both(given, _stated(input_type(node))) if is_step else given


def child_input(node: Node, index: int, given: Declared) -> Declared:
    """What one of the flows directly inside `node` is fed. A chain's links are not among them."""
    match node:
        case nodes.Draft():
            return declared(node.brief.tools[index].takes.form)
        case nodes.Split() | nodes.First():
            return given.part(tuple, index)
        case nodes.Choose():
            return given.part((Left, Right)[index], "value")
        case nodes.Each():
            return given.part(list)
        case nodes.Repeat():
            return result_of(node, given)
        case nodes.Fanout() | nodes.Route() | nodes.Seq() | nodes.Noted():
            return given
        case nodes.Catch() | nodes.Retry() | nodes.Timeout() | nodes.OrElse():
            return given
        case nodes.Pass() | nodes.Wrap() | nodes.Arr() | nodes.Act():
            return given
        case nodes.Judge() | nodes.WaitFor():
            return given
        case _:
            assert_never(node)


def result_of(node: Node, given: Declared) -> Declared:
    """The type of what `node` gives, when it is fed `given`."""

    def inner(*flows: Node) -> list[Declared]:
        return [result_of(flow, child_input(node, i, given)) for i, flow in enumerate(flows)]

    match node:
        case nodes.Pass():
            return step_input(node, given)
        case nodes.Wrap():
            return side_of(cast(type, node.side), given)
        case nodes.Arr() | nodes.Act():
            return _function_result(node.function, step_input(node, given))
        case nodes.Draft():
            return declared(node.brief.output.form)
        case nodes.Judge():
            return _stated(node.questions.gives)
        case nodes.WaitFor():
            return declared(node.answer.form)
        case nodes.Seq():
            return reduce(lambda fed, link: result_of(link, fed), chain(node), given)
        case nodes.Fanout() | nodes.Split():
            return tuple_of(inner(*children(node)))
        case nodes.First():
            return tuple_of(inner(node.body, nodes.Pass()))
        case nodes.Choose() | nodes.Route() | nodes.OrElse():
            return either(inner(*children(node)))
        case nodes.Each():
            return list_of(*inner(node.body))
        case nodes.Catch():
            error = UNKNOWN.after(given.contents.dicts)
            return either([side_of(Left, error), side_of(Right, *inner(node.body))])
        case nodes.Repeat():
            return _after_rounds(node, given)
        case nodes.Noted() | nodes.Retry() | nodes.Timeout():
            return result_of(node.body, given)
        case _:
            assert_never(node)


def _function_result(function: object, given: Declared) -> Declared:
    match function:
        case adapters.Branch() | adapters.Gate():
            value = given.part(tuple, 0) if isinstance(function, adapters.Gate) else given
            return either([side_of(Left, value), side_of(Right, value)])
        case adapters.Keep():
            return list_of(given.part(list).part(tuple, 0))
        case _:
            result, *parameters = map(declared, annotations_of(adapters.inner_function(function)))
            # The function may hand on any dict that it gets, whole or copied, bare or wrapped.
            return result.after(given.contents.dicts.union(*(p.contents.dicts for p in parameters)))


def _after_rounds(loop: nodes.Repeat, given: Declared) -> Declared:
    for form in annotations_of(loop.done)[1:2]:
        given = _both(given, declared(form))
    while True:
        before, given = given, either([given, result_of(loop.body, given)])
        if given.contents == before.contents:
            return given


def _both(known: Declared, stated: Declared) -> Declared:
    """Two declarations of one value. Neither shows what the other hides."""
    if known.contents.hides:
        return either([known, stated]) if stated.contents.hides else known
    return known if stated is UNKNOWN else stated


def _stated(form: object) -> Declared:
    return UNKNOWN if form is None else declared(form)


def _has_secrets(root: Node) -> bool:
    pending, seen = [root], {root}
    forms: dict[int, object] = {}
    while pending:
        node = pending.pop()
        for form in _forms(node):
            forms[id(form)] = form
        if not isinstance(node, nodes.Arr | nodes.Act):
            inside = set(children(node)) - seen
            seen |= inside
            pending += inside
    return any(declared(form).contents.hides for form in forms.values())


def _forms(node: Node) -> list[object]:
    """The types that `node` itself declares."""
    match node:
        case nodes.Arr() | nodes.Act():
            is_glue = isinstance(node.function, adapters.Gate | adapters.Keep)
            return [] if is_glue else annotations_of(adapters.inner_function(node.function))
        case nodes.Pass():
            return [node.of]
        case nodes.Draft():
            return [node.brief.output.form, *(tool.takes.form for tool in node.brief.tools)]
        case nodes.WaitFor():
            return [node.answer.form]
        case nodes.Repeat():
            return annotations_of(node.done)
        case nodes.Wrap() | nodes.Judge() | nodes.Seq() | nodes.Noted() | nodes.Each():
            return []
        case nodes.Fanout() | nodes.Split() | nodes.First() | nodes.Choose() | nodes.Route():
            return []
        case nodes.Catch() | nodes.Retry() | nodes.Timeout() | nodes.OrElse():
            return []
        case _:
            assert_never(node)
