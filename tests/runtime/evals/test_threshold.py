from dataclasses import replace
from functools import partial

import pytest

from agentic import Choice, Example, Ledger, Right, Runtime, YesNo, arr, each, identity, yes_no
from agentic.errors import ConfigError
from agentic.evals import NoThreshold, Report, Threshold, evaluate, threshold
from agentic.providers import Cascade
from agentic.testing import always_yes
from benchmarks.thresholds import best_threshold, certified, populations, report_on, resample
from tests.runtime.evals.kit import NO_MODELS, Bird, by_input, is_owl, scored, which_bird

POPULATIONS = populations(4000)


async def judged(*groups, **settings):
    """A report from `(rows, probability of yes, label)`. A probability of `None` fails its rows."""

    def answer(yes):
        return YesNo(float(yes))

    examples = [Example(yes, label) for rows, yes, label in groups for _ in range(rows)]
    return await evaluate(arr(answer), examples, NO_MODELS, **settings)


def refusal(report, **settings):
    with pytest.raises(NoThreshold) as caught:
        threshold(report, **{"precision": 0.95} | settings)
    return caught.value


async def resampled(name, draws):
    stated, true = POPULATIONS[name]
    report, right = await report_on(stated, true)
    misses, accepts = resample(partial(certified, report), stated, right, 1000, draws)
    obvious, _ = resample(
        lambda drawn: best_threshold(stated[drawn], right[drawn]), stated, right, 1000, draws
    )
    return misses, obvious, accepts, (stated >= best_threshold(stated, right)).mean()


@pytest.mark.parametrize("name", ["A weak judge", "13% yeses, a good judge"])
async def test_it_keeps_its_word_where_the_obvious_method_doesnt_and_accepts_nearly_as_much(name):
    misses, obvious, accepts, best = await resampled(name, 100)
    assert misses <= 0.1 and obvious > 0.3
    assert accepts >= 0.8 * best


@pytest.mark.slow
@pytest.mark.parametrize("name", POPULATIONS)
async def test_it_keeps_its_word_on_every_population(name):
    misses, *_ = await resampled(name, 1000)
    assert misses <= 0.1


@pytest.mark.parametrize(
    ("precision", "confidence", "fewest"), [(0.9, 0.9, 22), (0.95, 0.9, 45), (0.99, 0.95, 299)]
)
async def test_a_flawless_judge_needs_the_rows_that_the_binomial_says(
    precision, confidence, fewest
):
    aim = {"precision": precision, "confidence": confidence}
    assert threshold(await judged((fewest, 0.9, True)), **aim) == Threshold(0.9, 1, 1)
    assert refusal(await judged((fewest - 1, 0.9, True)), **aim).more_labels == 1


async def test_repeats_are_no_more_evidence():
    once, often = [await judged((20, 0.9, True), repeat=repeat) for repeat in (1, 10)]
    assert refusal(often).more_labels == refusal(once).more_labels
    assert threshold(await judged((50, 0.9, True), (50, 0.1, False), repeat=3), precision=0.95) == (
        Threshold(0.9, 0.5, 1)
    )


async def test_a_failed_row_is_neither_evidence_nor_accepted():
    refusal(await judged((44, 0.9, True), (56, None, True)))
    report = await judged((60, 0.9, True), (40, None, True))
    assert threshold(report, precision=0.95) == Threshold(0.9, 0.6, 1)


@pytest.mark.parametrize("order", [1, -1])
async def test_rows_with_one_probability_stand_or_fall_together(order):
    groups = [(100, 0.9, True), (80, 0.5, True), (20, 0.5, False)]
    assert threshold(await judged(*groups[::order]), precision=0.95) == Threshold(0.9, 0.5, 1)


async def test_gate_and_keep_accept_the_very_rows_that_were_certified():
    table = {"owl": 0.1 + 0.7, "gull": 0.7999999999999998}
    birds, runtime = ["owl"] * 60 + ["gull"] * 40, by_input(table)
    report = await evaluate(is_owl, [Example(it, it == "owl") for it in birds], runtime)
    value, question = threshold(report, precision=0.95).value, yes_no("Is it an owl?")
    assert await runtime.run(identity(list[str]).keep(value, question), birds) == birds[:60]
    gated = await runtime.run(each(identity(str).gate(value, question)), birds)
    assert [it.value for it in gated if isinstance(it, Right)] == birds[:60]


async def test_a_cascade_keeps_the_very_answers_that_were_certified_noes_included():
    table = {"owl": 0.99, "gull": 0.07, "wren": 0.8, "egg": 0.5}
    birds, cheap = ["owl"] * 50 + ["gull"] * 100 + ["wren", "egg"] * 25, by_input(table)
    report = await evaluate(is_owl, [Example(it, it == "owl") for it in birds], cheap)
    assert threshold(report, precision=0.95).accepts == 0.25
    sure = threshold(report, precision=0.95, of="chosen")
    assert sure == Threshold(1 - 0.07, 0.75, 1)
    both = Runtime(system_one=Cascade(cheap.system_one, always_yes(0), sure=sure.value))
    answers = await both.run(each(is_owl), birds, ledger=(ledger := Ledger()))
    assert [it.yes for it in answers] == [0.99] * 50 + [0.07] * 100 + [0] * 50
    assert ledger.total.calls == 250


async def test_the_threshold_for_a_cascade_is_never_the_one_half_that_it_refuses():
    report = await judged((100, 0.9, True), (100, 0.5, True))
    assert threshold(report, precision=0.95, of="chosen").value == 0.9


async def test_a_choice_is_read_by_its_chosen_option_also_once_saved(tmp_path):
    def answer(odds):
        return Choice(Bird.OWL, {Bird.OWL: odds, Bird.GULL: 1 - odds, Bird.WREN: 0}, 0)

    examples = [Example(0.9, Bird.OWL)] * 75 + [Example(0.6, Bird.GULL)] * 25
    report = await evaluate(arr(answer), examples, NO_MODELS)
    report.save(tmp_path / "report.json")
    for each_one in report, Report.load(tmp_path / "report.json"):
        assert threshold(each_one, precision=0.95) == Threshold(0.9, 0.75, 1)


async def test_the_labels_that_it_asks_for_are_enough_if_they_go_alike():
    report = await judged((2, 0.9, True), (18, 0.1, False))
    error = refusal(report)
    assert f"label about {error.more_labels} more" in str(error)
    assert 430 <= error.more_labels <= 600  # 45 yeses take 450 rows.
    more = replace(report, rows=report.rows * (2 + error.more_labels // 20))
    assert threshold(more, precision=0.95).value == 0.9


@pytest.mark.parametrize(
    "groups",
    [
        [(80, 0.9, True), (20, 0.9, False)],
        [(2, 0.99, True), (50, 0.9, True), (50, 0.9, False)],
        [(100, 0.1, False)],
    ],
)
async def test_it_asks_for_no_labels_for_a_poor_judge_however_lucky_its_surest_rows(groups):
    error = refusal(await judged(*groups))
    assert error.more_labels is None and "improve the judge" in str(error)


async def test_a_judge_that_only_says_one_half_certifies_nothing():
    assert refusal(await judged((100, 0.5, True)), of="chosen").more_labels is None


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"precision": 95}, "`precision` is over 0 and under 1"),
        ({"precision": 1}, "`precision`"),
        ({"precision": float("nan")}, "`precision`"),
        ({"precision": 0.9, "confidence": "high"}, "`confidence`"),
        ({"precision": 0.9, "of": "no"}, '`of` is "yes" or "chosen"'),
    ],
)
async def test_a_bad_setting_is_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        threshold(await judged((50, 0.9, True)), **settings)


async def test_a_report_without_the_right_judgements_is_refused():
    birds = await evaluate(which_bird, [Example("a", Bird.OWL)], by_input({"a": Bird.OWL}))
    with pytest.raises(ConfigError, match="is for a yes-or-no question"):
        threshold(birds, precision=0.9, of="yes")
    with pytest.raises(ConfigError, match="needs a flow that gives a `YesNo`"):
        threshold(await scored([1, 0]), precision=0.9)
    with pytest.raises(ConfigError, match="3 of its 3 failed"):
        threshold(await judged((3, None, True)), precision=0.9)
    with pytest.raises(ConfigError, match="not a list"):
        threshold([], precision=0.9)
