"""The types at a flow's two ends, as far as its steps declare them. `None` means unknown."""

from collections.abc import Iterable
from functools import reduce
from types import NoneType
from typing import Any, assert_never, get_args, get_origin

from agentic.chat import Chat, Said
from agentic.contracts import Left, Right
from agentic.flow import adapters, nodes
from agentic.flow.annotations import exact, parameter_type, result_type
from agentic.flow.nodes import Node
from agentic.flow.traversal import chain, children


def input_type(node: Node) -> object:
    """What `node` takes. A draft, a judgement and a wait take anything, so theirs is unknown."""
    match node:
        case nodes.Pass():
            return node.of
        case nodes.Arr():
            return parameter_type(node.function, 0)
        case nodes.Act():
            return parameter_type(node.function, 0 if node.using is None else 1)
        case nodes.Draft():
            return Chat if node.brief.is_chat else None
        case nodes.Wrap() | nodes.Judge() | nodes.WaitFor() | nodes.First():
            return None
        case nodes.Seq():
            return input_type(next(chain(node)))
        case nodes.Fanout() | nodes.OrElse():
            return _known(map(input_type, children(node)))
        case nodes.Split():
            return _apply(tuple, input_type(node.first), input_type(node.second))
        case nodes.Choose():
            left, right = input_type(node.left), input_type(node.right)
            return _union([_apply(Left, left), _apply(Right, right)])
        case nodes.Route():
            return _union(map(input_type, node.bodies))
        case nodes.Each():
            return _apply(list, input_type(node.body))
        case nodes.Repeat():
            body = node.body
            return _known([input_type(body), parameter_type(node.done, 0), output_type(body)])
        case nodes.Workflow():
            fed = (line.body for line in node.lines if line.reads == (node.input,))
            return exact(node.takes) or _known(map(input_type, fed))
        case nodes.Recursive():
            return exact(node.takes) or input_type(node.body)
        case nodes.Recurse():
            return exact(node.takes)
        case nodes.Loop() | nodes.Noted() | nodes.Catch() | nodes.Retry() | nodes.Timeout():
            return input_type(node.body)
        case _:
            assert_never(node)


def is_only_shown(node: Node) -> bool:
    """Whether the input of `node` goes to models and people alone, so that any data will do."""
    if isinstance(node, nodes.ModelStep | nodes.WaitFor):
        return input_type(node) is None
    if isinstance(node, nodes.Workflow):
        return _only_shows(node)
    inner = [next(chain(node))] if isinstance(node, nodes.Seq) else children(node)
    return bool(inner) and all(map(is_only_shown, inner))


def output_type(node: Node, given: object = None) -> object:
    """What `node` gives, when it is fed the type `given`."""
    match node:
        case nodes.Pass():
            return _known([node.of, given])
        case nodes.Wrap():
            return _apply(node.side, given)
        case nodes.Arr():
            return _pure_type(node.function, given)
        case nodes.Act():
            return result_type(node.function)
        case nodes.Draft():
            form = node.brief.output.form or NoneType
            return _apply(Said, form) if node.brief.is_chat else form
        case nodes.Judge():
            return node.questions.gives
        case nodes.WaitFor():
            return node.answer.form or NoneType
        case nodes.Seq():
            return reduce(lambda fed, link: output_type(link, fed), chain(node), given)
        case nodes.Fanout():
            return _apply(tuple, *(output_type(branch, given) for branch in node.branches))
        case nodes.Split():
            first = output_type(node.first, _part(given, 0))
            return _apply(tuple, first, output_type(node.second, _part(given, 1)))
        case nodes.First():
            return _apply(tuple, output_type(node.body, _part(given, 0)), _part(given, 1))
        case nodes.Choose():
            left = output_type(node.left, _side(given, Left))
            return _union([left, output_type(node.right, _side(given, Right))])
        case nodes.Route() | nodes.OrElse():
            return _union(output_type(child, given) for child in children(node))
        case nodes.Each():
            return _apply(list, output_type(node.body, _part(given, 0)))
        case nodes.Catch():
            result = _apply(Right, output_type(node.body, given))
            return _union([_apply(Left, _union(node.errors)), result])
        case nodes.Repeat():
            result = output_type(node.body, given)
            return result if given is None else _union([given, result])
        case nodes.Loop():
            return _side(output_type(node.body, given), Right)
        case nodes.Workflow():
            return exact(node.gives) or _result_type(node, given)
        case nodes.Recursive():
            return exact(node.gives) or output_type(node.body, given)
        case nodes.Recurse():
            return exact(node.gives)
        case nodes.Noted() | nodes.Retry() | nodes.Timeout():
            return output_type(node.body, given)
        case _:
            assert_never(node)


def _only_shows(flow: nodes.Workflow) -> bool:
    holders = {flow.input}
    for line in flow.lines:
        if not holders.isdisjoint(line.uses):
            if line.is_join:
                holders.add(line.gives)
            elif not (holders.isdisjoint(line.captures) and is_only_shown(line.body)):
                return False
    return flow.result not in holders


def _result_type(flow: nodes.Workflow, given: object) -> object:
    types = {flow.input: exact(flow.takes) or given}
    for line in flow.lines:
        read = [types.get(variable) for variable in line.reads]
        if not line.is_join:
            types[line.gives] = output_type(line.body, read[0])
        else:
            types[line.gives] = dict[str, object] if line.keys else _apply(tuple, *read)
    return types.get(flow.result)


def _pure_type(function: object, given: object) -> object:
    match function:
        case adapters.Branch():
            return _union([_apply(Left, given), _apply(Right, given)])
        case adapters.Gate():
            return _union([_apply(Left, _part(given, 0)), _apply(Right, _part(given, 0))])
        case adapters.Keep():
            return _apply(list, _part(_part(given, 0), 0))
        case _:
            return result_type(adapters.inner_function(function))


def _known(forms: Iterable[object]) -> object:
    return next((form for form in forms if form is not None), None)


def _part(form: object, position: int) -> object:
    parts = get_args(form) if get_origin(form) in (tuple, list) else ()
    return parts[position] if position < len(parts) and ... not in parts else None


def _side(either: object, side: type) -> object:
    parts = (either,) if get_origin(either) is side else get_args(either)
    return _union(get_args(part)[0] for part in parts if get_origin(part) is side)


# A checker can't follow types that are put together at run time, hence `Any`.


def _apply(generic: Any, *arguments: object) -> object:
    return None if None in arguments else generic[arguments]


def _union(forms: Iterable[Any]) -> object:
    members = list(forms)
    return reduce(lambda a, b: a | b, members) if members and None not in members else None
