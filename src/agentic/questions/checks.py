"""Checks on the functions and the text that questions and flows are built from."""

import inspect
from functools import partial
from types import CoroutineType
from typing import TypeVar

from pydantic import BaseModel

from agentic.errors import FlowError

A = TypeVar("A")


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


def check_callable(f: object, user: str) -> None:
    """Refuse what can't be called, and say so if it is a flow."""
    if not callable(f):
        fix = "join flows with `>>`" if hasattr(f, "alongside") else "pass it without calling it"
        raise FlowError(f"{user} takes a function, but got {type(f).__name__}: {fix}")


def check_pure(f: object, user: str) -> None:
    """Refuse a function whose result would have to be awaited."""
    check_callable(f, user)
    if is_async(f):
        raise _not_pure(user, function_name(f))


def pure_result(result: A) -> A:
    """`result`, unless a lambda or a decorator has hidden an async function from `check_pure`."""
    given: object = result
    if isinstance(given, CoroutineType):
        given.close()
        raise _not_pure("this step", given.__name__)
    return result


def _not_pure(user: str, name: str) -> FlowError:
    return FlowError(f"{user} takes a pure function, but `{name}` is async: use `act({name})`")


def check_spread(f: object) -> None:
    """Refuse what can't take a tuple's items as positional arguments."""
    check_pure(f, "`.into`")
    if isinstance(f, type) and issubclass(f, BaseModel) and f.__init__ is BaseModel.__init__:
        fields = list(f.model_fields)
        keywords = ", ".join(f"{field}={field}" for field in fields)
        raise FlowError(
            f"`.into` passes values by position, but {f.__name__} takes only keywords: "
            f"write `.into(lambda {', '.join(fields)}: {f.__name__}({keywords}))`"
        )


def check_text(text: object, role: str) -> None:
    """Refuse anything but a string."""
    if not isinstance(text, str):
        raise FlowError(f"{role} must be a str, but got {type(text).__name__}")
