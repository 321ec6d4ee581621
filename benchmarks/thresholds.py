"""Whether `threshold` keeps its word, and how much it accepts, on labels drawn again and again.

uv run --extra evals benchmarks/thresholds.py [DRAWS]
"""

import asyncio
import sys
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from agentic import Example, Runtime, YesNo, arr
from agentic.evals import NoThreshold, evaluate, threshold

SIZE = 50_000
PRECISION = 0.95


def populations():
    """Each has a judge's probability of yes for every row, and the true one."""
    draw = np.random.default_rng(0)

    def calibrated(mean, spread):
        return expit(draw.normal(mean, spread, SIZE))

    def rare(rate, gap):
        evidence = draw.normal(size=SIZE) + gap * (draw.random(SIZE) < rate)
        return expit(gap * evidence - gap**2 / 2 + logit(rate))

    strong, weak, weaker = calibrated(4, 2.5), calibrated(2.4, 2), calibrated(1.5, 2.2)
    spam, easy = rare(0.13, 4), rare(0.13, 12)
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
        "94.5% right at every threshold": (weak, np.full(SIZE, 0.945)),
    }


def as_answer(yes: float) -> YesNo:
    return YesNo(yes)


async def report_on(stated, true):
    """A report with a row for each of a population's."""
    labels = np.random.default_rng(1).random(len(true)) < true
    examples = map(Example, stated.tolist(), labels.tolist())
    return await evaluate(arr(as_answer), examples, Runtime()), labels


def resample(report, stated, right, labels, draws, **settings):
    """The share of draws that miss the aim, the mean share accepted, and the best possible."""
    order = np.argsort(-stated)
    precisions = right[order].cumsum() / np.arange(1, len(order) + 1)
    ends = np.flatnonzero(np.diff(stated[order], append=-1))
    best = ends[precisions[ends] >= PRECISION].max(initial=-1) + 1
    draw, misses, accepted = np.random.default_rng(2), 0, 0
    for _ in range(draws):
        rows = [report.rows[row] for row in draw.integers(len(order), size=labels)]
        try:
            found = threshold(replace(report, rows=rows), precision=PRECISION, **settings)
        except NoThreshold:
            continue
        reach = int((stated >= found.value).sum())
        misses += precisions[reach - 1] < PRECISION
        accepted += reach
    return misses / draws, accepted / draws / len(order), best / len(order)


def table_row(name, report, stated, right, draws):
    few, many = (resample(report, stated, right, labels, draws) for labels in (300, 1000))
    shares = (few[0], many[0], many[2], few[1], many[1])
    of_best = f"{many[1] / many[2]:.0%}" if many[2] > 0.01 else ""
    return f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {of_best} |"


HEADER = (
    "| Population | Misses, 300 labels | Misses, 1,000 | Best possible accepts "
    "| Accepts, 300 labels | Accepts, 1,000 | Of the best |\n|---" + "|--:" * 6 + "|"
)


async def main(draws):
    print(HEADER)
    for name, (stated, true) in populations().items():
        report, right = await report_on(stated, true)
        print(table_row(name, report, stated, right, draws), flush=True)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
