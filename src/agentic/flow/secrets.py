"""Following declared types through a flow's wiring, so that what they hide stays hidden."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeAlias, assert_never, cast

from typing_extensions import TypedDict

from agentic.contracts import Left, Right
from agentic.contracts.declared import (
    UNKNOWN,
    Declared,
    DeclaredMember,
    declared,
    either,
    list_of,
    side_of,
    tuple_of,
)
from agentic.contracts.fields import layout_of
from agentic.flow import adapters, nodes
from agentic.flow.agentic import Agentic, Erased
from agentic.flow.annotations import annotations_of
from agentic.flow.fixed_point import fixed_point
from agentic.flow.io_types import input_type, output_type
from agentic.flow.nodes import Node
from agentic.flow.traversal import chain, children, distinct_nodes
from agentic.flow.variables import Variable

Known: TypeAlias = dict[Variable | tuple[Variable, str], Declared]
"""The type of each value, and of both ends of each recursive flow, as a walk last saw them."""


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
    return UNKNOWN if given is None else result_of(flow.node, given, {})


def step_input(node: Node, given: Declared) -> Declared:
    """`given`, and what the step itself declares about its input."""
    is_step = isinstance(node, nodes.Pass | nodes.Arr | nodes.Act)
    if isinstance(node, nodes.Binding):
        return _both(given, _stated(node.takes))
    return _both(given, _stated(input_type(node))) if is_step else given


def child_input(node: Node, index: int, given: Declared, known: Known) -> Declared:
    """What one of the flows directly inside `node` is fed. A chain's links are not among them.

    `known` is as `result_of(node, given, known)` left it.
    """
    match node:
        case nodes.Draft():
            forms = [tool.takes.form for tool in node.brief.tools]
            forms += [node.brief.output.form] * node.has_check
            return declared(forms[index]) if index < len(forms) else UNKNOWN
        case nodes.Split() | nodes.First():
            return given.part(tuple, index)
        case nodes.Choose():
            return given.part((Left, Right)[index], "value")
        case nodes.Each():
            return given.part(list)
        case nodes.Repeat():
            return result_of(node, given, known)
        case nodes.Loop():
            return _each_round(node, given, known)[0]
        case nodes.Workflow():
            return _line_input(node.lines[index], known)
        case nodes.Recursive():
            return known[node.itself, "takes"]
        case nodes.Fanout() | nodes.Route() | nodes.Seq() | nodes.Noted():
            return given
        case nodes.Catch() | nodes.Retry() | nodes.Timeout() | nodes.OrElse():
            return given
        case nodes.Pass() | nodes.Wrap() | nodes.Arr() | nodes.Act():
            return given
        case nodes.Judge() | nodes.WaitFor() | nodes.Recurse():
            return given
        case _:
            assert_never(node)


def result_of(node: Node, given: Declared, known: Known) -> Declared:
    """The type of what `node` gives, when it is fed `given`."""

    def inner(*flows: Node) -> list[Declared]:
        fed = (child_input(node, index, given, known) for index in range(len(flows)))
        return [result_of(flow, each, known) for flow, each in zip(flows, fed, strict=True)]

    match node:
        case nodes.Pass():
            return step_input(node, given)
        case nodes.Wrap():
            return side_of(cast(type, node.side), given)
        case nodes.Arr() | nodes.Act():
            return _function_result(node.function, step_input(node, given))
        case nodes.Draft():
            if known:  # A tool may make a recursive call, whose input counts.
                inner(*node.bodies)
            return declared(output_type(node))
        case nodes.Judge():
            return _stated(node.questions.gives)
        case nodes.WaitFor():
            return declared(node.answer.form)
        case nodes.Seq():
            return reduce(lambda fed, link: result_of(link, fed, known), chain(node), given)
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
            return _after_rounds(node, given, known)
        case nodes.Loop():
            return _each_round(node, given, known)[1].part(Right, "value")
        case nodes.Workflow():
            known[node.input] = step_input(node, given)
            for line in node.lines:
                known[line.gives] = result_of(line.body, _line_input(line, known), known)
            return _both(known.get(node.result, UNKNOWN), _stated(node.gives))
        case nodes.Recursive():
            return _after_calls(node, step_input(node, given), known)
        case nodes.Recurse(target):
            known[target, "takes"] = either([known.get((target, "takes"), given), given])
            return known.get((target, "gives"), UNKNOWN)
        case nodes.Noted() | nodes.Retry() | nodes.Timeout():
            return result_of(node.body, given, known)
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


def _after_rounds(loop: nodes.Repeat, given: Declared, known: Known) -> Declared:
    for form in annotations_of(loop.done)[1:2]:
        given = _both(given, declared(form))

    def one_round(fed: Declared) -> list[Declared]:
        return [either([fed, result_of(loop.body, fed, known)])]

    return fixed_point([given], one_round)[0]


def _each_round(loop: nodes.Loop, given: Declared, known: Known) -> Sequence[Declared]:
    """What the body is fed in any round, and what it gives."""
    result = UNKNOWN

    def one_round(fed: Declared) -> list[Declared]:
        nonlocal result
        result = result_of(loop.body, fed, known)
        return [either([fed, result.part(Left, "value")])]

    return *fixed_point([given], one_round), result


def _after_calls(flow: nodes.Recursive, given: Declared, known: Known) -> Declared:
    takes, gives = (flow.itself, "takes"), (flow.itself, "gives")

    def one_call(fed: Declared, result: Declared) -> list[Declared]:
        known[takes], known[gives] = fed, result
        known[gives] = _both(result_of(flow.body, fed, known), result)
        return [known[takes], known[gives]]

    return fixed_point([given, _stated(flow.gives)], one_call)[1]


def _line_input(line: nodes.Line, known: Known) -> Declared:
    read = [known.get(variable, UNKNOWN) for variable in line.reads]
    if line.keys:
        return _record_of(line.keys, read)
    return tuple_of(read) if line.is_join else read[0]


def _record_of(keys: Sequence[str], parts: Sequence[Declared]) -> Declared:
    """The type of a `join` with names: a TypedDict, so that each key hides only its own."""
    contents = tuple_of(parts).contents
    if not contents.hides:
        return UNKNOWN
    make: Any = TypedDict  # Checkers accept only keys that are written out.
    cls = make("Joined", dict.fromkeys(keys, object))
    member = DeclaredMember(cls, dict(zip(keys, parts, strict=True)), layout=layout_of(cls))
    record = Declared(lambda: [member])
    record.contents = contents._replace(is_open=True)
    return record


def _both(known: Declared, stated: Declared) -> Declared:
    """Two declarations of one value. Neither shows what the other hides."""
    if known.contents.hides:
        return either([known, stated]) if stated.contents.hides else known
    return known if stated is UNKNOWN else stated


def _stated(form: object) -> Declared:
    return UNKNOWN if form is None else declared(form)


def _has_secrets(root: Node) -> bool:
    steps = distinct_nodes(root, nodes.Arr, nodes.Act)
    forms = {id(form): form for node in steps for form in _forms(node)}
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
        case nodes.Workflow() | nodes.Recursive() | nodes.Recurse():
            return [node.takes, node.gives]
        case nodes.Wrap() | nodes.Judge() | nodes.Seq() | nodes.Noted() | nodes.Each():
            return []
        case nodes.Fanout() | nodes.Split() | nodes.First() | nodes.Choose() | nodes.Route():
            return []
        case nodes.Catch() | nodes.Retry() | nodes.Timeout() | nodes.OrElse() | nodes.Loop():
            return []
        case _:
            assert_never(node)
