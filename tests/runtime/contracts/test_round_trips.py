import collections
import ipaddress
import json
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Generic, Literal, NewType
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, create_model
from pydantic.alias_generators import to_camel

from agentic.contracts import Codec, Either, Left, Right, shape_of, show
from agentic.questions.answers import Choice, Score, YesNo
from tests.runtime.contracts.samples import (
    Access,
    Box,
    Card,
    Cash,
    Cat,
    Colour,
    Dog,
    Film,
    Groan,
    Joke,
    Money,
    Nested,
    Page,
    Payment,
    Point,
    Priority,
    Seat,
    T,
    Tags,
    Tree,
    check_round_trips,
)


class Aliased(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")
    first_name: str
    town: str = Field(validation_alias=AliasPath("address", "town"))
    code: int = Field(validation_alias=AliasChoices("zip", "postcode"))


class Strict(BaseModel, strict=True):
    day: date
    pair: tuple[int, Decimal]
    ids: set[UUID]
    counts: dict[int, float]
    level: Priority
    joke: Joke
    point: Point
    blob: bytes
    path: Path
    secret: pydantic.SecretStr


class Invoice(BaseModel, arbitrary_types_allowed=True):
    total: Money
    parts: dict[Money, list[Money | None]]
    paid: Payment | None = None

    @pydantic.computed_field
    def cents(self) -> int:
        return self.total.cents


class Thread(BaseModel):
    text: str
    reply: "Thread | None" = Field(None, description="The next post.")

    @pydantic.model_validator(mode="after")
    def keep(self):
        return self


@dataclass
class Typed:
    type: str


@dataclass
class Derived:
    words: list[str]
    count: int = field(init=False)

    def __post_init__(self):
        self.count = len(self.words)


class Pair(typing.TypedDict, Generic[T]):
    both: tuple[T, T]


class Planet(Enum):
    EARTH = (5.97, 6.37)
    MARS = (0.64, 3.39)


@dataclass
class Span:
    low: int
    high: int

    @classmethod
    def __contract__(cls):
        return Codec(tuple[int, int], lambda pair: cls(*pair), lambda s: (s.low, s.high))


@dataclass
class Add:
    left: "Add | Mul | int"
    right: "Add | Mul | int"


@dataclass
class Mul:
    left: "Add | Mul | int"
    right: "Add | Mul | int"


class Kennel(BaseModel, arbitrary_types_allowed=True):
    pets: list[Cat | Dog]
    fee: Money | None = None
    size: int

    def __init__(self, **fields):
        super().__init__(**{"size": len(fields["pets"])} | fields)

    @pydantic.field_validator("size", mode="plain")
    @classmethod
    def whole(cls, size):
        return int(size)


class TicketId:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return self.text == other.text

    def __str__(self):
        return self.text


Ticket = Annotated[
    TicketId,
    pydantic.BeforeValidator(lambda given: TicketId(str(given))),
    pydantic.PlainSerializer(str),
    pydantic.WithJsonSchema({"type": "string"}),
]
Size = Enum("Size", {"SMALL": 1, "LARGE": 2})
DAY = date(2024, 2, 29)
JOKE = Joke("Why?", "Because.")
STRICT = Strict(
    day=DAY,
    pair=(1, Decimal("0.10")),
    ids={UUID(int=1)},
    counts={1: 2.0},
    level=Priority.LOW,
    joke=JOKE,
    point=Point(1),
    blob=b"x",
    path=Path("a"),
    secret=pydantic.SecretStr("s"),
)
CASES = [
    (None, None),
    (NewType("UserId", int), 3),
    (Aliased, Aliased.model_validate({"firstName": "A", "address": {"town": "B"}, "zip": 1})),
    (Strict, STRICT),
    (Kennel, Kennel(pets=[Dog("a"), Cat("a")], fee=Money(1))),
    (Seat, Seat(1, Colour.RED)),
    (Invoice, Invoice(total=Money(1), parts={Money(2): [Money(3), None]}, paid=Cash(amount=1))),
    (Thread, Thread(text="a", reply=Thread(text="b"))),
    (Page[Cat | Dog], Page[Cat | Dog](items=[Dog("a"), Cat("a")])),
    (Box[int] | Box[str], Box("1")),
    (Tags, Tags(["a"])),
    (Tags | list[str], Tags(["a"])),
    (pydantic.RootModel[Joke], pydantic.RootModel[Joke](JOKE)),
    (Film, {"title": "Up"}),
    (Film | dict[str, str], {"type": "Film"}),
    (Film | Joke, {"title": "Up", "year": 2009}),
    (Pair[date], {"both": (DAY, DAY)}),
    (Derived, Derived(["a"])),
    (Typed | Cat, Typed("Cat")),
    (Payment, Card(amount=1, how="debit")),
    (Payment | Cat | None, Cash(amount=1)),
    (Tree, Tree("a", [Tree("b", [Tree("c")])])),
    (Nested, [1, [2, [3]], []]),
    (Add | Mul, Mul(Add(1, 2), Mul(3, 4))),
    (Either[int, int], Right(1)),
    (Either[Either[Cat, Dog], str], Left(Right(Dog("a")))),
    (Choice[Groan], Choice(Groan.LOUD, {Groan.MILD: 0.25, Groan.LOUD: 0.75}, 0.5)),
    (Score[Literal["low", "high"]], Score(0.5, {"low": 0.5, "high": 0.5}, 0.0)),
    (YesNo, YesNo(0.5)),
    (Planet, Planet.MARS),
    (Access, Access.READ | Access.WRITE),
    (Literal[1, "1", True, None], True),
    (Literal[Priority.HIGH], Priority.HIGH),
    (Span, Span(1, 2)),
    (Span | tuple[int, int], Span(1, 2)),
    (str | date, DAY),
    (str | date, "2024-02-29"),
    (date | datetime, datetime(2024, 2, 29, tzinfo=UTC)),
    (int | Decimal, Decimal(5)),
    (int | Priority, Priority.LOW),
    (int | Priority, 1),
    (float | int, 1),
    (int | float, 1.0),
    (int | bool, True),
    (str | Money, Money(5)),
    (list[Cat] | list[Dog], [Dog("a")]),
    (list[int] | set[int] | tuple[int, ...], {1}),
    (tuple[()], ()),
    (Sequence[Joke], [JOKE]),
    (Mapping[Joke, int], {JOKE: 1}),
    (dict[int | str, int], {1: 1, "1": 2}),
    (dict[bool, int], {True: 1}),
    (dict[Priority, int], {Priority.LOW: 1}),
    (dict[frozenset[Point], int], {frozenset({Point(1, 2)}): 1}),
    (collections.deque[Cat | Dog], collections.deque([Dog("a")])),
    (collections.OrderedDict[str, int], collections.OrderedDict(b=1, a=2)),
    (collections.defaultdict[str, list[int]], collections.defaultdict(list, a=[1])),
    (collections.Counter[str], collections.Counter("aab")),
    (Decimal, Decimal("0.1234567890123456789012345678901234567890")),
    (Decimal, Decimal("1E+3")),
    (Fraction, Fraction(1, 3)),
    (complex, 1 + 2j),
    (time, time(1, 2, 3)),
    (Path, Path("a/b")),
    (Path | int, Path("a/b")),
    (re.Pattern[str], re.compile("a+")),
    (ZoneInfo, ZoneInfo("UTC")),
    (ipaddress.IPv4Address, ipaddress.IPv4Address("127.0.0.1")),
    (pydantic.IPvAnyAddress, ipaddress.IPv4Address("127.0.0.1")),
    (pydantic.HttpUrl, pydantic.HttpUrl("https://example.com/a")),
    (pydantic.ByteSize, pydantic.ByteSize(1024)),
    (pydantic.SecretStr | int, pydantic.SecretStr("s")),
    (pydantic.SecretBytes, pydantic.SecretBytes(b"s")),
    (pydantic.Secret[date], pydantic.Secret[date](DAY)),
    (Annotated[list[int], Field(min_length=1)], [1]),
    (Annotated[Sequence[int], Field(max_length=2)], [1]),
    (Annotated[str, pydantic.StringConstraints(strip_whitespace=True, pattern="^a")], "a"),
    (Annotated[int, pydantic.PlainSerializer(lambda n: f"#{n}")], 1),
    (Annotated[int, pydantic.PlainValidator(int, json_schema_input_type=int)], 1),
    (pydantic.SkipValidation[int], 1),
    (pydantic.PositiveInt | float, -1.0),
    (dict[Size, int], {Size.LARGE: 1}),
    (Film | dict[str, int], {"title": 1}),
    (list[dict[str, str]] | list[Cat], [Cat("a")]),
    (Box[Ticket], Box(TicketId("7"))),
]


@pytest.mark.parametrize(
    ("form", "value"), CASES, ids=lambda x: re.sub(" at 0x\\w+", "", str(x))[-30:]
)
def test_a_value_fits_its_schema_and_comes_back_equal(form, value):
    check_round_trips(form, value)


@pytest.mark.parametrize(
    ("form", "value"), [(pydantic.Base64Bytes, b"\xff"), (pydantic.Json[list[int]], [1])]
)
def test_a_type_whose_validator_decodes_is_written_encoded(form, value):
    shape = shape_of(form)
    assert shape.decode(json.dumps(shape.encode(value))) == value


def test_members_that_differ_only_far_down_are_told_apart():
    numbers, cats, value = int, Cat, Cat("a")
    for _ in range(8):
        numbers, cats, value = list[numbers], list[cats], [value]
    shape = shape_of(numbers | cats)
    assert shape.decode(json.dumps(shape.encode(value))) == value


LEAVES = [
    (int, st.integers()),
    (float, st.floats(allow_nan=False, allow_infinity=False)),
    (str, st.text(max_size=5)),
    (bool, st.booleans()),
    (date, st.dates()),
    (timedelta, st.timedeltas(timedelta(-999), timedelta(999))),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (UUID, st.uuids()),
    (Literal["a", "A"], st.sampled_from("aA")),
    (Money, st.builds(Money, st.integers())),
    *((enum, st.sampled_from(enum)) for enum in (Groan, Priority, Colour)),
    *((record, st.from_type(record)) for record in (Cat, Dog, Point)),
]


def containers(inner):
    def record(make):
        def build(a, b):
            cls = make(a[0], b[0])
            return cls, st.builds(cls, type=a[1], value=b[1])

        return st.builds(build, inner, inner)

    keys = st.sampled_from(LEAVES)
    return st.one_of(
        inner.map(lambda a: (list[a[0]], st.lists(a[1], max_size=2))),
        inner.map(lambda a: (a[0] | None, a[1] | st.none())),
        keys.map(lambda a: (frozenset[a[0]], st.frozensets(a[1], max_size=3))),
        st.builds(lambda a, b: (a[0] | b[0], a[1] | b[1]), inner, inner),
        st.builds(lambda a, b: (tuple[a[0], b[0]], st.tuples(a[1], b[1])), inner, inner),
        st.builds(
            lambda k, v: (dict[k[0], v[0]], st.dictionaries(k[1], v[1], max_size=2)), keys, inner
        ),
        st.builds(
            lambda a, b: (Either[a[0], b[0]], a[1].map(Left) | b[1].map(Right)), inner, inner
        ),
        record(lambda a, b: make_dataclass("Made", [("type", a), ("value", b)])),
        record(
            lambda a, b: create_model(
                "Made", __config__={"arbitrary_types_allowed": True}, type=(a, ...), value=(b, ...)
            )
        ),
    )


@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.recursive(st.sampled_from(LEAVES), containers, max_leaves=6), st.data())
def test_any_value_of_any_composed_type_comes_back_equal(typed, data):
    form, values = typed
    value = data.draw(values)
    check_round_trips(form, value)
    shown = show(value)
    assert json.loads(shown.text.partition("\n")[0]) == shown.data
