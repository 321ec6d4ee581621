"""Pydantic's scalar types and bounds, in JSON Schema's terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import NoneType
from typing import Any
from uuid import UUID

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import MultiHostUrl, PydanticOmit, SchemaSerializer, Url

from agentic._pydantic.core_schemas import schema_extra, schema_updates
from agentic._pydantic.generating import Core
from agentic.contracts.sets import SetSorter

SCALARS: Mapping[str, tuple[type, str, Mapping[str, str]]] = {
    "none": (NoneType, "null", {}),
    "bool": (bool, "boolean", {}),
    "int": (int, "integer", {}),
    "float": (float, "number", {}),
    "str": (str, "string", {}),
    "bytes": (bytes, "string", {}),
    # As text, a decimal is exact in every JSON reader on its way here.
    "decimal": (Decimal, "string", {"pattern": r"^-?[0-9]+(\.[0-9]+)?$"}),
    "fraction": (Fraction, "string", {"examples": "3/4"}),
    "complex": (complex, "string", {"examples": "1+2j"}),
    "date": (date, "string", {"format": "date"}),
    "time": (time, "string", {"format": "time"}),
    "datetime": (datetime, "string", {"format": "date-time"}),
    "timedelta": (timedelta, "string", {"format": "duration"}),
    "uuid": (UUID, "string", {"format": "uuid"}),
    "url": (Url, "string", {"format": "uri"}),
    "multi-host-url": (MultiHostUrl, "string", {}),
}
"""For each type of core schema: its class, its JSON type and its keywords."""

_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
    "min_length": "minLength",
    "max_length": "maxLength",
    "minItems": "minLength",
    "maxItems": "maxLength",
}
UNCHECKED = "unchecked_rules"
_KEPT = {
    UNCHECKED,
    *_KEYWORDS.values(),
    *("pattern", "format", "description", "examples"),
    *("max_digits", "decimal_places", "tz_constraint", "now_op"),
    *("version", "allowed_schemes", "ascii_only"),
}
_EXTRAS = ("description", "examples", "format", "pattern")


@dataclass(frozen=True, eq=False)
class UncheckedRules:
    """An annotation with JSON Schema keywords that something else words and checks."""

    keywords: Mapping[str, object]

    def __get_pydantic_core_schema__(
        self, source: object, handler: Callable[[object], Core]
    ) -> Core:
        core = handler(source)
        return core | {"metadata": {**core.get("metadata", {}), UNCHECKED: self.keywords}}


def keywords_of(core: Mapping[str, Any], sets: SetSorter) -> dict[str, Any]:
    """The bounds and words on one core schema. Lengths are `minLength`, whatever is counted."""
    given: Any = schema_extra(core) or {}
    extra: Mapping[str, Any] = {} if callable(given) else given
    stated = {key: extra[key] for key in _EXTRAS if key in extra}
    stated |= {**core, **schema_updates(core), UNCHECKED: core.get("metadata", {}).get(UNCHECKED)}
    keywords = {_KEYWORDS.get(key, key): value for key, value in stated.items()}
    if "now_op" in keywords:
        keywords["now_op"] = str(keywords["now_op"])
    return {
        key: sets.examples(value)
        if key == "examples"
        else sets.data(getattr(value, "pattern", value))
        for key, value in keywords.items()
        if key in _KEPT and value is not None
    }


class _Declared(GenerateJsonSchema):
    def __init__(self, sets: SetSorter) -> None:
        super().__init__()
        self._sets = sets

    def encode_default(self, dft: Any) -> Any:
        return self._sets.ordered(dft, super().encode_default(dft))


def declared_schema(core: Any, sets: SetSorter) -> dict[str, Any]:
    """The JSON Schema that a custom scalar gives itself, or an empty one."""
    try:
        schema: dict[str, Any] = sets.schema(_Declared(sets).generate(core))
    except (PydanticUserError, PydanticOmit, LookupError):
        return {}
    return schema


def spelling(core: Core) -> Callable[[Any], object]:
    """Turns a custom scalar, such as a URL or a path, back into what its validator reads."""
    erased: Any = core
    serializer = SchemaSerializer(erased)

    def spell(value: object) -> object:
        return serializer.to_python(value, mode="json", round_trip=True, warnings=False)

    return spell


def scalar_base(cls: type[object]) -> type[object]:
    """The scalar that `cls` merely extends, as a `Markup` does `str`; else `cls` itself."""
    if issubclass(cls, Enum) or {"__get_pydantic_core_schema__", "__contract__"} & set(dir(cls)):
        return cls
    known = {base for base, _, _ in SCALARS.values()}
    return next((base for base in cls.__mro__ if base in known), cls)
