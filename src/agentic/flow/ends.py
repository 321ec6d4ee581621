"""The types at a flow's two ends, as far as its steps declare them. `None` means unknown."""

import inspect
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from functools import partial, reduce
from types import FunctionType, MethodType, NoneType
from typing import Any, TypeVar, assert_never, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

from typing_extensions import Format, get_annotations

from agentic.contracts import Left, Right
from agentic.contracts.annotations import local_type
from agentic.contracts.declared import declared
from agentic.contracts.layouts import resolved
from agentic.flow import glue, nodes
from agentic.flow.nodes import Node, chain


def input_type(node: Node) -> object:
    """What `node` takes. A draft, a judgement and a wait take anything, so theirs is unknown."""
    match node:
        case nodes.Pass():
            return node.of
        case nodes.Arr():
            return _parameter_type(node.function, 0)
        case nodes.Act():
            return _parameter_type(node.function, 0 if node.using is None else 1)
        case nodes.Wrap() | nodes.Draft() | nodes.Judge() | nodes.WaitFor() | nodes.First():
            return None
        case nodes.Seq():
            return input_type(next(chain(node)))
        case nodes.Fanout() | nodes.OrElse():
            return _known(map(input_type, nodes.children(node)))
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
            return _known([input_type(body), _parameter_type(node.done, 0), output_type(body)])
        case nodes.Noted() | nodes.Catch() | nodes.Retry() | nodes.Timeout():
            return input_type(node.body)
        case _:
            assert_never(node)


def output_type(node: Node, given: object = None) -> object:
    """What `node` gives, when it is fed the type `given`."""
    match node:
        case nodes.Pass():
            return _known([node.of, given])
        case nodes.Wrap():
            return _apply(node.side, given)
        case nodes.Arr():
            return _glue_type(node.function, given)
        case nodes.Act():
            return _result_type(node.function)
        case nodes.Draft():
            return node.brief.output.form or NoneType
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
            return _union(output_type(child, given) for child in nodes.children(node))
        case nodes.Each():
            return _apply(list, output_type(node.body, _part(given, 0)))
        case nodes.Catch():
            result = _apply(Right, output_type(node.body, given))
            return _union([_apply(Left, _union(node.errors)), result])
        case nodes.Repeat():
            result = output_type(node.body, given)
            return result if given is None else _union([given, result])
        case nodes.Noted() | nodes.Retry() | nodes.Timeout():
            return output_type(node.body, given)
        case _:
            assert_never(node)


def _glue_type(function: object, given: object) -> object:
    match function:
        case glue.Branch():
            return _union([_apply(Left, given), _apply(Right, given)])
        case glue.Gate():
            return _union([_apply(Left, _part(given, 0)), _apply(Right, _part(given, 0))])
        case glue.Keep():
            return _apply(list, _part(_part(given, 0), 0))
        case _:
            return _result_type(glue.inner_function(function))


def _result_type(function: object) -> object:
    if isinstance(function, type):
        return _declared(function)
    result = _annotation(function, lambda signature: signature.return_annotation)
    return _declared(get_args(result)[-1]) if get_origin(result) in _AWAITED else result


def annotations_of(function: Any) -> list[object]:
    """The type of a function's result and then those of its parameters, with `object` for none.

    Unlike the types at a flow's ends, a name that can't be resolved spoils only its own part.
    """
    if type(function) is not FunctionType or hasattr(function, "__wrapped__"):
        while isinstance(function, partial):
            function = function.func
        if isinstance(function, type) or isinstance(get_origin(function), type):
            return [function]
        function = inspect.unwrap(function)
        if not inspect.isroutine(function):
            function = inspect.unwrap(function.__call__)
    hints: dict[str, object] = {}
    try:
        hints.update(getattr(function, "__annotations__", {}))
    except NameError:  # From Python 3.14, they are evaluated here.
        hints.update(get_annotations(function, format=Format.FORWARDREF))
    forms = [hints.pop("return", object), *hints.values()]
    forms = [form if isinstance(form, type) else _unquoted(form, function) for form in forms]
    if not isinstance(forms[0], type) and get_origin(forms[0]) in _AWAITED:
        forms[0] = get_args(forms[0])[-1]
    return forms


def keep_local_types(function: object) -> None:
    """Note the local types that quoted annotations name, while their function still runs."""
    while isinstance(function, partial | MethodType):
        function = function.func if isinstance(function, partial) else function.__func__
    if not (isinstance(function, FunctionType) and "<locals>" in function.__qualname__):
        return
    function = inspect.unwrap(function)
    with suppress(NameError):  # From Python 3.14, only a name that is local to nothing fails.
        hints = getattr(function, "__annotations__", {}).values()
        quoted = " ".join(repr(hint) for hint in hints if not isinstance(hint, type))
        for name in re.findall(r"\w+", quoted) if "'" in quoted else ():
            if found := local_type(name):
                _local_types.setdefault(function, {})[name] = found
                _ = declared(found).contents  # Its fields may name others.


_local_types: WeakKeyDictionary[object, dict[str, object]] = WeakKeyDictionary()


def _unquoted(hint: object, function: object) -> object:
    function = getattr(function, "__func__", function)
    names = getattr(function, "__globals__", {})
    if isinstance(function, FunctionType) and function in _local_types:
        names = names | _local_types[function]
    with suppress(NameError, TypeError, SyntaxError, AttributeError):
        return _evaluated(hint, names)
    return resolved(hint, function)


def _evaluated(hint: object, names: dict[str, Any]) -> object:
    holder = type("Holder", (), {"__annotations__": {"it": hint}})
    return get_type_hints(holder, names, {}, include_extras=True)["it"]


def _parameter_type(function: object, position: int) -> object:
    return _annotation(function, lambda s: list(s.parameters.values())[position].annotation)


def _annotation(function: Any, pick: Callable[[inspect.Signature], object]) -> object:
    # Only the one annotation is evaluated: others may name types imported for checkers alone.
    with suppress(NameError, TypeError, ValueError, IndexError, AttributeError):
        annotation = pick(inspect.signature(function))
        while isinstance(function, partial):
            function = function.func
        module = inspect.getmodule(inspect.unwrap(function))
        names = getattr(inspect.unwrap(function), "__globals__", vars(module) if module else {})
        return _declared(_evaluated(annotation, names))
    return None


_AWAITED = (Awaitable, Coroutine)
_VAGUE: tuple[object, ...] = (Any, object, inspect.Signature.empty)


def _declared(form: object) -> object:
    vague = form in _VAGUE or isinstance(form, TypeVar)
    return None if vague else form or NoneType


def _known(forms: Iterable[object]) -> object:
    return next((form for form in forms if form is not None), None)


def _part(form: object, position: int) -> object:
    parts = get_args(form) if get_origin(form) in (tuple, list) else ()
    return parts[position] if position < len(parts) and ... not in parts else None


def _side(either: object, side: type) -> object:
    return _union(get_args(part)[0] for part in get_args(either) if get_origin(part) is side)


# A checker can't follow types that are put together at run time, hence `Any`.


def _apply(generic: Any, *arguments: object) -> object:
    return None if None in arguments else generic[arguments]


def _union(forms: Iterable[Any]) -> object:
    members = list(forms)
    return reduce(lambda a, b: a | b, members) if members and None not in members else None
