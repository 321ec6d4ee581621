"""What pydantic keeps in a class, and in a model besides its fields."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel, PydanticUserError
from pydantic.dataclasses import rebuild_dataclass
from pydantic.fields import ComputedFieldInfo, FieldInfo
from pydantic_core import SchemaSerializer

EXTRAS = "__pydantic_extra__"
"""The attribute that holds the keys which a model doesn't declare."""


class ModelState(NamedTuple):
    """All that one instance of a model holds."""

    fields: dict[str, Any]
    fields_set: set[str]
    extra: dict[str, Any] | None
    private: dict[str, Any] | None


def state_of(model: BaseModel) -> ModelState:
    """What `model` holds, but for what it caches."""
    declared = type(model).model_fields
    fields = {name: item for name, item in vars(model).items() if name in declared}
    return ModelState(fields, model.model_fields_set, model.model_extra, model.__pydantic_private__)


def restore_state(blank: BaseModel, state: ModelState) -> None:
    """Fill in a model that `object.__new__` has made. No validator runs."""
    names = "__dict__", "__pydantic_fields_set__", EXTRAS, "__pydantic_private__"
    for name, part in zip(names, state, strict=True):
        object.__setattr__(blank, name, part)


def generic_origin(cls: Any) -> Any:
    """`Box` for the model `Box[int]`, which is a class of its own. Any other is itself."""
    return getattr(cls, "__pydantic_generic_metadata__", {}).get("origin") or cls


def config_of(cls: object) -> Mapping[str, Any]:
    """The config of a model, a dataclass or a TypedDict."""
    config: Any = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", None)
    return config if config.__class__ is dict else {}


def field_infos(cls: object, *, inherited: bool = True) -> Mapping[str, FieldInfo] | None:
    """The fields of a model or a pydantic dataclass."""
    name = "__pydantic_fields__"
    infos: Mapping[str, FieldInfo] | None = (
        getattr(cls, name, None) if inherited else vars(cls).get(name)
    )
    return infos


def computed_fields(cls: type) -> dict[str, ComputedFieldInfo]:
    """Those of a model or a pydantic dataclass."""
    return {name: each.info for name, each in _decorators(cls, "computed_fields").items()}


def has_model_serializer(cls: type) -> bool:
    """Whether a `model_serializer` decides what an instance looks like."""
    return bool(_decorators(cls, "model_serializers"))


def fields_with_serializers(cls: type) -> set[str]:
    """Those that a `field_serializer` names, with `*` for all."""
    return {
        name for each in _decorators(cls, "field_serializers").values() for name in each.info.fields
    }


def private_attributes(cls: type) -> Mapping[str, Any]:
    """A model's private attributes, each with its `default` and `default_factory`."""
    return getattr(cls, "__private_attributes__", {})


def private_factories(cls: type) -> list[object]:
    """The default factories of a model's private attributes."""
    return [each.default_factory for each in private_attributes(cls).values()]


def own_serializer(cls: type) -> SchemaSerializer | None:
    """The one that pydantic has built for a model or a pydantic dataclass."""
    own = vars(cls).get("__pydantic_serializer__")
    return own if isinstance(own, SchemaSerializer) else None


def complete(cls: Any) -> bool:
    """Have pydantic finish a class that names a later one, and say whether it could."""
    if getattr(cls, "__pydantic_complete__", True):
        return True
    rebuild = getattr(cls, "model_rebuild", None) or partial(rebuild_dataclass, cls)
    with suppress(PydanticUserError):
        rebuild(raise_errors=False, _types_namespace={})
    return bool(cls.__pydantic_complete__)


def _decorators(cls: type, kind: str) -> Mapping[str, Any]:
    decorators = getattr(cls, "__pydantic_decorators__", None)
    return getattr(decorators, kind) if decorators else {}
