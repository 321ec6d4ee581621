"""Plain text as it streams: exactly what the model wrote, and none of its thoughts."""

import pytest

from agentic import Chat, draft, events
from agentic.providers import Anthropic, OpenAI
from tests.runtime.providers.assistants import clerk, find, poet
from tests.runtime.providers.canned import canned, claude, claude_stream, gpt, message, stream, text
from tests.runtime.providers.chat import Service, said, streamed
from tests.runtime.providers.common import on, run_on
from tests.runtime.providers.server import Call, Midway, Say, Stop
from tests.runtime.providers.watching import stream_on, turns, words

HELLO = Chat().say("Hello")
WORDS = ' A "quoted" line,\n\ta {brace}, a \\ and 🦕. '


def voids(seen):
    return sum(isinstance(event, events.PartialVoided) for event in seen)


def deltas(seen):
    return [event.text for event in seen if isinstance(event, events.TextDelta)]


@pytest.mark.parametrize("is_chat", [False, True])
async def test_text_arrives_exactly_and_piece_by_piece(server, llm, is_chat):
    server.script.append(Say(WORDS if is_chat else {"value": WORDS}))
    seen = await stream_on(on(server, llm), poet if is_chat else draft(str, "Write"), HELLO)
    assert words(seen) == WORDS and len(deltas(seen)) >= len(WORDS) // 7


async def test_words_before_a_call_are_streamed_and_stay(server, llm):
    server.script += [Call("find", {"order_id": 1}), Say(WORDS)]
    seen = await stream_on(on(server, llm), clerk, HELLO)
    end = next(at for at, event in enumerate(seen) if isinstance(event, events.ToolCalled))
    assert deltas(seen[:end]) == ["Let me ", "look."] and voids(seen[:end]) == 0
    assert [(t.preamble, t.text) for t in turns(seen)] == [("Let me look.", ""), ("", WORDS)]


async def test_a_draft_of_text_streams_the_words_before_a_call_and_takes_them_back(server, llm):
    server.script += [Call("find", {"order_id": 1}), Say({"value": WORDS})]
    seen = await stream_on(on(server, llm), draft(str, "Write", tools=[find]))
    end = next(at for at, event in enumerate(seen) if isinstance(event, events.ToolCalled))
    assert deltas(seen[:end]) == ["Let me ", "look."] and words(seen[:end]) == ""
    assert words(seen) == seen[-1].value == WORDS


@pytest.mark.parametrize(
    "written", ['<think>Hm</think>{"value": "A"}', '```json\n{"value": "A"}\n```']
)
async def test_thoughts_and_fences_are_not_taken_for_words_before_a_call(written):
    seen = await stream_on(Service(streamed(*written)).model, draft(str, "Write", tools=[find]))
    assert deltas(seen) == ["A"] and voids(seen) == 0


async def test_a_broken_stream_starts_over(server, llm):
    server.script += [Midway("drop", Say("These words are lost")), Say(WORDS)]
    assert words(await stream_on(on(server, llm), poet, HELLO)) == WORDS


async def test_the_words_before_a_pause_are_part_of_the_answer(server):
    server.script += [Stop("pause_turn", Say("Searching.")), Say("Found it.")]
    seen = await stream_on(on(server, Anthropic), poet, HELLO)
    assert words(seen) == seen[-1].value.value == "Searching.\n\nFound it." and voids(seen) == 0
    await run_on(on(server, Anthropic), poet, seen[-1].value.chat.say("Thanks"))
    assert str(server.requests[-1].body).count("signature") == 2


def gpt_stream(*items):
    found = []
    for item in items:
        found.append({"type": "response.output_item.added", "item": item})
        parts = item.get("content", ())
        found += ({"type": "response.output_text.delta", "delta": it["text"]} for it in parts)
    return stream(*found, {"type": "response.completed", "response": gpt(*items)})


async def test_the_words_around_a_servers_tool_are_kept():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    blocks = [text("I'll look."), search, text("It is "), text("blue.")]
    items = [message("I'll look.") | {"phase": "commentary"}, {"type": "web_search_call"}]
    items.append(message("It is blue.") | {"phase": "final_answer"})
    for kind, whole, pieces in [
        (Anthropic, claude(*blocks), claude_stream(*([block] for block in blocks))),
        (OpenAI, gpt(*items), gpt_stream(*items)),
    ]:
        answer = await run_on(canned(kind, whole)[0], poet, HELLO)
        seen = await stream_on(canned(kind, pieces)[0], poet, HELLO)
        assert answer.value == words(seen) == "I'll look.\n\nIt is blue." and voids(seen) == 0


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<think>Is it {}?</think>\n\nYes.", "Yes."),
        ("\n[THINK]Hm[/THINK]<think></think> <b>Yes</b>", "<b>Yes</b>"),
        *[(same, same) for same in ("<", " <th>Day</th>", "Close it with </think>.")],
        *[(same, same) for same in ("Like so:\n```\n</think>\n```", '```json\n{"a": 1}\n```')],
    ],
)
async def test_thoughts_are_left_out_and_nothing_else_is(written, answer):
    assert (await Service(said(written)).run(poet, HELLO)).value == answer
    seen = await stream_on(Service(streamed(*written)).model, poet, HELLO)
    assert "".join(deltas(seen)) == answer and voids(seen) == 0


async def test_thoughts_that_a_template_opened_are_taken_back():
    seen = await stream_on(Service(streamed(*"Hm.\n</think>\n\nYes.")).model, poet, HELLO)
    assert words(seen) == seen[-1].value.value == "Yes."
