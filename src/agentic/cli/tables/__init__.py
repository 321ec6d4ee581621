"""Tables in and out: the rows of a job, and the file that their results go to.

    @table_options
    def run(tables: TableOptions) -> None:
        with open_input(types, tables) as given:
            if isinstance(given, SingleInput):
                ...  # run once, on `given.value`
            else:
                with open_results(given, types, tables, target) as results:
                    for row in results.pending():  # of `given.size - results.skipped`
                        ...  # run on `row.input`, unless there is a `row.error`
                        results.write(row, output)  # or `results.write_error(row, error)`

Whatever is wrong with a file as a whole is a `ClickException` on opening it. Importing this
package loads click and nothing else, so that `--help` is instant.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from agentic.cli.tables.options import TableOptions, input_options, table_options
from agentic.cli.tables.table import LabelColumn, SingleInput, Table, TableRow

if TYPE_CHECKING:
    from agentic.cli.tables.results import ResultWriter
    from agentic.cli.values import FlowTypes

__all__ = [
    "LabelColumn",
    "SingleInput",
    "Table",
    "TableOptions",
    "TableRow",
    "input_options",
    "open_input",
    "open_results",
    "table_options",
]


def open_input(
    types: FlowTypes, options: TableOptions, label: LabelColumn | None = None
) -> AbstractContextManager[Table | SingleInput]:
    """What `--input` holds. With a `label`, it is always a table."""
    from agentic.cli.tables.inputs import opened_input

    return opened_input(types, options, label)


def open_results(
    table: Table, types: FlowTypes, options: TableOptions, target: str
) -> AbstractContextManager[ResultWriter]:
    """Where the results go: stdout, or `--output`, which keeps its finished rows."""
    from agentic.cli.tables.results import ResultWriter

    return ResultWriter(table, types, options, target).opened()
