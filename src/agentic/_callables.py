"""Checks on the functions and the text that questions and flows are built from."""

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import partial
from types import CoroutineType, FunctionType, MethodType
from typing import Any, TypeVar

from pydantic import BaseModel
from typing_extensions import Format

from agentic.errors import FlowError

A = TypeVar("A")

# From Python 3.14 a signature evaluates annotations, which may name types that only checkers see.
_UNEVALUATED: dict[str, Any] = (
    {"annotation_format": Format.STRING} if sys.version_info >= (3, 14) else {}
)


def function_name(f: object) -> str:
    """The name to show for a callable, looking through `functools.partial`."""
    if isinstance(f, partial):
        return function_name(f.func)
    return getattr(f, "__name__", type(f).__name__)


def is_async(f: object) -> bool:
    """Whether calling `f` is known to give a coroutine."""
    if isinstance(f, partial):
        return is_async(f.func)
    if inspect.iscoroutinefunction(f):
        return True
    return not inspect.isroutine(f) and inspect.iscoroutinefunction(type(f).__call__)


def check_callable(f: object, user: str, arguments: int | None = 1) -> None:
    """Refuse what can't be called with so many `arguments`, and say so if it is a flow."""
    if not callable(f):
        fix = (
            "join flows with `>>`"
            if hasattr(type(f), "alongside")
            else "pass it without calling it"
        )
        raise FlowError(f"{user} takes a function, but got {type(f).__name__}: {fix}")
    if arguments is not None and (problem := arity_problem(f, arguments)):
        given = "1 argument" if arguments == 1 else f"{arguments} arguments"
        raise FlowError(
            f"{user} calls its function with {given}, but {problem}. A step's input is one value: "
            "take a tuple or a record, bind the rest with `functools.partial`, or add a parameter "
            "`_` that ignores it"
        )


def check_pure(f: object, user: str, arguments: int | None = 1) -> None:
    """Refuse a function whose result would have to be awaited."""
    if is_async(f):
        raise _not_pure(user, function_name(f))
    check_callable(f, user, arguments)


def arity_problem(f: Callable[..., object], arguments: int) -> str:
    """Why `f` can't take so many positional arguments. Empty if it can, or if it doesn't say."""
    code = f.__code__ if type(f) is FunctionType else None
    if code and (code.co_argcount, code.co_kwonlyargcount) == (arguments, 0):
        return ""  # The usual case needs no `Signature`, which is slow to make.
    # Pydantic adds a model's fields to its signature, whatever its own `__init__` takes.
    init: object = inspect.getattr_static(f, "__init__") if isinstance(f, type) else None
    called = MethodType(init, f) if isinstance(init, FunctionType) else f
    if hasattr(f, "cache_parameters") and not isinstance(f, MethodType):  # `functools.cache`
        called = inspect.unwrap(f, stop=lambda inner: inner is not f)
    try:
        # A decorator may supply arguments itself, so the function inside it says nothing.
        signature = inspect.signature(called, follow_wrapped=False, **_UNEVALUATED)
    except (TypeError, ValueError):
        return ""
    try:
        signature.bind(*[None] * arguments)
    except TypeError as error:
        return f"`{function_name(f)}({', '.join(signature.parameters)})` can't take that ({error})"
    return ""


def signature_of(f: Callable[..., object], *, follow_wrapped: bool) -> inspect.Signature | None:
    """The signature of `f`, if it has one. A name that can't be resolved yet stays a reference."""
    lazily: dict[str, Any] = dict.fromkeys(_UNEVALUATED, Format.FORWARDREF)
    try:
        return inspect.signature(f, follow_wrapped=follow_wrapped, **lazily)
    except (TypeError, ValueError):
        return None


def takes_arguments(f: Callable[..., object], positional: int, keywords: Iterable[str]) -> bool:
    """Whether `f` can be called with such arguments, or else doesn't say."""
    try:
        if signature := signature_of(f, follow_wrapped=False):
            signature.bind(*[None] * positional, **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def pure_result(result: A) -> A:
    """`result`, unless a lambda or a decorator has hidden an async function from `check_pure`."""
    given: object = result
    if isinstance(given, CoroutineType):
        given.close()
        raise _not_pure("this step", given.__name__)
    return result


def _not_pure(user: str, name: str) -> FlowError:
    return FlowError(f"{user} takes a pure function, but `{name}` is async: use `act({name})`")


def check_spread(f: Callable[..., object], items: int | None) -> None:
    """Refuse what can't take a tuple's `items`, if their number is known, by position."""
    check_pure(f, "`.into`", None)
    cls: object = f
    if isinstance(cls, type) and issubclass(cls, BaseModel) and cls.__init__ is BaseModel.__init__:
        fields = list(cls.model_fields)
        keywords = ", ".join(f"{field}={field}" for field in fields)
        raise FlowError(
            f"`.into` passes values by position, but {cls.__name__} takes only keywords: "
            f"write `.into(lambda {', '.join(fields)}: {cls.__name__}({keywords}))`"
        )
    if items and (problem := arity_problem(f, items)):
        raise FlowError(f"`.into` passes the {items} items of a tuple, but {problem}")


def check_text(text: object, role: str) -> None:
    """Refuse anything but a string."""
    if not isinstance(text, str):
        raise FlowError(f"{role} must be a str, but got {type(text).__name__}")
