"""A Python type to a schema, and values in both directions."""

from agentic._pydantic import NEWEST_TESTED, VERSION
from agentic.contracts.media import Document, Image, Media
from agentic.contracts.options import Options, enumeration_of
from agentic.contracts.plain import Plain, plain_of
from agentic.contracts.shape import Shape, shape_of
from agentic.contracts.showing import Shown, show
from agentic.contracts.typeforms import type_name, union_members
from agentic.contracts.types import (
    Codec,
    Contract,
    Either,
    Items,
    Json,
    K,
    Left,
    Right,
)

__all__ = [
    "Codec",
    "Contract",
    "Document",
    "Either",
    "Image",
    "Items",
    "Json",
    "K",
    "Left",
    "Media",
    "Options",
    "Plain",
    "Right",
    "Shape",
    "Shown",
    "enumeration_of",
    "plain_of",
    "shape_of",
    "show",
    "type_name",
    "union_members",
]


if VERSION > NEWEST_TESTED:
    from agentic.contracts.self_check import check_pydantic

    check_pydantic()
