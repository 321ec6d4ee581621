"""`compare`: pairing, cost, and the step where a change began."""

import asyncio

import pytest

from agentic import (
    Example,
    Image,
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    repeat_until,
    together,
)
from agentic.errors import ConfigError
from agentic.evals import Report, compare, evaluate
from agentic.usage import Usage
from tests.runtime.evals.kit import NO_MODELS, Side, scored, tossing

WORDS = [Example(" Owl", 3), Example("gull", 4), Example("wren  ", 4)]
lower, count = arr(str.lower).named("lower"), arr(len).named("count")


async def changes(old, new, examples=WORDS, **options):
    reports = [await evaluate(flow, examples, NO_MODELS, **options) for flow in (old, new)]
    return [(row.new.example, row.difference, row.step) for row in compare(*reports).changed]


async def test_each_changed_row_names_the_first_step_that_gave_something_else(tmp_path):
    flows = [
        (lower >> arr(f).named("trim") >> count).named("all") for f in (str.lstrip, str.rstrip)
    ]
    old = await evaluate(flows[0], WORDS, NO_MODELS)
    new = await evaluate(flows[1], WORDS[::-1], NO_MODELS)
    old.save(tmp_path / "old.json")
    for comparison in compare(old, new), compare(Report.load(tmp_path / "old.json"), new):
        fell, rose = comparison.changed
        assert (fell.old.example, fell.new.example, fell.difference) == (0, 2, -1)
        assert (rose.step, rose.step_gave) == ("all > trim", ('"wren  "', '"wren"'))
        assert 'all > trim\n      before  "owl"\n      now     " owl"' in str(comparison)
        assert "First steps to differ\n  all > trim: 1 rose, 1 fell" in str(comparison)
        assert "<dd>all &gt; trim</dd>" in comparison.to_html()


async def test_a_step_that_was_added_or_renamed_does_not_hide_the_one_that_changed():
    old = (lower >> count).named("first")
    new = (identity(str).named("added") >> lower >> arr(lambda _: 3).named("count")).named("next")
    assert await changes(old, new) == [(1, -1, "next > count"), (0, 1, "next > count")]


async def test_a_branch_that_was_not_taken_is_a_step_that_differs():
    cases = choose(arr(lambda _: 3).named("short"), arr(lambda _: 4).named("long"))
    old, new = (arr(len).branch(lambda n, at=at: n > at) >> cases for at in (4, 3))
    assert await changes(old, new) == [(0, -1, "long"), (1, 1, "long")]


async def test_the_first_of_steps_side_by_side_does_not_depend_on_timing():
    def flow(gives):
        async def slow(_):
            await asyncio.sleep(0.005)
            return gives

        return together(act(slow).named("a"), act(lambda _: gives).named("b")).map(max)

    assert await changes(flow(3), flow(0), acts=["a", "b"]) == [(0, -1, "a")]


async def test_in_a_loop_the_first_step_is_that_of_the_earliest_round():
    def flow(step):
        body = identity(int).named("top") >> arr(lambda n: n + step).named("bottom")
        return repeat_until(lambda n: n > 3, body)

    assert await changes(flow(2), flow(3), [Example(0, 4)]) == [(0, -1, "bottom")]


async def test_a_change_far_into_a_long_output_of_one_item_is_found():
    def flow(end):
        return each(arr(lambda n: "x" * 999 + end * n).named("pad")).map(lambda ts: ts[1][-1])

    assert await changes(flow("a"), flow("b"), [Example([0, 1], "a")]) == [(0, -1, "pad")]


async def test_with_no_named_step_there_is_none_to_name():
    assert await changes(arr(len), arr(lambda _: 4)) == [(2, 1, None)]


class Opaque:
    def __init__(self, number):
        self.number = number


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Example("a", 1), Example("b", 1)),
        (Example("a", 1), Example("a", 2)),
        (
            Example(Image(data=b"1", media_type="image/png"), 1),
            Example(Image(data=b"2", media_type="image/png"), 1),
        ),
        (Example([b"\xff1"], 1), Example([b"\xff2"], 1)),
        (Example(Opaque(1), 1), Example(Opaque(2), 1)),
    ],
)
async def test_reports_on_other_examples_are_refused(one, other):
    old, new = [await evaluate(arr(lambda _: 1), [*WORDS, e], NO_MODELS) for e in (one, other)]
    with pytest.raises(ConfigError, match="only the new one has 1 example, such as"):
        compare(old, new)


async def test_an_example_that_one_report_has_twice_is_refused():
    old, new = [await evaluate(count, listed, NO_MODELS) for listed in (WORDS + WORDS[:1], WORDS)]
    with pytest.raises(ConfigError, match='only the old one has 1 example, such as " Owl"'):
        compare(old, new)


async def test_the_change_in_cost_is_for_one_run_on_each_example():
    toss, examples = draft(Side, "Toss"), [Example(n, "heads") for n in range(4)]
    cheap, dear = (
        Runtime(system_two=tossing(usage=Usage(n, reported_cost=n / 100))) for n in (1, 3)
    )
    comparison = compare(
        await evaluate(toss, examples, cheap, repeat=3), await evaluate(toss, examples, dear)
    )
    assert (comparison.tokens, float(comparison.cost)) == (8, pytest.approx(0.08))
    assert "+$0.0800, +8 tokens" in str(comparison)


async def test_a_path_is_no_report():
    with pytest.raises(ConfigError, match=r"Report\.load"):
        compare("old.json", await scored([1]))
