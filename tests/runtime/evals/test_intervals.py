"""Intervals cover, and `compare` seldom cries wolf: by seeded simulation."""

import random

import pytest
from scipy.stats import binomtest

from agentic.evals import compare
from tests.runtime.evals.kit import scored

# How to draw an example's own mean, and the mean of that.
POPULATIONS = {
    "nearly always right": (lambda rng: float(rng.random() < 0.97), 0.97),
    "nearly always wrong": (lambda rng: float(rng.random() < 0.03), 0.03),
    "even": (lambda rng: rng.random(), 0.5),
    "skewed": (lambda rng: rng.betavariate(0.2, 3.8), 0.05),
    "good, with rare zeros": (lambda rng: rng.uniform(0.8, 1) * (rng.random() < 0.95), 0.855),
}
SIZES = [(8, 40), *(pytest.param(n, 400, marks=pytest.mark.slow) for n in (2, 10, 30, 100))]


def draw(rng, means, repeat):
    return [float(rng.random() < mean) for mean in means for _ in range(repeat)]


@pytest.mark.parametrize(("right", "total"), [(0, 1), (0, 10), (3, 10), (10, 10), (97, 100)])
async def test_the_interval_of_right_and_wrong_is_clopper_and_pearsons(right, total):
    score = (await scored([1] * right + [0] * (total - right))).score
    assert (score.low, score.high) == pytest.approx(binomtest(right, total).proportion_ci())


async def test_repeats_that_agree_narrow_nothing():
    once, often = await scored([1, 0, 1]), await scored([1] * 9 + [0] * 9 + [1] * 9, repeat=9)
    assert once.score == often.score


async def test_scores_that_vary_little_get_a_narrow_interval():
    score = (await scored([0.49, 0.5, 0.51] * 100)).score
    assert 0.49 < score.low < 0.5 < score.high < 0.51


@pytest.mark.parametrize(("size", "draws"), SIZES)
@pytest.mark.parametrize("repeat", [1, 4])
@pytest.mark.parametrize("population", POPULATIONS)
async def test_the_interval_covers_the_true_score(population, repeat, size, draws):
    (one, truth), rng, covered = POPULATIONS[population], random.Random(size), 0
    for _ in range(draws):
        means = [one(rng) for _ in range(size)]
        score = (await scored(means if repeat == 1 else draw(rng, means, repeat), repeat)).score
        covered += score.low <= truth <= score.high
    assert covered >= 0.95 * draws


@pytest.mark.parametrize(("size", "draws"), SIZES)
@pytest.mark.parametrize("repeats", [(1, 1), (3, 3), (1, 6), None])
async def test_equal_noisy_flows_are_seldom_told_apart(repeats, size, draws):
    rng, alarms = random.Random(size), 0
    for _ in range(draws):
        means = [rng.betavariate(4, 1) for _ in range(size)]
        if repeats:
            reports = [await scored(draw(rng, means, repeat), repeat) for repeat in repeats]
        else:
            reports = [await scored([m * rng.uniform(0.8, 1) for m in means]) for _ in "ab"]
        alarms += compare(*reports).verdict != "unclear"
    assert alarms <= 0.05 * draws


@pytest.mark.parametrize(("rose", "fell"), [(5, 0), (6, 0), (0, 6), (14, 5), (15, 5), (0, 0)])
async def test_the_verdict_on_right_and_wrong_is_mcnemars_exact_test(rose, fell):
    old = await scored([0] * rose + [1] * fell + [1] * 20)
    new = await scored([1] * rose + [0] * fell + [1] * 20)
    is_real = rose + fell and binomtest(rose, rose + fell).pvalue < 0.05
    wanted = ("better" if rose > fell else "worse") if is_real else "unclear"
    assert compare(old, new).verdict == wanted


async def test_a_small_fall_in_every_example_is_worse():
    rng = random.Random(0)
    before = [rng.uniform(0.2, 1) for _ in range(20)]
    after = [score - rng.uniform(0.01, 0.03) for score in before]
    comparison = compare(await scored(before), await scored(after))
    assert comparison.verdict == "worse"
    assert comparison.difference.low < comparison.difference.value < comparison.difference.high < 0
