"""A comparison for a terminal, and as an HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal
from xml.etree.ElementTree import Element

from agentic.evals import markup, plots
from agentic.evals.changes import ChangedRow
from agentic.evals.estimates import Estimate
from agentic.evals.findings import cost_text, expected_text, output_text, place_text
from agentic.evals.markup import LONGEST_CELL, MOST_ROWS, figure, section, tag
from agentic.evals.page import report_sections
from agentic.evals.report import Report
from agentic.evals.snapshots import as_text, clipped, contrasted
from agentic.evals.text import MOST_LISTED, WIDTH, heading


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonData:
    """The figures of a `Comparison`, apart from the text and the page that it makes."""

    difference: Estimate
    """The new score less the old."""
    verdict: Literal["better", "worse", "unclear"]
    """Unclear while the interval of `difference` holds 0."""
    cost: Decimal | None
    """The change in the flow's cost for one run on every example, if the prices are known."""
    tokens: float
    """The change in its tokens, likewise."""
    changed: Sequence[ChangedRow]
    """The greatest fall first, and the greatest rise last."""
    old: Report[object]
    new: Report[object]


def comparison_text(compared: ComparisonData) -> str:
    """The figures, and then the first few of each list."""
    return "\n".join(_lines(compared))


def comparison_page(compared: ComparisonData) -> str:
    """What changed, and then the new report."""
    name = clipped(compared.new.name, 200)
    figures = tag("dl", *_figures(compared), class_="figures")
    return markup.page(
        f"Comparison of {name}" if name else "Comparison",
        tag("section", figures, plots.difference_plot(compared.difference)),
        *_sections(compared),
        tag("h1", "The new report"),
        *report_sections(compared.new),
    )


def _moved(compared: ComparisonData) -> tuple[list[ChangedRow], list[ChangedRow]]:
    """The rows that fell and those that rose, each with the greatest change first."""
    rose = [row for row in compared.changed if row.difference > 0]
    rose.sort(key=lambda row: -row.difference)
    return [row for row in compared.changed if row.difference < 0], rose


def _first_steps(compared: ComparisonData) -> list[tuple[int, int, str]]:
    """How many examples fell and rose with each step as the first to differ, the most first."""
    steps = Counter(row.step for row in compared.changed if row.step is not None)
    fell = Counter(row.step for row in compared.changed if row.difference < 0)
    if set(steps) == {compared.new.name}:
        return []
    return [(fell[step], count - fell[step], step) for step, count in steps.most_common()]


def _cost(compared: ComparisonData) -> tuple[str, str] | None:
    """The change in dollars and in tokens, if either flow called a model."""
    if not (compared.old.flow_spend.calls or compared.new.flow_spend.calls):
        return None
    cost = compared.cost
    dollars = cost_text(None) if cost is None else "+-"[cost < 0] + cost_text(abs(cost))
    return dollars, f"{compared.tokens:+,.0f} tokens, for one run on each"


def _fields(row: ChangedRow, compared: ComparisonData, length: int) -> Iterator[tuple[str, str]]:
    """What there is to say of a row. The step's values are indented under it."""
    yield "input", clipped(as_text(row.new.shown.input), length)
    yield "expected", clipped(expected_text(row.new), length)
    outputs = contrasted(output_text(row.old), output_text(row.new), length)
    yield from zip(("before", "now"), outputs, strict=True)
    if row.step is not None:
        yield "step", clipped(row.step, length)
        if row.step != compared.new.name:  # Or it gave what is just above.
            before, now = (text or "didn't run" for text in row.step_gave)
            yield from zip(("  before", "  now"), contrasted(before, now, length), strict=True)


def _title(row: ChangedRow) -> str:
    return f"{place_text(row.new)}, {row.difference:+.3g}"


def _lines(compared: ComparisonData) -> Iterator[str]:
    old, new, (fell, rose) = compared.old, compared.new, _moved(compared)
    yield f"Verdict      {compared.verdict}"
    yield f"Difference   {compared.difference:+.3f}"
    yield f"Score        {old.score.value:.3f} before, {new.score.value:.3f} now"
    yield f"Examples     {new.examples:,}: {len(rose):,} rose, {len(fell):,} fell"
    if old.failed or new.failed:
        yield f"Failed rows  {old.failed:,} before, {new.failed:,} now"
    if cost := _cost(compared):
        yield f"Cost         {', '.join(cost)}"
    if steps := _first_steps(compared):
        yield "\n" + heading("First steps to differ", len(steps))
    for falls, rises, step in steps[:MOST_LISTED]:
        yield f"  {clipped(step, WIDTH)}: {rises:,} rose, {falls:,} fell"
    for title, rows in ("Fell", fell), ("Rose", rose):
        if rows:
            yield "\n" + heading(title, len(rows))
        for row in rows[:MOST_LISTED]:
            yield f"  {_title(row)}"
            yield from (f"    {name:10}{text}" for name, text in _fields(row, compared, WIDTH))


def _figures(compared: ComparisonData) -> Iterator[Element]:
    old, new, change = compared.old, compared.new, compared.difference
    fell, rose = _moved(compared)
    scores = f"{old.score.value:.3f} before, {new.score.value:.3f} now"
    style = {"better": "good", "worse": "bad"}.get(compared.verdict, "")
    yield figure("Verdict", compared.verdict, scores, style)
    interval = f"95% interval {change.low:+.3f} to {change.high:+.3f}"
    yield figure("Difference", f"{change.value:+.3f}", interval)
    yield figure("Examples", f"{new.examples:,}", f"{len(rose):,} rose, {len(fell):,} fell")
    if old.failed or new.failed:
        yield figure(
            "Failed", f"{new.failed:,}", f"{old.failed:,} before", "bad" * bool(new.failed)
        )
    if cost := _cost(compared):
        yield figure("Cost", "unknown" if compared.cost is None else cost[0], cost[1])


def _sections(compared: ComparisonData) -> Iterator[Element]:
    def card(row: ChangedRow) -> Element:
        fields = _fields(row, compared, LONGEST_CELL)
        lines = (part for name, text in fields for part in (tag("dt", name), tag("dd", text)))
        return tag("article", tag("h3", _title(row)), tag("dl", *lines))

    if steps := _first_steps(compared):
        about = "In each example that changed, the first named step that gave something else."
        table = markup.table(("Fell", "Rose", "Step"), steps)
        yield section(heading("First steps to differ", len(steps), MOST_ROWS), about, *table)
    for title, rows in zip(("Fell", "Rose"), _moved(compared), strict=True):
        if rows:
            cards = markup.folded(rows, lambda part: tag("div", *map(card, part)), MOST_LISTED)
            about = "The greatest change first."
            yield section(heading(title, len(rows), MOST_ROWS), about, *cards)
