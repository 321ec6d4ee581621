"""Annotations made whole: pydantic's core schema for a type, and a class's resolved hints."""

import builtins
import inspect
import sys
import typing
import warnings
from functools import cache
from types import new_class
from typing import Any, ForwardRef, TypeAlias

import typing_extensions
from pydantic import ConfigDict, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic_core import SchemaError
from typing_extensions import Format, get_annotations

from agentic.contracts.typeforms import per_type

Core: TypeAlias = dict[str, Any]
"""A pydantic core schema. Its sixty variants are read by key, so they are left untyped."""

# A class that pydantic doesn't know comes back as `is-instance`, to be judged with its field.
_CONFIG = ConfigDict(arbitrary_types_allowed=True, defer_build=True)
_Tuple: Any = tuple


@per_type
def core_of(form: object) -> Core:
    """The core schema of `form`. Raises `NameError` for an annotation that can't be resolved."""
    names: dict[str, object] = {}
    while True:
        try:
            # Inside a tuple, a class with a config of its own doesn't clash with ours.
            core = _generate(_Tuple[form], names)
        except PydanticUndefinedAnnotation as error:
            name = error.name or ""
            if name in names or (found := local_type(name)) is None:
                raise NameError(name=name) from None
            names[name] = found
        else:
            if core["type"] == "definitions":
                return core | {"schema": core["schema"]["items_schema"][0]}
            only: Core = core["items_schema"][0]
            return only


def hints_of(cls: type) -> dict[str, Any]:
    """The annotations of `cls` and its bases. A name that can't be resolved spoils no other."""
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        module = getattr(sys.modules.get(base.__module__), "__dict__", {})
        scope = _Scope({**vars(builtins), **vars(base), **module, base.__name__: base})
        for name, hint in get_annotations(base, format=Format.FORWARDREF).items():
            for _ in range(2):  # `from __future__ import annotations` quotes a quoted name again
                hint = hint.__forward_arg__ if isinstance(hint, ForwardRef) else hint
                hint = _evaluate(hint, module, scope) if isinstance(hint, str) else hint
            hints[name] = hint
    return hints


def is_pydantics(function: object) -> bool:
    """Whether pydantic itself wrote `function`."""
    return str(getattr(function, "__module__", "")).partition(".")[0] == "pydantic"


def _evaluate(annotation: str, module: dict[str, Any], scope: "_Scope") -> object:
    try:
        return eval(annotation, module, scope)
    except (AttributeError, SyntaxError, TypeError):
        return Any


class _UnknownType(type):
    """Stands in for a name imported under `TYPE_CHECKING`, however it is then used."""

    def __getitem__(cls, _: object) -> type:
        return cls

    def __getattr__(cls, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls


class _Scope(dict[str, object]):
    def __missing__(self, name: str) -> object:
        return local_type(name) or _UnknownType(name, (), {})


def local_type(name: str) -> object:
    """The type called `name` in a function that is still running, as no module can name it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("agentic", "pydantic") and name in frame.f_code.co_varnames + (
            frame.f_code.co_cellvars + frame.f_code.co_freevars + frame.f_code.co_names
        ):
            found: object = frame.f_locals.get(name)
            if callable(found) or type(found).__module__.startswith(("typing", "types")):
                return found
    return None


def _generate(form: Any, names: dict[str, object]) -> Core:
    try:
        adapter = TypeAdapter[object](form, config=_CONFIG)
        adapter.rebuild(_types_namespace=names)
    except (PydanticUserError, SchemaError) as error:
        # The generator alone builds no validator, so a `Protocol` is left to be refused by field.
        if isinstance(error, PydanticUserError) and error.code != "typed-dict-version":
            raise
        from pydantic._internal._config import ConfigWrapper
        from pydantic._internal._namespace_utils import NsResolver

        generator = _backporter()(ConfigWrapper(_CONFIG), NsResolver(parent_namespace=names))
        return dict(generator.clean_schema(generator.generate_schema(form)))
    return dict(adapter.core_schema)


@cache
def _backporter() -> Any:
    """Pydantic refuses Python 3.11's `typing.TypedDict`, and has no public hook to swap one.

    Only a type that would otherwise be refused comes this way.
    """
    from pydantic._internal._generate_schema import GenerateSchema

    with warnings.catch_warnings(action="ignore"):  # that this API is private

        class Backporter(GenerateSchema):
            def _typed_dict_schema(self, typed_dict_cls: Any, origin: Any) -> Any:
                twin = _backport(origin or typed_dict_cls)
                if origin is None:
                    return super()._typed_dict_schema(twin, None)
                return super()._typed_dict_schema(twin[typing.get_args(typed_dict_cls)], twin)

    return Backporter


@per_type
def _backport(cls: Any) -> Any:
    if type(cls).__module__ != "typing":
        return cls
    generic: Any = typing.Generic
    parameters = getattr(cls, "__parameters__", ())
    bases = (typing_extensions.TypedDict, *([generic[parameters]] if parameters else []))
    twin = new_class(cls.__name__, bases)
    copied = "__annotations__ __doc__ __module__ __qualname__ __required_keys__ __pydantic_config__"
    for name in copied.split():
        if hasattr(cls, name):
            setattr(twin, name, getattr(cls, name))
    return twin
