"""What batches cost, and how they are held to a budget."""

from decimal import Decimal

import pytest

from agentic import Ledger, Limits, each
from agentic.errors import BudgetSpent, Refused, Truncated
from agentic.providers import Anthropic
from tests.runtime.providers.batches.common import (
    batched,
    first,
    interrupt,
    rows_of,
    second,
    three_drafts,
)
from tests.runtime.providers.common import KEY, agent, runtime_of
from tests.runtime.providers.server import Call, Stop


async def spent_by(model, flow, value, ledger=None, **settings):
    ledger = ledger or Ledger()
    async with runtime_of(model, **settings) as runtime:
        await runtime.run(flow, value, ledger=ledger)
    return ledger.total


async def test_the_ledger_has_half_the_price(server, kind):
    usual = await spent_by(batched(server, kind, batch=False), three_drafts, 1)
    half = await spent_by(batched(server, kind), three_drafts, 1)
    assert (half.calls, half.usage, half.cost * 2) == (3, usual.usage, usual.cost)
    assert half.cost > 0


async def test_a_model_that_the_list_has_no_batch_price_for_costs_half_too(server):
    settings = {"base_url": server.url, "api_key": KEY, "backoff": 0.001}
    usual = await spent_by(Anthropic("claude-opus-4-1", **settings), first, 1)
    half = await spent_by(Anthropic("claude-opus-4-1", batch=True, **settings), first, 1)
    assert half.cost * 2 == usual.cost > 0


async def test_one_failed_item_does_not_hide_what_its_batch_cost(server):
    server.script.append(Stop("refused"))
    one, ledger = await spent_by(batched(server, retries=0), first.catch(Refused), 0), Ledger()
    server.script.append(Stop("refused"))
    with pytest.raises(Refused):
        await spent_by(batched(server), each(first >> second), range(100), ledger)
    assert (ledger.total.calls, ledger.total.cost, server.sizes) == (100, 100 * one.cost, [1, 100])


@pytest.mark.parametrize("max_tokens", [21, 32_000])
@pytest.mark.parametrize("limits", [Limits(cost=Decimal("0.02")), Limits(tokens=9000)])
async def test_no_batch_overshoots_a_cap(server, limits, max_tokens):
    rows, ledger, model = [], Ledger(), batched(server, max_tokens=max_tokens)
    with pytest.raises(BudgetSpent):
        await rows_of(model, first, range(120), rows, ledger, limits=limits)
    used = ledger.total.cost / limits.cost if limits.cost else ledger.total.usage.tokens / 9000
    assert 0.9 < used <= 1
    assert rows == [f"{n}a" for n in range(sum(server.sizes))]


def long_from(row, tokens):
    return lambda request: tokens if int(request.prompt.split()[-1]) >= row else 20


async def test_replies_far_longer_than_the_first_ones_do_not_pass_a_cap(server, kind):
    server.length, rows, ledger = long_from(20, 20_000), [], Ledger()
    limits = Limits(tokens=400_000)
    with pytest.raises(BudgetSpent):
        await rows_of(batched(server, kind), first, range(100), rows, ledger, limits=limits)
    assert 300_000 < ledger.total.usage.tokens <= 400_000
    assert len(rows) > 20 and all(isinstance(row, str) for row in rows)


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_reply_that_its_reservation_cut_off_is_asked_for_again(server, kind, restarts):
    server.length, model = long_from(39, 9000), batched(server, kind, retries=0)
    limits = Limits(tokens=200_000)
    if restarts:
        await interrupt(server, rows_of(model, first, range(40), limits=limits), batches=2)
    rows = await rows_of(model, first, range(40), limits=Limits() if restarts else limits)
    assert (rows, sum(server.sizes)) == ([f"{n}a" for n in range(40)], 41)


async def test_a_reply_past_max_tokens_is_truncated_under_a_cap_too(server, kind):
    server.length, model = long_from(39, 9000), batched(server, kind, max_tokens=8000)
    *rows, last = await rows_of(model, first, range(40), limits=Limits(tokens=60_000))
    assert (len(rows), type(last), sum(server.sizes)) == (39, Truncated, 41)


async def test_a_cap_with_room_for_everything_lowers_no_limit(server):
    server.script += [Call("find", {"order_id": 7})] * 2
    await rows_of(batched(server), agent([]), [1], limits=Limits(cost=100))
    assert server.sizes == [1, 1, 1]
    assert {request.body["max_tokens"] for request in server.requests} == {32_000}


async def test_a_cap_on_calls_sends_that_many_and_delivers_them(server):
    rows, limits = [], Limits(calls=100)
    with pytest.raises(BudgetSpent, match="100 calls"):
        await rows_of(batched(server), first, range(10**9), rows, limits=limits)
    with pytest.raises(BudgetSpent, match="100 calls"):
        await spent_by(batched(server), each(second), range(300), limits=limits)
    assert (len(rows), server.sizes) == (100, [100, 100])


async def test_a_cap_with_room_for_everything_adds_no_batch(server, kind):
    model, limits = batched(server, kind, max_tokens=100), Limits(cost=1)
    await rows_of(model, three_drafts, range(100), limits=limits)
    assert server.sizes == [100] * 3


async def test_batches_grow_as_replies_show_how_long_they_are(server):
    assert len(await rows_of(batched(server), first, range(300), limits=Limits(cost=3))) == 300
    assert len(server.sizes) <= 3 and server.sizes[0] < 20


async def test_a_small_cap_takes_the_first_rows_to_their_end(server):
    rows = []
    with pytest.raises(BudgetSpent):
        await rows_of(batched(server), three_drafts, range(100), rows, limits=Limits(tokens=24_000))
    assert rows[:8] == [f"{n}abc" for n in range(8)]


async def test_a_cap_below_one_requests_reservation_sends_nothing_and_says_why(server):
    with pytest.raises(BudgetSpent, match="doesn't cover") as caught:
        await spent_by(batched(server, max_tokens=8000), first, 1, limits=Limits(cost=0.001))
    assert (server.sizes, caught.value.spent.calls) == ([], 0)


async def test_a_job_that_a_cap_stopped_goes_on_and_pays_only_for_the_rest(server):
    model, limits, ledger = batched(server, max_tokens=21), Limits(tokens=9000), Ledger()
    with pytest.raises(BudgetSpent):
        await rows_of(model, first, range(100), limits=limits)
    paid = sum(server.sizes)
    assert len(await rows_of(model, first, range(100), ledger=ledger, limits=limits)) == 100
    assert (sum(server.sizes), ledger.total.replayed) == (100, paid)
    assert ledger.total.usage.tokens == 120 * (100 - paid)
