"""The outcome of a model call as JSON and back, for recordings and journals."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, NotRequired, TypeAlias, cast

from pydantic import ConfigDict, Field, ValidationError, with_config
from typing_extensions import TypedDict

from agentic import errors
from agentic.chat import ToolCall
from agentic.contracts import Json
from agentic.contracts.faults import MASK, first_fault
from agentic.contracts.typeforms import adapter_of
from agentic.errors import DecodeError, ProviderError
from agentic.questions import Reading
from agentic.runtime.messages import ModelId, Turn, Verdict
from agentic.stored.class_names import with_subclasses
from agentic.stored.comparing import SCALARS
from agentic.stored.exceptions import state_of
from agentic.stored.typed_values import stored_type
from agentic.stored.values import pack, unpack
from agentic.usage import Shares, Usage

Reply: TypeAlias = Turn | Verdict | ProviderError
"""How a model call ended."""

_OWN_ATTRIBUTES = {"message", "provider", "status", "request_id", "usage", "shares", "step"}
_CREDENTIAL = re.compile(r"key$|token$|secret|passw|authorization|cookie|credential", re.IGNORECASE)
_CLOSED = ConfigDict(extra="forbid")


@with_config(_CLOSED)
class _Turn(TypedDict):
    text: NotRequired[str]
    calls: NotRequired[tuple[ToolCall, ...]]
    raw: NotRequired[Any]
    usage: NotRequired[Usage]
    shares: NotRequired[Shares]
    by: NotRequired[ModelId]
    preamble: NotRequired[str]
    binding: NotRequired[str]


@with_config(_CLOSED)
class _Verdict(TypedDict):
    readings: Annotated[tuple[Reading, ...], Field(min_length=1)]
    usage: NotRequired[Usage]
    shares: NotRequired[Shares]
    by: NotRequired[ModelId]


@with_config(_CLOSED)
class _Failure(TypedDict):
    error: str
    message: str
    subclass: NotRequired[str]
    provider: NotRequired[str]
    status: NotRequired[int]
    request_id: NotRequired[str]
    attributes: NotRequired[dict[str, Any]]
    usage: NotRequired[Usage]
    shares: NotRequired[Shares]


def dump_reply(reply: Reply) -> dict[str, Json]:
    """`reply` as a JSON object, without what is at its default and without `replayed`."""
    if not isinstance(reply, ProviderError):
        record = dump_record(reply)
        record.pop("replayed", None)
        return record
    cls = type(reply)
    base = next(parent for parent in cls.__mro__ if parent.__module__ == errors.__name__)
    facts: dict[str, Json] = {
        "subclass": cls is not base and _full_name(cls),
        "provider": reply.provider,
        "status": reply.status,
        "request_id": reply.request_id,
        "usage": _plain(reply.usage),
        "shares": _plain(reply.shares),
        "attributes": _added_attributes(reply),
    }
    stated = {name: fact for name, fact in facts.items() if fact}
    return {"error": base.__name__, "message": reply.message, **stated}


def load_reply(data: Mapping[str, Json]) -> Reply:
    """The reply that `dump_reply` gave `data` for, or a `DecodeError`."""
    try:
        if "error" in data:
            return _error(adapter_of(_Failure).validate_python(data))
        if "readings" in data:
            return Verdict(**adapter_of(_Verdict).validate_python(data))
        return Turn(**adapter_of(_Turn).validate_python(data))
    except ValidationError as error:
        raise DecodeError(first_fault(error)) from None


def dump_record(record: Turn | Verdict | ToolCall | Reading | Usage | ModelId) -> dict[str, Json]:
    """The fields of `record` that aren't at their defaults."""
    cls: type = type(record)
    return {
        name: _plain(value)
        for name, default in _defaults(cls)
        if (value := getattr(record, name)) is not default and value != default
    }


@cache
def _defaults(cls: Any) -> list[tuple[str, object]]:
    return [(field.name, field.default) for field in fields(cls)]


def _plain(value: object) -> Json:
    if isinstance(value, str):
        return value
    if isinstance(value, (ToolCall, Reading, Usage, ModelId)):
        return dump_record(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in cast(tuple[object, ...], value)]
    return cast(Json, value)  # The records' other fields are all declared as JSON.


def _error(stored: _Failure) -> ProviderError:
    # Only classes that are already loaded are looked at, so a file can't make anything import.
    known = {_full_name(cls): cls for cls in with_subclasses(ProviderError)}
    cls = known.get(stored.get("subclass", "")) or known.get(f"{errors.__name__}.{stored['error']}")
    if cls is None or not issubclass(cls, ProviderError):
        raise DecodeError(f"error: expected a kind of ProviderError, but got {stored['error']!r}")
    error = cls.__new__(cls)  # A subclass's `__init__` may take other arguments.
    ProviderError.__init__(
        error,
        stored["message"],
        provider=stored.get("provider", ""),
        status=stored.get("status"),
        request_id=stored.get("request_id"),
        usage=stored.get("usage"),
    )
    error.shares = stored.get("shares", ())
    for name, data in stored.get("attributes", {}).items():
        try:
            vars(error)[name] = unpack(data)
        except Exception as problem:  # A recording may have been edited.
            raise DecodeError(f"attributes.{name}: {problem}") from None
    return error


def _added_attributes(error: ProviderError) -> dict[str, Json]:
    """What a subclass adds, if that is data. Recordings are committed, so secrets are masked."""
    added: dict[str, Json] = {}
    for name, value in state_of(error).fields.items():
        if name not in _OWN_ATTRIBUTES and not name.startswith("__"):
            with suppress(Exception):  # It is no data, as a connection isn't.
                added[name] = pack(_masked(value, name), name)
    return added


def _masked(value: Any, name: object) -> object:
    cls: Any = value.__class__
    if cls in (str, bytes):
        return MASK if _CREDENTIAL.search(str(name)) else value
    if cls in SCALARS:
        return value
    if cls is dict:
        return {key: _masked(item, key) for key, item in value.items()}
    if cls is tuple and len(value) == 2:  # Such as a header.
        return _masked(value[0], name), _masked(value[1], value[0])
    if cls in (list, tuple, set, frozenset):
        rebuild: Any = value.__class__
        return rebuild(_masked(item, name) for item in value)
    return stored_type(cls).accept(_masked(json.loads(stored_type(cls).dump(value)), name))


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
