"""What every kind of table gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import click

from agentic._text import clip, printable

Place: TypeAlias = int | str
"""A row's line, its position in an array, or its file."""


class LabelColumn(NamedTuple):
    """The column that holds the right answers, and their type. The flow never gets it."""

    name: str
    form: object


class SingleInput(NamedTuple):
    """An input that is one value, and no table."""

    value: object


class TableRow(NamedTuple):
    """One input of a job. If it can't be read, it has an `error` and must not be run."""

    place: Place
    raw: object
    """What the table holds for it."""
    kept: Mapping[str, object]
    input: object = None
    label: object = None
    error: Exception | None = None


class Table(ABC):
    """Rows that are read as they are needed. Reading a pipe may block."""

    unit: str = "line"
    """What a row's `place` is: "line", "item" or "file"."""
    size: int | None = None
    """How many rows there are. A pipe has no size, and can be read only once."""
    kept: tuple[str, ...] = ()
    """The names of the columns that pass through to the output."""

    def __iter__(self) -> Iterator[TableRow]:
        return (self.row(place, raw) for place, raw in self.raw_rows())

    def row(self, place: Place, raw: object) -> TableRow:
        """Convert one of the `raw_rows`."""
        kept: dict[str, object] = {}
        try:
            return TableRow(place, raw, kept, *self.read(raw, kept))
        except Exception as error:  # A user's validator may raise anything.
            return TableRow(place, raw, kept, error=error)

    def content(self, raw: Any) -> object:
        """The part of a raw row on which its result depends."""
        return raw

    @abstractmethod
    def raw_rows(self) -> Iterator[tuple[Place, object]]:
        """Each row as the table holds it."""

    @abstractmethod
    def read(self, raw: Any, kept: dict[str, object]) -> tuple[object, object]:
        """A row's input and label. Its `kept` columns are filled first, to outlast a failure."""


def refusal(message: str) -> click.ClickException:
    """An error about a whole file, which may quote from it."""
    return click.ClickException(printable(message))


def tell(message: str) -> None:
    """Say on stderr how a file was read."""
    click.echo(printable(message), err=True)


def listed(names: Iterable[str]) -> str:
    """Names in quotes, kept short."""
    quoted = [f'"{clip(name, 60)}"' for name in names]
    return ", ".join(quoted[:30]) + (f" and {len(quoted) - 30} more" if len(quoted) > 30 else "")
