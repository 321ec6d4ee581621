"""The types and plain functions that the cases share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from agentic import Choice, Codec, Either, Key, Options, Score, YesNo

T = TypeVar("T")


@dataclass
class Joke:
    setup: str
    punchline: str


@dataclass
class Pun(Joke):
    word: str


@dataclass
class DadJoke:
    setup: str
    punchline: str


@dataclass
class OneLiner:
    line: str


@dataclass
class KnockKnock:
    whos_there: str


BetterJoke: TypeAlias = DadJoke | OneLiner | KnockKnock


class Groan(Options):
    MILD = "Barely a sound"
    LOUD = "Everyone hears it"


@dataclass
class Review:
    funny: YesNo
    groan: Score[Groan]


class ReviewModel(BaseModel):
    funny: YesNo
    groan: Score[Groan]


class Kind(Enum):
    DINOSAUR = 1
    PTEROSAUR = 2
    OTHER = 3


Stat: TypeAlias = Annotated[int, Field(ge=1, le=10)]


class Creature(BaseModel):
    name: str


class Fossil(TypedDict):
    site: str


class Bone(NamedTuple):
    name: str
    length: float


@dataclass
class Picture:
    art: str


@dataclass
class Card:
    speed: Stat


@dataclass
class Entry:
    creature: Creature
    picture: Picture
    card: Card


Classified: TypeAlias = tuple[Creature, Choice[Kind]]


@dataclass
class Game:
    board: list[list[str]]
    ended: bool


@dataclass
class Order:
    id: int


class Plain:
    """A class with no contract."""


class Money:
    """A class that writes its own contract, so what it holds needs none."""

    def __init__(self, text: str) -> None:
        self.parsed = Plain()

    @classmethod
    def __contract__(cls) -> Codec[Self]:
        return Codec(str, cls, str)


@dataclass(frozen=True)
class Box(Generic[T]):
    held: T


@dataclass
class Nest(Generic[T]):
    deeper: "Nest[list[T]] | None"


@dataclass
class Cached:
    plain: Plain = field(init=False, default_factory=Plain)


class Tree(BaseModel, arbitrary_types_allowed=True):
    """Has a contract, although it mentions `Plain` in every way but as a field."""

    shared: ClassVar[Plain]
    _private: Plain
    children: list["Tree"]
    price: Money
    seen: dict[str, tuple[datetime, Path, Bone]]
    extra: dict[str, int]
    cached: Cached

    @property
    def plain(self) -> Plain:
        return self._private


@dataclass
class Holder:
    inner: Plain


@dataclass
class HolderChild(Holder):
    name: str


class Shelf(BaseModel, arbitrary_types_allowed=True):
    rows: dict[str, list[tuple[int, Holder | None]]]


class Crate(TypedDict):
    inner: Plain


class Slot(NamedTuple):
    holder: Holder


@dataclass
class Button:
    on_click: Callable[[], None]


class Drawable(Protocol):
    def draw(self) -> str: ...


class Db: ...


class Mailer: ...


DB = Key(Db)
MAILER = Key(Mailer)


def punchline(joke: Joke) -> str:
    raise NotImplementedError


def is_short(joke: Joke) -> bool:
    raise NotImplementedError


def count(jokes: list[Joke]) -> int:
    raise NotImplementedError


def join(first: str, second: str) -> str:
    raise NotImplementedError


def same(value: T) -> T:
    raise NotImplementedError


def log(value: Any) -> None:
    raise NotImplementedError


def make_plain(joke: Joke) -> Plain:
    raise NotImplementedError


def parse(text: str) -> Any:
    raise NotImplementedError


def parse_all(text: str) -> list[Any]:
    raise NotImplementedError


def print_board(game: Game) -> Game:
    raise NotImplementedError


def count_orders(db: Db, customer: str) -> int:
    raise NotImplementedError


async def find_order(db: Db, order_id: int) -> Order | None:
    raise NotImplementedError


async def search(query: str) -> Either[str, list[Fossil]]:
    raise NotImplementedError


async def is_known(joke: Joke) -> bool:
    raise NotImplementedError


async def publish(joke: Joke, picture: Picture) -> str:
    raise NotImplementedError


async def save_answer(answer: YesNo) -> None:
    raise NotImplementedError
