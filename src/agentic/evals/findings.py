"""A report's figures, and the words that its text and its page share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from statistics import fmean
from typing import Generic, TypeVar

from agentic._text import counted
from agentic.contracts import Left
from agentic.evals.estimates import Estimate
from agentic.evals.judgements import (
    Calibration,
    answer_of,
    calibration_of,
    confusions_of,
    decision_text,
    worst_of,
)
from agentic.evals.rows import ScoredRow, repeats_of
from agentic.evals.snapshots import as_text, clipped
from agentic.usage import Spend

O = TypeVar("O", covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class ReportData(Generic[O]):
    """The figures of a `Report`, apart from the text, the page and the file that it makes."""

    score: Estimate
    """The mean score. Its interval counts each example once, however often it was repeated."""
    spend: Spend
    """What the evaluation paid for, its scoring included."""
    rows: Sequence[ScoredRow[O]]
    """In the order of the examples, with each one's repeats together."""
    repeat: int
    name: str
    """The flow's, if it has one."""
    flow_spend: Spend
    """What the flow alone used, with each replayed call counted as when it was made."""
    by_model: Mapping[str, Spend]
    """`spend`, by `provider:model`."""

    @property
    def examples(self) -> int:
        """How many examples there were."""
        return len(self.rows) // self.repeat

    @cached_property
    def failed(self) -> int:
        """How many rows raised an error, in the flow or in its scoring. Each scored 0."""
        return sum(isinstance(row.result, Left) for row in self.rows)

    @cached_property
    def worst(self) -> Sequence[ScoredRow[O]]:
        """A row for each example that scored under 1: the lowest first, and then the surest."""
        return tuple(self.rows[index] for index in worst_of(self.rows, self.repeat))

    @cached_property
    def confusions(self) -> Mapping[tuple[str, str], int]:
        """The rows for each `(expected, given)`, if the flow gives judgements or labels."""
        return confusions_of(self.rows)

    @cached_property
    def calibration(self) -> Calibration | None:
        """Whether the probabilities can be taken at their word, if the flow gives"""
        return calibration_of(self.rows)


def place_text(row: ScoredRow[object]) -> str:
    """Which example the row is of."""
    return clipped(row.place, 60) or f"example {row.example}"


def mean_score(report: ReportData[object], row: ScoredRow[object]) -> float:
    """The score of the row's example, over its repeats."""
    return fmean(each.score for each in repeats_of(report.rows, report.repeat, row.example))


def expected_text(row: ScoredRow[object]) -> str:
    """The expected value, spelt as `output_text` would spell it."""
    want = row.shown.expected
    if isinstance(want, bool):
        return "yes" if want else "no"
    return want if answer_of(row) and isinstance(want, str) else as_text(want)


def output_text(row: ScoredRow[object]) -> str:
    """What the row gave: a value, an option with its probability, or an error."""
    if answer := answer_of(row):
        return decision_text(answer)
    if isinstance(output := row.shown.output, bool):
        return "yes" if output else "no"
    return f"failed: {output}" if isinstance(row.result, Left) else as_text(output)


def spend_text(spend: Spend) -> str:
    """Such as `300 calls (200 replayed), 4,100 tokens, $0.0123`."""
    replayed = f" ({spend.replayed:,} replayed)" if spend.replayed else ""
    calls = counted(spend.calls, "call") + replayed
    return f"{calls}, {counted(spend.usage.tokens, 'token')}, {cost_text(spend.cost)}"


def cost_text(cost: Decimal | None) -> str:
    """Dollars, with enough digits for a cheap judge."""
    if cost is None:
        return "price unknown"
    return f"${cost:,.4f}" if cost >= Decimal("0.001") or not cost else f"${cost:.6f}"


def mistakes_of(report: ReportData[object]) -> list[tuple[str, str, int]]:
    """Each expected label, another that was given for it, and how often; the commonest first."""
    return [(want, got, rows) for (want, got), rows in report.confusions.items() if want != got]


def failures_of(report: ReportData[object]) -> list[list[ScoredRow[object]]]:
    """The failed rows, by the class of their error; the commonest first."""
    kinds: dict[str, list[ScoredRow[object]]] = {}
    for row in report.rows:
        if isinstance(row.result, Left):
            kinds.setdefault(re.split("[: ]", str(row.shown.output))[0], []).append(row)
    return sorted(kinds.values(), key=len, reverse=True)
