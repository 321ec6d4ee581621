"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from agentic.cli.field_names import folded
from agentic.cli.tables.columns import ColumnMap, wanted_names
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import LabelColumn, Table, listed, refusal, tell
from agentic.cli.tables.text_files import TextFile, noting
from agentic.cli.values import FlowTypes
from agentic.errors import DecodeError

LONGEST_CELL = 20_000_000  # Characters. An unclosed quote makes one cell of the rest of a file.
_SAMPLE = 50  # The rows among which the header is looked for.
_TITLE_LINES = 10
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # With one column, a spreadsheet may leave a comma unquoted.
_BLANK = " \t\n\xa0\u200b\ufeff\x1a"
_FENCE = re.compile("```(csv|tsv)?")  # A table that was copied from a chat.
_DIGIT = re.compile(r"\d")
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
        types: FlowTypes,
        options: TableOptions,
        label: LabelColumn | None,
    ) -> None:
        self._file, self._header, self._has_quotes = file, header, True
        self._named = _extent(header.names)
        self._columns = ColumnMap(file.name, header.names, types, options, label)
        self.kept: tuple[str, ...] = tuple(self._columns.kept)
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

    def content(self, raw: list[str]) -> object:
        return sorted((folded(self._header.names[at]), raw[at]) for at in self._columns.used)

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
        self.size: int | None = size
        commas = self._header.delimiter == ";" or any(r.has_decimal_commas for _, r in surveyed)
        for column, reader in surveyed:
            reader.settle(self._file.name, listed([names[column]]), may_have_commas=commas)
        if self._header.line > 1:
            tell(f"Reading line {self._header.line} of {self._file.name} as its header.")
        if ignored:
            others = listed(ignored[at] for at in sorted(ignored))
            tell(f"Ignoring the columns {others}. To copy one to the output, add --keep NAME.")


def find_header(
    file: TextFile, types: FlowTypes, options: TableOptions, label: LabelColumn | None, usual: str
) -> HeaderRow | None:
    """The row with the most names that are wanted, or else the first that is as wide as most."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    wanted = wanted_names(types, options, label)
    stated = _SEP_LINE.fullmatch(next(file.lines(), ""))
    found: list[tuple[tuple[int, ...], HeaderRow]] = []
    for delimiter in stated[1] if stated else dict.fromkeys([_NO_DELIMITER, usual, *_DELIMITERS]):
        rows: list[tuple[int, list[str]]] = []
        lines = islice(file.lines(), bool(stated), None)
        with suppress(_BadQuote):  # It is reported when the rows are read.
            rows.extend(islice(_rows(lines, delimiter, 1 + bool(stated), strict=False), _SAMPLE))
        found += _ranked(rows, delimiter, wanted) if rows else ()
    if not found:
        return None
    header = max(found, key=lambda each: each[0])[1]
    if not wanted and len(header.names) == 1:
        starts = [each.line for _, each in found if each.delimiter == header.delimiter]
        gaps = [after - before > 1 for before, after in pairwise(starts[:4])]
        if gaps[:2] == [True, False]:
            raise refusal(
                f"{file.name}, line {header.line}: {listed(header.names)} may be a title or the "
                "header. Name the header with --column NAME"
            )
    return header


def _ranked(
    rows: list[tuple[int, list[str]]], delimiter: str, wanted: set[str]
) -> Iterator[tuple[tuple[int, ...], HeaderRow]]:
    """Each row, with how likely it is to be the header."""
    [(width, alike)] = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)
    [(extent, _)] = Counter(_extent(cells) for _, cells in reversed(rows)).most_common(1)
    is_table, has_begun = width > 1 and alike > len(rows) / 2, False
    for (line, cells), (following, _) in pairwise([*rows, (0, [])]):
        names = [cell.strip() for cell in cells]
        known = len(wanted.intersection(folded(name[:200]) for name in names))
        if len(names) == 1 and any(mark in names[0] for mark in _DELIMITERS):
            known = 0  # The header `order,id` has two columns, though it folds as `order_id` does.
        stands_apart = following > line + 1 + "".join(cells).count("\n")
        is_full = is_table and sum(map(bool, names)) >= min(extent, max(2, extent // 2 + 1))
        is_full = is_full and _extent(names) >= extent - (not stands_apart)
        if has_begun and known == 1 and not _heads_numbers(names, line, rows):
            known = 0  # Below a header, a cell may happen to be a field's name.
        has_begun = (has_begun or is_full) and not (stands_apart and line <= _TITLE_LINES)
        rank = (known, is_full, -line, is_table and len(names) == width, len(names))
        yield rank, HeaderRow(delimiter, line, names, known, width)


def _heads_numbers(names: list[str], line: int, rows: list[tuple[int, list[str]]]) -> bool:
    """Whether a row has no digit, and all those below have one in the same column."""
    below = zip(*(cells for start, cells in rows if start > line), strict=False)
    return not _DIGIT.search("".join(names)) and any(all(map(_DIGIT.search, c)) for c in below)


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
    read: list[str] = []
    noted = noting(lines, read)
    reader = csv.reader(
        noted,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        strict=strict,
        skipinitialspace=True,
    )
    line = first
    try:
        for cells in reader:
            if (text := "".join(cells).strip(_BLANK)) and not _FENCE.fullmatch(text):
                yield line, _unpadded(cells, "".join(read), delimiter)
            read.clear()
            line = first + reader.line_num
    except csv.Error as error:
        cause = "a quote opens a cell, and doesn't close it at the cell's end"
        if "limit" in str(error):
            cause = f"a cell has over {LONGEST_CELL:,} characters, or {cause}"
        raise _BadQuote(
            f'line {line}: {cause}. Put the whole cell in quotes, and write "" for each one in it'
        ) from None


def _unpadded(cells: list[str], row: str, delimiter: str) -> list[str]:
    """`cells` without the spaces after them, unless `row` has those within quotes."""
    if f" {delimiter}" not in row and not row.endswith((" ", " \n")):
        return cells
    return [
        cell if not cell.endswith(" ") or cell.replace('"', '""') + '"' in row else cell.rstrip(" ")
        for cell in cells
    ]


def _extent(cells: list[str]) -> int:
    """How many cells there are, up to the last that isn't empty."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)
