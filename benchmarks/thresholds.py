"""Whether `threshold` keeps its word, and how much it accepts, on labels drawn again and again.

uv run --extra evals benchmarks/thresholds.py [DRAWS]
"""

import asyncio
import sys
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from agentic import Example, Runtime, YesNo, arr
from agentic.evals import NoThreshold, evaluate, threshold

PRECISION = 0.95


def populations(size=50_000):
    """Each has a judge's probability of yes for every row, and the true one."""
    draw = np.random.default_rng(0)

    def calibrated(mean, spread):
        return expit(draw.normal(mean, spread, size))

    def rare(rate, gap):
        evidence = draw.normal(size=size) + gap * (draw.random(size) < rate)
        return expit(gap * evidence - gap**2 / 2 + logit(rate))

    strong, weak, weaker = calibrated(4, 2.5), calibrated(2.4, 2), calibrated(1.5, 2.2)
    spam, easy = rare(0.13, 4), rare(0.13, 12)
    place = np.arange(size)
    # The probability gives the label away, and every threshold falls just short.
    right = place % 1000 > 50
    banded = 1 - (2 * (place // 1000) + right) / 1000
    return {
        "A strong judge": (strong, strong),
        "A weak judge": (weak, weak),
        "A weaker judge": (weaker, weaker),
        "The weak judge, overconfident": (weak**0.05, weak),
        "The weak judge, underconfident": (0.8 * weak**4, weak),
        "The weak judge, in steps of 0.05": (np.round(weak * 20) / 20, weak),
        "13% yeses, a near-perfect judge": (easy, easy),
        "13% yeses, a good judge": (spam, spam),
        "13% yeses, a good judge that never says over 0.3": (0.3 * spam, spam),
        "94.5% right at every threshold": (weak, np.full(size, 0.945)),
        "94.9% right at best, with mistakes in bands": (banded, right),
    }


def as_answer(yes: float) -> YesNo:
    return YesNo(yes)


async def report_on(stated, true):
    """A report with a row for each of a population's."""
    labels = np.random.default_rng(1).random(len(true)) < true
    examples = map(Example, stated.tolist(), labels.tolist())
    return await evaluate(arr(as_answer), examples, Runtime()), labels


def best_threshold(stated, right):
    """The lowest at which these very rows are precise enough. On a sample, the obvious method."""
    order = np.argsort(-stated)
    precisions = right[order].cumsum() / np.arange(1, len(order) + 1)
    ends = np.flatnonzero(np.diff(stated[order], append=-1))
    return stated[order][ends[precisions[ends] >= PRECISION]].min(initial=np.inf)


def certified(report, drawn, **settings):
    """What `threshold` gives for the rows at `drawn`, or infinity, which accepts nothing."""
    sample = replace(report, rows=[report.rows[row] for row in drawn])
    try:
        return threshold(sample, precision=PRECISION, **settings).value
    except NoThreshold:
        return np.inf


def resample(method, stated, right, labels, draws):
    """The share of draws that miss the aim in the whole population, and the mean share accepted."""
    draw, misses, accepted = np.random.default_rng(2), 0, 0
    for _ in range(draws):
        reach = stated >= method(draw.integers(len(stated), size=labels))
        misses += right[reach].sum() < PRECISION * reach.sum()
        accepted += reach.mean()
    return misses / draws, accepted / draws


def table_row(name, report, stated, right, draws):
    def obvious(drawn):
        return best_threshold(stated[drawn], right[drawn])

    ours = partial(certified, report)
    few, many = (resample(ours, stated, right, labels, draws) for labels in (300, 1000))
    best = (stated >= best_threshold(stated, right)).mean()
    shares = (resample(obvious, stated, right, 1000, draws)[0], few[0], many[0])
    shares += (best, few[1], many[1])
    of_best = f"{many[1] / best:.0%}" if best > 0.01 else ""
    return f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {of_best} |"


HEADER = (
    "| Population | The obvious method misses | Misses, 300 labels | Misses, 1,000 "
    "| Best possible accepts | Accepts, 300 labels | Accepts, 1,000 | Of the best |\n|---"
    + "|--:" * 7
    + "|"
)


async def main(draws):
    print(HEADER)
    for name, (stated, true) in populations().items():
        report, right = await report_on(stated, true)
        print(table_row(name, report, stated, right, draws), flush=True)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
