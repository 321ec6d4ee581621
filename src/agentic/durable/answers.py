"""Telling an answer that is given again, as by a webhook that retries, from another answer."""

from collections.abc import Container, Mapping
from datetime import date, time
from typing import Any, cast
from uuid import UUID

from pydantic import BaseModel

from agentic.stored.comparing import difference, fields_of
from agentic.stored.records import defaults_of

_STAMPS = (date, time, UUID, str, int, float)


def is_same_answer(kept: Any, new: Any, reply: object) -> bool:
    """Whether `new`, made from `reply`, is `kept` but for the times and ids that defaults made."""
    if difference(kept, new) is None:
        return True
    old, now = fields_of(kept), fields_of(new)
    if kept.__class__ is not new.__class__ or not (old and now) or old.keys() != now.keys():
        return False
    is_data = isinstance(reply, Mapping)
    data: Mapping[str, object] = cast(Any, reply) if is_data else {}
    given: Container[object] = data if is_data else now
    if isinstance(new, BaseModel):
        given = new.model_fields_set | kept.model_fields_set

    def is_stamp(name: str) -> bool:
        default = defaults_of(new.__class__).get(name)
        if default is None or default.factory is None or not isinstance(now[name], _STAMPS):
            return False
        return name not in given and default.info.alias not in given

    return all(is_stamp(n) or is_same_answer(old[n], now[n], data.get(n)) for n in now)
