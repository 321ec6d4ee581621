"""Every view of workflows, loops and recursive flows."""

import json
import sys

import pytest

from agentic import (
    Left,
    Right,
    Runtime,
    Value,
    act,
    arr,
    choose,
    describe,
    draft,
    each,
    identity,
    join,
    loop,
    recursive,
    repeat_until,
    route,
    tool,
    wait_for,
    when,
    workflow,
    yes_no,
)
from agentic.errors import RuleBroken
from agentic.testing import respond, scripted
from tests.runtime.describe.test_diagrams import edges

a, b, c = (draft(str, name).named(name) for name in "abc")
approval = wait_for(bool, "Go on?").named("approval")


def pay(_: object) -> str:
    return "paid"


@workflow
def book(wish: Value[str]) -> Value[tuple[str, str]]:
    city = wish.map(str.strip) >> a
    dates = wish >> b

    @workflow
    def price(hotel: Value[str]) -> Value[str]:
        return join(hotel=hotel, when=dates) >> c

    prices = city.map(str.split) >> each(price)
    return join(city, join(prices, wish).into(lambda p, w: p) >> act(pay))


def test_the_tree_says_which_value_feeds_which_step_with_no_glue():
    assert str(describe(book)).split("\n") == [
        "book  workflow(wish)",
        '├─ a = wish → draft str  "a"',
        '├─ when = wish → b  draft str  "b"',
        "├─ price_list = a → each",
        "│  └─ price  workflow(hotel)",
        '│     ├─ c = {hotel, when} → draft str  "c"',
        "│     └─ return c",
        "├─ pay = (price_list, wish) → act  pay",
        "└─ return (a, pay)",
    ]


def test_the_diagram_has_exactly_the_edges_along_which_values_move():
    assert edges(book) == {
        *("input --> a", "input --> b", "a -->hotel c", "b -->when c"),
        *("c --> pay", "input --> pay", "a --> output", "pay --> output"),
    }


def test_values_that_would_share_a_name_are_numbered():
    flow = workflow(lambda x: join(x=x >> a, y=x >> a >> a, z=x))
    assert [row.split(" →")[0] for row in str(describe(flow)).split("\n")[1:]] == [
        *("├─ x_2 = x", "├─ a = x", "├─ y = a", "└─ return {x: x_2, y, z: x}"),
    ]


def test_a_case_that_reads_only_outer_values_is_still_drawn_under_its_route():
    flow = workflow(lambda x: x >> a >> route(when(str) >> workflow(lambda it: x >> b), when(int)))
    assert {"route -->str it", "input --> b"} <= edges(flow)


def test_every_part_of_a_workflow_has_its_own_views():
    for part in describe(workflow(lambda x: x >> book >> dig)).walk():
        assert str(part) and part.mermaid() and part.dot() and part.snapshot() and part.calls()


def test_a_snapshot_changes_with_a_joins_names_and_wiring_but_not_with_glue():
    def snapshot(body):
        return describe(workflow(body)).snapshot()

    first = snapshot(lambda x: join(old=x, new=x >> a) >> b)
    assert first == snapshot(lambda x: join(old=x.map(lambda v: v), new=x >> a) >> b)
    assert first != snapshot(lambda x: join(was=x, new=x >> a) >> b)
    assert first != snapshot(lambda x: join(old=x >> a, new=x) >> b)


def test_json_has_every_line_with_what_it_reads():
    flow = workflow(lambda x: join(it=x) >> workflow(lambda _: x >> act(pay)))
    joined, inner = json.loads(describe(flow).to_json())["flow"]["children"]
    assert (joined["inputs"], joined["keys"]) == (["x"], ["it"])
    assert (inner["inputs"], inner["captures"]) == ([joined["value"]], ["x"])
    assert inner["is_barrier"]


polish = loop(a.gate(0.5, yes_no("ok?")))


@recursive
def dig(again):
    return draft(str, "dig", tools=[tool("part", "part", str, again)]) >> b


def test_a_loop_goes_back_on_no_and_leaves_on_yes():
    assert edges(polish >> b) == {
        *("input --> ", " --> a", "a --> ok?", "ok? -.->no, again ", "ok? -->yes b", "b --> output")
    }
    assert "done? -->yes output" in edges(loop(a.map(lambda either: either)))


def test_each_state_of_a_machine_goes_back_or_out_by_its_own_side():
    machine = loop(route(when(str) >> a.map(Left), when(int) >> b.map(Right)))
    assert edges(machine) == {
        *("input --> ", " --> route", "route -->str a", "route -->int b"),
        *("a -.->again ", "b --> output"),
    }


def test_state_that_a_round_only_carries_is_no_edge_from_the_test_to_itself():
    body = identity(str).alongside(route(when(str) >> a, when(int) >> b)).map(max)
    drawn = edges(repeat_until(lambda _: True, body))
    assert {edge for edge in drawn if edge.endswith("again done?")} == {
        *("a -.->again done?", "b -.->again done?")
    }


def test_a_recursive_flow_is_described_once_with_a_reference_back():
    assert str(describe(dig)).split("\n") == [
        "dig  recursive",
        '├─ draft str  "dig"',
        '│  └─ tool part  "part"',
        "│     └─ recurse into dig",
        '└─ b  draft str  "b"',
    ]
    assert "dig -.->again " in edges(dig)


@pytest.mark.parametrize(
    ("flow", "fewest", "most"),
    [
        (book, "2 + n1", "2 * tries + n1 * tries"),
        (workflow(lambda x: (lambda y: join(y, y))(x >> a)), "1", "tries"),
        (loop(a), "r1", "r1 * tries"),
        (dig, "2 * c1", "c1 * (turns + tries)"),
    ],
)
def test_calls_count_each_line_once_and_each_round_and_recursive_call(flow, fewest, most):
    calls = describe(flow).calls()
    assert (str(calls.fewest), str(calls.most)) == (fewest, most)


def either_way(left, right):
    return identity(str).branch(bool) >> choose(left, right)


@pytest.mark.parametrize(
    ("flow", "step", "later", "holds"),
    [
        (workflow(lambda x: join(x >> approval, x >> b)), "approval", "b", True),
        (workflow(lambda x: join(x >> a, x >> act(pay))), "a", "pay", True),
        (workflow(lambda x: join(x >> act(pay), x >> approval)), "approval", "pay", False),
        (workflow(lambda x: join(x >> a, x >> b)), "a", "b", False),
        (workflow(lambda x: join(x >> a, x >> act(pay), x >> b)), "a", "b", True),
        (workflow(lambda x: join(x, x >> a).map(max) >> b), "a", "b", True),
        (workflow(lambda x: (x >> a, x)[1]) >> b, "a", "b", True),
        (book, "b", "c", True),
        (book, "c", "pay", False),
        (workflow(lambda x: x >> each(a) >> each(b)), "a", "b", True),
        (workflow(lambda x: (x >> each(approval), x >> each(b))[1]), "approval", "b", False),
        (polish >> b, "a", "b", True),
        (loop(b >> a), "a", "b", False),
        (loop(either_way(a, arr(str))) >> b, "a", "b", False),
        (recursive(lambda again: either_way(a, again)) >> b, "a", "b", True),
        (recursive(lambda again: either_way(a, again >> b)), "a", "b", True),
        (recursive(lambda again: either_way(c, again >> b >> a)), "a", "b", False),
        (recursive(lambda again: either_way(a, b >> again)), "a", "b", False),
    ],
)
def test_a_rule_holds_only_by_what_a_line_reads_or_by_an_act_or_a_wait(flow, step, later, holds):
    if holds:
        assert describe(flow).require(step, before=later) is None
    else:
        with pytest.raises(RuleBroken):
            describe(flow).require(step, before=later)


SHAPES = {
    "a chain": lambda first, last: last >> a,
    "a fan": lambda first, last: first >> a,
    "a ladder": lambda first, last: join(first=first, last=last >> a, other=last >> b) >> c,
    "acts": lambda first, last: join(first, last) >> act(pay),
    "glue over all before": lambda first, last: join(last, first >> a, last).map(len),
    "inner flows": lambda first, last: first >> workflow(lambda _: last >> a),
}


@pytest.mark.parametrize("line", SHAPES.values(), ids=SHAPES)
def test_the_work_to_build_run_and_draw_is_linear_in_the_lines(line):
    def work(lines):
        def body(first):
            last = first
            for _ in range(lines):
                last = line(first, last)
            return last

        calls = 0

        def count(*_):
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            description = describe(flow := workflow(body))
            Runtime(system_two=scripted(lambda _: respond(""))).run_sync(flow, "")
            views = description, description.mermaid(), description.snapshot(), description.calls()
            text = "".join(map(str, views))
        finally:
            sys.setprofile(None)
        return calls, len(text)

    small, large = work(100), work(1000)
    assert large[0] < 11 * small[0] and large[1] < 12 * small[1]
