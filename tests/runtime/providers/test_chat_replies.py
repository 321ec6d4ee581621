"""The forms that a reply of Chat Completions takes, and what is sent back."""

import json
from decimal import Decimal

import httpx
import pytest

from agentic import Chat, Image, Ledger, Limits, Usage, errors, events
from agentic.providers import Anthropic, OpenAI
from tests.runtime.providers.assistants import clerk, librarian
from tests.runtime.providers.canned import canned, claude, gpt, message, text
from tests.runtime.providers.chat import DONE, Service, call, finish, said, streamed
from tests.runtime.providers.common import Book, agent, is_it_good, run_on
from tests.runtime.providers.watching import shown, stream_on

BOOK = '{"title": "Dune"}'
ODDS = '{"q1": {"yes": 0.75, "no": 0.25}}'
WRAPPERS = [
    "``` json\n@\n```",
    "◁think▷Is it {}?◁/think▷@",
    "<seed:think>Is it {}?</seed:think>@",
    "<|channel>thought\nIs it {}?<channel|>@",
    "<|channel|>analysis<|message|>{}?<|end|><|start|>assistant<|channel|>final<|message|>@",
    "```json\n@\n```",
    "\n```\n@```\n",
    '<think>Not {"value": "this"}.</think>\n\n@',
    '<think>```json\n{"value": "this"}\n```</think>\n````JSON\n@\n````',
    "[THINK]Hm.[/THINK]@",
    "The template opened these thoughts for the model.\n</think>\n@",
    "Here it is:\n```json\n@\n```\nAnything else?",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("value", ["done", "a ``` and a </think> stay"])
async def test_an_answer_is_found_after_thoughts_and_in_a_fence(wrapper, value):
    answer = json.dumps({"value": value})
    assert await Service(said(wrapper.replace("@", answer))).run() == value
    assert (await Service(said(wrapper.replace("@", ODDS))).run(is_it_good)).yes == 0.75


@pytest.mark.parametrize("wrapper", ["```json\n@\n```", "<think>Is it {}?</think>@"])
@pytest.mark.parametrize(
    ("kind", "reply"),
    [(OpenAI, lambda it: gpt(message(it))), (Anthropic, lambda it: claude(text(it)))],
)
async def test_a_wrapped_answer_is_taken_from_a_server_of_any_api(wrapper, kind, reply):
    model, _ = canned(kind, reply(wrapper.replace("@", DONE)))
    assert await run_on(model, finish) == "done"
    assert shown(await stream_on(model, finish)) == DONE
    model, _ = canned(kind, reply(wrapper.replace("@", ODDS)))
    assert (await run_on(model, is_it_good)).yes == 0.75


@pytest.mark.parametrize("wrapper", WRAPPERS[:-1])
async def test_a_stream_shows_only_the_answer_as_it_comes(wrapper):
    seen = await stream_on(Service(streamed(*wrapper.replace("@", DONE))).model, finish)
    assert shown(seen) == DONE
    assert sum(isinstance(event, events.PartialOutput) for event in seen) > 5
    assert not any(isinstance(event, events.PartialVoided) for event in seen)


@pytest.mark.parametrize(
    "unsure", ["<think>Maybe @", "```json\n@\n```\nor\n```json\n@\n```", "Not @, I fear."]
)
async def test_an_object_that_may_not_be_the_answer_is_sent_back(unsure):
    assert await Service(said(unsure.replace("@", '{"value": "no"}')), said()).run() == "done"


async def test_a_first_answer_that_fits_is_taken_though_the_draft_has_tools():
    service = Service(said(None, tool_calls=[call()]), said(BOOK))
    assert await service.run(agent([]), limits=Limits(calls=2)) == Book("Dune")
    assert '"title"' in service.messages[0]["content"]


async def test_a_first_answer_that_does_not_fit_is_asked_for_under_the_schema():
    service = Service(streamed('{"name": ', '"Dune"}'), streamed(*BOOK))
    assert shown(await stream_on(service.model, agent([]))) == BOOK
    assert [("tools" in b, "response_format" in b) for b in service.bodies] == [(1, 0), (0, 1)]


def miswritten(code):
    return httpx.Response(400, json={"error": {"code": code, "message": "No such argument"}})


@pytest.mark.parametrize(
    ("code", "flow", "answer"),
    [("tool_use_failed", agent([]), BOOK), ("json_validate_failed", is_it_good, ODDS)],
)
async def test_the_model_is_told_what_its_server_made_of_a_reply(code, flow, answer):
    service = Service(miswritten(code), said(answer), profile="groq")
    await service.run(flow, ledger=(ledger := Ledger()))
    assert "No such argument" in service.messages[-1]["content"] and ledger.total.calls == 2
    assert [message["role"] for message in service.messages] == ["user", "assistant", "user"]
    assert service.bodies[0].keys() == service.bodies[1].keys()
    with pytest.raises(errors.SchemaFailed, match="No such argument"):
        await Service(*(miswritten(code) for _ in range(5)), profile="groq").run(flow)


@pytest.mark.parametrize("step", [clerk, librarian])
async def test_in_a_chat_too_the_model_is_told_and_the_chat_keeps_only_its_answer(step):
    service, chat = Service(miswritten("tool_use_failed"), said(BOOK)), Chat().say("Hi")
    answer = await service.run(step, chat, ledger := Ledger())
    assert "No such argument" in service.messages[-1]["content"] and ledger.total.calls == 2
    assert [message.text for message in answer.chat.messages] == ["Hi", BOOK]
    with pytest.raises(errors.SchemaFailed, match="No such argument"):
        await Service(*(miswritten("tool_use_failed") for _ in range(5))).run(step, chat)


@pytest.mark.parametrize("blank", [None, " \n", [{"type": "text", "text": ""}]])
async def test_no_blank_text_is_sent_back(blank):
    service = Service(said(blank, tool_calls=[call()]), said(blank), said(BOOK))
    await service.run(agent([]))
    calling, silent = (m["content"] for m in service.messages if m["role"] == "assistant")
    assert calling is None and silent.strip()


async def test_each_call_has_an_id_of_its_own_that_never_changes():
    turns = [said("", tool_calls=[call("a", 1), call("a", 2), call("", 3)]) for _ in range(2)]
    service = Service(*turns, said(BOOK))
    await service.run(agent([]))
    made = [made["id"] for m in service.messages for made in m.get("tool_calls", ())]
    assert made == [m["tool_call_id"] for m in service.messages if m["role"] == "tool"]
    assert len(set(made)) == 6 and service.messages[:5] == service.bodies[1]["messages"]


async def test_no_users_message_comes_straight_after_a_tools():
    service = Service(said("", tool_calls=[call("a"), call("b")]), said(BOOK))
    await service.run(agent([], Image.from_url("http://127.0.0.1:9/a.png")))
    roles = [message["role"] for message in service.messages]
    assert roles == ["user", "assistant", "tool", "tool", "assistant", "user"]


@pytest.mark.parametrize("indices", [(0, 1), (0, 0), (None, None)])
async def test_streamed_calls_and_thoughts_are_sent_back_whole(indices):
    thought = {"type": "reasoning.text", "index": 0}
    pieces = {"text": "Look "}, {"text": "it up."}, {"signature": "s"}
    deltas = [{"reasoning_details": [thought | piece]} for piece in pieces]
    for id, index in zip("12", indices, strict=True):
        opening = {"id": id, "function": {"name": "find"}, "extra_content": {"signed": id}}
        rest = ({"function": {"arguments": text}} for text in ('{"order_id":', f"{id}}}"))
        deltas += ({"tool_calls": [{"index": index, **it}]} for it in (opening, *rest))
    service = Service(streamed(*deltas), streamed(BOOK))
    await stream_on(service.model, agent(ran := []))
    echo = service.messages[1]
    assert sorted(ran) == [1, 2] and echo["tool_calls"][1]["extra_content"] == {"signed": "2"}
    assert echo["reasoning_details"] == [thought | {"text": "Look it up.", "signature": "s"}]


async def test_thoughts_that_come_as_parts_go_back_as_parts():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    service = Service(streamed({"content": [thinking]}, "No"), streamed(DONE))
    await stream_on(service.model, finish)
    assert service.messages[1]["content"] == [thinking, {"type": "text", "text": "No"}]


async def test_a_stream_with_no_finish_reason_is_taken_if_it_says_that_it_is_done():
    service = Service(streamed("Dune, I think.", finish=None), streamed(BOOK, finish=None))
    assert shown(await stream_on(service.model, agent([]))) == BOOK


async def test_a_stream_that_is_cut_by_length_is_billed():
    usage = {"x_groq": {"usage": {"prompt_tokens": 5, "completion_tokens": 3}}, "choices": []}
    with pytest.raises(errors.Truncated) as caught:
        await stream_on(Service(streamed("{", finish="length", last=[usage])).model, finish)
    assert caught.value.usage == Usage(5, 3)


@pytest.mark.parametrize(
    ("more", "usage"),
    [
        ({"total_tokens": 150}, Usage(100, 50, reasoning_tokens=40)),
        ({"num_cached_tokens": 60}, Usage(100, 10, 60)),
        ({"prompt_cache_hit_tokens": 60, "total_tokens": 110}, Usage(100, 10, 60)),
        ({"cache_read_input_tokens": 900, "total_tokens": 1010}, Usage(1000, 10, 900)),
        ({"prompt_tokens_details": {"cache_write_tokens": 70}}, Usage(100, 10, 0, 70)),
        ({"prompt_tokens_details": None, "cost": "free"}, Usage(100, 10)),
    ],
)
async def test_tokens_are_counted_wherever_a_service_lists_them(more, usage):
    reply = said(usage={"prompt_tokens": 100, "completion_tokens": 10, **more})
    await Service(reply).run(ledger=(ledger := Ledger()))
    assert ledger.total.usage == usage


@pytest.mark.parametrize(("own_key", "cost"), [(False, "0.5"), (True, "2.5")])
async def test_a_reply_that_states_its_cost_is_priced_by_that(own_key, cost):
    usage = {"prompt_tokens": 1, "cost": 0.25, "cost_details": {"upstream_inference_cost": 1}}
    replies = (said(text, usage=usage | {"is_byok": own_key}) for text in ("Dune", BOOK))
    await Service(*replies).run(agent([]), ledger=(ledger := Ledger()))
    assert ledger.total.cost == Decimal(cost)


async def test_a_count_that_leaves_out_a_cache_is_not_taken_for_a_cut():
    counts = 400, 12
    replies = (
        said(usage={"prompt_tokens": n}) | {"system_fingerprint": "fp_ollama"} for n in counts
    )
    assert await Service(*replies).run(value="word " * 3000) == "done"
    assert await Service(said(usage={"prompt_tokens": 400})).run(value="word " * 3000) == "done"


@pytest.mark.parametrize("probed", [said(usage={"prompt_tokens": 720}), httpx.Response(400)])
async def test_an_ollama_that_cannot_render_a_prompt_is_asked_to_only_once(probed):
    reply = said(usage={"prompt_tokens": 707})
    service = Service(reply, probed, reply, profile="ollama")
    assert [await service.run(), await service.run()] == ["done", "done"]
    assert ["_debug_render_only" in body for body in service.bodies] == [False, True, False]
