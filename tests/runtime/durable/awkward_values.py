"""Values that JSON loses something of, and a way to see all that there is to one."""

import math
import re
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field, is_dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag, auto
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from types import SimpleNamespace
from typing import Generic, NamedTuple, TypeVar
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import numpy
from pydantic import AnyUrl, BaseModel, ConfigDict, Field, PrivateAttr, SecretStr, field_validator

T = TypeVar("T")
LISBON = ZoneInfo("Europe/Lisbon")


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


class Access(Flag):
    READ = auto()
    WRITE = auto()


class Sku(str):
    pass


class Tags(list):
    def __init__(self, owner, items):
        super().__init__(items)
        self.owner = owner


class Pair(NamedTuple):
    left: object
    right: object = 0


@dataclass(frozen=True, slots=True)
class Parcel:
    contents: object


@dataclass
class Crate:
    contents: object
    id: UUID = field(default_factory=uuid4)

    def __post_init__(self):
        self.label = f"crate {self.id}"


@dataclass
class ColdCrate(Crate):
    degrees: float = -18


class Change(BaseModel):
    model_config = ConfigDict(extra="allow")
    contents: object = None
    note: str | None = None
    price: int = 0
    id: UUID = Field(default_factory=uuid4)
    _seen: list = PrivateAttr(default_factory=list)

    @field_validator("price")
    @classmethod
    def with_postage(cls, price):
        return price + 3


class Box(BaseModel, Generic[T]):
    contents: T


LEAVES = [
    *(None, True, 0, -0.0, 1.0, math.inf, math.nan, 10**5000, 2j, range(1, 9, 2)),
    *("", "é\x00", "half \ud83d", "\ud83d" + "\ude00", b"\xff\x00", bytearray(b"\x80")),
    *(Decimal("1.50"), Decimal("NaN"), Fraction(1, 3), UUID(int=7), Path("a/b")),
    *(IPv4Address("127.0.0.1"), AnyUrl("http://localhost/a"), SecretStr("hush")),
    *(date(2031, 2, 3), timedelta(-1, 5, 7), time(1, 30, fold=1), time(9, tzinfo=LISBON)),
    *(datetime(2026, 10, 25, 1, 30, tzinfo=LISBON, fold=fold) for fold in (0, 1)),
    datetime(2026, 3, 29, 1, 30, tzinfo=LISBON),  # The clocks skip it.
    datetime(2026, 1, 1, tzinfo=UTC),
    datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=5, seconds=1), "odd")),
    Box[datetime](contents="2026-01-01T00:00:00+02:00"),
    *(re.compile("a", re.IGNORECASE), ChainMap({"a": 1}, {"a": 2}), SimpleNamespace(a=1)),
    *(Size.LARGE, Access.READ | Access.WRITE, Sku("a-1"), Counter(a=2, b=-1), frozenset({1})),
    *(numpy.float32(0.1), numpy.float64(2.5), numpy.int64(3), numpy.bool_(True), numpy.str_("x")),
    *(numpy.datetime64("2026-01-01T00:00:00.000000001"), numpy.arange(6).reshape(2, 3).T),
]
HOLDERS = [
    lambda a, b: [a, b],
    lambda a, b: (a, b),
    lambda a, b: {"class": a, (1, Size.SMALL): b},
    lambda a, b: OrderedDict(z=a, a=b),
    lambda a, b: deque([a, b], maxlen=2),
    lambda a, b: defaultdict(list, one=a),
    lambda a, b: defaultdict(lambda: defaultdict(int), one=a),
    lambda a, b: Tags(a, [b]),
    lambda a, b: Pair(a, b),
    lambda a, b: Parcel(a),
    lambda a, b: ColdCrate(a),
    lambda a, b: Change(contents=a, price=4, more=b),
    lambda a, b: Change(note=None),
    lambda a, b: Box[object](contents=a),
]


def awkward(random, depth=3):
    if depth == 0 or random.random() < 0.25:
        return random.choice(LEAVES)
    return random.choice(HOLDERS)(awkward(random, depth - 1), awkward(random, depth - 1))


def everything(value):
    """All that a program could notice about `value`, in a form that `==` compares."""
    if isinstance(value, BaseModel):
        seen = dict(value), sorted(value.model_fields_set), value.__pydantic_private__
    elif is_dataclass(value):
        seen = value.contents, getattr(value, "__dict__", None)
    elif isinstance(value, dict):
        factory = getattr(value, "default_factory", None)
        seen = [*value.items(), factory and factory()]
    elif isinstance(value, list | tuple | deque):
        seen = [*value, getattr(value, "maxlen", None), getattr(value, "owner", None)]
    elif isinstance(value, SecretStr):
        seen = [value.get_secret_value()]
    else:
        return type(value), hex(value) if type(value) is int else ascii(value)
    return type(value), [everything(part) for part in seen]
