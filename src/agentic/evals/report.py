"""`Report`: what an evaluation found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from os import PathLike
from typing import Any, Generic, TypeVar

from agentic.contracts import Left
from agentic.evals import files, judgements
from agentic.evals.estimates import Estimate, mean_of
from agentic.evals.findings import Findings
from agentic.evals.judgements import Calibration
from agentic.evals.page import report_page
from agentic.evals.rows import ScoredRow, example_scores
from agentic.evals.text import report_text
from agentic.usage import Spend

O = TypeVar("O", covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Generic[O]):
    """How a flow did on some examples. Print it, `save` it, or open its `to_html()`."""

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
        return tuple(self.rows[index] for index in judgements.worst_of(self.rows, self.repeat))

    @cached_property
    def confusions(self) -> Mapping[tuple[str, str], int]:
        """The rows for each `(expected, given)`, if the flow gives judgements or labels."""
        return judgements.confusions_of(self.rows)

    @cached_property
    def calibration(self) -> Calibration | None:
        """Whether the probabilities can be taken at their word, if the flow gives judgements."""
        return judgements.calibration_of(self.rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report as JSON. It holds the examples and the outputs, less their secrets."""
        files.save(
            files.ReportParts(*attrgetter(*files.ReportParts._fields)(self)), self.score, path
        )

    @staticmethod
    def load(path: str | PathLike[str]) -> Report[Any]:
        """Read what `save` wrote. Values come back as plain data, and options as their labels."""
        return report_of(files.load(path))

    def to_html(self) -> str:
        """One page with plots, which needs no network and runs no script. It is all ASCII."""
        return report_page(findings_of(self))

    def __str__(self) -> str:
        return report_text(findings_of(self))

    def __repr__(self) -> str:
        return f"<Report: {self.score} on {self.examples} examples, {self.failed} rows failed>"


def findings_of(report: Report[object]) -> Findings:
    """What its text and its page are made from."""
    return Findings(*attrgetter(*Findings._fields)(report))


def report_of(parts: files.ReportParts) -> Report[Any]:
    """The report on some rows, whose score always follows from them."""
    return Report(mean_of(example_scores(parts.rows, parts.repeat)), *parts)
