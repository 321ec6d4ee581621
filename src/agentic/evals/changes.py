"""An example whose score changed, and the named step where that began."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from agentic.evals.rows import ScoredRow, StepOutput

_AnyRow: TypeAlias = ScoredRow[object]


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


def step_names(rows: Sequence[_AnyRow]) -> set[str]:
    """The named steps that ran in any of `rows`."""
    return {step.names[-1] for row in rows for step in row.steps}


def changed_row(
    olds: Sequence[_AnyRow], news: Sequence[_AnyRow], change: float, shared: Collection[str]
) -> ChangedRow:
    """The change between two sets of repeats. `shared` names the steps that both flows have."""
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
