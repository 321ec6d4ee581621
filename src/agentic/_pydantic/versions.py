"""Older versions made to look like the newest, so that a type has one contract on all of them.

Before 2.14, pydantic-core had no schema of its own for a NamedTuple, a fraction, a deque, an
ordered dict or a counter. `modernised` gives the one that it has now, and `runnable` undoes that.
"""

import inspect
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from threading import Lock
from typing import Any

from pydantic_core import SchemaSerializer, SchemaValidator

from agentic._pydantic import VERSION
from agentic._pydantic.classes import own_serializer
from agentic._pydantic.generating import Core

_IS_OLD = VERSION < (2, 14)
_KINDS = {Fraction: "fraction", deque: "deque", OrderedDict: "ordered-dict", Counter: "counter"}
_OLD = "agentic_old_schema"
_hiding = Lock()


def modernised(core: Core) -> Core:
    """`core` as pydantic 2.14 would give it. What lies inside it is left as it is."""
    if not _IS_OLD:
        return core
    kept: Core = {key: core[key] for key in ("ref", "metadata", "serialization") if key in core}
    if _is_named_tuple(core):
        fields = [
            {"name": each["name"], "schema": each["schema"], "validation_alias": each.get("alias")}
            for each in core["arguments_schema"]["arguments_schema"]
        ]
        return {"type": "named-tuple", "cls": core["function"], "fields": fields, **kept}
    if core["type"] != "lax-or-strict":
        return core
    strict: Any = core["strict_schema"]
    instance = strict.get("steps", [strict])[0].get("python_schema", {})
    if kind := _KINDS.get(instance.get("cls")):
        return {**core["lax_schema"].get("schema", {}), **kept, "type": kind, _OLD: core}
    return core


def runnable(core: Core) -> Core:
    """A `modernised` schema, whatever has been changed in it, as this pydantic validates it."""
    if _IS_OLD and core["type"] == "named-tuple":
        parameters = [
            {"name": each["name"], "schema": each["schema"]}
            | ({"alias": each["validation_alias"]} if each["validation_alias"] else {})
            for each in core["fields"]
        ]
        arguments = {"type": "arguments", "arguments_schema": parameters}
        return {"type": "call", "function": core["cls"], "arguments_schema": arguments}
    if _OLD not in core:
        return core
    lax: Core = core[_OLD]["lax_schema"]
    if "schema" not in lax:
        return lax
    inner = {key: part for key, part in core.items() if key not in (_OLD, "serialization")}
    return lax | {"schema": inner | {"type": lax["schema"]["type"]}}


def validator_of(core: Any) -> SchemaValidator:
    """A validator that follows `core` all the way, and takes no model's ready-made one."""
    if VERSION >= (2, 13):
        return SchemaValidator(core, _use_prebuilt=False)
    with _nothing_prebuilt(core):
        return SchemaValidator(core)


def serializer_of(cls: type, core_of: Callable[[], Any]) -> SchemaSerializer:
    """The serializer of `cls`. An old pydantic's would skip those inside a NamedTuple."""
    own = own_serializer(cls)
    if not _IS_OLD:
        return own or SchemaSerializer(core_of())
    core = vars(cls)["__pydantic_core_schema__"] if own else core_of()
    with _nothing_prebuilt(core):
        return SchemaSerializer(_with_tuple_serializers(core))


def _is_named_tuple(core: Core) -> bool:
    return core.get("type") == "call" and hasattr(core["function"], "_fields")


def _with_tuple_serializers(part: Any) -> Any:
    cls: type[object] = part.__class__
    if cls in (list, tuple):
        return part.__class__(map(_with_tuple_serializers, part))
    if cls is not dict:
        return part
    copy = {key: _with_tuple_serializers(inner) for key, inner in part.items()}
    if _is_named_tuple(copy) and "serialization" not in copy:
        items = [each["schema"] for each in modernised(copy)["fields"]]
        copy["serialization"] = {"type": "tuple", "items_schema": items}
    return copy


def _schemas_in(core: Any) -> Iterator[Core]:
    pending: list[Any] = [core]
    seen: set[int] = set()
    while pending:
        part = pending.pop()
        cls: type[object] = part.__class__
        if cls in (dict, list, tuple) and id(part) not in seen:
            seen.add(id(part))
            pending += part.values() if cls is dict else part
            if cls is dict:
                yield part


@contextmanager
def _nothing_prebuilt(core: Core) -> Generator[None]:
    """Pydantic-core reuses what a complete class has built, and 2.12 can't be told not to.

    Another thread that meets such a class meanwhile only builds its parts again.
    """
    with _hiding:
        named = (each.get("cls") for each in _schemas_in(core))
        classes: set[Any] = {cls for cls in named if inspect.isclass(cls)}
        hidden = [cls for cls in classes if cls.__dict__.get("__pydantic_complete__")]
        try:
            for cls in hidden:
                cls.__pydantic_complete__ = False
            yield
        finally:
            for cls in hidden:
                cls.__pydantic_complete__ = True
