"""`evaluate`: scoring, failures, acts, repeats and recordings."""

import asyncio
import math
from dataclasses import dataclass
from functools import partial

import pytest

from agentic import (
    Example,
    Left,
    Limits,
    Right,
    Row,
    Runtime,
    Store,
    YesNo,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    judge,
    or_else,
    recursive,
    score,
    tool,
    workflow,
)
from agentic.errors import (
    BadKey,
    BudgetSpent,
    ConfigError,
    PreflightError,
    QuotaSpent,
    Refused,
    ReplayMiss,
)
from agentic.evals import compare, evaluate
from agentic.testing import always_yes, call_tool, respond, scripted, stand_in
from tests.runtime.evals.kit import NO_MODELS, Bird, Side, by_input, is_owl, tossing, which_bird

toss = draft(Side, "Toss a coin")
TOSSES = [Example(number, "heads") for number in range(12)]


def scores(report):
    return [row.score for row in report.rows]


async def test_outputs_are_scored_by_equality_in_the_order_of_the_examples():
    async def slow_first(n):
        await asyncio.sleep(0.01 if n == 1 else 0)
        return 2 * n

    examples = (Example(n, want) for n, want in [(1, 2), (2, 5), (3, 6)])
    report = await evaluate(act(slow_first), examples, NO_MODELS, acts=["slow_first"])
    assert scores(report) == [1, 0, 1]
    assert report.score.value == pytest.approx(2 / 3)
    row = report.rows[1]
    assert isinstance(row, Row)
    assert (row.index, row.example, row.input, row.expected, row.result) == (1, 1, 2, 5, Right(4))


async def test_a_yes_no_is_yes_from_one_half():
    examples = [Example("a", True), Example("b", True), Example("c", 0)]
    report = await evaluate(is_owl, examples, by_input({"a": 0.5, "b": 0.49, "c": 0.1}))
    assert scores(report) == [1, 0, 1]
    assert report.confusions == {("yes", "yes"): 1, ("yes", "no"): 1, ("no", "no"): 1}


@pytest.mark.parametrize("flow", [which_bird, judge(score(Bird, "How big?"))])
async def test_a_choice_or_a_score_counts_by_its_likeliest_option(flow):
    runtime = by_input({"a": {Bird.OWL: 0.4, Bird.GULL: 0.3, Bird.WREN: 0.3}, "b": Bird.WREN})
    report = await evaluate(flow, [Example("a", Bird.OWL), Example("b", Bird.OWL)], runtime)
    assert scores(report) == [1, 0]
    assert report.confusions == {("OWL", "OWL"): 1, ("OWL", "WREN"): 1}


async def test_a_list_of_judgements_is_right_if_each_of_them_is():
    examples = [Example(["a", "b"], want) for want in ([True, False], [True, True], [True])]
    report = await evaluate(each(is_owl), examples, by_input({"a": 0.9, "b": 0.1}))
    assert scores(report) == [1, 0, 0]


@pytest.mark.parametrize(
    ("flow", "label"), [(which_bird, "OWL"), (is_owl, "no"), (is_owl, None), (toss, "Heads")]
)
async def test_a_label_that_no_output_can_equal_is_refused_before_any_call(flow, label):
    runtime = Runtime(system_one=always_yes(), system_two=scripted([]))
    with pytest.raises(ConfigError, match=r"example 0 expects .*, which the flow can't give"):
        await evaluate(flow, [Example("a", label)], runtime)


@pytest.mark.parametrize("output", [YesNo(0.9), Bird.OWL])
async def test_such_a_label_is_refused_where_the_flow_declares_no_type_too(output):
    with pytest.raises(ConfigError, match="can't give"):
        await evaluate(arr(lambda _: output), [Example("a", "OWL")], NO_MODELS)


async def test_a_function_or_a_flow_gets_the_output_and_the_expected_value():
    examples = [Example("ab", 4), Example("abc", 4)]
    for way in (lambda got, want: got / want), arr(lambda pair: pair[0] / pair[1]):
        assert scores(await evaluate(arr(len), examples, NO_MODELS, score=way)) == [0.5, 0.75]


async def test_a_scoring_flows_calls_are_spent_but_are_not_the_flows():
    runtime = Runtime(system_one=always_yes(0.8), system_two=tossing())
    report = await evaluate(toss, TOSSES, runtime, score=is_owl.map(lambda a: a.yes))
    assert report.score.value == pytest.approx(0.8)
    assert (report.spend.calls, report.flow_spend.calls) == (24, 12)
    assert report.flow_spend.usage.tokens == 144


@pytest.mark.parametrize("given", [1.5, -1, math.nan, None, "1", YesNo(1)])
async def test_a_score_that_is_no_number_from_0_to_1_is_refused(given):
    with pytest.raises(ConfigError, match="from 0 to 1, but example 0 got"):
        await evaluate(identity(int), TOSSES[:1], NO_MODELS, score=lambda *_: given)


async def test_a_row_that_fails_scores_0_and_is_counted():
    examples = [Example(n, 1.0) for n in (1, 0, 1)]
    report = await evaluate(arr(lambda n: 1 / n).named("invert"), examples, NO_MODELS, repeat=2)
    assert (scores(report), report.failed) == ([1, 1, 0, 0, 1, 1], 2)
    assert isinstance(report.rows[2].result, Left)
    assert isinstance(report.rows[2].result.value, ZeroDivisionError)
    assert "Failed       2 of 6 rows" in str(report)


@pytest.mark.parametrize("way", [lambda got, _: 1 / got, arr(lambda pair: 1 / pair[0])])
async def test_a_row_whose_scoring_fails_says_so(way):
    report = await evaluate(identity(int), TOSSES[:2], NO_MODELS, score=way)
    assert (scores(report), report.failed) == ([0, 1], 1)
    assert "in step (score)" in str(report)


async def test_a_spent_budget_gives_no_report():
    runtime = Runtime(system_two=tossing(), limits=Limits(calls=11))
    with pytest.raises(BudgetSpent):
        await evaluate(toss, TOSSES, runtime)


async def test_one_budget_covers_the_flow_and_its_scoring():
    runtime = Runtime(system_one=always_yes(), system_two=tossing(), limits=Limits(calls=20))
    with pytest.raises(BudgetSpent):
        await evaluate(toss, TOSSES, runtime, score=is_owl.map(lambda a: a.yes))


@pytest.mark.parametrize("error", [BadKey, QuotaSpent])
@pytest.mark.parametrize("flow", [toss, or_else(toss, arr(lambda _: "heads"))])
async def test_a_bad_key_gives_no_report_even_if_the_flow_handles_it(flow, error):
    model = scripted(lambda _: error("no"))
    with pytest.raises(error):
        await evaluate(flow, TOSSES * 100, Runtime(system_two=model))
    assert len(model.requests) < 300


async def test_a_refusal_is_only_a_failed_row():
    model = scripted(lambda c: Refused("no") if c.input.data == 3 else respond("heads"))
    assert (await evaluate(toss, TOSSES, Runtime(system_two=model))).failed == 1


async def test_a_scoring_flow_with_no_model_is_refused_before_any_call():
    model = tossing()
    with pytest.raises(PreflightError):
        await evaluate(toss, TOSSES, Runtime(system_two=model), score=is_owl.map(lambda a: a.yes))
    assert not model.requests


sent = []


def send(text: str) -> float:
    """Send a message."""
    sent.append(text)
    return 1.0


@pytest.mark.parametrize(
    ("flow", "way"),
    [
        (act(send), None),
        (draft(float, "Tell", tools=[tool(send)]), None),
        (draft(float, "Tell", tools=[tool("tell", "Tell", str, act(send))]), None),
        (draft(str, "Tell", check=act(send).map(lambda _: None)), None),
        (or_else(identity(str), each(act(send))), None),
        (identity(str), arr(str) >> act(send)),
    ],
)
async def test_an_act_that_is_not_named_is_refused_wherever_it_is(flow, way):
    sent.clear()
    runtime = Runtime(system_two=scripted([]))
    with pytest.raises(ConfigError, match=r"(?s)nothing was run.*acts=\['other', 'send'\]"):
        await evaluate(flow, [Example("hi", 1.0)], runtime, score=way, acts=["other"])
    assert not sent


async def test_a_stand_in_needs_no_name_and_the_real_act_does_not_run():
    sent.clear()
    flow = stand_in(draft(int, "Tell", tools=[tool(send)]), {"send": lambda text: 0.0})
    model = scripted([call_tool("send", {"text": "hi"}), respond(1)])
    report = await evaluate(flow, [Example("hi", 1)], Runtime(system_two=model))
    assert (scores(report), sent) == ([1], [])


async def test_a_name_around_several_acts_allows_none_of_them():
    flow = (act(lambda n: n).named("read") >> act(lambda n: n).named("write")).named("both")
    with pytest.raises(ConfigError, match="both > write"):
        await evaluate(flow, TOSSES, NO_MODELS, acts=["both", "read"])
    assert (await evaluate(flow, TOSSES, NO_MODELS, acts={"write", "read"})).failed == 0


class Orders:
    def run(self, n):
        return n


class Mailer:
    def run(self, n):
        sent.append(n)


async def test_a_name_that_two_functions_share_allows_neither():
    read, write = act(Orders().run), act(Mailer().run)
    for flow, way in (read >> write, None), (read, write):
        with pytest.raises(ConfigError, match="other acts are called `run` too"):
            await evaluate(flow, TOSSES, NO_MODELS, score=way, acts=["run"])


async def test_one_function_in_several_places_needs_one_name():
    flow = act(send) >> draft(float, "Tell", tools=[tool(send)]) >> act(partial(send))
    runtime = Runtime(system_two=scripted([respond(1.0)]))
    report = await evaluate(flow, [Example("hi", 1.0)], runtime, acts=["send"])
    assert scores(report) == [1]


async def test_tools_that_one_factory_made_are_allowed_one_by_one():
    def remote(name):
        async def call(text: str) -> str:
            return name

        return tool(name, "Call it", str, act(call))

    flow = draft(str, "Help", tools=[remote("search"), remote("delete")])
    with pytest.raises(ConfigError, match=r"acts=\['search', 'delete'\]"):
        await evaluate(flow, TOSSES, Runtime(system_two=scripted([])), acts=["call"])


@pytest.mark.parametrize("flow", ["countdown", "aside"])
async def test_an_act_is_found_in_recursion_and_on_a_line_that_nothing_reads(flow):
    @recursive
    def countdown(again):
        return identity(int).branch(bool) >> choose(act(send), arr(lambda n: n - 1) >> again)

    @workflow
    def aside(value):
        value >> act(send)
        return value

    with pytest.raises(ConfigError, match=f"{flow} > act send"):
        await evaluate({"countdown": countdown, "aside": aside}[flow], TOSSES, NO_MODELS)


async def later(got, want):
    return 1


@pytest.mark.parametrize(
    ("examples", "options", "said"),
    [
        ([], {}, "no examples"),
        ([(1, 2)], {}, "is a tuple"),
        (Example(1, 2), {}, "takes a list"),
        (TOSSES, {"repeat": 0}, "whole number"),
        (TOSSES, {"acts": "send"}, "list of names"),
        (TOSSES, {"score": later}, "is async"),
        (TOSSES, {"score": lambda got: 1}, "can't take that"),
    ],
)
async def test_bad_arguments_are_named(examples, options, said):
    with pytest.raises(ConfigError, match=said):
        await evaluate(identity(int), examples, NO_MODELS, **options)


def recorded(path, model):
    return Runtime(system_two=model, store=Store(path / "calls.jsonl", "replay_or_record"))


async def test_a_second_evaluation_pays_only_for_what_changed(tmp_path):
    first = await evaluate(toss, TOSSES, recorded(tmp_path, tossing()))
    model = tossing(1)
    again = await evaluate(toss, TOSSES[::-1], recorded(tmp_path, model))
    assert (len(model.requests), again.spend.replayed, again.spend.usage.tokens) == (0, 12, 0)
    assert (compare(first, again).changed, compare(first, again).tokens) == ((), 0)
    await evaluate(toss, [Example(99, "heads"), *TOSSES], recorded(tmp_path, model))
    assert len(model.requests) == 1


async def test_an_evaluation_that_a_budget_cut_short_is_not_paid_for_twice(tmp_path):
    model = tossing()
    with pytest.raises(BudgetSpent):
        await evaluate(toss, TOSSES, recorded(tmp_path, model).replace(limits=Limits(calls=7)))
    report = await evaluate(toss, TOSSES, recorded(tmp_path, model))
    assert (len(model.requests), report.spend.replayed) == (12, 7)


async def test_repeats_under_a_store_are_separate_samples_and_replay_as_they_were(tmp_path):
    model = tossing()
    runtime = recorded(tmp_path, model).replace(limits=Limits(concurrency=1))
    await evaluate(toss, TOSSES, runtime)
    first = await evaluate(toss, TOSSES, runtime, repeat=5)
    assert len(model.requests) == 60
    assert any(len(set(scores(first)[at : at + 5])) == 2 for at in range(0, 60, 5))
    replaying = Runtime(store=Store(tmp_path / "calls.jsonl", "replay"))
    assert scores(await evaluate(toss, TOSSES, replaying, repeat=5)) == scores(first)
    with pytest.raises(ReplayMiss):
        await evaluate(toss, TOSSES, replaying, repeat=6)


@pytest.mark.parametrize("repeat", [1, 3])
async def test_an_error_names_the_flows_own_item_and_no_repeat(repeat):
    flow = each(arr(lambda n: 1 // n).named("share"))
    report = await evaluate(flow, [Example([1, 0], [])], NO_MODELS, repeat=repeat)
    assert all(row.shown.output.endswith("(in step share [item 1])") for row in report.rows)


async def test_a_step_that_changes_its_input_changes_no_repeat_and_no_example():
    examples = [Example([1, 2, 3], 3)]
    report = await evaluate(arr(lambda items: items.pop()), examples, NO_MODELS, repeat=3)
    assert (scores(report), examples[0].input) == ([1, 1, 1], [1, 2, 3])


async def test_an_expected_value_that_is_a_part_of_the_input_is_still_that_part():
    @dataclass(eq=False)
    class Offer:
        price: int

    offers = [Offer(2), Offer(1)]
    cheapest = arr(lambda given: min(given, key=lambda offer: offer.price))
    assert scores(await evaluate(cheapest, [Example(offers, offers[1])], NO_MODELS)) == [1]


async def test_an_input_that_a_step_changes_is_reported_as_it_was_given():
    @dataclass
    class Basket:
        items: list[str]

    report = await evaluate(arr(lambda b: b.items.pop()), [Example(Basket(["a"]), "b")], NO_MODELS)
    assert report.rows[0].shown.input["items"] == ["a"]


@pytest.mark.parametrize("is_input", [True, False])
async def test_an_example_that_is_nested_too_deeply_is_refused_before_any_run(is_input):
    ran, deep = [], []
    for _ in range(3000):
        deep = [deep]
    examples = [*[Example([], None)] * 200, Example(deep, None) if is_input else Example([], deep)]
    with pytest.raises(ConfigError, match="example 200 is nested too deeply"):
        await evaluate(arr(lambda given: ran.append(given)), examples, NO_MODELS)
    assert not ran


async def test_values_that_hold_themselves_need_a_score():
    one, other = [], []
    one.append(one)
    other.append(other)
    with pytest.raises(ConfigError, match="pass `score=`"):
        await evaluate(identity(object), [Example(one, other)], NO_MODELS)


async def test_a_gate_is_not_scored_zero_against_yes_and_no():
    gate = identity(int).branch(lambda number: number > 0)
    with pytest.raises(ConfigError, match="To measure a gate"):
        await evaluate(gate, [Example(1, True)], Runtime())
    assert (await evaluate(gate, [Example(1, Right(1))], Runtime())).score.value == 1
