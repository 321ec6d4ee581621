"""A careful judge is asked only where the cheap one is unsure."""

import asyncio
from decimal import Decimal
from typing import Literal

import httpx
import pytest

from agentic import Ledger, Limits, Runtime, Store, ask, choice, errors, judge, wait_for, yes_no
from agentic.durable import Durable
from agentic.providers import Cascade, Fallback, Jev, OpenAI, OpenAICompatible
from agentic.runtime import ModelId, Provider, Reading, Verdict
from agentic.usage import Usage
from tests.runtime.providers.chat import Service, said
from tests.runtime.providers.common import KEY, run_on
from tests.runtime.providers.server import Fault, Odds

RIPE, SWEET, KIND = "Is it ripe?", "Is it sweet?", "Which fruit?"
ripe = judge(yes_no(RIPE))
kind = choice(Literal["fig", "plum", "pear"], KIND)
all_three = judge(ask(yes_no(RIPE), kind, yes_no(SWEET)))


class Knowing(Provider):
    """Knows the `odds` of some questions. A call costs a cent and ten tokens."""

    def __init__(self, name, odds, before=None):
        self.name, self.odds, self.before, self.asked, self.closed = name, odds, before, [], False

    def identify(self, need):
        return ModelId("openai", self.name)

    def faults(self, need):
        return [f"{it.text} wasn't taught" for it in need if it.text not in self.odds]

    async def answer(self, request):
        self.asked.append([it.text for it in request.questions])
        if self.before:
            await self.before()
        readings = tuple(Reading(self.odds[it.text]) for it in request.questions)
        return Verdict(readings, Usage(10, reported_cost=0.01))

    async def aclose(self):
        self.closed = True


def cheap(odds=(0.6, 0.4), before=None):
    return Knowing("gpt-4o-mini", odds if isinstance(odds, dict) else {RIPE: odds}, before)


def careful(before=None):
    """It gives whole numbers, as a judge made of rules would."""
    return Knowing("gpt-4o", {RIPE: (1, 0), SWEET: (0.3, 0.7), KIND: (0, 0, 1)}, before)


def on(first, second, sure=0.9, **settings):
    return Runtime(system_one=Cascade(first, second, sure=sure), **settings)


def calls(ledger):
    return {name.removeprefix("openai:"): it.calls for name, it in ledger.by_model.items()}


async def down():
    raise errors.Unavailable("it is down", usage=Usage(5))


@pytest.mark.parametrize(
    ("odds", "yes"), [((0.9, 0.1), 0.9), ((0.1, 0.9), 0.1), ((0.89, 0.11), 1), ((0.11, 0.89), 1)]
)
async def test_a_sure_yes_and_a_sure_no_stand(odds, yes):
    assert (await on(cheap(odds), careful()).run(ripe, "fig")).yes == yes


async def test_only_the_unsure_and_the_untaught_questions_go_on():
    first, second = cheap({RIPE: (0.6, 0.4), KIND: (0.9, 0.1, 0)}), careful()
    is_ripe, fruit, sweet = await on(first, second).run(all_three, "fig")
    assert (is_ripe.yes, fruit.chosen, sweet.yes) == (1, "fig", 0.3)
    assert (first.asked, second.asked) == ([[RIPE, KIND]], [[RIPE, SWEET]])


@pytest.mark.parametrize(
    ("odds", "expected"),
    [
        ((1, 0), {"gpt-4o-mini": 1}),
        ((0.6, 0.4), {"gpt-4o-mini": 1, "gpt-4o": 1}),
        ({}, {"gpt-4o": 1}),
    ],
)
async def test_the_ledger_shows_who_was_asked(odds, expected):
    ledger = Ledger()
    await on(cheap(odds), careful(), limits=Limits(cost=1)).run(ripe, "fig", ledger=ledger)
    assert calls(ledger) == expected
    assert {(it.usage.tokens, it.cost) for it in ledger.by_model.values()} == {
        (10, Decimal("0.01"))
    }


async def test_cascades_nest_and_fall_back():
    ledger, middle = Ledger(), Knowing("middle", {RIPE: (0.7, 0.3)})
    inner = Cascade(cheap(), middle, sure=0.9)
    await on(inner, Fallback(Knowing("down", {RIPE: ()}, down), careful())).run(
        ripe, "fig", ledger=ledger
    )
    assert calls(ledger) == {"gpt-4o-mini": 1, "middle": 1, "down": 0, "gpt-4o": 1}
    assert ledger.total.usage.tokens == 35


@pytest.mark.parametrize("limits", [Limits(calls=1), Limits(tokens=10), Limits(cost=0.01)])
async def test_a_spent_budget_keeps_the_careful_judge_from_being_asked(limits):
    ledger, second = Ledger(), careful()
    with pytest.raises(errors.BudgetSpent):
        await on(cheap(), second, limits=limits).run(ripe, "fig", ledger=ledger)
    assert (second.asked, calls(ledger)) == ([], {"gpt-4o-mini": 1})


async def test_a_cheap_judges_corrections_count_once():
    used = {"prompt_tokens": 10}
    replies = said("Hm", usage=used), said('{"q1": {"yes": 0.5, "no": 0.5}}', usage=used)
    ledger = Ledger()
    runtime = on(Service(*replies).model, careful(), limits=Limits(tokens=21, calls=3))
    await runtime.run(ripe, "fig", ledger=ledger)
    assert calls(ledger) == {"openai-compatible:m": 2, "gpt-4o": 1}


@pytest.mark.parametrize("is_cascade", [True, False])
async def test_a_correction_is_held_to_the_budget_at_its_own_models_price(server, is_cascade):
    server.script += [Odds([[0.5, 0.5]]) if is_cascade else Fault("bad_key"), Odds([[0.9, 0.9]])]
    small, large = (
        OpenAI(it, base_url=server.url, api_key=KEY) for it in ("gpt-4o-mini", "gpt-4o")
    )
    model = Cascade(small, large, sure=0.9) if is_cascade else Fallback(small, large)
    with pytest.raises(errors.BudgetSpent):  # A request costs $0.000025 or $0.00041.
        await run_on(model, ripe, limits=Limits(cost=0.0003))
    assert len(server.requests) == 2


async def test_a_cancelled_correction_leaves_each_judge_with_its_own_bill():
    def reply(request):
        if not replies:
            run.cancel()
            return asyncio.Event().wait()
        return httpx.Response(200, json=replies.pop())

    replies, ledger = [said("Hm", usage={"prompt_tokens": 7})], Ledger()
    client = httpx.AsyncClient(transport=httpx.MockTransport(reply))
    second = OpenAICompatible("m", base_url="http://127.0.0.1:9/v1", client=client)
    run = asyncio.ensure_future(on(cheap(), second).run(ripe, "fig", ledger=ledger))
    with pytest.raises(asyncio.CancelledError):
        await run
    tokens = {name: it.usage.tokens for name, it in ledger.by_model.items() if it.usage.tokens}
    assert tokens == {"openai:gpt-4o-mini": 10, "openai-compatible:m": 7}


async def test_an_error_of_either_judge_is_raised_with_all_that_was_spent():
    for first, second, tokens in (cheap(), careful(down), 15), (cheap(before=down), careful(), 5):
        ledger = Ledger()
        with pytest.raises(errors.Unavailable):
            await on(first, second).run(ripe, "fig", ledger=ledger)
        assert ledger.total.usage.tokens == tokens
        assert ledger.total.calls == len(first.asked + second.asked)


async def test_the_cheap_judge_is_billed_when_the_careful_one_is_cancelled():
    async def cancel():
        run.cancel()
        await asyncio.Event().wait()

    ledger = Ledger()
    run = asyncio.ensure_future(on(cheap(), careful(cancel)).run(ripe, "fig", ledger=ledger))
    with pytest.raises(asyncio.CancelledError):
        await run
    assert (ledger.total.calls, ledger.by_model["openai:gpt-4o-mini"].usage.tokens) == (2, 10)


@pytest.mark.parametrize("odds", [(0.95, 0.95), (1,), (float("nan"), 0)])
async def test_numbers_that_are_no_probabilities_are_an_error(odds):
    with pytest.raises(errors.BadReply, match="gpt-4o-mini"):
        await on(cheap(odds), careful()).run(ripe, "fig")


def test_a_cheap_judge_without_its_key_is_reported_but_one_past_its_limits_is_not():
    wide = judge(choice(Literal[tuple(map(str, range(300)))], KIND))
    assert not on(Jev(api_key="key"), careful()).check(wide)
    for flow in ripe, wide:
        assert "TYPESAFE_API_KEY" in str(on(Jev(), careful()).check(flow))


def test_the_careful_judge_must_take_every_question():
    assert len(on(careful(), cheap()).check(all_three)) == 2


def test_half_or_less_is_refused_only_where_yes_or_no_would_always_reach_it():
    assert 'of="chosen"' in str(on(cheap(), careful(), sure=0.5).check(ripe))
    assert not on(cheap({KIND: ()}), careful(), sure=0.4).check(all_three)


@pytest.mark.parametrize("sure", [90, -0.1, float("nan"), "0.9", None, True])
def test_sure_is_a_probability(sure):
    with pytest.raises(errors.ConfigError, match="from 0 to 1"):
        Cascade(cheap(), careful(), sure=sure)


@pytest.mark.parametrize("member", [Jev, "jev", None])
def test_its_members_are_judges(member):
    with pytest.raises(errors.ConfigError, match="two judges"):
        Cascade(cheap(), member, sure=0.9)


async def test_a_recording_replays_for_the_same_judges_and_the_same_sure(tmp_path):
    path, ledger = tmp_path / "calls.jsonl", Ledger()
    await on(cheap(), careful(), store=Store(path, "record")).run(ripe, "fig")
    replaying = on(cheap(before=down), careful(down), store=Store(path, "replay"))
    assert (await replaying.run(ripe, "fig", ledger=ledger)).yes == 1
    assert ledger.total.replayed == 2
    with pytest.raises(errors.ReplayMiss):
        await on(cheap(), careful(), sure=0.6, store=Store(path, "replay")).run(ripe, "fig")


async def test_a_durable_run_asks_neither_again_and_remembers_both_calls(tmp_path):
    first, second = cheap(), careful()
    flow = ripe.alongside(wait_for(bool, "Pick it?")) >> ripe
    runtime = on(first, second, limits=Limits(calls=2))
    runs = Durable(flow, takes=str, runtime=runtime, path=tmp_path / "runs.db")
    (wait,) = (await runs.start("r", "fig")).waits
    with pytest.raises(errors.BudgetSpent):
        await runs.answer("r", wait.id, True)
    assert first.asked == second.asked == [[RIPE]]


async def test_both_are_closed_with_the_runtime():
    first, second = cheap(), careful()
    async with on(first, second):
        pass
    assert first.closed and second.closed
