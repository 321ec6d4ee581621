"""`threshold`: the probability from which a judge's answers have a stated precision.

The method is Learn then Test (Angelopoulos and others, 2021). Exact binomial tests go from strict
thresholds to loose ones, in an order that the probabilities fix before any label is read. A test
that passes hands its share of the risk on to the next, and one that fails loses it.

The theorem is for thresholds fixed in advance. Ours follow the sample's probabilities, since no one
grid suits every judge, so `benchmarks/thresholds.py` checks the promise on the hardest cases too.
"""

from bisect import bisect_left
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from agentic.errors import AgenticError, ConfigError
from agentic.evals.judgements import forecasts_of
from agentic.evals.report import Report
from agentic.questions import Choice, Score, YesNo

# Where the tests begin, and where they get closer together, as shares of the rows that the judge's
# own probabilities would accept. These bear on how much is accepted, and never on the guarantee.
_START, _CLOSE_FROM = 0.4, 0.8
_RESERVE = 0.1
"""The share of the risk for other starts, in case the judge is wrong about itself."""
_MOST_TIMES_THE_LABELS = 100
_MORE_THAN_LUCK = 10
"""A guess at more labels rests on this many rows: even a coin gets its surest one or two right."""


@dataclass(frozen=True)
class Threshold:
    """A certified threshold: pass its `value` to `gate`, `keep` or `Cascade`."""

    value: float
    """An answer is accepted if its probability is this or more."""
    accepts: float
    """The share of the examples that reach it."""
    observed: float
    """The precision among those. It flatters: only the precision that you asked for is promised."""


class NoThreshold(AgenticError):
    """The examples certify no threshold at that precision."""

    more_labels: int | None = None
    """About how many more examples would, or `None` if the judge doesn't look precise enough."""


class _Candidates(NamedTuple):
    """Each distinct probability from the highest, and totals over the rows that reach it."""

    values: NDArray[Any]
    rows: NDArray[Any]
    wrong: NDArray[Any]
    stated: NDArray[Any]
    """The mean probability."""

    def times(self, factor: float) -> "_Candidates":
        """What `factor` times the examples would give, if they went as these did."""
        right = (self.rows - self.wrong).max(initial=0)  # Where yeses are rare, fewer have to do.
        telling = self.rows >= min(_MORE_THAN_LUCK, right / 2)
        values, rows, wrong, stated = (column[telling] for column in self)
        return _Candidates(values, np.floor(rows * factor), np.ceil(wrong * factor), stated)


def threshold(
    report: Report[YesNo | Choice[Any] | Score[Any]],
    *,
    precision: float,
    confidence: float = 0.9,
    of: Literal["yes", "chosen"] | None = None,
) -> Threshold:
    """A threshold from which answers are right at least `precision` of the time.

    That holds with probability `confidence`, for inputs that come as the report's examples did,
    if the judge didn't learn from those. `of="yes"` reads the probability of yes, as `gate` and
    `keep` do, and is the default for a `YesNo`. `of="chosen"` reads that of the likeliest option,
    as `Cascade` does. If there is none, `NoThreshold` says about how many more labels it needs.

    ```python
    inbox.keep(threshold(report, precision=0.95).value, is_spam)
    ```
    """
    precision, risk = _share(precision, "precision"), 1 - _share(confidence, "confidence")
    candidates = _candidates(report, of)
    best = _loosest(candidates, precision, risk)
    if best is None:
        raise _refusal(candidates, report.examples, precision, risk)
    rows, wrong = int(candidates.rows[best]), int(candidates.wrong[best])
    return Threshold(float(candidates.values[best]), rows / report.examples, 1 - wrong / rows)


def _share(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ConfigError(f"`{name}` is over 0 and under 1, such as 0.95, but got {value!r}")
    return float(value)


def _candidates(report: Report[object], of: object) -> _Candidates:
    if not isinstance(cast(object, report), Report):
        raise ConfigError(f"`threshold` takes what `evaluate` gives, not a {type(report).__name__}")
    if of not in (None, "yes", "chosen"):
        raise ConfigError(f'`of` is "yes" or "chosen", but got {of!r}')
    # Repeats of an example aren't independent, so only its first run counts. A failed row has no
    # probability, and is accepted at no threshold.
    forecasts = forecasts_of(report.rows[:: report.repeat])
    if forecasts is None:
        raise ConfigError(
            "`threshold` needs a flow that gives a `YesNo`, a `Choice` or a `Score`, such as "
            "`judge(question)`, and examples that each expect an option, `True` or `False`. "
            f"This report has no such row ({report.failed} of its {len(report.rows)} failed)"
        )
    if of == "yes" and not forecasts.of_yes:
        raise ConfigError('`of="yes"` is for a yes-or-no question: leave it out, or pass "chosen"')
    stated, right = np.array(forecasts.stated), np.array(forecasts.came_true)
    if of == "chosen" and forecasts.of_yes:
        decided = stated != 0.5  # Exactly one half chooses nothing, and `Cascade` refuses it.
        stated, right = np.maximum(stated, 1 - stated)[decided], (right == (stated > 0.5))[decided]
    negated, places, counts = np.unique(-stated, return_inverse=True, return_counts=True)
    rows, wrong = counts.cumsum(), np.bincount(places, ~right).cumsum()
    return _Candidates(-negated, rows, wrong, (-negated * counts).cumsum() / rows)


def _loosest(candidates: _Candidates, precision: float, risk: float) -> int | None:
    """The place of the last candidate that passes its test."""
    from scipy.stats import binom  # It takes a second to load.

    rows = candidates.rows
    if not len(rows):
        return None
    flawless = np.log(risk) / np.log(precision)  # No fewer rows than this can pass.
    promised = rows[candidates.stated >= precision].max(initial=0)
    other_starts = [size for size in flawless * 2.0 ** np.arange(1, 32) if size <= rows[-1]]
    main_risk = risk * (1 - _RESERVE) if other_starts else risk

    # Each test is a chance to stop by bad luck. So, short of where the end is expected, a
    # candidate is tested only if it may have more mistakes than the one before.
    allowed = binom.ppf(main_risk, rows, 1 - precision) - 1
    close = rows >= (_CLOSE_FROM * promised or rows[-1])
    tested = np.flatnonzero((allowed >= 0) & (close | (np.diff(allowed, prepend=-1) > 0)))
    if not len(tested):
        return None
    shares = np.zeros(len(tested))
    starts = [(size, risk * _RESERVE / len(other_starts)) for size in other_starts]
    for size, share in [(_START * promised, main_risk), *starts]:
        shares[rows[tested].searchsorted(size)] += share

    p_values = np.asarray(binom.cdf(candidates.wrong[tested], rows[tested], 1 - precision))
    best, in_hand = None, 0.0
    for place, share, p_value in zip(tested, shares, p_values, strict=True):
        in_hand += share
        if p_value < in_hand:
            best = int(place)
        else:
            in_hand = 0.0
    return best


def _refusal(candidates: _Candidates, examples: int, precision: float, risk: float) -> NoThreshold:
    def is_enough(total: int) -> bool:
        return _loosest(candidates.times(total / examples), precision, risk) is not None

    # Steps of a twentieth are as fine as such a guess deserves.
    most = max(examples, 100) * _MOST_TIMES_THE_LABELS
    steps = int(np.log(most / examples) / np.log(1.05))
    totals = sorted({int(total) for total in np.geomspace(examples + 1, most, steps)})
    aim = f"{100 * precision:g}% precision with {100 * (1 - risk):g}% confidence"
    if not is_enough(totals[-1]):
        return NoThreshold(
            f"no threshold gives {aim}, and on these {examples} examples even the judge's surest "
            "answers don't look that precise: improve the judge, or ask for less precision"
        )
    more = totals[bisect_left(totals, True, key=is_enough)] - examples
    error = NoThreshold(
        f"{examples} examples are too few to show {aim}: label about {more} more (enough if they "
        "go as well as these did), or ask for less precision"
    )
    error.more_labels = more
    return error
