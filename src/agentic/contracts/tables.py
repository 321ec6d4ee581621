"""SQLModel's table classes, whose `__init__` checks nothing but readies a row for a session."""

from typing import Any

from agentic.contracts.annotations import Core
from agentic.contracts.validators import after, either


def is_table(cls: type[Any]) -> bool:
    return hasattr(cls, "__sqlmodel_relationships__") and hasattr(cls, "__table__")


def table(core: Core) -> Core:
    """Validate the fields as any model's, and then give them to `__init__`."""
    cls = core["cls"]

    def row(checked: Any) -> object:
        made = cls(**vars(checked), **(checked.model_extra or {}))
        object.__setattr__(made, "__pydantic_fields_set__", checked.model_fields_set)
        return made

    # `__init__` calls `model_post_init`.
    fields = {key: part for key, part in core.items() if key not in ("custom_init", "post_init")}
    return either(lambda value: isinstance(value, cls), {"type": "any"}, after(row, fields))
