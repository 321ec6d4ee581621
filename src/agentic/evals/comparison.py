"""`compare`: whether a change to a flow is real, and where it came from."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Literal, TypeAlias

from agentic.contracts import Json
from agentic.errors import ConfigError
from agentic.evals.estimates import Estimate, difference_of
from agentic.evals.findings import cost_text, counted, expected_text, output_text, place_text
from agentic.evals.report import Report
from agentic.evals.rows import ScoredRow, StepOutput, example_scores, repeats_of
from agentic.evals.snapshots import as_text, canonical, clipped, contrasted
from agentic.evals.text import MOST_LISTED, WIDTH, heading

_AnyRow: TypeAlias = ScoredRow[object]
_ROUNDING = 1e-12  # The same scores in another order may differ by this much.


@dataclass(frozen=True)
class ChangedRow:
    """An example whose score changed. Of its repeats, the two rows that show that best."""

    old: ScoredRow[object]
    new: ScoredRow[object]
    difference: float
    """The new mean score of the example, less the old."""
    step: str | None
    """The first named step that gave something else, such as `inbox > topic`, if any did."""
    step_gave: tuple[str | None, str | None]
    """What it gave before and what now, as text, with `None` where it didn't run."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two reports on the same examples, paired example by example."""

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

    def __str__(self) -> str:
        return "\n".join(_lines(self))

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}, {self.difference:+.3f}>"


def compare(old: Report[object], new: Report[object]) -> Comparison:
    """Say whether `new` is better than `old`, worse, or too close to tell on these examples.

    Either may be loaded. They must have the same examples, in any order.
    """
    for report in (old, new):
        if type(report) is not Report:
            raise ConfigError(
                f"`compare` takes two reports, but got {type(report).__name__}: "
                "get one from `await evaluate(...)` or `Report.load(path)`"
            )
    partners = paired(shown_examples(old), shown_examples(new))
    before, after = example_scores(old.rows, old.repeat), example_scores(new.rows, new.repeat)
    changes = [after[number] - before[partner] for number, partner in enumerate(partners)]
    changes = [change if abs(change) > _ROUNDING else 0.0 for change in changes]
    difference = difference_of(changes, is_symmetric=old.repeat == new.repeat)
    shared = _step_names(old) & _step_names(new)
    changed: list[ChangedRow] = []
    for number, change in enumerate(changes):
        if change:
            olds = repeats_of(old.rows, old.repeat, partners[number])
            changed.append(_changed(olds, repeats_of(new.rows, new.repeat, number), change, shared))
    was, now = old.flow_spend, new.flow_spend
    return Comparison(
        difference,
        "better" if difference.low > 0 else "worse" if difference.high < 0 else "unclear",
        None
        if was.cost is None or now.cost is None
        else now.cost / new.repeat - was.cost / old.repeat,
        now.usage.tokens / new.repeat - was.usage.tokens / old.repeat,
        tuple(sorted(changed, key=lambda row: row.difference)),
        old,
        new,
    )


def shown_examples(report: Report[object]) -> list[tuple[Json, Json]]:
    """The input and the expected value of each example."""
    return [(row.shown.input, row.shown.expected) for row in report.rows[:: report.repeat]]


def paired(old: Sequence[tuple[Json, Json]], new: Sequence[tuple[Json, Json]]) -> list[int]:
    """For each new example, the number of the old one with its input and its expected value."""
    unused: dict[str, list[int]] = {}
    for number in reversed(range(len(old))):
        unused.setdefault(canonical(old[number]), []).append(number)
    partners: list[int] = []
    added: list[tuple[Json, Json]] = []
    for example in new:
        if equals := unused.get(canonical(example)):
            partners.append(equals.pop())
        else:
            added.append(example)
    gone = [old[number] for number in sorted(chain.from_iterable(unused.values()))]
    if not (added or gone):
        return partners
    lines = [
        f"- only the {side} one has {counted(len(examples), 'example')}, such as "
        + ", expecting ".join(clipped(as_text(part), 60) for part in examples[0])
        for side, examples in (("old", gone), ("new", added))
        if examples
    ]
    raise ConfigError(
        "the two evaluations aren't on the same examples, so they can't be compared:\n"
        + "\n".join([*lines, "Evaluate both flows on one list of examples"])
    )


def _step_names(report: Report[object]) -> set[str]:
    return {step.names[-1] for row in report.rows for step in row.steps}


def _changed(
    olds: Sequence[_AnyRow], news: Sequence[_AnyRow], change: float, shared: Collection[str]
) -> ChangedRow:
    old = min(olds, key=lambda row: row.score * change)
    new = max(news, key=lambda row: row.score * change)
    differing = list(_differing(old.steps, new.steps))
    # A step that only one flow has gave something else in every row, which says little.
    telling = [each for each in differing if each[0][-1] in shared] or differing
    if not telling:
        return ChangedRow(old, new, change, None, (None, None))
    names, was, now = telling[0]
    return ChangedRow(old, new, change, " > ".join(names), (was, now))


def _differing(
    old: Sequence[StepOutput], new: Sequence[StepOutput]
) -> Iterator[tuple[tuple[str, ...], str | None, str | None]]:
    """Steps are matched by their own names, so that one may move, or its flow be renamed."""
    before = {(step.names[-1], step.visit): step for step in old}
    after = {(step.names[-1], step.visit): step for step in new}
    waiting = deque(before)
    for key, step in after.items():
        while key in before and waiting and waiting[0] not in after:
            skipped = before[waiting.popleft()]
            yield skipped.names, skipped.text, None
        if waiting and waiting[0] == key:
            waiting.popleft()
        was = before[key].text if key in before else None
        if was != step.text:
            yield step.names, was, step.text
    yield from ((before[key].names, before[key].text, None) for key in waiting if key not in after)


def _lines(comparison: Comparison) -> Iterator[str]:
    old, new, changed = comparison.old, comparison.new, comparison.changed
    fell = [row for row in changed if row.difference < 0]
    rose = [row for row in reversed(changed) if row.difference > 0]
    yield f"Verdict      {comparison.verdict}"
    yield f"Difference   {comparison.difference:+.3f}"
    yield f"Score        {old.score.value:.3f} before, {new.score.value:.3f} now"
    yield f"Examples     {new.examples:,}: {len(rose):,} rose, {len(fell):,} fell"
    if old.failed or new.failed:
        yield f"Failed rows  {old.failed:,} before, {new.failed:,} now"
    if old.flow_spend.calls or new.flow_spend.calls:
        cost = comparison.cost
        dollars = cost_text(None) if cost is None else "+-"[cost < 0] + cost_text(abs(cost))
        yield f"Cost         {dollars}, {comparison.tokens:+,.0f} tokens, for one run on each"
    for title, rows in ("Fell", fell), ("Rose", rose):
        if rows:
            yield "\n" + heading(title, len(rows))
        for row in rows[:MOST_LISTED]:
            yield from _row_lines(row, new.name)


def _row_lines(row: ChangedRow, whole: str) -> Iterator[str]:
    before, now = contrasted(output_text(row.old), output_text(row.new), WIDTH)
    yield f"  {place_text(row.new)}, {row.difference:+.3g}"
    yield f"    input     {clipped(as_text(row.new.shown.input), WIDTH)}"
    yield f"    expected  {clipped(expected_text(row.new), WIDTH)}"
    yield f"    before    {before}"
    yield f"    now       {now}"
    if row.step is not None:
        yield f"    step      {clipped(row.step, WIDTH)}"
        if row.step != whole:  # Or it gave what is just above.
            before, now = (text or "didn't run" for text in row.step_gave)
            before, now = contrasted(before, now, WIDTH)
            yield f"      before  {before}"
            yield f"      now     {now}"
