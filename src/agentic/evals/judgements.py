"""Reading judgements: what each chose, what was confused, and whether the odds were honest."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np

from agentic.contracts import Json, Right
from agentic.contracts.options import label_of
from agentic.evals.estimates import Estimate, mean_of
from agentic.evals.rows import ScoredRow, example_scores
from agentic.questions import Choice, Score, YesNo

AnyAnswer: TypeAlias = YesNo | Choice[Any] | Score[Any]

_ANSWERS = (YesNo, Choice, Score)
_BINS = 10


def is_answer(value: object) -> TypeGuard[AnyAnswer]:
    """Whether `value` is what a question gives."""
    return isinstance(value, _ANSWERS)


def answer_of(row: ScoredRow[object]) -> AnyAnswer | None:
    """The row's output, if it has one and that is a judgement."""
    output = row.result.value
    return output if is_answer(output) else None


def decision(answer: AnyAnswer) -> tuple[object, float]:
    """The option that `answer` chose, and its probability. A `YesNo` is yes from one half."""
    if isinstance(answer, YesNo):
        return (True, answer.yes) if answer.yes >= 0.5 else (False, 1 - answer.yes)
    odds = answer.probabilities
    chosen = answer.chosen if isinstance(answer, Choice) else max(odds, key=odds.__getitem__)
    return chosen, odds.get(chosen, 0.0)


def options_of(answer: AnyAnswer) -> Collection[object]:
    """What `answer` could have chosen."""
    return (True, False) if isinstance(answer, YesNo) else answer.probabilities


def label(option: object) -> Json:
    """An option as a report keeps it."""
    if isinstance(option, Enum):
        return label_of(option)
    return option if isinstance(option, bool) else str(option)


def decision_text(answer: AnyAnswer, digits: int = 2) -> str:
    """Such as `BILLING (0.93)`."""
    chosen, probability = decision(answer)
    return f"{_word(label(chosen))} ({probability:.{digits}f})"


def confusions_of(rows: Sequence[ScoredRow[object]]) -> Mapping[tuple[str, str], int]:
    """How often each label was expected and each was given, the commonest pair first."""
    finished = [row for row in rows if isinstance(row.result, Right)]
    if judged := _judged(rows):
        pairs = [
            (bool(row.expected) if isinstance(answer, YesNo) else row.shown.expected, row)
            for row, answer in judged
        ]
    elif _gives_labels(finished):
        pairs = [(row.shown.expected, row) for row in finished]
    else:
        return {}
    return dict(
        Counter((_word(want), _word(row.shown.output)) for want, row in pairs).most_common()
    )


class CalibrationBin(NamedTuple):
    """The rows whose probabilities lie in one tenth of the range."""

    stated: float
    """Their mean probability."""
    observed: Estimate
    """How often it came true."""
    rows: int


@dataclass(frozen=True)
class Calibration:
    """Whether probabilities mean what they say: that of yes, or that of the chosen option."""

    bins: Sequence[CalibrationBin]
    error: float
    """The expected calibration error: how far `stated` is from `observed`, on average."""
    brier: float
    """The mean squared error of the probability. Always saying one half gets 0.25."""
    auc: float | None
    """How well the probability ranks what came true over what didn't, if there was some of each."""


class Forecasts(NamedTuple):
    """Each judgement's probability, whether it came true, and its example."""

    stated: list[float]
    came_true: list[bool]
    examples: list[int]
    of_yes: bool


def forecasts_of(rows: Sequence[ScoredRow[object]]) -> Forecasts | None:
    """Those of the rows that gave a judgement, if any did."""
    if not (judged := _judged(rows)):
        return None
    forecasts = Forecasts([], [], [row.example for row, _ in judged], type(judged[0][1]) is YesNo)
    for row, answer in judged:
        if isinstance(answer, YesNo):
            stated, came_true = answer.yes, bool(row.shown.expected)
        else:
            stated, came_true = decision(answer)[1], row.shown.output == row.shown.expected
        forecasts.stated.append(min(1.0, max(0.0, stated)))
        forecasts.came_true.append(came_true)
    return forecasts


def calibration_of(rows: Sequence[ScoredRow[object]]) -> Calibration | None:
    """The calibration of the rows that gave a judgement, if any did."""
    if not (forecasts := forecasts_of(rows)):
        return None
    from sklearn.metrics import brier_score_loss, roc_auc_score  # It takes a second to load.

    stated, came_true = np.array(forecasts.stated), np.array(forecasts.came_true)
    examples = np.array(forecasts.examples)
    tenths = np.minimum((stated * _BINS).astype(np.int64), _BINS - 1)
    bins: list[CalibrationBin] = []
    for tenth in np.unique(tenths):
        inside = tenths == tenth
        share, apart = float(came_true[inside].mean()), len(np.unique(examples[inside]))
        interval = mean_of([float(n < round(share * apart)) for n in range(apart)])  # No repeats.
        observed = Estimate(share, min(interval.low, share), max(interval.high, share))
        bins.append(CalibrationBin(float(stated[inside].mean()), observed, int(inside.sum())))
    return Calibration(
        tuple(bins),
        sum(each.rows * abs(each.stated - each.observed.value) for each in bins) / len(stated),
        float(brier_score_loss(came_true, stated, pos_label=True)),
        float(roc_auc_score(came_true, stated)) if 0 < came_true.mean() < 1 else None,
    )


def worst_of(rows: Sequence[ScoredRow[object]], repeat: int) -> list[int]:
    """The index of the worst row of each example that scored under 1, the worst first."""
    means = example_scores(rows, repeat)

    def rank(row: ScoredRow[object]) -> tuple[float, float, bool, float]:
        sure = decision(answer)[1] if (answer := answer_of(row)) else 0.0
        return means[row.example], row.score, not isinstance(row.result, Right), -sure

    firsts: dict[int, int] = {}
    for row in sorted((row for row in rows if row.score < 1), key=rank):
        firsts.setdefault(row.example, row.index)
    return list(firsts.values())


def _judged(rows: Sequence[ScoredRow[object]]) -> list[tuple[ScoredRow[object], AnyAnswer]]:
    """No rows, if a scoring function has let the expected values be other than options."""
    judged = [(row, answer) for row in rows if (answer := answer_of(row))]
    for row, answer in judged:
        want = row.shown.expected
        if not (want in (True, False) if isinstance(answer, YesNo) else isinstance(want, str)):
            return []
    labels = [label(option) for _, answer in judged[:1] for option in options_of(answer)]
    return judged if any(row.shown.expected in labels for row, _ in judged) else []


def _gives_labels(rows: Sequence[ScoredRow[object]]) -> bool:
    """Whether the flow sorts its inputs into classes, as a draft of an enum does."""
    if not all(isinstance(data, str | bool) for row in rows for data in row.shown[1:]):
        return False
    labels = {row.shown.expected for row in rows if isinstance(row.shown.expected, str | bool)}
    among = sum(row.shown.output in labels for row in rows)
    return len(labels) < len({row.example for row in rows}) and 2 * among >= len(rows)


def _word(option: Json) -> str:
    return ("yes" if option else "no") if isinstance(option, bool) else str(option)
