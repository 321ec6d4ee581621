from dataclasses import dataclass
from typing import Literal

import pytest

from agentic import (
    Choice,
    Left,
    Options,
    Right,
    Runtime,
    Score,
    YesNo,
    ask,
    choice,
    identity,
    judge,
    repeat_until,
    score,
    yes_no,
)
from agentic.errors import BadReply, TooManyRounds
from agentic.runtime import Reading, Verdict
from agentic.testing import always_yes, answers


class Groan(Options):
    """How loudly the room groans."""

    MILD = "Barely a sound"
    SOLID = "Most of the room"
    LOUD = "Everyone hears it"


@dataclass
class Review:
    funny: YesNo
    groan: Score[Groan]


funny = yes_no("Funny?", yes="It is funny.", no="It is dull.")
groan = score(Groan, "How loud?")


async def test_ask_sends_its_questions_as_one_request():
    model = answers({funny: 0.8, groan: {Groan.SOLID: 0.5, Groan.LOUD: 0.5}})
    review = await Runtime(system_one=model).run(judge(ask(funny, groan).into(Review)), "joke")
    odds = {Groan.MILD: 0, Groan.SOLID: 0.5, Groan.LOUD: 0.5}
    assert review == Review(YesNo(0.8), Score(1.5, odds, pytest.approx(0.25)))
    ((first, second),) = (request.questions for request in model.requests)
    assert first.descriptions == ("It is funny.", "It is dull.")
    assert (second.about, second.descriptions[0]) == (Groan.__doc__, "Barely a sound")


async def test_nested_and_mapped_questions_get_their_own_answers():
    a, b, c = (yes_no(text).map(lambda answer: answer.yes) for text in "abc")
    runtime = Runtime(system_one=answers({"a": 0.1, "b": 0.2, "c": 0.3}))
    assert await runtime.run(judge(ask(ask(c, a), b)), "x") == ((0.3, 0.1), 0.2)


async def test_a_choice_gives_the_likeliest_option_and_its_confidence():
    odds = {"a": 0.3, "b": 0.6, "c": 0.1}
    flow = judge(choice(Literal["a", "b", "c"], "Which?"))
    result = await Runtime(system_one=answers({"Which?": odds})).run(flow, "x")
    assert result == Choice("b", odds, pytest.approx(0.4))


async def test_keep_and_gate_pass_at_exactly_their_threshold():
    runtime = Runtime(system_one=answers(lambda _, shown: shown.data))
    assert await runtime.run(identity(list).keep(0.7, funny), [0.71, 0.69, 0.7]) == [0.71, 0.7]
    gate = identity(float).gate(0.7, funny)
    assert [await runtime.run(gate, p) for p in (0.7, 0.69)] == [Right(0.7), Left(0.69)]


async def test_a_judge_stuck_at_a_half_ends_its_loop():
    model = always_yes(0.5)
    flow = repeat_until(lambda answer: answer.yes > 0.9, judge(funny)).named("polish")
    with pytest.raises(TooManyRounds, match=r"^polish: .*100 rounds"):
        await Runtime(system_one=model).run(flow, YesNo(0))
    assert len(model.requests) == 100


@pytest.mark.parametrize("odds", [(1.0,), (float("nan"), 0.0), (1.5, -0.5)])
async def test_a_reply_that_is_no_distribution_is_an_error(odds):
    class Broken:
        async def answer(self, request):
            return Verdict((Reading(odds),))

    with pytest.raises(BadReply, match="a probability for each option"):
        await Runtime(system_one=Broken()).run(judge(funny), "x")
