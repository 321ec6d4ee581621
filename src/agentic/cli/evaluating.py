"""`eval`."""

from pathlib import Path
from typing import Any

import click

from agentic.cli.eval_options import EvalOptions
from agentic.cli.options import (
    JobOptions,
    RuntimeOptions,
    job_options,
    runtime_options,
    takes_option,
)
from agentic.cli.tables import TableOptions, input_options

_FILE = click.Path(dir_okay=False, path_type=Path)
_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command("eval")
@click.argument("target")
@click.option(
    "--label",
    required=True,
    metavar="NAME",
    help="The column with the right answers. The flow never gets it.",
)
@click.option(
    "--label-type",
    metavar="TYPE",
    help="Its type, written as for --takes.  [default: what --score takes, or the flow gives]",
)
@click.option(
    "--score",
    metavar="TARGET",
    help="A function or a flow from the output and the label to a number from 0 to 1.  "
    "[default: equality]",
)
@click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each row N times."
)
@click.option(
    "--act",
    "acts",
    multiple=True,
    metavar="NAME",
    help="An act that may run for real. Repeat it for more.",
)
@click.option("--save", type=_FILE, help="Write the report as JSON, for --against.")
@click.option("--html", type=_FILE, help="Write the report, and any comparison, as one page.")
@click.option(
    "--against", type=_FILE, help="Compare with a saved report, and fail if the flow is worse."
)
@click.option(
    "--precision",
    type=_SHARE,
    metavar="SHARE",
    help="Certify a threshold with at least this precision, such as 0.95, or else fail.",
)
@click.option(
    "--confidence", type=_SHARE, metavar="SHARE", help="How sure that must be.  [default: 0.9]"
)
@click.option(
    "--of",
    type=click.Choice(["yes", "chosen"]),
    help="The probability that the threshold is on.  [default: yes, or chosen for a choice]",
)
@input_options
@takes_option
@job_options
@runtime_options
def evaluate(
    target: str,
    tables: TableOptions,
    takes: str | None,
    job: JobOptions,
    options: RuntimeOptions,
    **given: Any,  # Click has parsed each value for its option.
) -> None:
    """Score a flow on a labelled table."""
    wanted = EvalOptions(**given)
    if wanted.precision is None and (wanted.confidence or wanted.of):
        raise click.UsageError("--confidence and --of are for a threshold: add --precision")
    named = (Path(path) for path in (tables.source, options.store, wanted.html) if path)
    files = [path.resolve() for path in named]
    reports = {path.resolve() for path in (wanted.save, wanted.against) if path}
    if len({*files, *reports}) < len(files) + len(reports):
        raise click.UsageError("only --save and --against may name the same file")

    from agentic.cli.table_evaluation import evaluate_table

    evaluate_table(target, tables, takes, job, options, wanted)
