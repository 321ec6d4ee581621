"""SQLModel's table classes, whose `__init__` checks nothing but readies a row for a session."""

from collections.abc import Callable
from typing import Any

from agentic._pydantic.generating import Core
from agentic.contracts.compiler.validators import after, either, fields_first, wrap
from agentic.contracts.graph import Record


def is_table(cls: type[Any]) -> bool:
    return hasattr(cls, "__sqlmodel_relationships__") and hasattr(cls, "__table__")


def table(core: Core) -> Core:
    """Validate the fields as any model's, and then give them to `__init__`."""
    cls = core["cls"]

    def row(checked: Any) -> object:
        made = cls(**vars(checked), **(checked.model_extra or {}))
        made.model_fields_set.intersection_update(checked.model_fields_set)
        return made

    # `__init__` calls `model_post_init`.
    fields = {key: part for key, part in core.items() if key not in ("custom_init", "post_init")}
    return either(lambda value: isinstance(value, cls), {"type": "any"}, after(row, fields))


def stored_table(node: Record, core: Core) -> Core:
    """Give the fields their types back, and refuse none: a program's own row was never checked."""
    inner = core
    while "schema" in inner:
        inner = inner["schema"]
    fields = {key: inner["fields"][field.name]["schema"] for key, field in node.fields.items()}
    return fields_first({key: wrap(_restored, each) for key, each in fields.items()}, core)


def _restored(data: object, validate: Callable[[object], object]) -> object:
    try:
        value = validate(data)
    except Exception:
        return data
    is_as_written = type(data) in (int, float, bool) or type(value) is str
    return data if is_as_written and type(value) in (str, int, float, bool) else value
