"""Taking a record apart and putting it together again, with no `__init__` and no validator."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import MISSING, fields
from typing import Any, NamedTuple, cast

from pydantic import BaseModel, Field
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from agentic._pydantic import classes
from agentic.contracts.fields import is_named_tuple
from agentic.contracts.showing import SOURCE
from agentic.contracts.typeforms import per_class
from agentic.errors import DurableError
from agentic.stored.comparing import attributes_of

# These are records of any class at all, hence `Any`.

_NO_DATA = (SOURCE, "_sa_instance_state")
"""What a shown value was made from, and SQLAlchemy's tie to a session."""


class Default(NamedTuple):
    """What a field holds when it is given nothing."""

    info: Any
    factory: object = None

    def make(self, held: dict[str, Any]) -> object:
        """A new default. A model's factory may read the fields that are `held` so far."""
        return self.info.get_default(call_default_factory=True, validated_data=held)


@per_class
def defaults_of(cls: Any) -> Mapping[str, Default | None]:
    """Each field of a model, a dataclass or a NamedTuple, in order, with its default if any."""
    if is_named_tuple(cls):
        return {name: _default(cls._field_defaults.get(name, MISSING)) for name in cls._fields}
    infos = classes.field_infos(cls) or {}
    if issubclass(cls, BaseModel):
        return {name: _default(info) for name, info in infos.items()}
    return {
        field.name: _default(infos.get(field.name, field.default), field.default_factory)
        for field in fields(cls)
    }


def _default(given: object, factory: Any = MISSING) -> Default | None:
    if isinstance(info := given, FieldInfo):
        if info.is_required():
            return None
        return Default(info, info.default_factory)
    if factory is not MISSING:
        return Default(Field(default_factory=lambda: factory()), factory)
    return None if given is MISSING else Default(Field(default=cast(Any, given)))


def held_by(record: Any) -> dict[str, Any]:
    """The fields that `record` has, and whatever a dataclass has derived from them."""
    names = defaults_of(record.__class__)
    held = {name: item for name in names if (item := getattr(record, name, MISSING)) is not MISSING}
    if isinstance(record, BaseModel | tuple):
        return held
    return held | {k: v for k, v in attributes_of(record).items() if k not in _NO_DATA}


def completed(cls: type, held: dict[str, Any], absent: list[str]) -> dict[str, Any]:
    """`held`, with the default of each field that `cls` has gained since it was stored."""
    for name, default in defaults_of(cls).items():
        if name not in held and name not in absent:
            if default is None:
                raise DurableError(
                    f"the stored {cls.__name__} has no `{name}`: give the new field a default"
                )
            held[name] = default.make(held)
    return held


def built(cls: Any, state: classes.ModelState) -> object:
    """A record that holds `state`. A field that its class has since lost is left out."""
    names = defaults_of(cls)
    if tuple in cls.__mro__:
        return cls._make(state.fields[name] for name in names)
    record = _blank(cls)
    if not isinstance(record, BaseModel):
        for name, item in state.fields.items():
            try:
                object.__setattr__(record, name, item)
            except AttributeError:  # Its slot has gone, or is now a property.
                continue
        return record
    held = vars(record) | {name: state.fields[name] for name in names if name in state.fields}
    extra = (state.extra or {}) if cls.model_config.get("extra") == "allow" else state.extra
    given = state.fields_set & {*names, *(extra or ())}
    private = state.private
    for name, attribute in classes.private_attributes(cls).items():
        if name not in (private := private or {}):
            factory = attribute.default_factory
            if factory or attribute.default is not PydanticUndefined:
                private[name] = factory() if factory else deepcopy(attribute.default)
    classes.restore_state(record, classes.ModelState(held, given, extra, private))
    return record


def _blank(cls: Any) -> object:
    if (manager := cls.__dict__.get("_sa_class_manager")) is None:
        return object.__new__(cls)
    cls.__mapper__.registry.configure()
    return manager.new_instance()  # A row that a session can take.
