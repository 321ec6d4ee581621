"""What a function's annotations say of its input and its result."""

import inspect
import re
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, NoneType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

from typing_extensions import Format, get_annotations

from agentic.contracts.annotations import UnknownType, local_type
from agentic.contracts.declared import declared
from agentic.contracts.fields import resolved
from agentic.contracts.types import DataclassLike


def result_type(function: object) -> object:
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
    forms = [form if isinstance(form, type) else unquoted(form, function) for form in forms]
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


def unquoted(
    hint: object, function: object, nearer: dict[str, Any] | None = None, *, strict: bool = False
) -> object:
    """An annotation of `function`, with the names in quotes resolved, by `nearer` first.

    One that fails to evaluate is `Any`, or if `strict`, a type that has no contract.
    """
    function = getattr(function, "__func__", function)
    names = getattr(function, "__globals__", {})
    if isinstance(function, FunctionType) and function in _local_types:
        names = names | _local_types[function]
    try:
        return _evaluated(hint, names | nearer if nearer else names)
    except NameError:
        return resolved(hint, function)
    except (TypeError, SyntaxError, AttributeError):
        form = resolved(hint, function)
        return UnknownType(str(hint), (), {}) if strict and form is Any else form


def _evaluated(hint: object, names: dict[str, Any]) -> object:
    holder = type("Holder", (), {"__annotations__": {"it": hint}})
    return get_type_hints(holder, names, {}, include_extras=True)["it"]


def type_argument(form: object, generic: type, position: int) -> object:
    """An argument of an annotation such as `Value[T]`, or `None` if that says nothing."""
    arguments = get_args(form) if get_origin(form) is generic else ()
    return _declared(arguments[position]) if position < len(arguments) else None


def exact(form: object) -> object:
    """`form`, or `None` if it has in it `Contract`, a variable or a name that wasn't resolved."""
    if form is DataclassLike or isinstance(form, TypeVar | UnknownType):
        return None
    return None if any(part and exact(part) is None for part in get_args(form)) else form


def parameter_type(function: object, position: int) -> object:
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
