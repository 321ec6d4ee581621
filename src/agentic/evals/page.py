"""A report as one HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from agentic.evals import findings, plots
from agentic.evals.findings import Findings, cost_text, counted, place_text
from agentic.evals.judgements import forecasts_of
from agentic.evals.plots import tag
from agentic.evals.rows import example_scores
from agentic.evals.snapshots import as_text, clipped, contrasted
from agentic.evals.text import heading

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_PLACES = "Where", "First at"
_MOST_OPEN, _MOST_ROWS, _MOST_IN_MATRIX, _LONGEST_CELL = 10, 200, 12, 600


def report_page(report: Findings) -> str:
    """The page, with character references for all that isn't ASCII."""
    title = f"Evaluation of {clipped(report.name, 200)}" if report.name else "Evaluation"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", content="width=device-width, initial-scale=1", name="viewport"),
        tag("title", title),
        tag("style", files("agentic.evals").joinpath("page.css").read_text("utf-8")),
    )
    main = tag(
        "main",
        tag("h1", title),
        tag(
            "section",
            tag("dl", *_figures(report), class_="figures"),
            plots.interval_plot(report.score),
        ),
        *_failures(report),
        tag("div", *_plots(report), class_="plots"),
        *_labels(report),
        *_worst(report),
        *_spend(report),
    )
    page = tostring(tag("html", head, tag("body", main), lang="en"), "us-ascii", method="html")
    return f"<!doctype html>\n{page.decode()}\n"


def _figures(report: Findings) -> Iterator[Element]:
    def figure(name: str, value: str, detail: str, style: str = "") -> Element:
        return tag("div", tag("dt", name), tag("dd", value, tag("small", detail), class_=style))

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


def _failures(report: Findings) -> Iterator[Element]:
    if kinds := findings.failures_of(report):
        rows = [(len(rows), place_text(rows[0]), str(rows[0].shown.output)) for rows in kinds]
        about = "These rows raised an error, and scored 0. The first of each kind is shown."
        yield _section("Failures", about, *_table(("Rows", "First at", "Error"), rows))


def _plots(report: Findings) -> Iterator[Element]:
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
        yield _section("Calibration", about, plots.reliability_plot(calibration, across, true))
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
        yield _section("Probabilities", "How sure the judge was.", plot)
    scores = example_scores(report.rows, report.repeat)
    if not forecasts or any(0 < score < 1 for score in scores):
        about = "Each example's score" + (", over its repeats." if report.repeat > 1 else ".")
        yield _section("Scores", about, plots.histogram(scores, "Score", "example"))
    labels = sorted({label for pair in report.confusions for label in pair})
    if 1 < len(labels) <= _MOST_IN_MATRIX:
        about = "Shaded by the share of each expected label."
        yield _section("Confusions", about, tag("div", _matrix(report, labels), class_="scroll"))
    elif mistakes := findings.mistakes_of(report):
        rows = [(count, want, got) for want, got, count in mistakes]
        yield _section(
            heading("Confusions", len(rows), _MOST_ROWS),
            "The commonest first.",
            *_table(("Rows", "Expected", "Got"), rows),
        )


def _matrix(report: Findings, labels: Sequence[str]) -> Element:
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


def _labels(report: Findings) -> Iterator[Element]:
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
        table = _table(
            ("Label", "Expected", "Given", "Recall", "Precision"), sorted(rows, key=lambda r: r[3])
        )
        yield _section(
            heading("Labels", len(rows), _MOST_ROWS),
            "The most often missed first. Failed rows are left out.",
            *table,
        )


def _worst(report: Findings) -> Iterator[Element]:
    rows = [
        (
            place_text(row),
            findings.mean_score(report, row),
            as_text(row.shown.input),
            *contrasted(findings.expected_text(row), findings.output_text(row), _LONGEST_CELL),
        )
        for row in report.worst[:_MOST_ROWS]
    ]
    if rows:
        title = heading("Worst examples", len(report.worst), _MOST_ROWS)
        table = _table(("Where", "Score", "Input", "Expected", "Got"), rows)
        yield _section(title, "The lowest score first.", *table)


def _spend(report: Findings) -> Iterator[Element]:
    rows = [
        (model, spend.calls, spend.replayed, spend.usage.tokens, cost_text(spend.cost))
        for model, spend in report.by_model.items()
    ]
    if rows:
        tokens, cost = report.flow_spend.usage.tokens, cost_text(report.flow_spend.cost)
        about = f"With no scoring and no recording: {counted(tokens, 'token')}, {cost}."
        table = _table(("Model", "Calls", "Replayed", "Tokens", "Cost"), rows)
        yield _section("Models", about, *table)


def _section(title: str, about: str, *content: Element) -> Element:
    return tag("section", tag("h2", title), tag("p", about), *content)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> Iterator[Element]:
    """The first rows, and then the rest folded away."""
    styles = [
        "number" if not isinstance(value, str) else "place" if head in _PLACES else ""
        for head, value in zip(heads, rows[0], strict=True)
    ]

    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return clipped(value, _LONGEST_CELL)
        if isinstance(value, int):
            return f"{value:,}"
        return "" if value is None else f"{value:.2f}"

    def table(part: Sequence[Sequence[str | float | None]]) -> Element:
        lines = [tag("tr", *(tag("th", h, class_=s) for h, s in zip(heads, styles, strict=True)))]
        for row in part:
            cells = zip(row, styles, strict=True)
            lines.append(tag("tr", *(tag("td", cell(v), class_=s) for v, s in cells)))
        return tag("div", tag("table", *lines), class_="scroll")

    yield table(rows[:_MOST_OPEN])
    if rest := rows[_MOST_OPEN:_MOST_ROWS]:
        yield tag("details", tag("summary", f"The next {len(rest)}"), table(rest))
