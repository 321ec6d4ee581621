"""The outcome of a model call as JSON and back, for recordings and journals."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, NotRequired, TypeAlias, cast

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from agentic import errors
from agentic.contracts import Json
from agentic.errors import DecodeError, ProviderError
from agentic.questions import Reading
from agentic.runtime.attributes import dump_attributes, restore_attributes
from agentic.runtime.messages import ModelId, ToolCall, Turn, Verdict
from agentic.usage import Shares, Usage

Reply: TypeAlias = Turn | Verdict | ProviderError
"""How a model call ended."""

_CLOSED = ConfigDict(extra="forbid")


@with_config(_CLOSED)
class _Turn(TypedDict):
    text: NotRequired[str]
    calls: NotRequired[tuple[ToolCall, ...]]
    raw: NotRequired[Any]
    usage: NotRequired[Usage]
    shares: NotRequired[Shares]
    by: NotRequired[ModelId]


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
        return {name: value for name, value in dump_record(reply).items() if name != "replayed"}
    cls = type(reply)
    base = next(parent for parent in cls.__mro__ if parent.__module__ == errors.__name__)
    facts: dict[str, Json] = {
        "subclass": cls is not base and _full_name(cls),
        "provider": reply.provider,
        "status": reply.status,
        "request_id": reply.request_id,
        "usage": _plain(reply.usage),
        "shares": _plain(reply.shares),
        "attributes": dump_attributes(reply),
    }
    stated = {name: fact for name, fact in facts.items() if fact}
    return {"error": base.__name__, "message": reply.message, **stated}


def load_reply(data: Mapping[str, Json]) -> Reply:
    """The reply that `dump_reply` gave `data` for, or a `DecodeError`."""
    try:
        if "error" in data:
            return _error(_adapter(_Failure).validate_python(data))
        if "readings" in data:
            return Verdict(**_adapter(_Verdict).validate_python(data))
        return Turn(**_adapter(_Turn).validate_python(data))
    except ValidationError as error:
        first = error.errors()[0]
        raise DecodeError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def dump_record(record: Turn | Verdict | ToolCall | Reading | Usage | ModelId) -> dict[str, Json]:
    """The fields of `record` that aren't at their defaults."""
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: _plain(value) for field, value in values if value != field.default}


def _plain(value: object) -> Json:
    if isinstance(value, ToolCall | Reading | Usage | ModelId):
        return dump_record(value)
    if isinstance(value, tuple):
        return [_plain(item) for item in cast(tuple[object, ...], value)]
    return cast(Json, value)  # The records' other fields are all declared as JSON.


@cache
def _adapter(form: type) -> TypeAdapter[Any]:
    return TypeAdapter(form)


def _error(stored: _Failure) -> ProviderError:
    # Only classes that are already loaded are looked at, so a file can't make anything import.
    known = {_full_name(cls): cls for cls in _family(ProviderError)}
    cls = known.get(stored.get("subclass", "")) or known.get(f"{errors.__name__}.{stored['error']}")
    if cls is None:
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
    restore_attributes(error, stored.get("attributes", {}))
    return error


def _family(cls: type[ProviderError]) -> Iterator[type[ProviderError]]:
    yield cls
    for subclass in cls.__subclasses__():
        yield from _family(subclass)


def _full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
