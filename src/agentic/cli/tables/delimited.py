"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from agentic.cli.field_names import folded
from agentic.cli.tables.columns import ColumnMap, wanted_names
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import LabelColumn, Table, listed, refusal, tell
from agentic.cli.tables.text_files import TextFile
from agentic.cli.values import FlowTypes
from agentic.errors import DecodeError

LONGEST_CELL = 20_000_000  # Characters. An unclosed quote makes one cell of the rest of a file.
_SAMPLE = 50  # The rows among which the header is looked for.
_NO_DELIMITER = "\x1f"  # With one column, a spreadsheet may leave a comma unquoted.
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)


class HeaderRow(NamedTuple):
    """Where a table starts, and how its cells are separated."""

    delimiter: str
    line: int
    names: list[str]
    known: int
    """How many of its names were wanted."""
    width: int
    """How many cells most rows have."""


class DelimitedTable(Table):
    """A file with a header. All of it is checked before its first row is given."""

    def __init__(
        self,
        file: TextFile,
        header: HeaderRow,
        ends: FlowTypes,
        options: TableOptions,
        label: LabelColumn | None,
    ) -> None:
        self._file, self._header, self._has_quotes = file, header, True
        self._named = _extent(header.names)
        self._columns = ColumnMap(
            file.name, header.names, ends, options, label, semicolons=header.delimiter == ";"
        )
        self.kept = tuple(self._columns.kept)
        if header.delimiter == "\t" and not self._quotes_pair_up():
            # A database writes a quote as it is, and never a tab or a line break in a cell.
            widths = {line.count("\t") for line in self._body() if line.strip()}
            self._has_quotes = widths != {len(header.names) - 1}
        self._survey()

    def raw_rows(self) -> Iterator[tuple[int, list[str]]]:
        names, first = self._header.names, self._header.line
        rows = _rows(self._body(), self._header.delimiter, first, quotes=self._has_quotes)
        try:
            for line, cells in islice(rows, 1, None):
                # Files that were joined end to end repeat their header.
                if len(names) == 1 or [cells[0].lstrip("\ufeff"), *cells[1:]] != names:
                    yield line, cells + [""] * (len(names) - len(cells))
        except _BadQuote as bad:
            raise refusal(f"{self._file.name}, {bad}") from None

    def read(self, raw: list[str], kept: dict[str, object]) -> tuple[object, object]:
        kept.update((name, raw[column]) for name, column in self._columns.kept.items())
        if self._overflows(raw):
            raise DecodeError(
                f"this row has {len(raw)} cells, and the header {self._named}: put quotes around "
                f"a cell that holds {self._header.delimiter!r}"
            )
        return self._columns.read(raw)

    def _overflows(self, cells: list[str]) -> bool:
        width = len(self._header.names)
        if len(cells) == width:
            return False
        # An unquoted delimiter shifts the cells after it, even if the last one was empty.
        shifted = len(cells) > self._header.width and _extent(cells) >= self._named
        return shifted or _extent(cells) > width

    def _body(self) -> Iterator[str]:
        return islice(self._file.lines(), self._header.line - 1, None)

    def _quotes_pair_up(self) -> bool:
        with suppress(_BadQuote):
            return all(_rows(self._body(), "\t"))
        return False

    def _survey(self) -> None:
        names, surveyed = self._header.names, self._columns.surveyed()
        unused = [at for at in range(len(names)) if at not in self._columns.used]
        ignored = {at: names[at] for at in unused if names[at]}
        unnamed = [at for at in unused if not names[at]]
        size = 0
        for line, cells in self.raw_rows():
            size += 1
            for column, reader in () if self._overflows(cells) else surveyed:
                reader.survey(line, cells[column])
            if unnamed:
                ignored |= {at: f"column {at + 1}" for at in unnamed if cells[at].strip()}
        self.size = size
        for column, reader in surveyed:
            reader.settle(self._file.name, listed([names[column]]))
        if self._header.line > 1:
            tell(f"Reading line {self._header.line} of {self._file.name} as its header.")
        if ignored:
            others = listed(ignored[at] for at in sorted(ignored))
            tell(f"Ignoring the columns {others}. To copy one to the output, add --keep NAME.")


def find_header(
    file: TextFile, ends: FlowTypes, options: TableOptions, label: LabelColumn | None, usual: str
) -> HeaderRow | None:
    """The row with the most names that are wanted, or else the first that is as wide as most."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    wanted = wanted_names(ends, options, label)
    stated = _SEP_LINE.fullmatch(next(file.lines(), ""))
    found: list[tuple[tuple[object, ...], HeaderRow]] = []
    for delimiter in stated[1] if stated else dict.fromkeys([_NO_DELIMITER, usual, *",;\t|"]):
        rows: list[tuple[int, list[str]]] = []
        lines = islice(file.lines(), bool(stated), None)
        with suppress(_BadQuote):  # It is reported when the rows are read.
            rows.extend(islice(_rows(lines, delimiter, 1 + bool(stated), strict=False), _SAMPLE))
        if not rows:
            continue
        [(width, alike)] = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)
        [(extent, _)] = Counter(_extent(cells) for _, cells in reversed(rows)).most_common(1)
        for line, cells in rows:
            names = [cell.strip() for cell in cells]
            known = len(wanted.intersection(folded(name[:200]) for name in names))
            is_row = width > 1 and alike > len(rows) / 2 and _extent(names) >= extent
            is_row = is_row and sum(map(bool, names)) >= min(extent, max(2, extent // 2 + 1))
            several = sum(map(bool, names)) > 1
            rank = (known, bool(known) and several, is_row and not known, -line, len(names))
            found.append((rank, HeaderRow(delimiter, line, names, known, width)))
    return max(found, key=lambda each: each[0])[1] if found else None


class _BadQuote(Exception):
    pass


def _rows(
    lines: Iterable[str],
    delimiter: str,
    first: int = 1,
    *,
    quotes: bool = True,
    strict: bool = True,
) -> Iterator[tuple[int, list[str]]]:
    """The rows that aren't empty, each with the line that it starts on."""
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=True
    )
    line = first
    try:
        for cells in reader:
            if "".join(cells).strip(" \t\n\xa0\x1a"):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        cause = "a quote opens a cell, and doesn't close it at the cell's end"
        if "limit" in str(error):
            cause = f"a cell has over {LONGEST_CELL:,} characters, or {cause}"
        raise _BadQuote(
            f'line {line}: {cause}. Put the whole cell in quotes, and write "" for each one in it'
        ) from None


def _extent(cells: list[str]) -> int:
    """How many cells there are, up to the last that isn't empty."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)
