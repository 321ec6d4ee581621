"""Types as users write them, and the rules that every strict schema keeps."""

import json
import typing
from dataclasses import dataclass, field
from enum import Enum, Flag, IntEnum
from typing import Annotated, Generic, Literal, NamedTuple, NotRequired, TypeVar

from jsonschema import Draft202012Validator
from pydantic import BaseModel, ConfigDict, Field, RootModel
from pydantic.dataclasses import dataclass as pydantic_dataclass
from typing_extensions import TypeAliasType

from agentic.contracts import Codec, Options, plain_of, shape_of

T = TypeVar("T")


class Groan(Options):
    """How loudly the room groans."""

    MILD = "Barely a sound"
    LOUD = "Everyone hears it"


class Priority(IntEnum):
    LOW = 1
    """Can wait a week."""
    HIGH = 2


class Colour(Enum):
    RED = "red"
    GREEN = "green"


class Access(Flag):
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class Joke:
    """A joke and its parts."""

    setup: str
    punchline: str
    """The last line."""


@dataclass(frozen=True)
class Cat:
    name: str


@dataclass(frozen=True)
class Dog:
    name: str


@dataclass
class Box(Generic[T]):
    content: T


class Page(BaseModel, Generic[T]):
    """One page of results."""

    items: list[T]


class Cash(BaseModel):
    amount: int
    how: Literal["cash"] = "cash"


class Card(BaseModel):
    amount: int
    how: Literal["card", "debit"]


Payment = Annotated[Cash | Card, Field(discriminator="how")]


class Point(NamedTuple):
    x: int
    y: int = 0


class Film(typing.TypedDict):
    """A film."""

    title: str
    """As on the poster."""
    year: NotRequired[int]


class Tags(RootModel[list[str]]):
    """Words to search by."""


@pydantic_dataclass(config=ConfigDict(strict=True))
class Seat:
    row: int
    colour: Colour


@dataclass
class Tree:
    label: str
    children: list["Tree"] = field(default_factory=list)


Nested = TypeAliasType("Nested", "int | list[Nested]")


class Money:
    """An amount in whole cents, such as 150c."""

    def __init__(self, cents):
        self.cents = cents

    def __eq__(self, other):
        return isinstance(other, Money) and other.cents == self.cents

    def __hash__(self):
        return hash(self.cents)

    @classmethod
    def __contract__(cls):
        return Codec(str, lambda text: cls(int(text.removesuffix("c"))), lambda m: f"{m.cents}c")


PORTABLE = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref"),
    *("description", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "pattern", "format"),
}


def check_strict(root):
    def check(schema):
        assert set(schema) <= PORTABLE
        if "$ref" in schema:
            assert len(schema) == 1
            assert schema["$ref"].removeprefix("#/$defs/") in root["$defs"]
        elif "anyOf" in schema:
            assert "type" not in schema
        else:
            assert isinstance(schema["type"], str)
        if schema.get("type") == "object":
            assert schema["additionalProperties"] is False
            assert schema["required"] == list(schema["properties"])
        inner = [schema["items"]] if schema.get("type") == "array" else []
        for part in [*inner, *schema.get("anyOf", ()), *schema.get("properties", {}).values()]:
            check(part)

    assert root["type"] == "object"
    for schema in [
        {k: v for k, v in root.items() if k != "$defs"},
        *root.get("$defs", {}).values(),
    ]:
        check(schema)


def check_plain(form, value):
    plain = plain_of(form)
    text = plain.dump(value, reveal=True)
    Draft202012Validator(plain.schema).validate(json.loads(text))
    assert isinstance(value, dict) or plain.accept(value) == value
    for back in plain.load(text), plain.accept(json.loads(text)):
        assert back == value
        assert type(back) is type(value)


def check_round_trips(form, value):
    shape = shape_of(form)
    check_strict(shape.schema)
    data = shape.encode(value)
    Draft202012Validator(shape.schema).validate(data)
    back = shape.decode(json.dumps(data))
    assert back == value
    assert type(back) is type(value)
    check_plain(form, value)


def decode(form, data):
    shape = shape_of(form)
    return shape.decode(json.dumps({"value": data} if shape.wrapped else data))
