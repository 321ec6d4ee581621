"""A turn or a judgement may take several requests, and each of them is a call."""

import pytest

from agentic import Ledger, Limits, Store, each, errors
from agentic.providers import Anthropic, Fallback, OpenAICompatible
from tests.runtime.providers.common import DUNE, agent, is_it_good, name_a_book, on, runtime_of
from tests.runtime.providers.server import Fault, Odds, Say, Stop

BAD_ODDS, GOOD_ODDS = Odds([[0.9, 0.9]]), Odds([[0.9, 0.1]])
TWO_REQUESTS = {
    "a second request": (OpenAICompatible, agent([]), [Say(DUNE)]),
    "a pause": (Anthropic, name_a_book, [Stop("pause_turn"), Say(DUNE)]),
    "a correction": (Anthropic, is_it_good, [BAD_ODDS, GOOD_ODDS]),
}


@pytest.fixture(params=TWO_REQUESTS)
def case(request, server):
    kind, flow, script = TWO_REQUESTS[request.param]
    server.script.extend(script)
    return on(server, kind), flow


async def run(model, flow, ledger=None, value="sand", store=None, **limits):
    async with runtime_of(model, limits=Limits(**limits), store=store) as runtime:
        return await runtime.run(flow, value, ledger=ledger)


async def test_the_ledger_counts_every_request_but_a_retry(server, case):
    server.script.appendleft(Fault("overloaded"))
    await run(*case, ledger := Ledger(), calls=2)
    assert (ledger.total.calls, len(server.requests)) == (2, 3)
    assert [spend.calls for spend in ledger.by_model.values()] == [2]


@pytest.mark.parametrize("budget", ["calls", "tokens"])
async def test_a_spent_budget_stops_the_second_request_and_counts_the_first(server, case, budget):
    model, flow = case
    with pytest.raises(errors.BudgetSpent, match=f"1 {budget} is spent, after 1 call,"):
        await run(Fallback(model, model), flow, ledger := Ledger(), **{budget: 1})
    assert len(server.requests) == ledger.total.calls == 1
    assert ledger.total.usage.tokens > 0


async def test_judgements_side_by_side_cannot_overshoot_with_their_corrections(server):
    server.reply = lambda _: BAD_ODDS
    with pytest.raises(errors.BudgetSpent):
        await run(on(server, Anthropic), each(is_it_good), ledger := Ledger(), [*"abcd"], calls=6)
    assert len(server.requests) == ledger.total.calls == 6


async def test_the_requests_of_a_judgement_that_fails_are_counted(server):
    server.reply = lambda _: BAD_ODDS
    with pytest.raises(errors.BadReply):
        await run(on(server, Anthropic), is_it_good, ledger := Ledger())
    assert ledger.total.calls == 3


async def test_a_replay_counts_the_requests_that_were_recorded(case, tmp_path):
    path = tmp_path / "calls.jsonl"
    await run(*case, store=Store(path, "record"))
    await run(*case, ledger := Ledger(), store=Store(path, "replay"))
    assert (ledger.total.calls, ledger.total.replayed) == (2, 2)
    with pytest.raises(errors.BudgetSpent):
        await run(*case, store=Store(path, "replay"), calls=1)


async def test_a_run_that_was_stopped_between_two_requests_replays_alike(server, case, tmp_path):
    for mode in "record", "replay":
        with pytest.raises(errors.BudgetSpent):
            await run(*case, store=Store(tmp_path / "calls.jsonl", mode), calls=1)
    assert len(server.requests) == 1
