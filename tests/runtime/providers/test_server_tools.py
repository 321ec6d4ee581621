"""A provider's own tools and compaction, which `extra_body` switches on."""

import json

import pytest

from agentic import Store, errors
from agentic.providers import Anthropic, OpenAI
from tests.runtime.providers.canned import (
    ANSWER,
    canned,
    claude,
    claude_stream,
    gpt,
    message,
    stream,
    text,
)
from tests.runtime.providers.common import DUNE, Book, agent, is_it_good, name_a_book, run_on
from tests.runtime.providers.watching import shown, stream_on, turns

WEB = {"tools": [{"type": "web_search_20260318", "name": "web_search"}]}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "sand"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}
FIND = {"type": "tool_use", "id": "t1", "name": "find", "input": {"order_id": 7}}
BOX = {"id": "container_7", "expires_at": "2030-01-01T00:00:00Z"}


async def test_the_answer_is_the_text_after_the_last_search_with_its_spaces():
    pieces = text('{"title": "Dune'), text(" "), text('Messiah"}')
    model, sent = canned(
        Anthropic, claude(text("Looking."), SEARCH, FOUND, *pieces), extra_body=WEB
    )
    assert await run_on(model, agent([])) == Book("Dune Messiah")
    assert [tool["name"] for tool in sent[0]["tools"]] == ["find", "web_search"]


async def test_the_container_goes_with_every_later_request_of_its_draft_only():
    replies = [
        claude(SEARCH, stop="pause_turn", container=BOX),
        claude(FOUND, FIND),
        claude(text()),
    ]
    model, sent = canned(Anthropic, *replies, extra_body=WEB)
    await run_on(model, agent([]))
    await run_on(model, agent([]))
    assert [body.get("container") for body in sent] == [None, "container_7", "container_7", None]
    assert all(set(said) == {"role", "content"} for body in sent for said in body["messages"])


async def test_a_container_keeps_the_options_that_the_user_gave_it():
    replies = claude(FIND, container=BOX), claude(text())
    model, sent = canned(Anthropic, *replies, extra_body={"container": {"skills": ["pdf"]}})
    await run_on(model, agent([]))
    assert sent[1]["container"] == {"skills": ["pdf"], "id": "container_7"}


async def test_a_stream_keeps_its_compaction_its_citations_and_its_container():
    summary = {"content": "So far, sand.", "encrypted_content": "sealed"}
    cited = [{"type": "web_search_result_location", "url": url} for url in "ab"]
    first = claude_stream(
        [{"type": "compaction", "content": None}, {"type": "compaction_delta", **summary}],
        [text(""), *({"citation": each} for each in cited), {"text": "It is "}, {"text": "Dune."}],
        [FIND],
        container=BOX,
    )
    model, sent = canned(Anthropic, first, claude_stream([text(""), {"text": ANSWER}]))
    assert shown(await stream_on(model, agent([]))) == ANSWER
    assert sent[1]["container"] == "container_7"
    assert sent[1]["messages"][1]["content"] == [
        {"type": "compaction", **summary},
        {**text("It is Dune."), "citations": cited},
        FIND,
    ]


async def test_a_call_that_a_stream_leaves_incomplete_never_runs():
    def event(kind, **fields):
        return {"type": f"content_block_{kind}", "index": 0, **fields}

    ran = []
    reply = stream(
        {"type": "message_start", "message": {}},
        event("start", content_block=FIND),
        event("delta", delta={"partial_json": '{"order_id": 1'}),
        event("stop", incomplete=True),
        event("start", content_block={"type": "fallback"}),
        event("start", index=1, content_block=text()),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    )
    (turn,) = turns(await stream_on(canned(Anthropic, reply)[0], agent(ran)))
    assert (ran, turn.raw[0]["content"]) == ([], [{"type": "fallback"}, text()])


@pytest.mark.parametrize("stop", ["pause_turn", "compaction"])
async def test_a_paused_judgement_goes_on_with_no_complaint(stop):
    odds = text(json.dumps({"q1": {"yes": 0.75, "no": 0.25}}))
    model, sent = canned(Anthropic, claude(SEARCH, text("Wait. "), stop=stop), claude(FOUND, odds))
    assert (await run_on(model, is_it_good)).yes == 0.75
    assert sent[1]["messages"][1:] == [{"role": "assistant", "content": [SEARCH, text("Wait.")]}]


async def test_a_recorded_search_replays_and_a_live_turn_after_it_has_the_container(tmp_path):
    path = tmp_path / "calls.jsonl"
    usage = {"output_tokens": 9, "server_tool_use": {"web_search_requests": 2}}
    first = claude(SEARCH, FOUND, FIND, container=BOX, usage=usage)
    model, _ = canned(Anthropic, first, claude(text()), extra_body=WEB)
    await run_on(model, agent([]), store=Store(path, "record"))
    model, sent = canned(Anthropic, claude(text()), extra_body=WEB)
    seen = []
    await run_on(
        model, agent([], "moved"), store=Store(path, "replay_or_record"), observers=[seen.append]
    )
    assert [body["container"] for body in sent] == ["container_7"]
    assert turns(seen)[0].usage.web_searches == 2


async def test_searches_on_openai_may_take_more_tokens_than_the_limit_of_a_reply():
    output = message("Looking."), {"type": "web_search_call", "id": "ws_1"}, message()
    model, _ = canned(OpenAI, gpt(*output, usage={"output_tokens": 150}), max_tokens=100)
    assert await run_on(model, name_a_book) == Book(**DUNE)


@pytest.mark.parametrize(
    "tool",
    [{"type": "local_shell"}, {"type": "mcp"}, {"type": "tool_search", "execution": "client"}],
)
async def test_a_tool_of_openais_that_waits_for_the_client_is_refused_before_the_run(tool):
    with pytest.raises(errors.PreflightError, match=f"the {tool['type']} tool in `extra_body`"):
        await run_on(canned(OpenAI, gpt(message()), extra_body={"tools": [tool]})[0])
