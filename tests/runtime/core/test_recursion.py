"""`loop` and `@recursive`."""

import pytest

from agentic import (
    Ledger,
    Left,
    Limits,
    Right,
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    join,
    loop,
    recursive,
    tool,
    workflow,
    yes_no,
)
from agentic.errors import BudgetSpent, FlowError, TooDeep, TooManyRounds
from agentic.events import PartialOutput, StepStarted
from agentic.testing import always_yes, answers, call_tool, invented, respond, scripted

short = yes_no("Is it short?")
shorten = loop(draft(str, "Shorten it").gate(0.5, short))


async def test_a_loop_revises_until_a_judge_agrees():
    model = scripted(lambda c: respond(c.input.data[1:]))
    runtime = Runtime(system_one=answers({short: [0.1, 0.2, 0.9]}), system_two=model)
    assert await runtime.run(shorten, "abcde") == "de"


async def test_only_a_loop_that_calls_a_model_is_limited_in_rounds():
    model = scripted(lambda _: respond("long"))
    runtime = Runtime(system_one=always_yes(0), system_two=model, limits=Limits(rounds=3))
    with pytest.raises(TooManyRounds, match="after 3 rounds"):
        await runtime.run(shorten, "")
    assert len(model.requests) == 3
    counting = loop(arr(lambda n: Right(str(n)) if n == 1000 else Left(n + 1)))
    assert await runtime.run(counting, 0) == "1000"


async def test_a_loop_whose_body_gives_no_either_says_so():
    with pytest.raises(FlowError, match="needs a Left or a Right"):
        await Runtime().run(loop(arr(abs)), 1)


@recursive
def total(again):
    more = workflow(lambda n: join(n, n.map(lambda n: n - 1) >> again).map(sum))
    return identity(int).branch(bool) >> choose(identity(int), more)


async def test_recursion_goes_as_deep_as_its_limit_and_no_deeper():
    assert await Runtime().run(total, 25) == 325
    with pytest.raises(TooDeep, match=r"`total`.* depth of 25.*Limits\(depth=") as caught:
        await Runtime().run(total, 26)
    assert caught.value.step == "total > recurse total […, depth 25]"


async def test_recursion_with_no_limit_is_not_bound_by_pythons_stack():
    assert await Runtime(limits=Limits(depth=None)).run(total, 1500) == 1500 * 1501 // 2


async def test_every_call_has_addresses_of_its_own():
    @recursive
    def fib(again):
        both = workflow(
            lambda n: join(n.map(lambda n: n - 1) >> again, n.map(lambda n: n - 2) >> again)
        )
        return identity(int).branch(lambda n: n > 1) >> choose(act(abs), both.map(sum))

    events = []
    assert await Runtime(observers=[events.append]).run(fib, 7) == 13
    keys = [e.at.key for e in events if isinstance(e, StepStarted) and e.at.site.kind == "act"]
    assert len(set(keys)) == len(keys) == 21


async def test_a_line_that_acts_only_in_a_recursive_call_keeps_its_place():
    seen = []

    @recursive
    def walk(again):
        halves = workflow(lambda t: join(t.map(min) >> again, t.map(max) >> again))
        is_pair = identity(object).branch(lambda t: isinstance(t, tuple))
        return is_pair >> choose(draft(str, "Echo") >> act(seen.append), halves)

    model = scripted(lambda c: respond(c.input.data))
    await Runtime(system_two=model).run(walk, (("a", "b"), ("c", "d")))
    assert seen == ["a", "b", "c", "d"]


async def test_a_recursive_flow_reads_outer_values_at_every_depth_and_may_call_one_around_it():
    @workflow
    def scale(pair):
        factor, tree = pair.map(lambda p: p[0]), pair.map(lambda p: p[1])

        @recursive
        def lists(outer):
            @recursive
            def tuples(inner):
                leaf = workflow(lambda n: join(n, factor).into(lambda n, f: n * f))
                is_list = identity(object).branch(lambda t: isinstance(t, list))
                is_tuple = identity(object).branch(lambda t: isinstance(t, tuple))
                return is_tuple >> choose(is_list >> choose(leaf, each(outer)), each(inner))

            return tuples

        return tree >> lists

    assert await Runtime().run(scale, (2, [1, (2, [3]), []])) == [2, [4, [6]], []]


@recursive
def dig(again):
    return draft(str, "Dig", tools=[tool("part", "Hand on a part", int, again)])


def digger(conversation):
    depth = conversation.input.data
    return (
        respond(f"at {depth}")
        if conversation.history or not depth
        else call_tool("part", depth - 1)
    )


async def test_recursion_shares_its_runs_budget_and_ledger():
    ledger = Ledger()
    assert await Runtime(system_two=scripted(digger)).run(dig, 3, ledger=ledger) == "at 3"
    assert ledger.total.calls == 7
    with pytest.raises(BudgetSpent):
        await Runtime(system_two=scripted(digger), limits=Limits(calls=6)).run(dig, 3)


async def test_an_agent_that_always_delegates_is_stopped():
    with pytest.raises(TooDeep):
        await Runtime(system_two=invented()).run(dig, 0)


async def test_a_tool_that_catches_too_deep_tells_the_model():
    flow = recursive(
        lambda again: draft(str, "Dig", tools=[tool("part", "Part", int, again.catch(TooDeep))])
    )
    model = scripted(digger)
    assert await Runtime(system_two=model, limits=Limits(depth=1)).run(flow, 5) == "at 5"
    assert "TooDeep" in str(model.requests[2].history[0].results[0].content.data)


@pytest.mark.parametrize(("sub_agents", "seen"), [(False, []), (True, [("at 0", False)])])
async def test_a_stream_takes_a_recursive_call_in_a_tool_for_a_sub_agent(sub_agents, seen):
    async with Runtime(system_two=scripted(digger)).stream(dig, 1, sub_agents=sub_agents) as run:
        texts = {e.is_answer: e.value async for e in run if isinstance(e, PartialOutput)}
    assert [(text, is_answer) for is_answer, text in texts.items()] == [*seen, ("at 1", True)]


async def test_retries_inside_a_recursion_dont_multiply_at_the_limit_of_depth():
    calls = []
    flow = recursive(lambda again: (act(calls.append) >> again).retry(3))
    with pytest.raises(TooDeep):
        await Runtime(limits=Limits(depth=4)).run(flow, None)
    assert len(calls) == 3 * 5
