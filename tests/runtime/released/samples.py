"""Sample types, each with a value, under names that the stored data refers to."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_serializer
from pydantic.json_schema import SkipJsonSchema

from agentic import Document, Image
from agentic.contracts import type_name
from agentic.errors import Refused
from tests.runtime.contracts.samples import Colour, Film, Groan, Joke, Point
from tests.runtime.contracts.test_round_trips import CASES


class Booking(BaseModel):
    """A table for the evening."""

    guests: int = Field(ge=1, le=12, description="Children included.")
    name: Annotated[str, Field(min_length=1, max_length=40, examples=["Ada"])]
    code: Annotated[str, Field(pattern="^[A-Z]{3}$")] = "AAA"
    deposit: Annotated[float, Field(gt=0, multiple_of=0.5)] = 2.5
    stay: timedelta = timedelta(hours=2)
    area: Literal["inside", "terrace"] = "inside"
    noise: Groan = Groan.MILD
    tags: set[str] = Field(default_factory=set, max_length=3)
    source: SkipJsonSchema[str] = "web"


class Account(BaseModel):
    model_config = ConfigDict(use_enum_values=True, extra="allow")
    password: SecretStr
    pin: str = Field("0000", exclude=True)
    card: str
    colour: Colour

    @field_serializer("card")
    def last_digits(self, card):
        return card[-4:]


@dataclass
class Evening:
    """What is on."""

    film: Film
    opener: Joke
    closer: Joke
    seat: Point
    day: date | None = None
    note: str = field(default="", metadata={"description": "For the usher."})


JOKE = Joke("Qué?", "Half \U0001f600 a line\nand another")
WRITTEN = [
    *CASES,
    (Booking, Booking(guests=2, name="Ada", tags={"b", "a"})),
    (Account, Account(password="hunter2", card="4000123412341234", colour=Colour.RED)),
    (Evening, Evening({"title": "Up", "year": 2009}, JOKE, JOKE, Point(1, 2))),
]
ONLY_SHOWN = {
    "media": [Image.from_bytes(b"\x89PNG\r\n"), Document.from_bytes(b"# Notes", name="n.md")],
    "errors": (KeyError("stock"), Refused("No.", provider="test", status=400)),
    "loose data": {"b": [1, 2.5, None, True], "a": {1: "x"}, "nan": float("nan")},
    "cut emoji": "\ud83d",
}


def _by_name(cases):
    seen = Counter()
    for form, value in cases:
        seen[name := type_name(form)] += 1
        yield (name if seen[name] == 1 else f"{name} #{seen[name]}"), (form, value)


SAMPLES = dict(_by_name(WRITTEN)) | {name: (None, value) for name, value in ONLY_SHOWN.items()}
