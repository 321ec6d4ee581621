"""A report as one HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from agentic._text import counted
from agentic.evals import findings, markup, plots
from agentic.evals.findings import ReportData, cost_text, place_text
from agentic.evals.judgements import forecasts_of
from agentic.evals.markup import LONGEST_CELL, MOST_ROWS, figure, section, tag
from agentic.evals.rows import example_scores
from agentic.evals.snapshots import as_text, clipped, contrasted
from agentic.evals.text import heading

_MOST_IN_MATRIX = 12


def report_page(report: ReportData[object]) -> str:
    """The whole page."""
    title = f"Evaluation of {clipped(report.name, 200)}" if report.name else "Evaluation"
    return markup.page(title, *report_sections(report))


def report_sections(report: ReportData[object]) -> Iterator[Element]:
    """All that is under the title."""
    figures = tag("dl", *_figures(report), class_="figures")
    yield tag("section", figures, plots.score_plot(report.score))
    yield from _failures(report)
    yield tag("div", *_plots(report), class_="plots")
    yield from _labels(report)
    yield from _worst(report)
    yield from _spend(report)


def _figures(report: ReportData[object]) -> Iterator[Element]:
    score, spend, failed = report.score, report.spend, report.failed
    yield figure("Score", f"{score.value:.3f}", f"95% interval {score.low:.3f} to {score.high:.3f}")
    times = "once" if report.repeat == 1 else f"{report.repeat} times"
    yield figure("Examples", f"{report.examples:,}", f"each run {times}")
    of_rows = f"of {counted(len(report.rows), 'row')}"
    yield figure("Failed", f"{failed:,}", of_rows, "bad" if failed else "")
    if spend.calls:
        calls, tokens = counted(spend.calls, "call"), counted(spend.usage.tokens, "token")
        replayed = f" ({spend.replayed:,} replayed)" if spend.replayed else ""
        cost = "unknown" if spend.cost is None else cost_text(spend.cost)
        yield figure("Cost", cost, f"{calls}{replayed}, {tokens}")


def _failures(report: ReportData[object]) -> Iterator[Element]:
    if kinds := findings.failures_of(report):
        rows = [(len(rows), place_text(rows[0]), str(rows[0].shown.output)) for rows in kinds]
        about = "These rows raised an error, and scored 0. The first of each kind is shown."
        yield section("Failures", about, *markup.table(("Rows", "First at", "Error"), rows))


def _plots(report: ReportData[object]) -> Iterator[Element]:
    if (forecasts := forecasts_of(report.rows)) and (calibration := report.calibration):
        of, true = (
            ("yes", "Share that were yes") if forecasts.of_yes else ("the choice", "Share right")
        )
        across = f"Probability of {of}"
        auc = "" if calibration.auc is None else f", AUC {calibration.auc:.3f}"
        about = (
            "Honest probabilities lie on the diagonal. Bars are 95% intervals. "
            f"Error {calibration.error:.3f}, Brier {calibration.brier:.3f}{auc}."
        )
        yield section("Calibration", about, plots.reliability_plot(calibration, across, true))
        reaching = "true yeses" if forecasts.of_yes else "rows"
        legend = (
            "At each threshold, the ",
            tag("b", f"share of {reaching} that reach it", class_="bad"),
            " (dashed) and ",
            tag("b", "precision of the rows that do", class_="good"),
            ". This is what was seen, and no promise.",
        )
        plot = plots.threshold_plot(forecasts, across)
        yield tag("section", tag("h2", "Thresholds"), tag("p", *legend), plot)
        plot = plots.histogram(forecasts.stated, across, "row")
        yield section("Probabilities", "How sure the judge was.", plot)
    scores = example_scores(report.rows, report.repeat)
    if not forecasts or any(0 < score < 1 for score in scores):
        about = "Each example's score" + (", over its repeats." if report.repeat > 1 else ".")
        yield section("Scores", about, plots.histogram(scores, "Score", "example"))
    labels = sorted({label for pair in report.confusions for label in pair})
    if 1 < len(labels) <= _MOST_IN_MATRIX:
        about = "Shaded by the share of each expected label."
        yield section("Confusions", about, tag("div", _matrix(report, labels), class_="scroll"))
    elif mistakes := findings.mistakes_of(report):
        rows = [(count, want, got) for want, got, count in mistakes]
        yield section(
            heading("Confusions", len(rows), MOST_ROWS),
            "The commonest first.",
            *markup.table(("Rows", "Expected", "Got"), rows),
        )


def _matrix(report: ReportData[object], labels: Sequence[str]) -> Element:
    def line(want: str) -> Iterator[Element]:
        counts = [report.confusions.get((want, got), 0) for got in labels]
        yield tag("th", clipped(want, 24), scope="row")
        for got, count in zip(labels, counts, strict=True):
            shade = f"--share:{8 + 50 * count / sum(counts) if count else 0:.0f}%"
            yield tag(
                "td", f"{count:,}" if count else "", style=shade, class_="right" * (got == want)
            )

    heads = (tag("th", tag("span", clipped(got, 24)), scope="col") for got in labels)
    return tag(
        "table",
        tag("thead", tag("tr", tag("th", "expected ↓ got →"), *heads)),
        *(tag("tr", *line(want)) for want in labels),
        class_="matrix tall" if sum(map(len, labels)) > 36 else "matrix",
        style=f"--cell:{min(7.0, 22 / len(labels)):.1f}em",
    )


def _labels(report: ReportData[object]) -> Iterator[Element]:
    wanted, given = Counter[str](), Counter[str]()
    for (want, got), count in report.confusions.items():
        wanted[want] += count
        given[got] += count
    rows: list[tuple[str, int, int, float, float | None]] = []
    for label, count in wanted.items():
        right = report.confusions.get((label, label), 0)
        precision = right / given[label] if given[label] else None
        rows.append((label, count, given[label], right / count, precision))
    if len(rows) > 1:
        table = markup.table(
            ("Label", "Expected", "Given", "Recall", "Precision"), sorted(rows, key=lambda r: r[3])
        )
        yield section(
            heading("Labels", len(rows), MOST_ROWS),
            "The most often missed first. Failed rows are left out.",
            *table,
        )


def _worst(report: ReportData[object]) -> Iterator[Element]:
    rows = [
        (
            place_text(row),
            findings.mean_score(report, row),
            as_text(row.shown.input),
            *contrasted(findings.expected_text(row), findings.output_text(row), LONGEST_CELL),
        )
        for row in report.worst[:MOST_ROWS]
    ]
    if rows:
        title = heading("Worst examples", len(report.worst), MOST_ROWS)
        table = markup.table(("Where", "Score", "Input", "Expected", "Got"), rows)
        yield section(title, "The lowest score first.", *table)


def _spend(report: ReportData[object]) -> Iterator[Element]:
    rows = [
        (model, spend.calls, spend.replayed, spend.usage.tokens, cost_text(spend.cost))
        for model, spend in report.by_model.items()
    ]
    if rows:
        tokens, cost = report.flow_spend.usage.tokens, cost_text(report.flow_spend.cost)
        about = f"With no scoring and no recording: {counted(tokens, 'token')}, {cost}."
        table = markup.table(("Model", "Calls", "Replayed", "Tokens", "Cost"), rows)
        yield section("Models", about, *table)
