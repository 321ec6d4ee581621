"""Asking pydantic for a type's core schema."""

import typing
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from types import new_class
from typing import Any, TypeAlias

import typing_extensions
from pydantic import ConfigDict, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic_core import SchemaError

Core: TypeAlias = dict[str, Any]
"""A pydantic core schema. Its sixty variants are read by key, so they are left untyped."""


# A class that pydantic doesn't know comes back as `is-instance`, to be judged with its field.
_CONFIG = ConfigDict(arbitrary_types_allowed=True, defer_build=True)


_Tuple: Any = tuple


def generate_core(form: object, find: Callable[[str], object]) -> Core:
    """The core schema of `form`. `find` gives a type that no module can name, or None.

    Raises `NameError` for an annotation that can't be resolved.
    """
    names: dict[str, object] = {}
    while True:
        try:
            # Inside a tuple, a class with a config of its own doesn't clash with ours.
            core = _generate(_Tuple[form], names)
        except PydanticUndefinedAnnotation as error:
            name = error.name or ""
            if name in names or (found := find(name)) is None:
                raise NameError(name=name) from None
            names[name] = found
        else:
            if core["type"] == "definitions":
                return core | {"schema": core["schema"]["items_schema"][0]}
            only: Core = core["items_schema"][0]
            return only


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


@lru_cache(2048)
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
