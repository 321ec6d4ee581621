"""The options that say how a table is read, and where its results go."""

from typing import NamedTuple

import click

from agentic.cli.options import Command, grouped


class TableOptions(NamedTuple):
    """What the command line says of the input and the output."""

    source: str | None = None
    input_format: str | None = None
    lines: bool = False
    columns: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    ignore_unknown: bool = False
    decimal: str | None = None
    dates: str | None = None
    output: str | None = None
    output_format: str | None = None

    @property
    def whole_column(self) -> str | None:
        """The column that is the whole input."""
        if len(self.columns) > 1 and not all("=" in column for column in self.columns):
            raise click.UsageError(
                "--column NAME is the whole input, so it stands alone. "
                "For several columns, write each as --column FIELD=NAME"
            )
        return next((column for column in self.columns if "=" not in column), None)

    @property
    def renamed(self) -> dict[str, str]:
        """The column of each field that has been given one."""
        pairs = (column.partition("=") for column in self.columns)
        return {field: name for field, equals, name in pairs if equals}


_INPUT = (
    click.option(
        "--input",
        "source",
        type=click.Path(allow_dash=True),
        metavar="FILE|FOLDER|-",
        help="JSON, JSON Lines, CSV, TSV, lines of text or a folder of documents; - is stdin. "
        "Without it, the flow gets None.",
    ),
    click.option(
        "--input-format",
        type=click.Choice(["json", "jsonl", "csv", "tsv", "text"]),
        help="What the input holds.  [default: by its suffix, or json]",
    ),
    click.option("--lines", is_flag=True, help="The same as --input-format jsonl."),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="[FIELD=]NAME",
        help="The column that is the whole input, or that fills a field of another name.",
    ),
    click.option(
        "--ignore-unknown",
        is_flag=True,
        help="Drop every field of JSON input that its type doesn't have, even a misspelt one.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The table's decimal mark, where 1,234 could be read either way.",
    ),
    click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="The order of day, month and year, where 03/04/2026 could be read either way.",
    ),
    click.option(
        "--keep",
        multiple=True,
        metavar="NAME",
        help="A column to copy to the output, such as an id. Repeat it for more.",
    ),
)
_OUTPUT = (
    click.option(
        "--output",
        type=click.Path(dir_okay=False, allow_dash=True),
        help="The file for a table's results. Rows that it already has are not run again.",
    ),
    click.option(
        "--output-format",
        type=click.Choice(["jsonl", "csv"]),
        help="How to write a table's results.  [default: csv for a .csv file, or jsonl]",
    ),
)


def input_options(command: Command) -> Command:
    """Add the options for reading. `command` gets them together as `tables: TableOptions`."""
    return grouped(command, "tables", TableOptions, _INPUT)


def table_options(command: Command) -> Command:
    """Add the options for reading and writing, as `input_options` does."""
    return grouped(command, "tables", TableOptions, (*_INPUT, *_OUTPUT))
