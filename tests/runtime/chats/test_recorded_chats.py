"""Chats, checks, examples and compaction in a recording."""

import pytest

from agentic import Chat, Compact, Example, Message, Runtime, Store, arr, converse, draft, tool
from agentic.errors import ReplayMiss
from agentic.events import TextDelta
from agentic.testing import call_tool, respond, scripted

echo = tool("echo", "Echo", str, arr(lambda text: text * 400))


@pytest.fixture
def recorded(tmp_path):
    async def record(flow, value, script):
        path = tmp_path / "calls.jsonl"
        result = await Runtime(system_two=scripted(script), store=Store(path, "record")).run(
            flow, value
        )
        return result, Runtime(store=Store(path, "replay"))

    return record


async def test_a_replay_gives_the_same_chat_and_the_same_text(recorded):
    check = arr(lambda text: "Rude" if text == "No" else None)
    agent = converse(str, "Help", tools=[echo], check=check, compact=Compact(over=500))
    script = {
        "compact": lambda _: respond("Echoes"),
        str: [*(call_tool("echo", c, saying=c) for c in "abcdef"), respond("No"), respond("Yes")],
    }
    said, replay = await recorded(agent, Chat().say("Hi"), script)
    async with replay.stream(agent, Chat().say("Hi")) as stream:
        *events, done = [event async for event in stream]
    assert done.value == said and Message("summary", "Echoes") in said.chat.messages
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "abcdefNoYes"


async def test_the_same_last_message_after_another_past_is_another_request(recorded):
    agent = converse(str, "Help")
    _, replay = await recorded(agent, Chat().say("I am Kim").say("Who am I?"), [respond("Kim")])
    with pytest.raises(ReplayMiss, match=r"differs in:\n  chat\n"):
        await replay.run(agent, Chat().say("I am Lee").say("Who am I?"))


async def test_an_edited_example_is_another_request(recorded):
    _, replay = await recorded(draft(int, "Count", examples=[Example("a", 1)]), "b", [respond(2)])
    with pytest.raises(ReplayMiss, match=r"examples\[0\].answer"):
        await replay.run(draft(int, "Count", examples=[Example("a", 9)]), "b")
