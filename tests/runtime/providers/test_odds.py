"""Numbers that don't add up to 1 never become an answer."""

from functools import partial
from typing import Literal

import pytest

from agentic import Ledger, Runtime, Store, ask, choice, errors, judge, score, yes_no
from agentic.providers import Anthropic, Fallback, Jev
from agentic.runtime import Reading, Verdict
from agentic.testing import answers
from tests.runtime.providers.common import Urgency, is_it_good, on, run_on, runtime_of
from tests.runtime.providers.script import Fault, Odds, Say


@pytest.fixture
def llm(llm):
    """It writes its own numbers."""
    return partial(llm, extra_body={"logprobs": None})


def among(count):
    return judge(choice(Literal[tuple(map(str, range(count)))], "Which shelf?"))


class Stating:
    def __init__(self, reading):
        self.reading = reading

    async def answer(self, request):
        return Verdict((self.reading,))


@pytest.mark.parametrize(
    "reply",
    [
        *(Odds([odds]) for odds in ([0.03, 0], [0.9, 0.9], [70, 30], [0, 0], [-1, 2])),
        Say({"q1": {"yes": 1}}),
        Say({"q1": {"yes": True, "no": False}}),
        Say('{"q1": {"yes": 0, "no": 0, "yes": 1}}'),
        Say("Probably."),
    ],
)
async def test_unusable_odds_end_in_an_error_that_counts_every_request(server, llm, reply):
    server.script += [reply] * 3
    with pytest.raises(errors.BadReply, match="Is it good") as caught:
        await run_on(on(server, llm), is_it_good)
    assert caught.value.usage.tokens == 3 * 120


async def test_the_model_is_told_what_is_wrong_and_its_correction_is_taken(server, llm):
    server.script += Odds([[0.5, 0.5], [0.1, 0.1, 0]]), Odds([[0.5, 0.5], [0, 0, 1]])
    flow, ledger = judge(ask(yes_no("Spam?"), score(Urgency, "How urgent?"))), Ledger()
    async with runtime_of(on(server, llm)) as runtime:
        _, urgency = await runtime.run(flow, "Fire!", ledger=ledger)
    assert (urgency.position, ledger.total.usage.tokens) == (2, 2 * 120)
    assert "add up to 0.2, not to 1" in str(server.requests[1].body)


async def test_a_failure_while_correcting_still_counts_the_first_reply(server, llm):
    server.script += Odds([[0.03, 0]]), Fault("bad_request")
    with pytest.raises(errors.BadRequest) as caught:
        await run_on(on(server, llm), is_it_good)
    assert caught.value.usage.tokens == 120


async def test_a_fallback_takes_over_from_a_model_that_cannot_add(server):
    server.script += [Odds([[0.03, 0]])] * 3
    model = Fallback(on(server, Anthropic), answers({"librarian": 0.4}))
    assert (await Runtime(system_one=model).run(is_it_good, "sand")).yes == 0.4
    await model.aclose()


async def test_a_yes_is_never_more_than_the_model_stated(server, llm):
    server.script.append(Odds([[0.98, 0]]))
    assert (await run_on(on(server, llm), is_it_good)).yes == 0.98


@pytest.mark.parametrize("count", [3, 7, 40, 70, 150])
async def test_rounding_over_many_options_passes(server, count):
    server.script.append(Odds([[round(1 / count, 2)] * count]))
    answer = await run_on(on(server, Anthropic), among(count))
    assert list(answer.probabilities.values()) == pytest.approx([1 / count] * count)


@pytest.mark.parametrize(
    ("kind", "stated"), [(Anthropic, [0.03]), (Anthropic, [0.9, 0.9]), (Jev, [0.9, 0.9])]
)
async def test_many_options_do_not_excuse_any_total(server, kind, stated):
    server.script += [Odds([stated + [0] * (250 - len(stated))])] * 3
    with pytest.raises(errors.BadReply, match="add up to"):
        await run_on(on(server, kind), among(250))


@pytest.mark.parametrize(
    "reading",
    [
        Reading((1, 1)),
        Reading((0.03, 0)),
        Reading((0.5, 0.5), chosen=-1),
        Reading((0.5, 0.5), confidence=80),
    ],
)
async def test_a_provider_of_your_own_is_held_to_the_same_rule(reading):
    with pytest.raises(errors.BadReply, match="adding up to 1"):
        await Runtime(system_one=Stating(reading)).run(among(2), "sand")


async def test_a_corrected_judgement_replays_as_one_call(server, tmp_path):
    server.script += Odds([[70, 30]]), Odds([[0.7, 0.3]])
    for mode in "record", "replay":
        store = Store(tmp_path / "calls.jsonl", mode)
        assert (await run_on(on(server, Anthropic), is_it_good, store=store)).yes == 0.7
    assert len(server.requests) == 2
