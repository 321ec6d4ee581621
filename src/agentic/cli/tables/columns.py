"""Which column fills which field, and a row's input from its cells."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from agentic.cli.field_names import alternatives, folded, matches, records_of, spellings_of
from agentic.cli.tables.cells import ABSENT, CellReader
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import LabelColumn, listed, refusal, tell
from agentic.cli.values import FlowTypes
from agentic.contracts import plain_of
from agentic.contracts.compiler.compiling import compile_type
from agentic.contracts.faults import InvalidValue
from agentic.contracts.graph import (
    Anything,
    Entries,
    Many,
    Member,
    Node,
    OneOf,
    Record,
    bare,
    kinds,
    name_of,
)
from agentic.errors import DecodeError


class InputField(NamedTuple):
    """A field of the input, or of a record in it, that a column can fill."""

    path: tuple[str, ...]
    spellings: list[str]
    node: Node
    optional: bool


class _Source(NamedTuple):
    column: int
    path: tuple[str, ...]
    convert: CellReader


class LabelReader:
    """Converts a table's labels."""

    def __init__(self, label: LabelColumn, options: TableOptions) -> None:
        form: Any = label.form
        self._name, self._plain = label.name, plain_of(form)
        self.cells: CellReader = CellReader(compile_type(form, wire=False).node, options)

    def __call__(self, given: object) -> object:
        try:
            data = self.cells(given) if isinstance(given, str) else given
            if data is ABSENT or data == "":
                raise DecodeError("it is empty")
            return self._plain.accept(data)
        except (InvalidValue, DecodeError) as error:
            raise DecodeError(f"the label {listed([self._name])}: {error}") from None


class ColumnMap:
    """A header, matched to the input's type."""

    def __init__(
        self,
        file: str,
        header: Sequence[str],
        types: FlowTypes,
        options: TableOptions,
        label: LabelColumn | None,
    ) -> None:
        self._file, self._header, self._reader = file, list(header), types.reader
        self._cells = partial(CellReader, options=options)
        self._label = label and (self._named(label.name), LabelReader(label, options))
        self._withheld = [self._label[0]] if self._label else []
        self.kept: dict[str, int] = {header[at]: at for at in map(self._named, options.keep)}
        self._sources = self._matched(types, options)
        self.used: set[int] = {*self._withheld, *self.kept.values()}
        self.used |= {source.column for source in self._sources}

    def surveyed(self) -> list[tuple[int, CellReader]]:
        """The columns that hold numbers or dates."""
        readers = [(source.column, source.convert) for source in self._sources]
        readers += [(self._label[0], self._label[1].cells)] if self._label else []
        return [(column, reader) for column, reader in readers if reader.has_notation]

    def read(self, cells: Sequence[str]) -> tuple[object, object]:
        """The input and the label of a row that has a cell for each column."""
        data: Any = {}
        for column, path, convert in self._sources:
            try:
                value = convert(cells[column])
            except InvalidValue as invalid:
                raise DecodeError(invalid.under(*path).at()) from None
            if not path:
                if value is ABSENT:
                    raise DecodeError(f"the cell under {listed([self._header[column]])} is empty")
                data = value
            elif value is not ABSENT:
                _put(data, path, value)
        for key in self._groups:  # A nested record whose cells are all empty isn't there.
            if not any(cells[each.column].strip() for each in self._sources if each.path[0] == key):
                data.pop(key, None)
                data |= self._groups[key]
        label = self._label and self._label[1](cells[self._label[0]])
        return self._reader.accept(data), label

    def _matched(self, types: FlowTypes, options: TableOptions) -> list[_Source]:
        node, is_declared = types.compiled.node, types.takes is not None
        self._groups: dict[str, dict[str, None]] = {}
        taken = {*self._withheld, *self.kept.values()}
        spare = [at for at, name in enumerate(self._header) if name and at not in taken]
        if options.whole_column is not None:
            column = self._named(options.whole_column)
            if records_of(node) and (field := sole_field(node)):
                return [_Source(column, field.path, self._cells(field.node))]
            return [_Source(column, (), self._cells(node))]
        if records_of(node) or options.renamed:
            return self._by_field(node, options, spare)
        names = [self._header[at] for at in spare]
        if not names:
            raise refusal(
                f"no column is left for the flow, as {self._has()}. "
                "Name its input with --column NAME, which may be kept as well"
            )
        match alternatives(node):
            case [Entries(value=values)] | [Anything() as values] if is_declared or len(names) > 1:
                if not is_declared:
                    tell(
                        f"The flow declares no input type, so it gets the columns {listed(names)}. "
                        "For one of them alone, add --column NAME."
                    )
                return [_Source(self._named(n), (n,), self._cells(values)) for n in names]
            case [Many(item=item)] if records_of(item):
                raise refusal(
                    f"the flow takes a whole {self._reader.name}, and a table runs a flow on each "
                    f"row: name a flow that takes one {name_of(item)}"
                )
            case _ if len(names) == 1:
                hint = " If that is no header, add --input-format text." * (len(self._header) == 1)
                tell(f"Reading the column {listed(names)} as the input.{hint}")
                return [_Source(spare[0], (), self._cells(node))]
            case _:
                raise refusal(
                    f"the flow takes one {self._reader.name}, and {self._has()}. "
                    "Choose one with --column NAME"
                )

    def _by_field(self, node: Node, options: TableOptions, spare: list[int]) -> list[_Source]:
        fields = list(fields_of(node))
        found = {field_named(f, fields).path: self._named(n) for f, n in options.renamed.items()}
        # A column with a field's very name is never another field's.
        for field in sorted(fields, key=lambda f: f.spellings[0] not in self._header):
            used = {*found.values(), *self._withheld}
            names = [name for at, name in enumerate(self._header) if name and at not in used]
            if field.path not in found and (close := matches(field.spellings, names)):
                found[field.path] = self._only(close)
        for path in [path for path in found if any(path[:n] in found for n in range(1, len(path)))]:
            del found[path]  # The whole record has a column.
        filled = {path[0] for path in found}
        top = [field for field in fields if len(field.path) == 1]
        missing = [f for f in top if not f.optional and f.path[0] not in filled]
        if (missing and len(records_of(node)) == 1) or not found:
            names = [field.path[0] for field in missing or top]
            raise refusal(
                f"{self._reader.name} needs a column for {listed(names)}, but {self._has()}. "
                f"Rename one, or add --column {next(iter(names), 'FIELD')}=NAME"
            )
        for field in top:
            may_lack = field.optional or "null" in kinds(field.node)
            if may_lack and field.path[0] in filled and field.path not in found:
                self._groups[field.path[0]] = {} if field.optional else {field.path[0]: None}
        sources = [
            _Source(found[f.path], f.path, self._cells(f.node, optional=f.optional))
            for f in fields
            if f.path in found
        ]
        if all(record.extra == "allow" for record in records_of(node)):
            others = [self._header[at] for at in spare if at not in found.values()]
            sources += [_Source(self._named(n), (n,), self._cells(Anything())) for n in others]
        return sources

    def _named(self, name: str) -> int:
        if close := matches([name], filter(None, self._header)):
            return self._only(close)
        hint = ". For several columns, repeat the option" * ("," in name)
        raise refusal(f"there is no column {listed([name])}: {self._has()}{hint}")

    def _only(self, names: list[str]) -> int:
        if len(names) > 1:
            raise refusal(f"{self._file} has a column twice, as {listed(names)}: rename one")
        return self._header.index(names[0])

    def _has(self) -> str:
        return f"the columns of {self._file} are {listed(filter(None, self._header))}"


def fields_of(node: Node, within: tuple[Record, ...] = ()) -> Iterator[InputField]:
    """The fields of every record that `node` may be, and then theirs, as `address.city`."""
    records = [record for record in records_of(node) if record not in within]
    union = bare(node)
    if records and isinstance(union, OneOf) and union.key and not union.own_key:
        yield InputField((union.key,), [union.key], Anything(), True)
    for key in dict.fromkeys(key for record in records for key in record.fields):
        owned = [(record, record.fields[key]) for record in records if key in record.fields]
        spellings = [name for record, field in owned for name in spellings_of(record, field)]
        inner = owned[0][1].node
        if len(owned) > 1:
            inner = OneOf([Member(field.node, {}) for _, field in owned])
        optional = len(owned) < len(records) or all(field.optional for _, field in owned)
        yield InputField((key,), spellings, inner, optional)
        for part in fields_of(inner, (*within, *records)) if len(within) < 3 else ():
            names = [
                f"{outer}.{name}" for outer in dict.fromkeys(spellings) for name in part.spellings
            ]
            yield part._replace(path=(key, *part.path), spellings=names)


def field_named(name: str, fields: list[InputField]) -> InputField:
    """The field that `--column FIELD=NAME` means."""
    for field in sorted(fields, key=lambda field: name not in field.spellings):
        if matches(field.spellings, [name]):
            return field
    if not fields:
        raise refusal("the flow's input has no fields: write --column NAME")
    known = listed(field.spellings[0] for field in fields)
    raise refusal(f"the flow's input has no field {listed([name])}. It has {known}")


def sole_field(node: Node) -> InputField | None:
    """The field that a lone value would fill: a record's only one, or its only required one."""
    top = [field for field in fields_of(node) if len(field.path) == 1]
    required = [field for field in top if not field.optional] or top
    return required[0] if len(required) == 1 else None


def wanted_names(types: FlowTypes, options: TableOptions, label: LabelColumn | None) -> set[str]:
    """The folded names by which a header can be known."""
    names = [*options.keep, *options.renamed.values(), *([label.name] if label else [])]
    if options.whole_column is None:
        names += [name for field in fields_of(types.compiled.node) for name in field.spellings]
    return set(map(folded, [*names, options.whole_column or ""])) - {""}


def _put(data: dict[str, Any], path: tuple[str, ...], value: object) -> None:
    for key in path[:-1]:
        data = data.setdefault(key, {})
    data[path[-1]] = value
