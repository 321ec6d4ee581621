"""Lines of text, each of which is an input."""

from collections.abc import Iterator

from agentic.cli.field_names import records_of
from agentic.cli.tables.cells import CellReader
from agentic.cli.tables.columns import sole_field
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import Table, refusal
from agentic.cli.tables.text_files import TextFile, bytes_of
from agentic.cli.values import FlowTypes, text_of
from agentic.contracts.faults import InvalidValue
from agentic.errors import DecodeError


class TextTable(Table):
    """Each line is read as a cell would be."""

    def __init__(self, file: TextFile, types: FlowTypes, options: TableOptions) -> None:
        self._file, self._reader, node = file, types.reader, types.compiled.node
        self._field = field = sole_field(node)
        if field is None and records_of(node):
            raise refusal(
                f"{self._reader.name} has several fields, which a line of text can't fill: "
                f"give {file.name} a header that names them, and add --input-format csv"
            )
        self._convert = CellReader(field.node if field else node, options)
        if not file.is_pipe:
            size = 0
            for line, text in self.raw_rows():
                size += 1
                if self._convert.has_notation:
                    self._convert.survey(line, text)
            self.size: int | None = size
            self._convert.settle(file.name, "1")

    def raw_rows(self) -> Iterator[tuple[int, str]]:
        lines = enumerate(self._file.pieces() if self._file.is_pipe else self._file.lines(), 1)
        return ((number, line.rstrip()) for number, line in lines if line.strip())

    def read(self, raw: str, kept: dict[str, object]) -> tuple[object, object]:
        try:
            data = self._convert(text_of(bytes_of(raw)))
        except InvalidValue as invalid:
            raise DecodeError(invalid.at()) from None
        return self._reader.accept({self._field.path[0]: data} if self._field else data), None
