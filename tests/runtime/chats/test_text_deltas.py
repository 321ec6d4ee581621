"""Plain text, as it is written."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic import Chat, Runtime, arr, converse, draft, tool
from agentic.events import PartialOutput, PartialVoided, TextDelta
from agentic.runtime import Turn
from agentic.testing import call_tool, respond, scripted

echo = tool("echo", "Echo", str, draft(str, "Whisper"))


async def heard(flow, value, model, **options):
    async with Runtime(system_two=model).stream(flow, value, **options) as events:
        kinds = TextDelta | PartialOutput | PartialVoided
        return [event async for event in events if isinstance(event, kinds)]


def text_of(events):
    marks = {PartialOutput: "", PartialVoided: "<void>"}
    return "".join(e.text if isinstance(e, TextDelta) else marks[type(e)] for e in events)


class Writes:
    def __init__(self, *pieces, streams=True):
        self.pieces, self.streams = pieces, streams

    async def turn(self, conversation):
        for piece in self.pieces if self.streams else ():
            await conversation.listener.write(piece)
        return Turn("".join(self.pieces))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text('a "\\\n\té😀u{}'), st.booleans(), st.sampled_from([None, 2]), st.integers(1, 7))
async def test_a_drafts_text_is_exact_however_its_json_is_cut(text, ascii, indent, size):
    reply = json.dumps({"value": text}, ensure_ascii=ascii, indent=indent)
    pieces = [reply[start : start + size] for start in range(0, len(reply), size)]
    assert text_of(await heard(draft(str, "Write"), None, Writes(*pieces))) == text


async def test_each_character_is_given_as_soon_as_it_is_whole():
    model = Writes('{"value', '":"a', "\\", "n", "\\ud83d", "\\ude00", "x" * 5000, 'b"', "}")
    texts = [e.text for e in await heard(draft(str, "W"), None, model) if isinstance(e, TextDelta)]
    assert texts == ["a", "\n", "😀", "x" * 5000, "b"]


@pytest.mark.parametrize(
    ("step", "value", "expected"),
    [
        (converse(str, "Help", tools=[echo]), Chat().say("Hi"), "Let me see. Done"),
        (draft(str, "Help", tools=[echo]), "Hi", "Let me see. <void>Done"),
    ],
)
@pytest.mark.parametrize("sub_agents", [False, True])
async def test_words_before_a_call_are_given_and_a_sub_agents_are_marked(
    step, value, expected, sub_agents
):
    model = scripted(
        [call_tool("echo", "", saying="Let me see. "), *map(respond, ("psst", "Done"))]
    )
    events = await heard(step, value, model, sub_agents=sub_agents)
    assert text_of(e for e in events if e.is_answer) == expected
    assert text_of(e for e in events if e.is_sub_agent) == "psst" * sub_agents


async def test_text_that_a_check_rejects_is_withdrawn():
    step = converse(str, "Help", check=arr(lambda text: "Rude" if text == "No" else None))
    events = await heard(step, Chat().say("Hi"), scripted([respond("No"), respond("Yes")]))
    assert text_of(events) == "No<void>Yes"


async def test_a_provider_that_cannot_stream_gives_its_text_in_one_piece():
    [event] = await heard(converse(str, "Help"), Chat().say("Hi"), Writes("a", "b", streams=False))
    assert event.text == "ab"


async def test_other_outputs_have_no_text():
    assert text_of(await heard(draft(list[str], "List"), None, scripted([respond(["a"])]))) == ""
