"""A comparison for a terminal, and as an HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple
from xml.etree.ElementTree import Element

from agentic.evals import markup, plots
from agentic.evals.changes import ChangedRow
from agentic.evals.estimates import Estimate
from agentic.evals.findings import cost_text, expected_text, output_text, place_text
from agentic.evals.markup import LONGEST_CELL, MOST_ROWS, figure, section, tag
from agentic.evals.page import report_sections
from agentic.evals.report import Report, findings_of
from agentic.evals.snapshots import as_text, clipped, contrasted
from agentic.evals.text import MOST_LISTED, WIDTH, heading


class Contrast(NamedTuple):
    """A `Comparison`, for this module, which it imports."""

    difference: Estimate
    verdict: str
    cost: Decimal | None
    tokens: float
    changed: Sequence[ChangedRow]
    old: Report[object]
    new: Report[object]


def comparison_text(contrast: Contrast) -> str:
    """The figures, and then the first few of each list."""
    return "\n".join(_lines(contrast))


def comparison_page(contrast: Contrast) -> str:
    """What changed, and then the new report."""
    name = clipped(contrast.new.name, 200)
    figures = tag("dl", *_figures(contrast), class_="figures")
    return markup.page(
        f"Comparison of {name}" if name else "Comparison",
        tag("section", figures, plots.difference_plot(contrast.difference)),
        *_sections(contrast),
        tag("h1", "The new report"),
        *report_sections(findings_of(contrast.new)),
    )


def _moved(contrast: Contrast) -> tuple[list[ChangedRow], list[ChangedRow]]:
    """The rows that fell and those that rose, each with the greatest change first."""
    rose = [row for row in contrast.changed if row.difference > 0]
    rose.sort(key=lambda row: -row.difference)
    return [row for row in contrast.changed if row.difference < 0], rose


def _first_steps(contrast: Contrast) -> list[tuple[int, int, str]]:
    """How many examples fell and rose with each step as the first to differ, the most first."""
    steps = Counter(row.step for row in contrast.changed if row.step is not None)
    fell = Counter(row.step for row in contrast.changed if row.difference < 0)
    if set(steps) == {contrast.new.name}:
        return []
    return [(fell[step], count - fell[step], step) for step, count in steps.most_common()]


def _cost(contrast: Contrast) -> tuple[str, str] | None:
    """The change in dollars and in tokens, if either flow called a model."""
    if not (contrast.old.flow_spend.calls or contrast.new.flow_spend.calls):
        return None
    cost = contrast.cost
    dollars = cost_text(None) if cost is None else "+-"[cost < 0] + cost_text(abs(cost))
    return dollars, f"{contrast.tokens:+,.0f} tokens, for one run on each"


def _fields(row: ChangedRow, contrast: Contrast, length: int) -> Iterator[tuple[str, str]]:
    """What there is to say of a row. The step's values are indented under it."""
    yield "input", clipped(as_text(row.new.shown.input), length)
    yield "expected", clipped(expected_text(row.new), length)
    outputs = contrasted(output_text(row.old), output_text(row.new), length)
    yield from zip(("before", "now"), outputs, strict=True)
    if row.step is not None:
        yield "step", clipped(row.step, length)
        if row.step != contrast.new.name:  # Or it gave what is just above.
            before, now = (text or "didn't run" for text in row.step_gave)
            yield from zip(("  before", "  now"), contrasted(before, now, length), strict=True)


def _title(row: ChangedRow) -> str:
    return f"{place_text(row.new)}, {row.difference:+.3g}"


def _lines(contrast: Contrast) -> Iterator[str]:
    old, new, (fell, rose) = contrast.old, contrast.new, _moved(contrast)
    yield f"Verdict      {contrast.verdict}"
    yield f"Difference   {contrast.difference:+.3f}"
    yield f"Score        {old.score.value:.3f} before, {new.score.value:.3f} now"
    yield f"Examples     {new.examples:,}: {len(rose):,} rose, {len(fell):,} fell"
    if old.failed or new.failed:
        yield f"Failed rows  {old.failed:,} before, {new.failed:,} now"
    if cost := _cost(contrast):
        yield f"Cost         {', '.join(cost)}"
    if steps := _first_steps(contrast):
        yield "\n" + heading("First steps to differ", len(steps))
    for falls, rises, step in steps[:MOST_LISTED]:
        yield f"  {clipped(step, WIDTH)}: {rises:,} rose, {falls:,} fell"
    for title, rows in ("Fell", fell), ("Rose", rose):
        if rows:
            yield "\n" + heading(title, len(rows))
        for row in rows[:MOST_LISTED]:
            yield f"  {_title(row)}"
            yield from (f"    {name:10}{text}" for name, text in _fields(row, contrast, WIDTH))


def _figures(contrast: Contrast) -> Iterator[Element]:
    old, new, change = contrast.old, contrast.new, contrast.difference
    fell, rose = _moved(contrast)
    scores = f"{old.score.value:.3f} before, {new.score.value:.3f} now"
    style = {"better": "good", "worse": "bad"}.get(contrast.verdict, "")
    yield figure("Verdict", contrast.verdict, scores, style)
    interval = f"95% interval {change.low:+.3f} to {change.high:+.3f}"
    yield figure("Difference", f"{change.value:+.3f}", interval)
    yield figure("Examples", f"{new.examples:,}", f"{len(rose):,} rose, {len(fell):,} fell")
    if old.failed or new.failed:
        yield figure(
            "Failed", f"{new.failed:,}", f"{old.failed:,} before", "bad" * bool(new.failed)
        )
    if cost := _cost(contrast):
        yield figure("Cost", "unknown" if contrast.cost is None else cost[0], cost[1])


def _sections(contrast: Contrast) -> Iterator[Element]:
    def card(row: ChangedRow) -> Element:
        fields = _fields(row, contrast, LONGEST_CELL)
        lines = (part for name, text in fields for part in (tag("dt", name), tag("dd", text)))
        return tag("article", tag("h3", _title(row)), tag("dl", *lines))

    if steps := _first_steps(contrast):
        about = "In each example that changed, the first named step that gave something else."
        table = markup.table(("Fell", "Rose", "Step"), steps)
        yield section(heading("First steps to differ", len(steps), MOST_ROWS), about, *table)
    for title, rows in zip(("Fell", "Rose"), _moved(contrast), strict=True):
        if rows:
            cards = markup.folded(rows, lambda part: tag("div", *map(card, part)), MOST_LISTED)
            about = "The greatest change first."
            yield section(heading(title, len(rows), MOST_ROWS), about, *cards)
