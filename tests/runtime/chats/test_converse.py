"""What `converse` asks, and the chat that it gives."""

from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import Field, SecretStr
from typing_extensions import TypedDict

from agentic import (
    Chat,
    Image,
    Left,
    Limits,
    Message,
    Runtime,
    arr,
    converse,
    draft,
    loop,
    repeat_until,
    tool,
)
from agentic.errors import (
    ContextOverflow,
    FlowError,
    OutputRejected,
    TooManyRounds,
    TooManyToolCalls,
    TooManyTurns,
)
from agentic.runtime import ToolCall, Turn
from agentic.testing import call_tool, invented, raw, respond, scripted

PNG = Image.from_bytes(b"\x89PNG\r\n\x1a\n")
double = tool("double", "Double a number", int, arr(lambda n: n * 2))
assistant = converse(str, "Help", tools=[double])


@dataclass
class Refund:
    cents: int


async def run(flow, value, *replies, **limits):
    model = scripted(list(replies))
    result = await Runtime(system_two=model, limits=Limits(**limits)).run(flow, value)
    model.assert_all_used()
    return result, model.requests


def lines(messages):
    return [(message.role, message.text) for message in messages]


async def test_a_second_turn_is_asked_with_all_of_the_first():
    script = call_tool("double", 2, saying="One moment."), respond('It is "4".')
    first, _ = await run(assistant, Chat().say("Double 2", PNG), *script)
    second, [request] = await run(assistant, first.chat.say("Thanks"), respond("Welcome"))
    assert (first.value, second.value, request.input.data) == ('It is "4".', "Welcome", "Thanks")
    assert request.opening == (*first.chat.messages, Message("user", "Thanks"))
    assert [message.role for message in first.chat.messages] == [
        *("user", "assistant", "tool", "assistant")
    ]
    assert first.chat.transcript == (
        Message("user", "Double 2", media=(PNG,)),
        Message("assistant", "One moment."),
        Message("assistant", 'It is "4".'),
    )


async def test_a_rejected_answer_stays_in_the_chat_and_out_of_the_transcript():
    step = converse(Refund, "Refund")
    said, _ = await run(step, Chat().say("Pay"), respond(raw("{}")), respond(Refund(5)))
    assert said.value == Refund(5)
    assert [(m.role, m.failed) for m in said.chat.messages][1:3] == [
        *(("assistant", True), ("note", False))
    ]
    assert lines(said.chat.transcript) == [("user", "Pay"), ("assistant", '{"cents":5}')]


async def test_plain_text_is_still_checked():
    step = converse(Annotated[str, Field(max_length=3)], "Be brief")
    said, requests = await run(step, Chat().say("Hi"), *map(respond, (" ", "Hello", "Hey")))
    assert said.value == "Hey"
    empty, long = (past.rejection for past in requests[-1].history)
    assert "empty" in empty and "3 characters" in long


@pytest.mark.parametrize(
    "chat", [Chat(), Chat.from_messages([Message("assistant", "Over to you")])]
)
async def test_a_chat_that_does_not_end_with_the_user_gets_a_note_that_people_never_see(chat):
    said, [request] = await run(assistant, chat, respond("Hello"))
    assert request.opening[-1].role == "note"
    assert said.chat.transcript == (*chat.transcript, Message("assistant", "Hello"))


async def test_a_provider_that_reads_only_the_prompt_gets_the_whole_chat():
    chat = Chat.from_messages([Message("user", "I am Kim"), Message("assistant", "Hi")]).say("Who?")
    _, [request] = await run(assistant, chat, respond("Kim"))
    assert all(words in request.prompt for words in ("Help", "I am Kim", "Who?"))


async def test_another_step_reads_a_chat_as_its_messages():
    said, _ = await run(assistant, Chat().say("Look", PNG), respond("A dot"))
    _, [request] = await run(draft(str, "Title"), said.chat, respond("Dots"))
    assert request.input.media == (PNG,)
    assert request.input.data == [
        {"role": "user", "text": "Look", "media": [{"type": "Image", "attachment": 1}]},
        {"role": "assistant", "text": "A dot"},
    ]


async def test_a_secret_in_the_answer_is_hidden_from_the_next_step():
    class Login(TypedDict):
        pin: SecretStr

    flow = converse(Login, "Read") >> arr(lambda said: said.value) >> draft(str, "Next")
    _, requests = await run(flow, Chat().say("Go"), respond(raw('{"pin":"4711"}')), respond("ok"))
    assert "4711" not in requests[1].prompt


@pytest.mark.parametrize("output", [str, Refund, Refund | None])
async def test_an_invented_model_converses(output):
    step = converse(output, "Help", tools=[double])
    said = await Runtime(system_two=invented()).run(step, Chat().say("Hi"))
    assert len(said.chat.messages) == 4
    assert output is not str or said.chat.transcript[-1].text == said.value


async def test_anything_but_a_chat_is_refused_with_the_way_out():
    with pytest.raises(FlowError, match=r"needs a Chat, but got str; `Chat\(\).say"):
        await run(assistant, "Hello")


@pytest.mark.parametrize("step", [assistant, draft(str, "Help", tools=[double])])
async def test_work_goes_on_from_too_many_turns(step):
    given = Chat().say("Count") if step is assistant else "Count"
    with pytest.raises(TooManyTurns) as caught:
        await run(step, given, call_tool("double", 1), call_tool("double", 2), turns=2)
    chat = Chat.from_json(caught.value.chat.to_json())
    assert [message.role for message in chat.messages] == ["user", "assistant", "tool"]
    said, [request] = await run(assistant, chat, respond("Two"))
    assert said.value == "Two" and "Count" in request.opening[0].text


async def test_an_overflow_and_too_many_rejections_carry_the_chat():
    with pytest.raises(ContextOverflow) as overflow:
        await run(assistant, Chat().say("Go"), call_tool("double", 1), ContextOverflow("full"))
    assert lines(overflow.value.chat.messages)[::2] == [("user", "Go"), ("tool", "2")]
    with pytest.raises(OutputRejected) as rejected:
        await run(assistant, Chat().say("Go"), respond(""), rejections=1)
    assert [message.role for message in rejected.value.chat.messages][1:] == ["assistant", "note"]


async def test_a_sub_agents_failure_carries_the_outer_chat_with_its_call_marked():
    outer = converse(str, "Lead", tools=[tool("ask", "Ask", str, draft(str, "Private"))])
    with pytest.raises(ContextOverflow) as caught:
        await run(outer, Chat().say("Go"), call_tool("ask", "x"), ContextOverflow("full"))
    asked, _, result = caught.value.chat.messages
    assert (asked.text, result.failed) == ("Go", True) and "may or may not" in result.text


@pytest.mark.parametrize(
    "flow",
    [repeat_until(lambda _: False, draft(int, "More")), loop(draft(int, "More").map(Left))],
)
async def test_too_many_rounds_carry_the_last_value(flow):
    with pytest.raises(TooManyRounds) as caught:
        await run(flow, 0, respond(1), respond(2), rounds=2)
    assert caught.value.value == 2


async def test_a_transcript_has_words_without_json_and_no_hand_off():
    triage = converse(str | Refund, "Answer, or hand a refund on")
    said, _ = await run(triage, Chat().say("Hi"), respond('Say "hi"'))
    said, _ = await run(triage, said.chat.say("Pay"), respond(Refund(5)))
    assert said.chat.transcript[-1].structured and "5" in said.chat.transcript[-1].text
    said, _ = await run(assistant, said.chat, respond('{"value":"is JSON"}'))
    assert Chat.from_json(said.chat.to_json()).transcript == (
        Message("user", "Hi"),
        Message("assistant", 'Say "hi"'),
        Message("user", "Pay"),
        Message("assistant", '{"value":"is JSON"}'),
    )


async def test_a_reply_with_too_many_calls_leaves_the_chat_before_it():
    class Eager:
        async def turn(self, conversation):
            return Turn(calls=(ToolCall("c", "double", '{"value":1}'),) * 3)

    model = Eager()
    with pytest.raises(TooManyToolCalls) as caught:
        await Runtime(system_two=model, limits=Limits(tool_calls_per_turn=2)).run(
            assistant, Chat().say("Hi")
        )
    assert caught.value.chat == Chat().say("Hi")
