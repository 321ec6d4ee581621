"""On a pydantic newer than any that we have tested, making sure of what would fail silently."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import pydantic
from pydantic import BaseModel, Field, PlainSerializer, Secret, SecretStr, field_serializer
from pydantic.dataclasses import dataclass as pydantic_dataclass
from typing_extensions import TypedDict

from agentic._pydantic import NEWEST_TESTED
from agentic.contracts.plain import plain_of
from agentic.contracts.shape import shape_of
from agentic.contracts.showing import show
from agentic.contracts.types import Either, Right
from agentic.errors import ConfigError

_SECRET = "never-shown"
_Redacted = Annotated[str, PlainSerializer(lambda _: "redacted")]
_Excluded = Annotated[str, Field(exclude=True)]


class _InTuple(NamedTuple):
    redacted: _Redacted
    excluded: _Excluded


class _InDict(TypedDict):
    redacted: _Redacted
    excluded: _Excluded


@pydantic_dataclass
class _InDataclass:
    redacted: _Redacted
    excluded: _Excluded


class _Rewritten(BaseModel):
    text: str

    @pydantic.model_serializer
    def redact(self) -> str:
        return "redacted"


class _Secrets(BaseModel):
    masked: SecretStr
    generic: Secret[str]
    excluded: _Excluded
    sometimes: str = Field(exclude_if=lambda _: True)
    serialized: str
    inner: tuple[_InTuple, _InDict, _InDataclass, _Rewritten]

    @field_serializer("serialized")
    def redact(self, _: str) -> str:
        return "redacted"


@dataclass
class _Twin:
    name: str


@dataclass
class _OtherTwin:
    name: str


class _Unions(BaseModel):
    side: Either[int, int]
    twins: list[_Twin | _OtherTwin]


def check_pydantic() -> None:
    """Raise `ConfigError` unless secrets stay hidden and unions come back as they went."""
    for check, promise in (_hides, "keep secrets hidden"), (_round_trips, "tell unions apart"):
        cause = None
        try:
            if check():
                continue
        except Exception as error:
            cause = error
        major, minor = NEWEST_TESTED
        raise ConfigError(
            f"this release of agentic can't {promise} on pydantic {pydantic.VERSION}: upgrade "
            f'agentic, or run `pip install "pydantic<{major}.{minor + 1}"`'
        ) from cause


def _hides() -> bool:
    pair = {"redacted": _SECRET, "excluded": _SECRET}
    fields = dict.fromkeys(("masked", "generic", "excluded", "sometimes", "serialized"), _SECRET)
    value = _Secrets.model_validate({**fields, "inner": (pair, pair, pair, {"text": _SECRET})})
    texts = show(value).text, plain_of(_Secrets).dump(value).decode()
    return all(_SECRET not in text and "redacted" in text for text in texts)


def _round_trips() -> bool:
    value = _Unions(side=Right(1), twins=[_OtherTwin("a"), _Twin("a")])
    shape, plain = shape_of(_Unions), plain_of(_Unions)
    written = plain_of(object).dump(shape.encode(value))
    return shape.decode(written) == plain.load(plain.dump(value, reveal=True)) == value
