"""The classes that travel as another type: those with `__contract__`, flags and media."""

from base64 import b64decode, b64encode
from enum import Flag
from functools import partial, reduce
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from agentic.contracts.media import Document, Image, Media
from agentic.contracts.typeforms import per_class
from agentic.contracts.types import Codec
from agentic.errors import ContractError

# A codec's types are erased, and a flag's wire type is put together at run time.
_Erased: Any = Codec
_Literal: Any = Literal
_List: Any = list


class Attachment(TypedDict):
    media_type: str
    data: NotRequired[str]
    """The content, in base64."""
    url: NotRequired[str]
    name: NotRequired[str]


@per_class
def codec_of(cls: type[Any]) -> Codec[Any] | None:
    """How `cls` travels, or None if it travels as itself."""
    codec: Codec[Any] | None = None
    if hasattr(cls, "__contract__"):
        try:
            codec = cls.__contract__()
        except TypeError as error:
            raise _no_codec(cls) from error
        if type(codec) is not Codec:
            raise _no_codec(cls)
    elif issubclass(cls, Image | Document):
        codec = _Erased(Attachment, partial(_load_media, cls), _dump_media)
    elif issubclass(cls, Flag) and cls.__members__:
        codec = _flag_codec(cls)
    return codec


def _no_codec(cls: type) -> ContractError:
    return ContractError(
        f"{cls.__name__}.__contract__ must be a classmethod that returns "
        "`Codec(Wire, decode, encode)`"
    )


def _flag_codec(cls: type[Flag]) -> Codec[Any]:
    def decode(names: list[str]) -> Flag:
        return reduce(cls.__or__, (cls[name] for name in names), cls(0))

    def encode(flags: Flag) -> list[str | None]:
        return [flag.name for flag in flags]

    codec: Codec[Any] = _Erased(_List[_Literal[tuple(cls.__members__)]], decode, encode)
    return codec


def _load_media(cls: type[Media], fields: dict[str, Any]) -> Media:
    if "data" in fields:
        fields["data"] = b64decode(fields["data"], validate=True)
    if not issubclass(cls, Document):
        fields.pop("name", None)
    return cls(**fields)


def _dump_media(media: Media) -> dict[str, object]:
    fields = vars(media) | {"data": media.data and b64encode(media.data).decode()}
    return {name: value for name, value in fields.items() if value is not None}
