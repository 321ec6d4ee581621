"""Where a compatible server gives log probabilities, a judgement is read from those."""

import json
from math import log
from typing import Literal

import httpx
import pytest

from agentic import Ledger, Limits, Store, ask, choice, errors, judge, score, yes_no
from agentic.providers import ServerProfile
from tests.runtime.providers.chat import Service, said

ripe = judge(yes_no("Is it ripe?"))
USED = {"prompt_tokens": 10, "completion_tokens": 2}
STATED = said('{"q1": {"yes": 0.25, "no": 0.75}}', usage=USED)
BARE = said('{"q1": "yes"}', usage=USED)


def tokens(*pieces, content=None):
    """A reply. A piece is a token, or its alternatives' probabilities with the token first."""
    listed = []
    for piece in pieces:
        odds = piece if isinstance(piece, dict) else {piece: 1}
        top = [{"token": token, "logprob": log(p)} for token, p in odds.items()]
        listed.append({**top[0], "top_logprobs": top})
    reply = said(content or "".join(token["token"] for token in listed), usage=USED)
    reply["choices"][0]["logprobs"] = {"content": listed}
    return reply


def answer(*pieces):
    return tokens('{"', "q", "1", '":', ' "', *pieces, '"}')


def refused(message, status=400):
    return httpx.Response(status, json={"error": {"message": message}})


def among(*labels):
    return judge(choice(Literal[labels], "Which one?"))


LIKELY = answer({"yes": 0.8, "no": 0.2})


@pytest.mark.parametrize(
    "reply",
    [
        LIKELY,
        answer({"yes": 0.4, "maybe": 0.5, "no": 0.1}),
        answer({"yes": 0.5, "Yes": 0.2, " yes": 0.1, "No": 0.1, "n": 0.1}),
        answer({"y": 0.8, "no": 0.2}, {"es": 0.5, "ep": 0.5}),
        answer({"no": 0.2, "yes": 0.8}),
        tokens('{"q1', {'":"yes': 0.8, '":"no': 0.2}, '"}'),
        tokens("```json\n", '{\n "q1" :\n', ' "', {'Yes"': 0.8, 'no"': 0.2}, "}", "\n```"),
        tokens('<think>{"q1": "', "no", '"}?</think>{"q1": "', {"yes": 0.8, "no": 0.2}, '"}'),
        tokens('Hmm, "q1": "no". {"q1": "', {"yes": 0.8, "no": 0.2}, '"}', content='{"q1":"yes"}'),
    ],
)
async def test_an_option_has_the_probability_of_all_its_spellings(reply):
    service = Service(reply)
    assert (await service.run(ripe)).yes == pytest.approx(0.8)
    assert (service.bodies[0]["top_logprobs"], service.bodies[0]["temperature"]) == (20, 0)


async def test_a_token_is_known_by_its_bytes_and_may_be_impossible():
    reply = answer({"yes": 0.6, "Ġno": 0.2, "No": 0.1})
    _, spaced, never = reply["choices"][0]["logprobs"]["content"][5]["top_logprobs"]
    spaced["bytes"], never["logprob"] = list(b" no"), None
    assert (await Service(reply).run(ripe)).yes == pytest.approx(0.75)


async def test_options_that_are_not_listed_get_no_more_than_the_least_that_is():
    service = Service(answer({"oak": 0.7, "the": 0.1}))
    found = await service.run(among("oak", "elm", "fir"))
    assert found.probabilities == pytest.approx({"oak": 0.875, "elm": 0.0625, "fir": 0.0625})


async def test_several_questions_take_one_request():
    first, second = {"no": 0.9, "yes": 0.1}, {"high": 0.75, "low": 0.25}
    service = Service(tokens('{"q1": "', first, '", "q2": "', second, '"}'))
    flow = judge(ask(yes_no("Is it ripe?"), score(Literal["low", "high"], "How sweet?")))
    is_ripe, sweet = await service.run(flow, limits=Limits(calls=1))
    assert (is_ripe.yes, sweet.position) == pytest.approx((0.1, 0.75))


@pytest.mark.parametrize(
    "labels", [("very low", "very high"), ("it", "IT"), ("猫", "犬"), ('6"', "a\nb"), ("1", "10")]
)
async def test_options_that_a_first_token_cannot_tell_apart_get_letters(labels):
    service = Service(answer({"B": 0.7, "A": 0.3}))
    found = await service.run(among(*labels))
    assert found.probabilities == pytest.approx(dict(zip(labels, (0.3, 0.7), strict=True)))
    assert f'"B" for {json.dumps(labels[1], ensure_ascii=False)}' in service.messages[0]["content"]


async def test_more_options_than_a_server_lists_are_followed_token_by_token():
    labels = ("card", "card_lost", "fee_atm", "fee_fx", *(f"other{n}" for n in range(40)))
    service = Service(answer({"card": 0.8, "fee": 0.2}, {"_lost": 0.75, '"}': 0.25}))
    found = await service.run(among(*labels))
    assert found.chosen == "card_lost"
    assert list(found.probabilities.values()) == pytest.approx([0.2, 0.6, 0.1, 0.1, *[0] * 40])


async def test_many_options_in_another_script_get_numbers():
    service = Service(answer({"2": 1}, {"7": 0.9, "8": 0.1}))
    found = await service.run(among(*(f"棚{n}" for n in range(1, 31))))
    assert (found.chosen, found.probabilities["棚28"]) == ("棚27", pytest.approx(0.1))


@pytest.mark.parametrize(
    ("first", "calls"),
    [
        (refused("`logprobs` is not supported with this model"), 2),
        (refused("You are not allowed to request logprobs from this model", 403), 2),
        (refused("No endpoints found that can handle the requested parameters", 404), 2),
        (refused("Extra inputs are not permitted", 422), 2),
        (BARE, 3),
        (tokens("Only the thoughts.", content='{"q1": "yes"}'), 3),
    ],
)
async def test_a_server_that_has_none_is_asked_for_them_once(first, calls):
    service, ledger = Service(first, STATED, STATED), Ledger()
    assert [(await service.run(ripe, ledger=ledger)).yes for _ in range(2)] == [0.25, 0.25]
    assert ["logprobs" in body for body in service.bodies] == [True, False, False]
    assert "temperature" not in service.bodies[1]
    assert (ledger.total.calls, ledger.total.usage.tokens) == (calls, 12 * calls)


async def test_a_server_that_lists_fewer_is_asked_for_fewer():
    service = Service(refused("top_logprobs must be at most 8"), LIKELY, LIKELY)
    assert [(await service.run(ripe)).yes for _ in range(2)] == pytest.approx([0.8, 0.8])
    assert [body["top_logprobs"] for body in service.bodies] == [20, 5, 5]


async def test_one_bad_input_does_not_switch_them_off():
    service = Service(refused("Unreadable image"), refused("Unreadable image"), LIKELY)
    with pytest.raises(errors.BadRequest, match="Unreadable image"):
        await service.run(ripe)
    assert (await service.run(ripe)).yes == pytest.approx(0.8)


async def test_a_server_that_has_given_them_never_goes_over_to_stated_numbers():
    service = Service(LIKELY, BARE, STATED, BARE)
    await service.run(ripe)
    with pytest.raises(errors.BadReply, match="without the log probabilities") as caught:
        await service.run(ripe)
    assert caught.value.usage.tokens == 36


async def test_a_reply_that_names_no_option_is_sent_back():
    service = Service(answer("perhaps"), LIKELY)
    assert (await service.run(ripe)).yes == pytest.approx(0.8)
    assert "needs one of its options" in service.messages[-1]["content"]


async def test_finding_out_stays_within_the_budget_and_within_three_calls():
    with pytest.raises(errors.BudgetSpent):
        await Service(BARE).run(ripe, limits=Limits(calls=1))
    service = Service(BARE, BARE, BARE)
    with pytest.raises(errors.BadReply):
        await service.run(ripe)
    assert len(service.bodies) == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"profile": ServerProfile(logprobs=False)},
        {"extra_body": {"logprobs": None}},
        {"profile": "groq"},
    ],
)
async def test_they_can_be_switched_off(settings):
    service = Service(STATED, **settings)
    assert (await service.run(ripe)).yes == 0.25
    assert not {"logprobs", "top_logprobs", "temperature"} & set(service.bodies[0])


async def test_a_recording_of_stated_numbers_still_replays(tmp_path):
    path = tmp_path / "calls.jsonl"
    await Service(BARE, STATED).run(ripe, store=Store(path, "record"))
    assert (await Service().run(ripe, store=Store(path, "replay"))).yes == 0.25
