"""Telling what `--input` holds, and opening it."""

import json
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import BinaryIO

import click

from agentic.cli.field_names import alternatives, matches, records_of
from agentic.cli.tables.delimited import DelimitedTable, find_header
from agentic.cli.tables.folders import FolderTable, takes_file
from agentic.cli.tables.json_rows import JsonTable
from agentic.cli.tables.line_rows import TextTable
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import LabelColumn, SingleInput, Table, refusal
from agentic.cli.tables.text_files import TextFile
from agentic.cli.values import FlowTypes
from agentic.contracts.fields import is_named_tuple
from agentic.contracts.graph import Many, Node, kinds
from agentic.errors import DecodeError

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv"}


@contextmanager
def opened_input(
    types: FlowTypes, options: TableOptions, label: LabelColumn | None
) -> Generator[Table | SingleInput]:
    """See `open_input`."""
    if options.lines and options.input_format not in (None, "jsonl"):
        raise click.UsageError("--lines means JSON Lines: leave it out, or --input-format")
    if label and matches([label.name], [options.whole_column or "", *options.renamed.values()]):
        raise click.UsageError(f"the column {label.name!r} is the label, so the flow can't have it")
    with ExitStack() as stack:
        given = _opened(stack, types, options, label)
        if isinstance(given, SingleInput) and (options.output or options.output_format):
            raise click.UsageError(
                "--output and --output-format are for a table, and the input is one value: "
                "redirect stdout, or add --lines"
            )
        yield given


def _opened(
    stack: ExitStack, types: FlowTypes, options: TableOptions, label: LabelColumn | None
) -> Table | SingleInput:
    form = "jsonl" if options.lines else options.input_format
    has_columns = bool(options.columns or options.keep or label)
    if options.source is None:
        if form or has_columns:
            what = "--lines" if options.lines else "a table"
            raise click.UsageError(f"{what} needs input: add --input FILE, or --input - for stdin")
        return SingleInput(types.no_input())
    path, node = Path(options.source), types.compiled.node
    if path.is_dir() or (form is None and path.is_file() and takes_file(node, path)):
        return FolderTable(path, types, options, label)
    file = _file(stack, options.source)
    form = form or _FORMATS.get(path.suffix.lower())
    if file.is_pipe and form not in ("jsonl", "text"):  # The others are read more than once.
        copy: BinaryIO = stack.enter_context(TemporaryFile())  # noqa: SIM115
        copyfileobj(file.binary, copy)
        copy.seek(0)
        file = TextFile(file.name, copy)
    if form is None and path.suffix.lower() == ".txt":
        form = _format_of_text(file, types, options, label)
    if form == "jsonl":
        is_by_suffix = not (options.lines or options.input_format or file.is_pipe)
        if is_by_suffix and not _may_take_array(node) and _start(file).startswith("["):
            with suppress(click.ClickException):  # The whole file may be one array.
                return JsonTable(file, types, options, label, is_array=True)
        return JsonTable(file, types, options, label, is_array=False)
    if form in ("csv", "tsv"):
        if header := find_header(file, types, options, label, "," if form == "csv" else "\t"):
            return DelimitedTable(file, header, types, options, label)
        no_rows = TextFile(file.name, BytesIO())
        return JsonTable(no_rows, types, options, label, is_array=False)
    if form == "text":
        if has_columns:
            raise click.UsageError("lines of text have no columns: use --input-format csv or tsv")
        return TextTable(file, types, options)
    return _json(file, types, options, label, has_columns)


def _file(stack: ExitStack, source: str) -> TextFile:
    if source == "-":
        return TextFile("<stdin>", sys.stdin.buffer)
    try:
        return TextFile(source, stack.enter_context(open(source, "rb")))
    except OSError as error:
        raise click.BadParameter(f"{source!r}: {error.strerror}", param_hint="'--input'") from None


def _format_of_text(
    file: TextFile, types: FlowTypes, options: TableOptions, label: LabelColumn | None
) -> str:
    """A `.txt` file may hold JSON, or a spreadsheet's "tab-delimited text"."""
    lines = (line.strip() for line in file.pieces() if line.strip())
    first, is_alone = next(lines, ""), next(lines, None) is None
    node = types.compiled.node
    with suppress(ValueError, RecursionError):
        try:
            json.loads(first)
        except json.JSONDecodeError as error:
            if first.startswith(("{", "[")) and error.pos == len(first):  # It may go on below.
                json.load(file.rewind())
                return "json"
            raise
        if is_alone:
            if not first.startswith(("{", "[", '"')):
                types.load(first.encode())  # For a flow that takes text, `42` is a line of it.
            return "json"
        if first.startswith("{") and (records_of(node) or options.columns):
            return "jsonl"
    if options.columns or options.keep or label:
        return "tsv"
    header = find_header(file, types, options, label, "\t") if records_of(node) else None
    return "tsv" if header and header.known else "text"


def _json(
    file: TextFile,
    types: FlowTypes,
    options: TableOptions,
    label: LabelColumn | None,
    has_columns: bool,
) -> Table | SingleInput:
    node = types.compiled.node
    if not _start(file).startswith("["):
        if has_columns:
            raise refusal(
                f"{file.name} is no JSON array, so it has no rows to take columns from. "
                "If it is a table, add --input-format csv, tsv or jsonl"
            )
        return SingleInput(types.read(file.rewind(), file.name))
    if has_columns or not _may_take_array(node):
        return JsonTable(file, types, options, label, is_array=True)
    try:
        return SingleInput(types.read(file.rewind(), file.name))
    except DecodeError:
        # A list with one bad item is a bad list, and no table of lists.
        fit = all if any(isinstance(each, Many) for each in alternatives(node)) else any
        with suppress(click.ClickException):
            table = JsonTable(file, types, options, label, is_array=True)
            if table.size and fit(row.error is None for row in table):
                return table
        raise


def _may_take_array(node: Node) -> bool:
    return "array" in kinds(node) or any(is_named_tuple(each.cls) for each in records_of(node))


def _start(file: TextFile) -> str:
    return next((text for piece in file.pieces(1024) if (text := piece.lstrip())), "")
