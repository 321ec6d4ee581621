"""`Report`: what an evaluation found."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar

from agentic.evals import files
from agentic.evals.estimates import mean_of
from agentic.evals.findings import ReportData
from agentic.evals.page import report_page
from agentic.evals.rows import example_scores
from agentic.evals.text import report_text

O = TypeVar("O", covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class Report(ReportData[O]):
    """How a flow did on some examples. Print it, `save` it, or open its `to_html()`."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report as JSON. It holds the examples and the outputs, less their secrets."""
        files.save(self, path)

    @staticmethod
    def load(path: str | PathLike[str]) -> Report[Any]:
        """Read what `save` wrote. Values come back as plain data, and options as their labels."""
        return report_of(files.load(path))

    def to_html(self) -> str:
        """One page with plots, which needs no network and runs no script. It is all ASCII."""
        return report_page(self)

    def __str__(self) -> str:
        return report_text(self)

    def __repr__(self) -> str:
        return f"<Report: {self.score} on {self.examples} examples, {self.failed} rows failed>"


def report_of(parts: files.ReportParts) -> Report[Any]:
    """The report on some rows, whose score always follows from them."""
    return Report(mean_of(example_scores(parts.rows, parts.repeat)), *parts)
