"""Swapping acts for stand-ins."""

from functools import reduce
from operator import rshift

import pytest

from agentic import (
    Key,
    Runtime,
    act,
    choose,
    draft,
    each,
    identity,
    or_else,
    repeat_until,
    route,
    split,
    together,
    tool,
    when,
)
from agentic.errors import PreflightError, ScriptError
from agentic.testing import call_tool, respond, scripted, stand_in


def charge(bank, amount):
    raise AssertionError("the real act ran")


pay = act(charge, using=Key(object, "bank"))


async def test_a_stand_in_needs_no_dependency_and_leaves_the_flow_as_it_was():
    assert await Runtime().run(stand_in(pay, {"charge": str}), 5) == "5"
    with pytest.raises(PreflightError):
        await Runtime().run(pay, 5)


async def test_an_act_is_found_inside_every_combinator():
    async def add_one(n):
        return n + 1

    guarded = or_else(pay.retry(2).timeout(5), pay)
    sides = identity(int).branch(bool) >> choose(pay, route(when(int) >> pay, when(str) >> pay))
    pair = together(guarded, sides).first(pay) >> split(pay, repeat_until(lambda n: n > 4, pay))
    flow = stand_in(each(pair).catch(KeyError), {"charge": add_one})
    assert (await Runtime().run(flow, [1])).value == [(4, 5)]


async def test_a_name_or_a_tool_picks_one_use_of_an_act():
    flow = draft(int, "Go", tools=[tool("refund", "Refund", int, pay)]) >> pay.retry(2).named("fee")
    refunds = []
    harmless = stand_in(flow, {"refund": refunds.append, "fee": lambda n: -n})
    model = scripted([call_tool("refund", 7), respond(2)])
    assert (await Runtime(system_two=model).run(harmless, None), refunds) == (-2, [7])


def test_an_unknown_or_ambiguous_name_is_refused():
    flow = (pay >> act(print)).named("checkout")
    with pytest.raises(ScriptError, match=r"no act is named 'chrage'.*'charge'"):
        stand_in(flow, {"chrage": str})
    with pytest.raises(ScriptError, match=r"several acts \(charge, print\)"):
        stand_in(flow, {"checkout": str})


async def test_a_long_chain_takes_stand_ins():
    async def add_one(n):
        return n + 1

    assert (
        await Runtime().run(stand_in(reduce(rshift, [pay] * 3000), {"charge": add_one}), 0) == 3000
    )
