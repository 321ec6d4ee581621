"""Refusing async functions in a type. Pydantic never awaits one, so its check would be skipped."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CoroutineType
from typing import Any

from agentic._pydantic.classes import private_factories
from agentic._pydantic.core_schemas import is_pydantics
from agentic._pydantic.generating import Core
from agentic.contracts.compiler.context import Context
from agentic.errors import ContractError

_ADVICE = "is async, and nothing would await it; make it a plain `def`, or do that work in an `act`"
# What holds other core schemas, but for a record's fields, which are checked by name.
_NESTED = ("schema", "steps", "lax_schema", "json_schema", "python_schema")


def refuse_async(context: Context, core: Core) -> None:
    """Refuse a function of `core`, or of what it wraps, that is known to be async."""
    refuse_functions(context, *_functions(core))


def refuse_functions(context: Context, *functions: object) -> None:
    for function in functions:
        if found := _async_within(function, set()):
            raise context.refuse(f"`{_name(found)}` {_ADVICE}")


def guarded(context: Context, function: Callable[..., object]) -> Callable[..., object]:
    """`function`, made to fail if it gives a coroutine, as a lambda or a bare wrapper may."""
    if not inspect.isfunction(getattr(function, "__func__", function)) or is_pydantics(function):
        return function
    problem = str(context.refuse(f"what `{_name(function)}` calls {_ADVICE}"))

    def call(*arguments: object) -> object:
        result = function(*arguments)
        if type(result) is CoroutineType:
            result.close()
            raise ContractError(problem)
        return result

    return call


def guarded_core(context: Context, core: Core) -> Core:
    """`core`, with its own validator or default factory `guarded`."""
    if "function" in core:
        call = core["function"]
        return core | {"function": call | {"function": guarded(context, call["function"])}}
    if "default_factory" in core:
        return core | {"default_factory": guarded(context, core["default_factory"])}
    return core


def _functions(core: Core) -> Iterator[object]:
    if core["type"].startswith("function-"):
        yield core["function"]["function"]
    yield core.get("default_factory")
    yield core.get("discriminator")
    if post_init := core.get("post_init"):
        yield getattr(core["cls"], "__post_init__" if post_init is True else post_init, None)
        yield from private_factories(core["cls"])
    for key in _NESTED:
        for inner in core.get(key, ()) if key == "steps" else filter(None, [core.get(key)]):
            yield from _functions(inner)


def _async_within(function: Any, seen: set[int]) -> object:
    """The async function that `function` is or wraps, if any."""
    if function is None or id(function) in seen:
        return None
    seen.add(id(function))
    for call in function, type(function).__call__:
        if inspect.iscoroutinefunction(call) or inspect.isasyncgenfunction(call):
            return function
    wrapped: list[object] = [getattr(function, "__wrapped__", None)]
    if isinstance(function, partial):
        wrapped.append(function.func)
    elif inspect.isfunction(function) and is_pydantics(function):
        # It keeps a `Predicate`, or a validator in the old style, in a closure.
        held = inspect.getclosurevars(function).nonlocals.values()
        wrapped += (getattr(each, "func", each) for each in held)
    return next(filter(None, (_async_within(each, seen) for each in wrapped)), None)


def _name(function: object) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)
