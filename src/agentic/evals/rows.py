"""What a report keeps of each run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from agentic.contracts import Json
from agentic.runtime.rows import Row

O = TypeVar("O", covariant=True)


class ShownRow(NamedTuple):
    """A row as plain data with its secrets hidden, which is the same in a loaded report."""

    input: Json
    expected: Json
    output: Json
    """For a judgement, the option that it chose. For a failed row, the error as text."""


class StepOutput(NamedTuple):
    """What a named step gave in one row."""

    names: tuple[str, ...]
    """The names around the step, outermost first, and then its own."""
    visit: int
    """Which of the row's steps of that name it is, from 0."""
    text: str


@dataclass(frozen=True, repr=False)
class ScoredRow(Row[object, O]):
    """One run on one example. Its `index` is its place among the report's rows."""

    example: int
    """The example's position among the examples, from 0. Its repeats share it."""
    expected: object
    score: float
    shown: ShownRow
    steps: tuple[StepOutput, ...]
    place: str = ""
    """Where the example is in its table, such as `line 19`, if the command line read it."""

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={data!r}" for name, data in self.shown._asdict().items())
        return f"ScoredRow(example={self.example}, score={self.score:g}, {values})"


class SavedError(Exception):
    """The error of a failed row in a loaded report, which keeps only its text."""


def repeats_of(rows: Sequence[ScoredRow[O]], repeat: int, example: int) -> Sequence[ScoredRow[O]]:
    """The rows of one example."""
    return rows[example * repeat : (example + 1) * repeat]


def example_scores(rows: Sequence[ScoredRow[object]], repeat: int) -> list[float]:
    """The mean score of each example."""
    scores = [row.score for row in rows]
    if repeat == 1:
        return scores
    return [math.fsum(scores[at : at + repeat]) / repeat for at in range(0, len(scores), repeat)]
