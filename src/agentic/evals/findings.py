"""What the text and the page of a report read from it, and the words that they share."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from statistics import fmean
from typing import NamedTuple

from agentic._text import counted
from agentic.contracts import Left
from agentic.evals.estimates import Estimate
from agentic.evals.judgements import Calibration, answer_of, decision_text
from agentic.evals.rows import ScoredRow, repeats_of
from agentic.evals.snapshots import as_text, clipped
from agentic.usage import Spend


class Findings(NamedTuple):
    """A `Report`, for the modules that it imports."""

    name: str
    score: Estimate
    rows: Sequence[ScoredRow[object]]
    examples: int
    repeat: int
    failed: int
    spend: Spend
    flow_spend: Spend
    by_model: Mapping[str, Spend]
    worst: Sequence[ScoredRow[object]]
    confusions: Mapping[tuple[str, str], int]
    calibration: Calibration | None


def place_text(row: ScoredRow[object]) -> str:
    """Which example the row is of."""
    return clipped(row.place, 60) or f"example {row.example}"


def mean_score(report: Findings, row: ScoredRow[object]) -> float:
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


def mistakes_of(report: Findings) -> list[tuple[str, str, int]]:
    """Each expected label, another that was given for it, and how often; the commonest first."""
    return [(want, got, rows) for (want, got), rows in report.confusions.items() if want != got]


def failures_of(report: Findings) -> list[list[ScoredRow[object]]]:
    """The failed rows, by the class of their error; the commonest first."""
    kinds: dict[str, list[ScoredRow[object]]] = {}
    for row in report.rows:
        if isinstance(row.result, Left):
            kinds.setdefault(re.split("[: ]", str(row.shown.output))[0], []).append(row)
    return sorted(kinds.values(), key=len, reverse=True)
