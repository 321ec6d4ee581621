"""Long conversations in a small window."""

import pytest

from agentic import (
    Chat,
    Compact,
    Document,
    Limits,
    Message,
    Runtime,
    Usage,
    arr,
    converse,
    draft,
    tool,
)
from agentic.errors import ContextOverflow, FlowError
from agentic.testing import call_tool, respond, scripted

WINDOW = 4000
read = tool("read", "Read a page", int, arr(lambda page: f"page {page} " + "word " * 100))


def model_with_window(turns, characters_a_token=4):
    """It reads `turns` pages, and refuses a request that is past its window or out of order."""
    pages = iter(range(turns))

    def reply(conversation):
        sent = [*conversation.opening, *(m for past in conversation.history for m in past.messages)]
        Chat.from_messages(sent)
        usage = Usage(int(sum(len(message.text) + 20 for message in sent) / characters_a_token))
        if usage.input_tokens > WINDOW:
            raise ContextOverflow("too long")
        if "compact" in conversation.names:
            return respond("Pages were read.")
        assert "Moby" in sent[0].text
        page = next(pages, None)
        return (
            respond("Done", usage=usage) if page is None else call_tool("read", page, usage=usage)
        )

    return scripted(reply)


def runtime_of(model):
    return Runtime(system_two=model, limits=Limits(turns=400))


@pytest.mark.parametrize("characters_a_token", [1, 2, 4])
async def test_three_hundred_turns_fit_in_a_small_window(characters_a_token):
    model = model_with_window(300, characters_a_token)
    agent = draft(str, "Read the book", tools=[read], compact=Compact(over=3000))
    assert await runtime_of(model).run(agent, "Moby") == "Done"
    assert len(model.requests) < 300 * (1 + 1 / characters_a_token)
    last = model.requests[-1]
    assert [message.role for message in last.opening[:3]] == ["user", "summary", "assistant"]
    assert "page 299" in (last.history[-1].messages if last.history else last.opening)[-1].text


async def test_nothing_is_compacted_unless_asked_and_work_goes_on_from_the_overflow():
    model = model_with_window(100)
    with pytest.raises(ContextOverflow) as caught:
        await runtime_of(model).run(draft(str, "Read the book", tools=[read]), "Moby")
    agent = converse(str, "Go on", tools=[read], compact=Compact(over=3000))
    said = await runtime_of(model).run(agent, caught.value.chat)
    assert said.value == "Done" and "page 99" in said.chat.messages[-2].text


async def test_a_chat_many_windows_long_is_summed_up_piece_by_piece_and_none_is_skipped():
    pieces = []

    def summarise(older):
        pieces.append(older.messages)
        return f"summary {len(pieces)}"

    turns = [Message(("user", "assistant")[n % 2], f"Moby {n} " + "x" * 300) for n in range(200)]
    step = converse(str, "Help", compact=Compact(over=3000, by=arr(summarise)))
    said = await runtime_of(model_with_window(0)).run(step, Chat.from_messages(turns).say("So?"))
    assert said.chat.messages[:2] == (turns[0], Message("summary", f"summary {len(pieces)}"))
    assert said.chat.messages[-2].text == "So?"
    assert set(turns) <= {*said.chat.messages, *(message for piece in pieces for message in piece)}
    assert Message("summary", "summary 1") in pieces[1]
    assert max(sum(len(message.text) for message in piece) for piece in pieces) < 3000 * 3


async def test_the_users_latest_request_outlives_a_long_run_of_tools():
    chat = Chat.from_messages([Message("user", "Moby"), Message("assistant", "Yes?")])
    agent = converse(str, "Help", tools=[read], compact=Compact(over=3000))
    said = await runtime_of(model_with_window(60)).run(agent, chat.say("Read it all"))
    assert [m.text for m in said.chat.messages[:3]] == ["Moby", "Pages were read.", "Read it all"]


async def test_a_task_that_is_too_long_by_itself_costs_no_summary():
    model = scripted([call_tool("read", 1), call_tool("read", 2), respond("Done")])
    agent = draft(str, "Read", tools=[read], compact=Compact(over=3000))
    assert await runtime_of(model).run(agent, "x" * 20_000) == "Done"


@pytest.mark.parametrize("over", [0, 100, 1e5, "100k", True])
def test_a_size_that_is_no_count_of_tokens_is_refused(over):
    with pytest.raises(FlowError, match="whole number of tokens"):
        Compact(over)


LONG = "".join(f"line {n} caf\u00e9\n" for n in range(3000))


@pytest.mark.parametrize("make", [draft, converse])
@pytest.mark.parametrize(
    "result", [LONG, Document.from_bytes(LONG.encode(), name="a.txt")], ids=["text", "file"]
)
async def test_a_result_larger_than_the_window_is_summed_up_in_parts(make, result):
    seen = []

    def summarise(older):
        assert Chat.from_json(older.to_json()) == older and "Moby" in older.messages[0].text
        assert len(older.to_json()) < WINDOW * 3
        seen.extend(message for message in older.messages if message.role == "tool")
        return "It is about cafes."

    def fetch(page: int) -> str | Document:
        """Read a page."""
        return result

    step = make(str, "Read", tools=[tool(fetch)], compact=Compact(3000, arr(summarise)))
    model = scripted([call_tool("fetch", {"page": 1}), respond("Done")])
    await runtime_of(model).run(step, Chat().say("Moby"))
    assert [message.role for message in model.requests[-1].opening] == ["user", "summary"]
    assert not model.requests[-1].history
    parts = (m.media[0].data.decode() if m.media else m.text for m in seen)
    assert LONG in "".join(parts)


async def test_a_chat_goes_on_after_a_message_that_was_larger_than_the_window():
    chat = Chat.from_messages([Message("user", "Moby"), Message("assistant", "Yes?")])
    step = converse(str, "Help", compact=Compact(over=3000))
    runtime = runtime_of(model_with_window(0))
    with pytest.raises(ContextOverflow) as caught:
        await runtime.run(step, chat.say(LONG))
    said = await runtime.run(step, caught.value.chat.say("Just the gist, then"))
    assert [m.text for m in said.chat.transcript] == ["Moby", "Just the gist, then", "Done"]


async def test_a_later_message_never_takes_the_place_of_the_first():
    step = converse(str, "Help", compact=Compact(over=600, by=arr(lambda _: "So far")))
    runtime, chat = runtime_of(scripted(lambda _: respond("y" * 200))), Chat().say("x" * 500)
    for number in range(30):
        chat = (await runtime.run(step, chat)).chat.say(f"Question {number}")
    assert chat.messages[0].role == "summary"
