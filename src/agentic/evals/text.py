"""A report for a terminal."""

from collections.abc import Iterator

from agentic._text import counted
from agentic.evals.findings import (
    ReportData,
    expected_text,
    failures_of,
    mean_score,
    mistakes_of,
    output_text,
    place_text,
    spend_text,
)
from agentic.evals.snapshots import as_text, clipped, contrasted

MOST_LISTED = 5
WIDTH = 88


def report_text(report: ReportData[object]) -> str:
    """The figures, and then the first few of each list."""
    sections = _figures(report), _failures(report), _mistakes(report), _worst(report)
    return "\n\n".join(filter(None, map("\n".join, sections)))


def heading(title: str, total: int, most: int = MOST_LISTED) -> str:
    """`title`, saying so if the list under it is cut short."""
    return f"{title} ({most} of {total:,})" if total > most else title


def _figures(report: ReportData[object]) -> Iterator[str]:
    if report.name:
        yield f"Flow         {clipped(report.name, WIDTH)}"
    yield f"Score        {report.score}"
    times = f", each run {report.repeat} times" if report.repeat > 1 else ""
    yield f"Examples     {report.examples:,}{times}"
    scored = ", scored 0" if report.failed else ""
    yield f"Failed       {report.failed:,} of {counted(len(report.rows), 'row')}{scored}"
    if report.spend.calls:
        yield f"Spent        {spend_text(report.spend)}"
    for model, spend in report.by_model.items() if len(report.by_model) > 1 else ():
        yield f"               {clipped(model, 40)}: {spend_text(spend)}"
    if calibration := report.calibration:
        auc = "" if calibration.auc is None else f", AUC {calibration.auc:.3f}"
        yield f"Calibration  error {calibration.error:.3f}, Brier {calibration.brier:.3f}{auc}"


def _failures(report: ReportData[object]) -> Iterator[str]:
    if kinds := failures_of(report):
        yield heading("Failures", len(kinds))
    for rows in kinds[:MOST_LISTED]:
        first = rows[0]
        error = clipped(str(first.shown.output), 2 * WIDTH)
        yield f"{len(rows):>6,}  first at {place_text(first)}: {error}"


def _mistakes(report: ReportData[object]) -> Iterator[str]:
    if mistakes := mistakes_of(report):
        yield heading("Confusions", len(mistakes))
    for want, got, rows in mistakes[:MOST_LISTED]:
        yield f"{rows:>6,}  expected {clipped(want, 50)}, got {clipped(got, 50)}"


def _worst(report: ReportData[object]) -> Iterator[str]:
    if report.worst:
        yield heading("Worst examples", len(report.worst))
    for row in report.worst[:MOST_LISTED]:
        want, got = contrasted(expected_text(row), output_text(row), WIDTH)
        yield f"  {place_text(row)}, score {mean_score(report, row):.3g}"
        yield f"    input     {clipped(as_text(row.shown.input), WIDTH)}"
        yield f"    expected  {want}"
        yield f"    got       {got}"
