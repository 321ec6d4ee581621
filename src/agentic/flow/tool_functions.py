"""A plain function as a tool: what the model is told of it, and the act that calls it.

Its arguments travel as a dict, which any process can store and load.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import Parameter, Signature
from types import MethodType
from typing import Any

from typing_extensions import TypedDict

from agentic._callables import function_name, is_async, signature_of, takes_arguments
from agentic.contracts import Shape, shape_of
from agentic.contracts.docstrings import class_doc
from agentic.errors import FatalError, FlowError
from agentic.flow import adapters, nodes
from agentic.flow.agentic import Agentic, Erased
from agentic.flow.annotations import annotations_of, keep_local_types, unquoted
from agentic.flow.checks import check_key
from agentic.flow.nodes import Key
from agentic.flow.tool_docs import parse_doc
from agentic.flow.tool_errors import ToolFailed, error_text, masked
from agentic.flow.tool_parameters import ToolParameter

_TypedDict: Any = TypedDict  # Checkers accept only keys that are written out.
_STARS: Mapping[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
_POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD


class ToolFunction:
    """All that `tool` reads from a function."""

    def __init__(
        self,
        function: Callable[..., object],
        using: Key[Any] | None,
        errors: tuple[type[Exception], ...],
    ) -> None:
        check_key(using)
        layers = list(_layers(function))
        self.name: str = next((name for each in layers if (name := _name_of(each))), "<lambda>")
        _refuse_other_callables(self.name, layers)
        keep_local_types(layers[-1])
        partials: list[partial[object]] = [layer for layer in layers if _is_a(layer, partial)]
        free = _free_parameters(self.name, function, partials, has_key=using is not None)
        read = {p.name: ToolParameter(self.name, p, _annotation(p, layers)) for p in free}
        written = signature_of(layers[-1], follow_wrapped=False)
        doc = parse_doc(_docstring(layers), written.parameters if written else read)
        keys = {
            name: parameter.as_key(doc.parameters.get(name, ""))
            for name, parameter in read.items()
            if parameter.is_offered()
        }
        title = "".join(word[:1].upper() + word[1:] for word in re.split(r"[_-]", self.name))
        self.takes: Shape[object] = shape_of(_TypedDict(f"{title}Arguments", keys))
        self.description: str = doc.description
        call = FunctionCall(function, free, read, list(keys), has_key=using is not None)
        call.errors = errors
        call.bound = [value for each in partials for value in (*each.args, *each.keywords.values())]
        call.bound += (p.default for name, p in read.items() if name not in keys)
        call.declare(self.name, layers[-1], self.takes.form)
        self.step: Erased = Agentic(nodes.Act(call, using, is_async(function)))


class FunctionCall(adapters.Spread):
    """An act's function, which spreads a dict of arguments over the user's own."""

    def __init__(
        self,
        function: Callable[..., object],
        parameters: Sequence[Parameter],
        read: Mapping[str, ToolParameter],
        offered: Sequence[str],
        *,
        has_key: bool,
    ) -> None:
        super().__init__(function)
        self._read, self._offered, self._has_key = read, offered, has_key
        by_position = [p for p in parameters if p.kind is Parameter.POSITIONAL_ONLY]
        by_name = [p.name for p in parameters if p not in by_position]
        if not takes_arguments(function, has_key + len(by_position), by_name):  # `wrapper(*args)`
            by_position = [p for p in parameters if p.kind in _POSITIONAL]
        self._by_position = by_position
        self.errors: tuple[type[Exception], ...] = ()
        """The exceptions that the model reads."""
        self.bound: list[object] = []
        """The arguments that the model doesn't write, and so mustn't read in an exception."""

    def declare(self, name: str, inner: object, takes: object) -> None:
        """Give it the name and the types that are read off any act's function."""
        self.__name__: str = name
        self.__wrapped__: object = inner
        given = [Parameter("dependency", Parameter.POSITIONAL_ONLY)] * self._has_key
        given.append(Parameter("arguments", Parameter.POSITIONAL_ONLY, annotation=takes))
        gives = annotations_of(self.function)[0]
        self.__signature__: Signature = Signature(given, return_annotation=gives)

    def replaced_by(self, function: Callable[..., object]) -> Callable[..., object] | None:
        """A call of `function` with what the model writes, if it takes those parameters."""
        if not takes_arguments(function, 0, self._offered):
            return None
        read = {name: self._read[name] for name in self._offered}
        defaults = {name: p.default for name, p in read.items() if p.default is not Parameter.empty}
        call = FunctionCall(partial(function, **defaults), (), read, self._offered, has_key=False)
        call.declare(function_name(function), function, object)
        return call

    def __call__(self, *given: Any) -> object:  # pyright: ignore[reportIncompatibleMethodOverride]
        *dependency, written = given
        named: dict[str, object] = dict(written)
        for parameter in self._read.values():
            parameter.fill(named)
        leading = [named.pop(p.name, p.default) for p in self._by_position]
        if not self.errors:
            return self.function(*dependency, *leading, **named)
        with self._masking(dependency):
            result = self.function(*dependency, *leading, **named)
        return self._awaited(result, dependency) if inspect.isawaitable(result) else result

    async def _awaited(self, result: Awaitable[object], dependency: Sequence[object]) -> object:
        with self._masking(dependency):
            return await result

    @contextmanager
    def _masking(self, dependency: Sequence[object]) -> Generator[None]:
        """Replace an exception that quotes a secret, before an event or a durable run keeps it."""
        try:
            yield
        except FatalError:
            raise
        except self.errors as error:
            text = error_text(error)
            safe = masked(text, self.bound, [*self.bound, *dependency, *_layers(self.function)])
            if safe == text:
                raise
            raise ToolFailed(safe) from None


def _layers(function: Any) -> Iterator[Any]:
    """`function`, and each that it wraps or binds, down to the one that was written with `def`."""
    yield function
    if isinstance(function, partial):
        yield from _layers(function.func)
    elif isinstance(function, MethodType):
        yield from _layers(function.__func__)
    elif hasattr(function, "__wrapped__"):
        yield from _layers(function.__wrapped__)
    elif _is_object(function):
        yield from _layers(function.__call__)


def _is_object(layer: object) -> bool:
    is_wrapper = _is_a(layer, partial, type) or hasattr(layer, "__wrapped__")
    return not (is_wrapper or inspect.isroutine(layer))


def _is_a(layer: object, *classes: type) -> bool:
    return isinstance(layer, classes)  # So that checkers narrow nothing by it.


def _name_of(layer: object) -> str:
    """Empty for a partial or a lambda, which may yet wrap a function that has a name."""
    name: str = getattr(layer, "__name__", type(layer).__name__ if _is_object(layer) else "")
    return name.removeprefix("<lambda>")


def _refuse_other_callables(name: str, layers: Sequence[object]) -> None:
    if name == "<lambda>":
        raise FlowError("a lambda has no name and no types to show a model: write it with `def`")
    if isinstance(layers[-1], type):
        raise FlowError(f"`{name}` is a class: pass a function, or a method of an instance")
    if inspect.isgeneratorfunction(layers[0]) or inspect.isasyncgenfunction(layers[0]):
        raise FlowError(f"`{name}` yields, but a tool gives one result: return a list")


def _docstring(layers: Sequence[Any]) -> str:
    for layer in layers:
        if _is_object(layer):
            cls = layer.__class__
            return str(layer.__call__.__doc__ or (class_doc(cls) and cls.__doc__))
        # A partial's is Python's own, unless it was given one.
        doc = vars(layer).get("__doc__") if isinstance(layer, partial) else inspect.getdoc(layer)
        if doc and doc != inspect.getdoc(partial):
            return str(doc)
    return ""


def _annotation(parameter: Parameter, layers: Sequence[Any]) -> object:
    """A parameter's type. A method's may be quoted, and name a type inside its class."""
    owners = [layer.__self__ for layer in layers if _is_a(layer, MethodType)]
    classes: list[type] = [owner if _is_a(owner, type) else owner.__class__ for owner in owners]
    inner = {
        name: member
        for cls in classes
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if _is_a(member, type)
    }
    return unquoted(parameter.annotation, layers[-1], inner, strict=True)


def _free_parameters(
    name: str,
    function: Callable[..., object],
    partials: Sequence[partial[object]],
    *,
    has_key: bool,
) -> list[Parameter]:
    """The parameters that neither a partial nor the dependency fills."""
    # A decorator that spells out its parameters may supply the others itself.
    signature = signature_of(function, follow_wrapped=False)
    outer = list(signature.parameters.values()) if signature else []
    taken = 0
    if not signature or any(p.kind in _STARS or p.annotation is p.empty for p in outer[has_key:]):
        signature = signature_of(function, follow_wrapped=True)
        # Unwrapping passes over a partial that `update_wrapper` has named.
        taken = sum(len(each.args) for each in partials if hasattr(each, "__wrapped__"))
    if not signature:
        raise FlowError(f"`{name}` has no signature: call it from a function that has annotations")
    parameters = list(signature.parameters.values())[taken:]
    if has_key and not (parameters and parameters.pop(0).kind in _POSITIONAL):
        raise FlowError(f"with `using`, `{name}` must take the dependency as its first parameter")
    bound = {keyword for each in partials for keyword in each.keywords}
    free = [p for p in parameters if p.name not in bound or p.kind is Parameter.POSITIONAL_ONLY]
    for parameter in free:
        if stars := _STARS.get(parameter.kind):
            raise FlowError(
                f"`{name}` takes `{stars}{parameter.name}`, which no model can be offered: name "
                "each parameter, or take a list or a dict. A decorator needs `functools.wraps`"
            )
        if parameter.annotation is Parameter.empty:
            fix = f"annotate it, as in `{parameter.name}: str`"
            if parameter.name == "self":
                fix = f"pass the method of an instance, as in `tool(instance.{name})`"
            raise FlowError(f"the parameter `{parameter.name}` of `{name}` has no type: {fix}")
    return free
