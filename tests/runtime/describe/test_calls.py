import pytest

from agentic import choose, describe, draft, each, judge, or_else, repeat_until, tool, yes_no
from agentic.errors import FlowError
from tests.runtime.describe.flows import dino, is_done, step
from tests.runtime.describe.random_runs import CALLS_A_TURN, TURNS, World

ask, write = judge(yes_no("So?")), draft(str, "Go")


def agent(*bodies):
    return draft(str, "Go", tools=[tool(f"t{n}", "", str, f) for n, f in enumerate(bodies)])


@pytest.mark.parametrize(
    ("flow", "fewest", "most"),
    [
        (each(step("a")), "0", "0"),
        (ask >> ask >> write, "3", "6 + tries"),
        (dino, "2 + n1 + 2 * n2", "2 * tries + 3 * n1 + 2 * n2 * tries"),
        (each(ask >> each(ask)), "n1 * (1 + n2)", "n1 * (3 + 3 * n2)"),
        (write.keep(0.5, yes_no("So?")), "1 + n1", "tries + 3 * n1"),
        (repeat_until(is_done, ask), "r1", "3 * r1"),
        (choose(ask, ask >> ask >> ask), "1", "9"),
        (choose(each(ask), ask), "min(n1, 1)", "max(3 * n1, 3)"),
        (choose(step("a"), write), "0", "tries"),
        (or_else(ask >> ask, ask), "1", "9"),
        (ask.retry(3), "1", "9"),
        (ask.catch(OSError), "0", "3"),
        (agent(step("a")), "1", "turns"),
        (agent(ask, ask >> ask), "1", "turns + 6 * tool_calls"),
    ],
    ids=range(14),
)
def test_the_bounds_are_formulas_in_what_is_open(flow, fewest, most):
    calls = describe(flow).calls()
    assert (str(calls.fewest), str(calls.most)) == (fewest, most)


def test_the_bounds_say_what_each_variable_counts():
    calls = describe(dino).calls()
    assert list(calls.variables) == ["n1", "n2", "tries"]
    assert 'n1      items of each → judge  choice of 2 "What was it?"' in str(calls).split("\n")
    assert calls.most.at(n1=10, n2=6, tries=1) == 44
    with pytest.raises(FlowError, match="pass `n2="):
        calls.most.at(n1=10, tries=1)


async def test_real_runs_stay_inside_the_bounds_and_reach_both():
    reached = {"fewest": 0, "most": 0}
    for seed in range(150):
        world = World(seed)
        calls = describe(world.flow).calls()
        for luck in range(6):
            sizes = range(luck % 3, 3)
            succeeded = await world.run(luck, items=sizes, rounds=sizes)
            lows = dict.fromkeys(calls.variables, min(sizes))
            highs = dict.fromkeys(calls.variables, max(sizes))
            highs |= {"tries": TURNS, "turns": TURNS, "tool_calls": CALLS_A_TURN * (TURNS - 1)}
            fewest, most = calls.fewest.at(**lows), calls.most.at(**highs)
            assert (fewest if succeeded else 0) <= world.calls <= most, world.flow
            assert (fewest, most) == (eval(str(calls.fewest), lows), eval(str(calls.most), highs))
            if 0 < fewest < most:
                reached["fewest"] += world.calls == fewest
                reached["most"] += world.calls == most
    assert min(reached.values()) > 20
