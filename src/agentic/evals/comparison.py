"""`compare`: whether a change to a flow is real, and where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from agentic._text import counted
from agentic.contracts import Json
from agentic.errors import ConfigError
from agentic.evals.changes import ChangedRow, changed_row, step_names
from agentic.evals.comparison_views import ComparisonData, comparison_page, comparison_text
from agentic.evals.estimates import difference_of
from agentic.evals.report import Report
from agentic.evals.rows import example_scores, repeats_of
from agentic.evals.snapshots import as_text, canonical, clipped

_ROUNDING = 1e-12  # The same scores in another order may differ by this much.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ComparisonData):
    """Two reports on the same examples, paired example by example."""

    def to_html(self) -> str:
        """One page with what changed, and under it the new report's, as `Report.to_html` has it."""
        return comparison_page(self)

    def __str__(self) -> str:
        return comparison_text(self)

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
    shared = step_names(old.rows) & step_names(new.rows)
    changed: list[ChangedRow] = []
    for number, change in enumerate(changes):
        if change:
            olds = repeats_of(old.rows, old.repeat, partners[number])
            news = repeats_of(new.rows, new.repeat, number)
            changed.append(changed_row(olds, news, change, shared))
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
