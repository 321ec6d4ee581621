"""A job's results as JSON Lines or CSV, written and read back."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from agentic.cli.console import json_text
from agentic.cli.field_names import folded
from agentic.cli.tables.formulas import guard_cell, guard_name, guard_row
from agentic.cli.tables.text_files import noting
from agentic.contracts.compiler.compiling import compile_type
from agentic.contracts.fields import layout_of
from agentic.contracts.graph import Fixed, Node, OneOf, Record, bare
from agentic.errors import ContractError

HASH = "input_hash"
OWN_COLUMNS = ("output", "error", "error_class", HASH)


class SavedRow(NamedTuple):
    """A whole row of an earlier run's output."""

    text: str
    place: str
    hash: str
    failed: bool


class ForeignOutput(Exception):
    """A file is not this job's output. The message says what gave it away."""


class JsonLinesFormat:
    """An object on each line."""

    header = ""
    end = "\n"

    def __init__(self, unit: str) -> None:
        self._unit = unit

    def text(self, row: Mapping[str, object]) -> str:
        return json_text(row)

    def place(self, place: object) -> str:
        return str(place)

    def saved(self, lines: Iterable[str]) -> Iterator[SavedRow]:
        start = json_text({self._unit: 0}).removesuffix("0}")
        for number, line in enumerate(lines, 1):
            try:
                row = json.loads(line)
                text = line.rstrip() + self.end
                yield SavedRow(text, str(row[self._unit]), row[HASH], "error" in row)
            except (ValueError, LookupError, TypeError) as error:
                is_cut = isinstance(error, ValueError) and not line.endswith("\n")
                if line.strip() and not (is_cut and start.startswith(line[: len(start)])):
                    raise ForeignOutput(f"its line {number} is no result of --output") from None


class CsvFormat:
    """A column for each field of the result, whichever row comes first."""

    end = "\r\n"

    def __init__(self, unit: str, kept: list[str], gives: object, *, hashed: bool) -> None:
        self._before = [unit, *kept]
        self._after = ["error", "error_class", *([HASH] if hashed else [])]
        self._paths: list[tuple[str, ...]] = [()]
        with suppress(ContractError):
            if gives is not None:
                self._paths = _paths(compile_type(gives, wire=False).node, ())
        self._inner = {path[:n] for path in self._paths for n in range(len(path))}
        taken = set(map(folded, [*self._before, *self._after, HASH]))
        names = [".".join(path) or "output" for path in self._paths]
        names = [
            f"output.{name}" if folded(name) in taken or name[0].isdigit() else name
            for name in names
        ]
        self._names = [guard_name(name) for name in (*self._before, *names, *self._after)]
        self.header: str = ",".join(n if n.isidentifier() else _cell(n) for n in self._names)

    def text(self, row: Mapping[str, object]) -> str:
        output: dict[tuple[str, ...], object] = {}
        if not self._spread(row.get("output"), (), output):
            output = {self._paths[0]: row["output"]}  # It isn't of its declared type.
        cells = [*map(row.get, self._before), *map(output.get, self._paths)]
        if isinstance(cells[0], str):  # A file's name, by which its row is found again.
            cells[0] = self.place(cells[0])
        return guard_row(",".join(map(_cell, [*cells, *map(row.get, self._after)])))

    def place(self, place: object) -> str:
        return guard_name(str(place))

    def saved(self, lines: Iterable[str]) -> Iterator[SavedRow]:
        read: list[str] = []
        reader = csv.reader(noting(lines, read))
        for number, cells in enumerate(reader):
            text = "".join(read)
            read.clear()
            if not number:
                if cells != self._names and not self.header.startswith(text):
                    raise ForeignOutput(f"its header is not {self.header}")
            elif len(cells) == len(self._names) and re.fullmatch("h[0-9a-f]{8}", cells[-1]):
                if text.count('"') % 2 == 0:  # Or else only its last quote was lost.
                    yield SavedRow(text.rstrip() + self.end, cells[0], cells[-1], bool(cells[-2]))
            elif any(cells) and next(reader, None) is not None:  # The last row may be cut short.
                raise ForeignOutput(f"its row {number + 1} is no result of --output")

    def _spread(
        self, data: Any, path: tuple[str, ...], cells: dict[tuple[str, ...], object]
    ) -> bool:
        """Put each part of `data` in its column. Says whether all of them have one."""
        if path in self._inner and data.__class__ in (dict, list) and data != []:
            parts: dict[tuple[str, ...], object] = {}
            keyed = data.items() if data.__class__ is dict else enumerate(data)
            if all(self._spread(part, (*path, str(key)), parts) for key, part in keyed):
                cells |= parts
                return True
        cells[path] = data
        return data is None or path in self._paths


def _paths(node: Node, within: tuple[Record, ...]) -> list[tuple[str, ...]]:
    """The columns of a tuple, a record or a union of records. Anything else is one cell."""
    node = bare(node)
    if isinstance(node, Fixed) and node.items:
        items = enumerate(node.items)
        return [(str(at), *path) for at, item in items for path in _paths(item, within)]
    members = [bare(member.node) for member in node.members] if isinstance(node, OneOf) else [node]
    records = [each for each in members if isinstance(each, Record) and each not in within]
    if len(records) < len(members) or len(within) > 3:
        return [()]
    paths = [(node.key,)] if isinstance(node, OneOf) and node.key else list[tuple[str, ...]]()
    for record in records:
        layout = layout_of(record.cls)
        if layout.rewritten or record.extra == "allow":
            return [()]
        fields = {field.name: field for field in record.fields.values()}
        for name, spec in layout.specs.items():
            if spec.excluded:
                continue
            field = fields.get(name)
            is_plain = field and name not in layout.serialized
            inner = _paths(field.node, (*within, record)) if field and is_plain else [()]
            paths += [(field.key if field else spec.key, *path) for path in inner]
    return list(dict.fromkeys(paths)) or [()]


def _cell(value: object) -> str:
    if value is None or isinstance(value, int | float):
        return "" if value is None else str(value).lower()
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # All text is quoted, so a spreadsheet that splits at both `,` and `;` keeps it whole.
    return '"' + guard_cell(text).replace('"', '""') + '"'
