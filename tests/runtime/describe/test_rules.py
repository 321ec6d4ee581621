import pytest

from agentic import (
    arr,
    choose,
    describe,
    draft,
    each,
    identity,
    or_else,
    repeat_until,
    route,
    split,
    together,
    tool,
    wait_for,
    when,
    yes_no,
)
from agentic.errors import FlowError, RuleBroken
from tests.runtime.describe.flows import is_done, step, tidy
from tests.runtime.describe.random_runs import World

approval = wait_for(bool, "May we?").named("approval")
refund, other = step("refund"), step("other")


def agent(**tools):
    return draft(str, "Help", tools=[tool(name, "", str, f) for name, f in tools.items()])


HOLDS = {
    "in order": approval >> other >> refund,
    "beside the input": identity(str).alongside(approval) >> refund,
    "on both sides": choose(approval, other >> approval) >> refund,
    "on the side that needs it": choose(approval >> refund, other),
    "for each item": each(approval >> refund),
    "for each item of one list": each(approval).keep(0.5, yes_no("So?")) >> each(refund),
    "before a loop": approval >> repeat_until(is_done, refund),
    "under guards that let a failure through": approval.timeout(5).retry(2) >> refund,
    "on the side that didn't fail": approval.catch(OSError) >> choose(other, refund),
    "in the fallback too": or_else(approval, approval) >> refund,
    "inside the tool": agent(pay=approval >> refund),
    "inside a tool of the same name": agent(refund=approval >> refund),
    "before the agent": approval >> agent(refund=other),
}
BROKEN = {
    "afterwards": refund >> approval,
    "side by side": together(approval, refund),
    "on the other half": split(approval, refund),
    "on one side": choose(approval, other) >> refund,
    "in one case": route(when(int) >> approval, when(str)) >> refund,
    "in a list that may be empty": each(approval) >> refund,
    "in another list": each(approval) >> arr(tidy) >> each(refund),
    "in a loop that may not run": repeat_until(is_done, approval) >> refund,
    "later in the round": repeat_until(is_done, refund >> approval),
    "with its failure caught": approval.catch(OSError) >> refund,
    "on the side that failed": approval.catch(OSError) >> choose(refund, other),
    "with the sides changed": approval.catch(OSError).map(tidy) >> choose(other, refund),
    "with a fallback": or_else(approval, other) >> refund,
    "when the fallback refunds": or_else(approval, refund),
    "as another tool": agent(ask=approval, pay=refund),
    "as a tool that may go unused": agent(ask=approval) >> refund,
    "beside a tool of that name": agent(refund=other) >> approval >> refund,
    "around it": (other >> refund).named("approval"),
    "around a renamed one": refund.named("pay") >> approval >> refund,
}


@pytest.mark.parametrize("flow", HOLDS.values(), ids=HOLDS)
def test_the_rule_holds_when_approval_comes(flow):
    assert describe(flow).require("approval", before="refund") is None


@pytest.mark.parametrize("flow", BROKEN.values(), ids=BROKEN)
def test_the_rule_is_broken_when_approval_comes(flow):
    with pytest.raises(RuleBroken):
        describe(flow).require("approval", before="refund")


def test_a_broken_rule_gives_the_offending_path():
    flow = route(when(int) >> approval, when(str) >> other) >> each(approval) >> agent(pay=refund)
    with pytest.raises(AssertionError) as broken:
        describe(flow).require("approval", before="refund")
    assert str(broken.value).split("\n") == [
        "'refund' can start before 'approval' has finished:",
        "    input",
        "  → route",
        "  → str",
        "  → act  other",
        "  → each, with an empty list",
        '  → draft str  "Help"',
        '  → tool pay  ""',
        "  → act  refund",
    ]


def test_a_long_path_is_whole_on_the_error_and_short_in_its_message():
    flow = other
    for _ in range(5000):
        flow >>= other
    with pytest.raises(RuleBroken) as broken:
        describe(flow >> refund >> approval).require("approval", before="refund")
    assert len(broken.value.path) == 5003
    assert len(str(broken.value)) < 1000


@pytest.mark.parametrize(("first", "then"), [("aproval", "refund"), ("approval", "refunds")])
def test_a_misspelt_name_is_an_error_and_not_a_pass(first, then):
    with pytest.raises(FlowError, match=r"no step .*or write '(approval|refund)'"):
        describe(approval >> refund).require(first, before=then)


async def test_no_run_breaks_a_rule_that_holds_and_most_that_are_broken_have_such_a_run():
    async def seen_broken(world):
        for luck in range(20):
            await world.run(luck)
            events = [e for e in world.log if e in ("approval finished", "refund started")]
            if events[:1] == ["refund started"]:
                return True
        return False

    held, witnessed = 0, []
    for seed in range(400):
        world = World(seed)
        try:
            describe(world.flow).require("approval", before="refund")
        except FlowError:
            continue
        except RuleBroken:
            witnessed.append(await seen_broken(world))
        else:
            held += 1
            assert not await seen_broken(world), world.flow
    assert held > 15
    assert sum(witnessed) > 0.9 * len(witnessed) > 15
