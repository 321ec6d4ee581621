"""Evaluating a flow on a labelled table."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeGuard, get_args, get_origin

import click

from agentic.cli.console import emit, explain
from agentic.cli.eval_options import EvalOptions
from agentic.cli.event_loop import run_async
from agentic.cli.options import JobOptions, RuntimeOptions
from agentic.cli.progress_bar import ProgressBar, choose_bar
from agentic.cli.running import cap_of, ready
from agentic.cli.tables import LabelColumn, Table, TableOptions, TableRow, open_input
from agentic.cli.tables.table import tell
from agentic.cli.targets import load, load_flow
from agentic.cli.totals import Totals
from agentic.cli.values import FlowTypes
from agentic.contracts import Left, plain_of
from agentic.errors import BudgetSpent, ConfigError
from agentic.evals import NoThreshold, Report, ScoredRow, compare, threshold
from agentic.evals.acts import refuse_acts
from agentic.evals.comparison import paired, shown_examples
from agentic.evals.evaluation import Evaluation
from agentic.evals.files import write_whole
from agentic.evals.scoring import label_type
from agentic.flow import Agentic, io_types
from agentic.flow.agentic import Erased
from agentic.flow.annotations import exact, parameter_type
from agentic.flow.example import Example
from agentic.questions import Choice, Score, YesNo

_MOST_UNREAD = 5


def evaluate_table(
    target: str,
    tables: TableOptions,
    takes: str | None,
    job: JobOptions,
    options: RuntimeOptions,
    wanted: EvalOptions,
) -> None:
    """Print the report, and do with it what is `wanted`. All that can be checked first is."""
    types = FlowTypes.of(load_flow(target), target, takes, ignores_unknown=tables.ignore_unknown)
    score: Any = load(wanted.score) if wanted.score else None  # `Evaluation` checks it.
    flows = [types.flow, *filter(_is_flow, [score])]
    try:
        refuse_acts(flows, wanted.acts)
    except ConfigError as error:
        error.add_note("Here, allow each with --act NAME.")
        raise
    if wanted.precision:
        _check_judges(types.gives, wanted)
    if wanted.against and not wanted.against.exists():
        raise click.ClickException(f"there is no file {wanted.against}: write it with --save")
    old = Report.load(wanted.against) if wanted.against else None
    label = LabelColumn(wanted.label, _label_type(types, target, score, wanted.label_type))
    with open_input(types, tables, label) as table:
        assert isinstance(table, Table)  # With a label, it always is.
        rows = _readable(table, job.trial, label)
    examples = [Example(row.input, row.label) for row in rows]
    evaluation = Evaluation(types.flow, examples, score, wanted.repeat, wanted.acts)
    if old:
        paired(shown_examples(old), evaluation.shown)
    for path in filter(None, (wanted.save, wanted.html)):
        _check_writable(path)

    async def run() -> None:
        report = await _evaluated(evaluation, flows, table.size, job, options)
        places = [", ".join(_place(table.unit, row)) for row in rows]
        placed = tuple(replace(row, place=places[row.example]) for row in report.rows)
        _conclude(replace(report, rows=placed), old, wanted)

    run_async(run())


def _is_flow(value: object) -> TypeGuard[Erased]:
    return isinstance(value, Agentic)


def _check_judges(gives: object, wanted: EvalOptions) -> None:
    kind = get_origin(gives) or gives
    if kind in (Choice, Score) and wanted.of == "yes":
        raise click.UsageError("--of yes is for a yes-or-no question")
    if kind not in (YesNo, Choice, Score, None, object, Any):
        raise click.UsageError(
            "--precision needs a flow that gives a `YesNo`, a `Choice` or a `Score`, such as "
            "`judge(question)`"
        )


def _check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():  # A pipe or a device.
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise click.ClickException(f"{path} can't be written: {error.strerror}") from None


def _label_type(types: FlowTypes, target: str, score: Any, named: str | None) -> object:
    if named is not None:
        try:
            return FlowTypes.of(types.flow, target, named).takes
        except click.UsageError as error:
            raise click.UsageError(error.message.replace("--takes", "--label-type")) from None
    if _is_flow(score):
        stated = (*get_args(io_types.input_type(score.node)), None, None)[1]
    else:
        stated = score and parameter_type(score, 1)
    if form := (stated is not object and exact(stated)) or label_type(types.gives):
        return form
    raise click.UsageError(
        "the flow doesn't declare what it gives, so name the labels' type, as in --label-type str"
    )


def _readable(table: Table, most: int | None, label: LabelColumn) -> list[TableRow]:
    """A row that can't be read is the table's fault, and must not count against the flow."""
    rows = list(islice(table, most))
    if errors := [f"{table.unit} {row.place}: {explain(row.error)}" for row in rows if row.error]:
        count = f"{len(errors):,} of {len(rows):,} {table.unit}s can't be read, so nothing was run:"
        lines = [count, *errors[:_MOST_UNREAD]]
        if len(errors) == len(rows):
            form: Any = label.form
            lines.append(
                f"Labels are read as {plain_of(form).name}. If they are something else, add "
                "--score, or name a flow that gives the same: for a gate, its `judge(question)`."
            )
        raise click.ClickException("\n".join(lines))
    return rows


def _place(unit: str, row: TableRow) -> list[str]:
    return [f"{unit} {row.place}", *(f"{name} {value}" for name, value in row.kept.items())]


async def _evaluated(
    evaluation: Evaluation,
    flows: Sequence[Erased],
    size: int | None,
    job: JobOptions,
    options: RuntimeOptions,
) -> Report[Any]:
    has_bar, options = choose_bar(flows, options)
    totals = Totals(size, 0, job.trial)

    def count(rows: Sequence[ScoredRow[object]]) -> None:
        totals.done += 1
        totals.failed += any(isinstance(row.result, Left) for row in rows)

    async with ready(flows[0], options) as runtime:
        try:
            with ExitStack() as stack:
                if has_bar:
                    stack.enter_context(ProgressBar(totals.bar).shown())
                report = await evaluation.run(runtime, totals.ledger, cap_of(runtime, job), count)
        except BudgetSpent as error:
            error.add_note("There is no report. With --store FILE, no call is paid for twice.")
            raise
    if job.trial and totals.done > totals.failed:
        tell(totals.estimate(job.jobs))
    return report


def _conclude(report: Report[Any], old: Report[Any] | None, wanted: EvalOptions) -> None:
    emit(str(report))
    problems = ["every row failed"] if report.failed == len(report.rows) else []
    if comparison := old and compare(old, report):
        emit(f"\nAgainst {wanted.against}\n{comparison}")
        problems += [f"the flow is worse than {wanted.against}"] * (comparison.verdict == "worse")
    if wanted.precision and report.failed < len(report.rows):
        try:
            emit(_certified(report, wanted.precision, wanted))
        except (NoThreshold, ConfigError) as error:
            problems.append(str(error))
    # A failed run never becomes the baseline, or the same command would pass the next time.
    is_baseline = (
        wanted.save and wanted.against and wanted.save.resolve() == wanted.against.resolve()
    )
    if wanted.save and problems and is_baseline:
        tell(f"{wanted.save} is left as it was.")
    elif wanted.save:
        report.save(wanted.save)
    if wanted.html:
        write_whole(wanted.html, (comparison or report).to_html().encode())
    if problems:
        raise click.ClickException(", and ".join(problems))


def _certified(report: Report[Any], precision: float, wanted: EvalOptions) -> str:
    confidence = wanted.confidence or 0.9
    found = threshold(report, precision=precision, confidence=confidence, of=wanted.of)
    return (
        f"\nThreshold    {found.value}\n"  # In full, since a rounded one is not what was tested.
        f"Precision    at least {100 * precision:g}%, with {100 * confidence:g}% confidence\n"
        f"Accepts      {found.accepts:.1%} of the examples"
    )
