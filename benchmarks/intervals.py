"""How often a report's interval holds the true score, and how often `compare` sees a change.

python benchmarks/intervals.py
"""

import numpy as np

from agentic.evals.estimates import difference_of, mean_of

DRAWS, SIZES = 2_000, (10, 30, 100, 300, 1_000)
rng = np.random.default_rng(0)


def runs(chances, repeat=1):
    """Each example's mean over its runs, of which each is right or wrong."""
    return rng.binomial(repeat, chances) / repeat


def covers(scores, truth):
    estimate = mean_of(scores.tolist())
    return estimate.low <= truth <= estimate.high


def verdict(old, new, *, is_symmetric=True):
    difference = difference_of((new - old).tolist(), is_symmetric=is_symmetric)
    return (difference.low > 0) - (difference.high < 0)


def noisy(size, before=1, after=1, fall=0.0):
    """Right 80% of the time, on examples that are mostly easy, and then less often by `fall`."""
    chances = rng.beta(1, 0.25, size)
    old, new = runs(chances, before), runs(chances * (1 - fall / 0.8), after)
    return verdict(old, new, is_symmetric=before == after)


def graded(size, fall=0.0):
    """Scores around 0.7 that vary by up to 0.1 from run to run."""
    usual = rng.uniform(0.5, 0.9, size)
    return verdict(*(usual + rng.uniform(-0.1, 0.1, size) - less for less in (0, fall)))


TABLES = {
    "The interval holds the true score": {
        "Right 50% of the time": lambda n: covers(runs(np.full(n, 0.5)), 0.5),
        "Right 99% of the time": lambda n: covers(runs(np.full(n, 0.99)), 0.99),
        "Right 1% of the time": lambda n: covers(runs(np.full(n, 0.01)), 0.01),
        "5 repeats that mostly agree": lambda n: covers(runs(rng.beta(0.4, 0.1, n), 5), 0.8),
        "Grades near 0": lambda n: covers(rng.beta(0.2, 3.8, n), 0.05),
        "Grades near 1, with rare zeros": lambda n: covers(
            rng.uniform(0.9, 1, n) * (rng.random(n) < 0.98), 0.931
        ),
    },
    "Equal flows are told apart": {
        "Right or wrong": lambda n: noisy(n) != 0,
        "5 repeats": lambda n: noisy(n, 5, 5) != 0,
        "1 repeat against 5": lambda n: noisy(n, 1, 5) != 0,
        "Grades": lambda n: graded(n) != 0,
    },
    "A fall is called worse": {
        "From 80% right to 70%": lambda n: noisy(n, fall=0.1) < 0,
        "From 80% to 75%": lambda n: noisy(n, fall=0.05) < 0,
        "From 80% to 75%, with 5 repeats": lambda n: noisy(n, 5, 5, 0.05) < 0,
        "Grades, by 0.05": lambda n: graded(n, 0.05) < 0,
    },
}

if __name__ == "__main__":
    for title, cases in TABLES.items():
        print(f"\n| {title} |", *(f"{size:,} |" for size in SIZES))
        print("|---|" + "--:|" * len(SIZES))
        for name, happens in cases.items():
            shares = (np.mean([happens(size) for _ in range(DRAWS)]) for size in SIZES)
            print(f"| {name} |", *(f"{share:.1%} |" for share in shares), flush=True)
