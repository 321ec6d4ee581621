"""Nothing is sent that a server is known to reject."""

from dataclasses import dataclass
from typing import Literal

import pytest

from agentic import Document, Image, act, choice, draft, errors, judge, tool
from agentic.providers import Anthropic, Jev, OpenAI
from tests.runtime.providers.canned import canned, claude, gpt, message, text
from tests.runtime.providers.common import agent, on, run_on
from tests.runtime.providers.server import Say

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
THINKING = {"type": "thinking", "thinking": "", "signature": "sealed"}
FIND = {"type": "tool_use", "id": "t1", "name": "find", "input": {"order_id": 7}}
Size = Literal['12" wide', "two\nlines", "small"]


@dataclass
class Nothing:
    pass


async def test_claude_gets_no_blank_text_back():
    first = claude(THINKING, text("\n "), text("One."), text(" "), text("Two."), FIND)
    model, sent = canned(Anthropic, first, claude(text()), system=" ")
    await run_on(model, agent([]))
    assert sent[1]["messages"][1]["content"] == [THINKING, text("One. "), text("Two."), FIND]
    assert "system" not in sent[1]


@pytest.mark.parametrize(
    ("kind", "empty"),
    [
        (Anthropic, claude(THINKING, text("\n"))),
        (OpenAI, gpt(THOUGHT)),
        (OpenAI, gpt(THOUGHT, THOUGHT, message(" "))),
        (OpenAI, gpt(THOUGHT, {"type": "mcp_approval_request", "id": "a"})),
    ],
)
async def test_thoughts_that_lead_to_nothing_are_not_sent_back(kind, empty):
    model, sent = canned(kind, empty, claude(text()) | gpt(message()))
    await run_on(model)
    assert [said.get("role") for said in sent[1].get("input") or sent[1]["messages"]] == [
        "user"
    ] * 2


async def test_two_calls_of_claudes_with_one_id_get_one_each():
    model, sent = canned(Anthropic, claude(FIND, FIND), claude(text()))
    await run_on(model, agent([]))
    _, calls, results = (said["content"] for said in sent[1]["messages"])
    assert [c["id"] for c in calls] == [r["tool_use_id"] for r in results] == ["t1", "t1_1"]


@pytest.mark.parametrize("arguments", ["", " ", None, {}])
async def test_gpts_calls_with_empty_arguments_and_one_id_all_run(arguments):
    ran = []
    look = tool("look", "Look around", Nothing, act(ran.append))
    call = {"type": "function_call", "call_id": "c", "name": "look", "arguments": arguments}
    model, sent = canned(OpenAI, gpt(call, call), gpt(message('{"value": "done"}')))
    await run_on(model, draft(str, "Look", tools=[look]))
    later = sent[1]["input"][1:]
    assert ran == [Nothing()] * 2
    assert [item["call_id"] for item in later] == ["c", "c_1"] * 2
    assert later[0]["arguments"] == "{}"


async def test_options_with_quotes_and_line_breaks_are_described_to_gpt_and_checked_here(server):
    server.script += [Say({"value": "large"}), Say({"value": '12" wide'})]
    assert await run_on(on(server, OpenAI), draft(Size, "Which size?")) == '12" wide'
    assert (
        r'["12\" wide","two\nlines","small"]'
        in (server.requests[0].schema["properties"]["value"]["description"])
    )


async def test_a_question_with_such_options_leaves_strict_mode():
    odds = r'{"q1": {"12\" wide": 1, "two\nlines": 0, "small": 0}}'
    model, sent = canned(OpenAI, gpt(message(odds)))
    answer = await run_on(model, judge(choice(Size, "Which size?")))
    assert (answer.probabilities['12" wide'], sent[0]["text"]["format"]["strict"]) == (1, False)


@pytest.mark.parametrize(
    "attachment",
    [
        Image.from_bytes(b"<svg>dunes</svg>", media_type="image/svg+xml"),
        Document.from_bytes(b"echo dunes", media_type="application/x-sh"),
        Document.from_bytes(b"a,dunes", media_type="TEXT/CSV"),
    ],
    ids=repr,
)
async def test_text_of_any_type_goes_as_text(server, kind, attachment):
    await run_on(on(server, kind), value=attachment)
    body = str(server.requests[0].body)
    assert "dunes" in body and "base64" not in body


@pytest.mark.parametrize(
    "attachment",
    [
        Image.from_bytes(b"II*\0", media_type="image/tiff"),
        Image.from_url("https://example.com/dunes.svg"),
        Document.from_bytes(b"ID3", media_type="audio/mpeg"),
        Document.from_bytes(b"PK\3\4", media_type="application/zip"),
        Document.from_url("https://example.com/dunes.mp4"),
    ],
    ids=repr,
)
async def test_what_a_provider_cannot_read_is_refused_before_the_call(server, kind, attachment):
    with pytest.raises(errors.BadRequest, match="takes only" if kind is Jev else "can't read <"):
        await run_on(on(server, kind), value=attachment)
    assert server.requests == []


async def test_a_word_file_goes_to_gpt_and_not_to_claude(server):
    plan = Document.from_bytes(b"\xd0\xcf\x11", media_type="application/msword", name="plan.doc")
    await run_on(on(server, OpenAI), value=plan)
    with pytest.raises(errors.BadRequest, match="application/msword"):
        await run_on(on(server, Anthropic), value=plan)
    assert "data:application/msword" in str(server.requests[0].body)


async def test_a_picture_that_is_held_as_a_document_goes_as_an_image(server):
    await run_on(on(server, Anthropic), value=Document.from_bytes(b"\xff", media_type="image/jpg"))
    block = server.requests[0].body["messages"][0]["content"][1]
    assert (block["type"], block["source"]["media_type"]) == ("image", "image/jpeg")
