"""Writing a job's results, and picking up a file that already has some."""

import csv
import os
import sqlite3
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias
from zlib import crc32

import click
from filelock import FileLock, Timeout

from agentic._files import replacing
from agentic.cli.console import emit, explain, safe_lines
from agentic.cli.field_names import folded
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.result_formats import (
    HASH,
    OWN_COLUMNS,
    CsvFormat,
    ForeignOutput,
    JsonLinesFormat,
    SavedRow,
)
from agentic.cli.tables.table import Place, Table, TableRow, refusal
from agentic.cli.values import FlowTypes

_Format: TypeAlias = CsvFormat | JsonLinesFormat
_START_AGAIN = "name another --output, or delete the file"
_INSERT = "INSERT INTO rows VALUES (?, ?)"


class ResultWriter:
    """Writes each row's result as soon as it is given."""

    def __init__(self, table: Table, types: FlowTypes, options: TableOptions, target: str) -> None:
        self._table, self._types = table, types
        self.path: Path | None = (
            None if options.output in (None, "-") else Path(options.output or "")
        )
        self.skipped: int = 0
        """How many of the table's rows the output already has."""
        taken = set(map(folded, [table.unit, *OWN_COLUMNS]))
        self._kept = {n: f"input.{n}" if folded(n) in taken else n for n in table.kept}
        job = (target.rpartition(":")[2], options.columns, options.decimal, options.dates)
        self._job = crc32(ascii((*job, table.kept)).encode())
        self._finished: sqlite3.Connection | None = None
        self._is_in_order, self._last_rank = True, ""
        self._put: Callable[[str], None] = _print if os.isatty(1) else emit
        self._format: _Format = JsonLinesFormat(table.unit)
        if self.path and self.path.resolve() == Path(options.source or "").resolve():
            raise click.UsageError("--output is the input: name another file")
        suffix = self.path.suffix.lower() if self.path else ""
        if suffix in (".xlsx", ".xls", ".ods", ".tsv", ".parquet") and not options.output_format:
            raise click.UsageError(f"results can't be written as {suffix}: use .csv or .jsonl")
        if (options.output_format or suffix[1:]) == "csv":
            kept = list(self._kept.values())
            self._format = CsvFormat(table.unit, kept, types.gives, hashed=self.path is not None)

    def pending(self) -> Iterator[TableRow]:
        """The rows that the output doesn't have yet, and those that failed."""
        for place, raw in self._table.raw_rows():
            if not self._is_finished(place, raw):
                yield self._table.row(place, raw)

    def write(self, row: TableRow, output: object) -> None:
        """Write what the flow gave for `row`. If that has no JSON form, nothing is written."""
        self._write(row, {"output": self._types.dump(output)})

    def write_error(self, row: TableRow, error: BaseException, message: str = "") -> None:
        """Write that `row` failed."""
        self._write(row, {"error": message or explain(error), "error_class": type(error).__name__})

    @contextmanager
    def opened(self) -> Generator["ResultWriter"]:
        """Write the header, after the finished rows of a file that is there have been noted."""
        if self.path is None:
            if self._format.header:
                self._put(self._format.header)
            yield self
            return
        with (
            _locked(self.path),
            closing(_scratch_table()) as finished,
            self._resumed(self.path, finished).open("ab") as file,
        ):

            def append(text: str) -> None:
                file.write((text + self._format.end).encode())
                file.flush()

            self._put = append
            if self._format.header and not (file.seekable() and file.tell()):
                append(f"\ufeff{self._format.header}")  # Excel needs the mark to read UTF-8.
            try:
                yield self
            finally:
                if not self._is_in_order and self.path.is_file():
                    # The rows are whole as they are.
                    with suppress(OSError, sqlite3.Error, ForeignOutput):
                        file.close()
                        self._sort(self.path)

    def _write(self, row: TableRow, outcome: dict[str, object]) -> None:
        self._note_order(row.place)
        kept = {self._kept[name]: value for name, value in row.kept.items()}
        hashed = {HASH: self._hash(row.raw)} if self.path else {}
        self._put(self._format.text({self._table.unit: row.place, **kept, **outcome, **hashed}))

    def _note_order(self, place: Place) -> None:
        rank = self._rank(place)
        self._is_in_order, self._last_rank = self._is_in_order and rank >= self._last_rank, rank

    def _rank(self, place: Place) -> str:
        return str(place) if self._table.unit == "file" else str(place).zfill(20)

    def _hash(self, raw: object) -> str:
        # The letter keeps a spreadsheet from making a number of it.
        return f"h{crc32(ascii(self._table.content(raw)).encode(), self._job):08x}"

    def _is_finished(self, place: Place, raw: object) -> bool:
        if not self._finished:
            return False
        key = _bytes(self._rank(self._format.place(place)))
        saved = self._finished.execute("SELECT value FROM rows WHERE rank = ?", [key]).fetchone()
        if saved and saved[0] != self._hash(raw):
            raise self._changed(
                f"a result for {self._table.unit} {place}, but that row, the flow or the options"
            )
        return bool(saved)

    def _changed(self, what: str) -> Exception:
        return refusal(f"{self.path} has {what} have changed since. Undo that, or {_START_AGAIN}")

    def _resumed(self, path: Path, finished: sqlite3.Connection) -> Path:
        """Note the finished rows, and drop those that failed or were cut short."""
        if not path.is_file() or not path.stat().st_size:
            return path
        table = self._table
        try:
            with self._rewriting(path) as (old, new):
                for saved in old:
                    if not saved.failed:
                        self._note_order(saved.place)
                        finished.execute(_INSERT, (_bytes(self._rank(saved.place)), saved.hash))
                        new.write(saved.text.encode())
                [(count,)] = finished.execute("SELECT count(DISTINCT rank) FROM rows")
                self._finished, self.skipped = finished if count else None, count
                if count and table.size is not None:
                    self.skipped = sum(self._is_finished(*row) for row in table.raw_rows())
                # A row that has moved to a line with no result would run a second time.
                if self.skipped < count and table.unit != "file":
                    raise self._changed(
                        f"results for {table.unit}s that the input no longer has, so its rows"
                    )
        except ForeignOutput as sign:
            raise refusal(f"{path} is not this job's: {sign}. Name another --output") from None
        return path

    def _sort(self, path: Path) -> None:
        """Put the rows, which were written as they finished, in the input's order."""
        with self._rewriting(path) as (old, new), closing(_scratch_table()) as rows:
            rows.executemany(_INSERT, ((_bytes(self._rank(s.place)), s.text.encode()) for s in old))
            new.writelines(text for (text,) in rows.execute("SELECT value FROM rows ORDER BY rank"))

    @contextmanager
    def _rewriting(self, path: Path) -> Generator[tuple[Iterator[SavedRow], BinaryIO]]:
        """The file's rows, and what takes its place in one step if the block succeeds."""
        csv.field_size_limit(2**31 - 1)
        with (
            replacing(path, locked=True) as new,
            path.open(encoding="utf-8-sig", errors="replace", newline="") as old,
        ):
            if self._format.header:
                new.write(f"\ufeff{self._format.header}{self._format.end}".encode())
            yield self._format.saved(old), new


def _scratch_table() -> sqlite3.Connection:
    """Values by their rows' ranks, in a temporary file, so that memory doesn't grow with them."""
    database = sqlite3.connect("", check_same_thread=False)  # A pipe is read on another thread.
    database.executescript("CREATE TABLE rows (rank, value); CREATE INDEX ranks ON rows (rank)")
    return database


def _bytes(rank: str) -> bytes:
    return rank.encode(errors="surrogatepass")  # A file's name needn't be UTF-8.


@contextmanager
def _locked(path: Path) -> Generator[None]:
    """Two jobs with one output would each pay for every row."""
    if not path.parent.is_dir():
        raise refusal(f"there is no folder {path.parent} for --output")
    if path.exists() and not path.is_file():  # Such as a pipe.
        yield
        return
    lock = FileLock(path.resolve().with_name(f".{path.resolve().name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise refusal(f"another job is writing {path}: wait for it, or stop it") from None
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def _print(text: str) -> None:
    emit(safe_lines(text))
