"""Flows that give back what they get, to show how a table was read."""

from dataclasses import dataclass
from datetime import date, datetime, time  # noqa: F401 (for --takes)
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    computed_field,
    model_validator,
)

from agentic import (
    Document,
    Image,
    Left,
    Right,
    Runtime,
    act,
    arr,
    draft,
    identity,
    judge,
    yes_no,
)
from agentic.testing import respond, scripted


class Urgency(Enum):
    LOW = "low"
    HIGH = "very high"


class Ticket(BaseModel):
    part_code: str
    body: str = "nothing"
    price: Decimal
    due: date
    urgent: bool


@dataclass
class Note:
    body: str = "nothing"


class Town(BaseModel):
    city: str
    zip_code: str = ""


class Person(BaseModel):
    name: str = Field(validation_alias=AliasChoices("name", "surname"))
    home: Town | None
    pin: SecretStr | None = None

    @computed_field
    @property
    def initial(self) -> str:
        return self.name[0]


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    breed: str


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    body: str = "nothing"


class Legacy(BaseModel):
    body: str

    @model_validator(mode="before")
    @classmethod
    def from_old_export(cls, data: Any) -> Any:
        return {"body": data["BODY"].upper()} if "BODY" in data else data


@dataclass
class Page:
    name: str
    text: str


def described(media: Document | Image) -> str:
    return f"{type(media).__name__} {media.media_type}"


def shout(note: Note) -> Note:
    with Path("calls.log").open("a", encoding="utf-8") as log:
        log.write(f"{note.body}\n")
    if Path(f"{note.body[:20]}.broken").exists():
        raise LookupError("out of order")
    return Note(note.body.upper())


def sided(text: str) -> Left[str | dict[str, int]] | Right[Town]:
    return Right(Town(city=text)) if text == "Oslo" else Left({"n": 1} if text == "n" else text)


is_short = yes_no("Is it short?")
shown = draft(str, "Repeat this")
echo = Runtime(system_two=scripted(lambda asked: respond(repr(asked.input.data))))
paired = identity(str).alongside(judge(is_short))
sides = arr(sided)
same = arr(lambda value: value)
tickets, notes, people = identity(Ticket), identity(Note), identity(Person)
pets, texts = identity(Cat | Dog), identity(str)
media, shouting = arr(described), act(shout)
