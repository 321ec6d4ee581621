"""Scripted drafts and judgements."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from pydantic import Field

from agentic import (
    Options,
    Runtime,
    ask,
    choice,
    draft,
    each,
    identity,
    judge,
    score,
    together,
    tool,
    yes_no,
)
from agentic.errors import Refused, ScriptError
from agentic.events import PartialOutput
from agentic.testing import always_yes, answers, call_tool, invented, raw, respond, scripted


@dataclass
class Joke:
    setup: str
    punchline: str


class Groan(Options):
    MILD = "Barely a sound"
    LOUD = "Everyone hears it"


JOKE = Joke("Why?", "Because.")
funny, groan = yes_no("Is it funny?"), choice(Groan, "How loud?")
double = tool("double", "Double it", int, identity(int).map(lambda n: 2 * n))


def drafted(flow, model, value=None):
    return Runtime(system_two=model).run(flow, value)


def judged(flow, model, value="x"):
    return Runtime(system_one=model).run(flow, value)


async def test_replies_come_in_order_and_the_requests_are_kept():
    model = scripted([respond(JOKE), respond("Ha")])
    assert await drafted(draft(Joke, "Joke") >> draft(str, "React"), model, "cats") == "Ha"
    assert [request.brief.instruction for request in model.requests] == ["Joke", "React"]
    assert model.requests[0].input.data == "cats"
    model.assert_all_used()


async def test_one_turn_may_hold_good_broken_and_unknown_calls():
    calls = call_tool("double", 4) + call_tool("double", raw("{")) + call_tool("triple", 1)
    model = scripted([calls, respond(8)])
    await drafted(draft(int, "Go", tools=[double]), model)
    results = model.requests[1].history[0].results
    assert [result.failed for result in results] == [False, True, True]
    assert (results[0].text, len({result.call.id for result in results})) == ("8", 3)


async def test_a_value_that_breaks_a_bound_is_sent_and_rejected():
    flow = draft(Annotated[int, Field(ge=2)], "Go")
    assert await drafted(flow, scripted([respond(1), respond(2)])) == 2
    with pytest.raises(ScriptError, match="just been told: That answer was rejected"):
        await drafted(flow, scripted([respond(1)]))


async def test_a_value_of_the_wrong_type_is_the_scripts_fault():
    with pytest.raises(ScriptError, match="wants Joke, but the script has 'oops'"):
        await drafted(draft(Joke, "Go"), scripted([respond("oops")]))


async def test_an_exception_is_raised_as_the_models_failure():
    assert await drafted(draft(int, "Go").retry(2), scripted([Refused("no"), respond(1)])) == 1


async def test_a_key_is_the_steps_name_then_a_name_around_it_then_its_type():
    named = (draft(str, "d").alongside(draft(Joke, "a").named("own"))).named("all")
    flow = together(named, draft(Joke, "b"), draft(list[int], "c"))
    other = Joke("Who?", "Me.")
    model = scripted(
        {
            "all": [respond("outer")],
            list[int]: lambda _: respond([1]),
            Joke: [respond(JOKE)],
            "own": [respond(other)],
        }
    )
    assert await drafted(flow, model) == (("outer", other), JOKE, [1])


async def test_a_function_is_a_model_and_may_be_async():
    async def shout(conversation):
        await asyncio.sleep(0)
        return respond(conversation.input.data.upper())

    assert await drafted(each(draft(str, "Shout")), scripted(shout), ["a", "b"]) == ["A", "B"]


@pytest.mark.parametrize(
    ("script", "message"),
    [([], "no reply left"), ({"other": []}, r"\('tell', Joke\); its keys are 'other'")],
)
async def test_a_script_with_no_reply_names_the_step_and_is_never_handled(script, message):
    with pytest.raises(ScriptError, match=f"^tell.*{message}"):
        await drafted(draft(Joke, "Go").named("tell").catch(Exception), scripted(script))


async def test_what_the_script_lacks_goes_to_another_model():
    model = scripted({Joke: [respond(JOKE)]}, otherwise=invented())
    joke, number = await drafted(together(draft(Joke, "a"), draft(int, "b")), model)
    assert (joke, type(number)) == (JOKE, int)


def test_unused_replies_fail_the_assertion():
    with pytest.raises(AssertionError, match="2 for 'tell'"):
        scripted({"tell": [respond(1), respond(2)]}).assert_all_used()
    with pytest.raises(AssertionError, match="1 for 'Is it funny"):
        answers({funny: [0.5]}).assert_all_used()


@pytest.mark.parametrize("script", [[JOKE], respond(JOKE), "text", {"tell": respond(JOKE)}])
def test_a_script_that_holds_no_replies_is_refused_at_once(script):
    with pytest.raises(ScriptError):
        scripted(script)


@pytest.mark.parametrize("model", [scripted(lambda _: respond(JOKE)), invented()])
async def test_text_is_streamed_in_pieces(model):
    async with Runtime(system_two=model).stream(draft(Joke, "Go"), None) as events:
        deltas = [event.delta async for event in events if isinstance(event, PartialOutput)]
    assert len(deltas) > 1
    assert "".join(deltas).startswith('{"setup":')


async def test_each_question_has_its_own_answer():
    size = score(Literal["s", "m", "l"], "How big?")
    model = answers({funny: 0.2, "How loud?": Groan.LOUD, size: {"m": 0.5, "l": 0.5}})
    yes, loud, big = await judged(judge(ask(funny, groan, size)), model)
    assert (yes.yes, loud.chosen, big.position) == (0.2, Groan.LOUD, 1.5)
    assert len(model.requests) == 1


async def test_a_list_of_answers_is_used_up_in_order():
    flow, model = judge(funny).named("check"), answers({"check": [False, True]})
    assert [(await judged(flow, model)).yes for _ in range(2)] == [0, 1]
    with pytest.raises(ScriptError, match=r"^check.*no answer left to 'Is it funny"):
        await judged(flow, model)


async def test_a_function_answers_from_the_input():
    model = answers(lambda _, shown: "cat" in shown.data)
    assert await judged(identity(list[str]).keep(0.5, funny), model, ["cat", "dog"]) == ["cat"]


async def test_always_yes_answers_every_kind_of_question():
    yes, chosen = await judged(judge(ask(funny, groan)), always_yes(0.9))
    assert (yes.yes, chosen.chosen) == (0.9, Groan.MILD)


@pytest.mark.parametrize(
    ("question", "answer", "message"),
    [
        (funny, 1.5, "from 0 to 1"),
        (groan, "DEAFENING", "are MILD, LOUD"),
        (groan, 0.5, "are MILD, LOUD"),
        (groan, {Groan.MILD: 0.2}, "add up to 0.2"),
        (groan, None, "no answer to 'How loud"),
    ],
)
async def test_an_answer_that_does_not_fit_is_the_scripts_fault(question, answer, message):
    with pytest.raises(ScriptError, match=message):
        await judged(judge(question), answers({question: answer}))
