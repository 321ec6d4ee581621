"""JSON Lines, and the items of a JSON array."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from agentic.cli.field_names import folded, matches, records_of
from agentic.cli.tables.columns import LabelReader, field_named, fields_of, sole_field
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import LabelColumn, Table, listed, refusal, tell
from agentic.cli.tables.text_files import SAVE_AS_UTF8, UNDECODED, TextFile, bytes_of
from agentic.cli.unknown_fields import unknown_fields
from agentic.cli.values import FlowTypes, text_of
from agentic.contracts.decoding import parse
from agentic.contracts.graph import kinds
from agentic.errors import DecodeError

_PIECE = 1 << 16
_LONGEST_ITEM = 200_000_000  # Characters. A broken item would be read to the end of the file.
_SPACE = re.compile(r"[ \t\n]*")
_MOST_NAMED = 100


class JsonTable(Table):
    """Each row is a JSON value, whose keys are its columns."""

    def __init__(
        self,
        file: TextFile,
        types: FlowTypes,
        options: TableOptions,
        label: LabelColumn | None,
        *,
        is_array: bool,
    ) -> None:
        self._file, self._types, self._options = file, types, options
        self.unit: str = "item" if is_array else "line"
        self.kept: tuple[str, ...] = options.keep
        self._label = label and (label.name, LabelReader(label, options))
        node = types.compiled.node
        top = [field for field in fields_of(node) if len(field.path) == 1]
        self._spellings = tuple(frozenset(map(folded, field.spellings)) for field in top)
        self._fields = frozenset[str]().union(*self._spellings)
        self._renamed = {field_named(f, top).path[0]: n for f, n in options.renamed.items()}
        self._takes_objects = "object" in kinds(node)
        self._sole = sole_field(node)
        self._takes_records = bool(records_of(node))
        self._seen = {field.path[0] for field in top}
        self._names = [*options.keep, *options.renamed.values()]
        self._names += filter(None, [options.whole_column, label and label.name])
        if not file.is_pipe:
            self._survey()

    def raw_rows(self) -> Iterator[tuple[int, str]]:
        if self.unit == "item":
            return enumerate(_items(self._file), 1)
        lines = enumerate(self._file.pieces(), 1)
        return ((number, text) for number, line in lines if (text := line.strip(" \t\n\v\f")))

    def read(self, raw: str, kept: dict[str, object]) -> tuple[object, object]:
        text = text_of(bytes_of(raw))
        data: Any = parse(self._types.compiled, text)
        label = None
        if self._names:
            data, label = self._chosen(data, kept)
            text = json.dumps(data)
        if data.__class__ is dict and not self._takes_objects and not self._options.whole_column:
            raise DecodeError(
                f"the flow takes one {self._types.reader.name}, and this row has the keys "
                f"{listed(data)}. Choose one with --column NAME"
            )
        keys = tuple(data) if self._takes_records and data.__class__ is dict else ()
        value, text = self._types.accept(data, text, _other_columns(keys, self._spellings))
        if not self._seen.issuperset(keys):
            self._name_once(list(unknown_fields(self._types.reader, text, value)), keys)
        return value, label

    def _chosen(self, row: Any, kept: dict[str, object]) -> tuple[Any, object]:
        """A row's input and label, without the keys that aren't for the flow."""
        if row.__class__ is not dict:
            raise DecodeError(f"this row is no object, so it has no key {listed(self._names[:1])}")
        keys = {name: _key(name, row) for name in self._options.keep}
        kept.update((name, row.get(key)) for name, key in keys.items())
        label = self._label and self._label[1](row.pop(_key(self._label[0], row, needed=True)))
        if (column := self._options.whole_column) is not None:
            whole = _key(column, row, needed=True)
            self._name_once([key for key in row if key != whole and key not in keys.values()], row)
            if self._sole and row[whole].__class__ is not dict:
                return {self._sole.path[0]: row[whole]}, label
            return row[whole], label
        if not self._takes_objects and len(others := row.keys() - keys.values()) == 1:
            return row[others.pop()], label
        renamed = {field: _key(name, row) for field, name in self._renamed.items()}
        filled = {field: row[key] for field, key in renamed.items() if key in row}
        for key in {*keys.values(), *renamed.values()}:
            if folded(key or "") not in self._fields or key in renamed.values():
                row.pop(key, None)
        return row | filled, label

    def _name_once(self, ignored: list[str], keys: Iterable[str]) -> None:
        if len(self._seen) < len(self._fields) + _MOST_NAMED:
            if new := [key for key in ignored if key not in self._seen]:
                tell(f"Ignoring the keys {listed(new)}. To pass one through, add --keep NAME.")
            self._seen.update(ignored, keys)

    def _survey(self) -> None:
        missing, size = list(self._names), 0
        for _, text in self.raw_rows():
            size += 1
            if missing:
                with suppress(ValueError, RecursionError):
                    row: Any = json.loads(text)
                    keys = row if row.__class__ is dict else ()
                    missing = [name for name in missing if not matches([name], keys)]
        self.size: int | None = size
        if size and missing:
            raise refusal(f"no row of {self._file.name} has the key {listed(missing)}")


@lru_cache(256)
def _other_columns(keys: tuple[str, ...], fields: tuple[frozenset[str], ...]) -> frozenset[str]:
    """The `keys` that name no field, and don't look like a slip for one that the row lacks."""
    given = set(map(folded, keys))
    lacking = [name for spellings in fields if spellings.isdisjoint(given) for name in spellings]
    others = (key for key in keys if not any(folded(key) in spellings for spellings in fields))
    return frozenset(key for key in others if not get_close_matches(folded(key), lacking))


def _key(name: str, row: dict[str, object], *, needed: bool = False) -> str | None:
    found = [name] if name in row else matches([name], row)
    if len(found) > 1:
        raise DecodeError(f"this row has a key twice, as {listed(found)}: remove one")
    if needed and not found:
        raise DecodeError(f"this row has no key {listed([name])}")
    return next(iter(found), None)


def _items(file: TextFile) -> Iterator[str]:
    """The text of each item of the array that `file` starts with."""
    pieces, skim = file.pieces(_PIECE), json.JSONDecoder(parse_int=str).raw_decode
    text, at, count, expected = "", 0, 0, "["

    def read_more() -> bool:
        """Double what is left, so that a long item is not parsed over and over."""
        nonlocal text, at
        more = "".join(next(pieces, "") for _ in range(1 + (len(text) - at) // _PIECE))
        text, at = text[at:] + more, 0
        return bool(more)

    def broken(why: str) -> Exception:
        return refusal(f"{file.name} is not valid JSON, at item {count + 1} of its array: {why}")

    while True:
        if space := _SPACE.match(text, at):
            at = space.end()
        if at == len(text):
            if read_more():
                continue
            if expected:
                raise broken("the file ends before the array does")
            return
        if not expected:
            raise refusal(f"{file.name} goes on after its array. For JSON Lines, add --lines")
        if text[at] == "]" and (expected == "," or not count):
            at, expected = at + 1, ""
        elif expected != "item":
            if text[at] != expected:
                raise broken(f"expected {expected!r}")
            at, expected = at + 1, "item"
        else:
            try:
                end = skim(text, at)[1]
            except (json.JSONDecodeError, RecursionError) as error:
                if len(text) - at < _LONGEST_ITEM and read_more():
                    continue
                raise broken(getattr(error, "msg", "it is nested too deeply")) from None
            if len(text) - end < 3:  # A number may go on in the next piece, after `.` or `e+`.
                end -= at
                if read_more():
                    continue
            if not (item := text[at:end]).isascii() and UNDECODED.search(item):
                raise refusal(f"{file.name} is not in UTF-8, at item {count + 1}: {SAVE_AS_UTF8}")
            yield item
            at, count, expected = end, count + 1, ","
