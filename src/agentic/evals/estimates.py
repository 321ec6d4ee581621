"""Means with intervals that hold for few examples, and for scores near 0 or 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri

_EACH_END = 0.975


@dataclass(frozen=True)
class Estimate:
    """A mean, and its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} (95% interval {self.low:{spec}} to {self.high:{spec}})"

    def __str__(self) -> str:
        return format(self)


def mean_of(values: Sequence[float], least: float = 0.0, most: float = 1.0) -> Estimate:
    """The mean of independent `values`, which can't be under `least` or over `most`."""
    array = np.asarray(values, dtype=np.float64)
    mean = math.fsum(values) / len(values)
    low, high = 0.0 - _upper_bound(-array, -least), _upper_bound(array, most)
    return Estimate(mean, min(low, mean), max(high, mean))


def difference_of(changes: Sequence[float], *, is_symmetric: bool) -> Estimate:
    """The mean of paired changes in score. Equal flows' changes are symmetric if repeats match."""
    wide, largest = mean_of(changes, -1.0, 1.0), max(map(abs, changes))
    if not (is_symmetric and 0 < largest < 1 and wide.low <= 0 <= wide.high):
        return wide
    # Allowing for an unseen change of 1 would hide many small steps one way. Between equal flows
    # each change's sign is a coin toss whatever its size, so the largest is bound enough.
    near = mean_of(changes, -largest, largest)
    low, high = near.low if near.low > 0 else wide.low, near.high if near.high < 0 else wide.high
    return Estimate(wide.value, low, high)


def _upper_bound(values: NDArray[np.float64], most: float) -> float:
    """Gaffke's bound: a quantile of the mean of `values` and `most`, under Dirichlet weights.

    On scores of 0 and 1 it is Clopper and Pearson's, and on their changes McNemar's exact test.
    """
    gaps, counts = np.unique(np.append(most - values, 0.0), return_counts=True)
    widest, total = float(gaps[-1]), int(counts.sum())
    if len(gaps) == 1:
        return most
    if len(gaps) == 2:
        return most - widest * float(betaincinv(int(counts[1]), int(counts[0]), 1 - _EACH_END))
    gaps, wanted = gaps / widest, float(ndtri(_EACH_END))

    def tilted(log_pole: float) -> tuple[float, float]:
        """The mean gap at one saddlepoint, and its normal deviate by Barndorff-Nielsen's r*."""
        pole = math.exp(log_pole)
        weights = counts / (pole + gaps)
        mean = float((weights * gaps).sum() / weights.sum())
        steps = (gaps - mean) / (pole + mean)
        root = math.sqrt(2 * np.dot(counts, np.log1p(steps)))
        spread = math.sqrt(np.dot(counts, np.square(1 - np.reciprocal(1 + steps))))
        return mean, root + math.log(spread / root) / root

    # The deviate is far over `wanted` at the first end, and near 0 at the other.
    ends = math.log(1e-6 * min(gaps[1], 1 / total)), math.log(10 * math.sqrt(total))
    return most - widest * tilted(brentq(lambda at: tilted(at)[1] - wanted, *ends))[0]
