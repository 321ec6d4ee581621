"""What only one provider does, and the settings of all."""

import json
from typing import Literal

import httpx
import pytest

from agentic import Runtime, choice, errors, judge, score
from agentic.providers import Anthropic, Jev, OpenAI, OpenAICompatible
from tests.runtime.providers.common import (
    DUNE,
    Book,
    Urgency,
    agent,
    is_it_good,
    name_a_book,
    on,
    run_on,
)
from tests.runtime.providers.server import Call, Fault, Odds, Raw, Say, Stop, as_event
from tests.runtime.providers.watching import shown, stream_on, turns


async def test_claude_caches_only_what_will_be_read_again(server):
    await run_on(on(server, Anthropic, system="Be brief."))
    await run_on(on(server, Anthropic), agent([]))
    await run_on(on(server, Anthropic, system="Be brief. " * 300))
    once, loop, long = (request.body for request in server.requests)
    assert "cache_control" not in str(once)
    assert loop["cache_control"] == long["system"][0]["cache_control"] == {"type": "ephemeral"}


async def test_a_paused_turn_is_resent_and_counted_as_one(server):
    server.script += [Stop("pause_turn", Say("Searching")), Say(DUNE)]
    seen = await stream_on(on(server, Anthropic), name_a_book)
    (turn,) = turns(seen)
    assert (seen[-1].value, shown(seen), turn.usage.tokens) == (Book(**DUNE), turn.text, 240)
    assert server.requests[1].body["messages"][-1]["role"] == "assistant"


async def test_a_turn_that_pauses_for_ever_ends(server):
    server.reply = lambda request: Stop("pause_turn")
    with pytest.raises(errors.BadReply, match="10 pauses") as caught:
        await run_on(on(server, Anthropic))
    assert caught.value.usage.tokens == 11 * 120


async def test_claudes_empty_message_is_not_sent_back(server):
    server.script.append(Raw({"content": [], "stop_reason": "end_turn"}))
    assert await run_on(on(server, Anthropic)) == Book("invented")


async def test_a_compatible_server_gets_tools_and_then_the_schema(server):
    server.script += [Call("find", {"order_id": 7}), Say({"name": "wrong"}), Say(DUNE)]
    seen = await stream_on(on(server, OpenAICompatible), agent([]))
    assert ["tools" in r.body for r in server.requests] == [True, True, False, True, False]
    assert [turn.usage.tokens for turn in turns(seen)] == [120, 240, 240]


async def test_a_failure_after_the_tools_still_reports_what_was_billed(server):
    server.reply = lambda request: Fault("quota") if request.schema else Say()
    with pytest.raises(errors.QuotaSpent) as caught:
        await run_on(on(server, OpenAICompatible), agent([]))
    assert caught.value.usage.tokens == 120


async def test_a_call_with_no_id_and_an_object_for_arguments_still_runs():
    call = {"function": {"name": "find", "arguments": {"order_id": 7}}}
    messages = [{"tool_calls": [call]}, {"content": "Done"}, {"content": '{"title": "Emma"}'}]
    bodies, ran = [], []

    def answer(request):
        bodies.append(json.loads(request.content))
        return httpx.Response(200, json={"choices": [{"message": messages.pop(0)}]})

    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as client:
        model = OpenAICompatible("m", base_url="http://127.0.0.1/v1", client=client)
        assert await run_on(model, agent(ran)) == Book("Emma")
    _, said, result = bodies[1]["messages"]
    assert ran == [7] and said["tool_calls"][0]["id"] == result["tool_call_id"] != ""


def test_jev_cannot_be_system_two():
    with pytest.raises(errors.ConfigError, match="Jev can't write drafts"):
        Runtime(system_two=Jev())


@pytest.mark.parametrize(("value", "state"), [(7, "7"), (True, "true"), (None, "null"), ([1], [1])])
async def test_jev_never_gets_a_bare_number_or_null(server, value, state):
    await run_on(on(server, Jev), value=value)
    assert server.requests[0].body["state"] == state


async def test_jevs_rounded_probabilities_and_own_confidence_are_kept(server):
    server.script.append(Odds([[0.33, 0.33, 0.33]]))
    answer = await run_on(on(server, Jev), judge(choice(Urgency, "How urgent?")))
    assert (answer.confidence, sum(answer.probabilities.values())) == (0.77, 0.99)
    assert list(server.requests[0].body["questions"]["q0"]["criteria"]) == [
        "LOW",
        "HIGH",
        "CRITICAL",
    ]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Odds([[0.2, 0.2, 0.2]]), errors.BadReply),
        (Odds([[1.5, -0.5, 0]]), errors.BadReply),
        (Raw({"answers": {"q0": {"type": "refusal"}}}), errors.Refused),
    ],
)
async def test_jevs_non_answers_are_errors(server, reply, error):
    server.script.append(reply)
    with pytest.raises(error):
        await run_on(on(server, Jev), judge(choice(Urgency, "How urgent?")))


@pytest.mark.parametrize(("question", "most"), [(score, 10), (choice, 255)])
async def test_too_many_options_for_jev_are_refused_before_any_call(server, question, most):
    def asking(count):
        return judge(question(Literal[tuple(map(str, range(count)))], "Which one?"))

    await run_on(on(server, Jev), asking(most))
    with pytest.raises(errors.PreflightError, match=f"{most} options.*Which one"):
        await run_on(on(server, Jev), asking(most + 1))


async def test_extra_fields_merge_with_the_request(server):
    extra = {"reasoning": {"summary": "auto"}, "max_output_tokens": None}
    await run_on(on(server, OpenAI, effort="low", max_tokens=99, extra_body=extra), is_it_good)
    body = server.requests[0].body
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert "max_output_tokens" not in body


@pytest.mark.parametrize(
    ("kind", "base", "path"),
    [
        (Anthropic, "/", "/v1/messages"),
        (Anthropic, "/v1", "/v1/messages"),
        (Jev, "/api/v1/", "/api/v1/systemone"),
        (OpenAI, "/v1?api-version=7", "/v1/responses?api-version=7"),
    ],
)
async def test_a_base_url_is_taken_as_people_write_it(server, kind, base, path):
    await run_on(on(server, kind, base_url=server.url + base))
    assert server.requests[0].path == path


@pytest.mark.parametrize(
    "settings",
    [
        {"model": " "},
        {"base_url": None},
        {"base_url": "localhost:8080"},
        {"base_url": "http://127.0.0.1:port"},
        {"base_url": "http://me:hidden@127.0.0.1"},
        {"api_key": b"hidden"},
        {"headers": {"x-a": "hidden\r\nx-b: 1"}},
        {"headers": {"x a": "1"}},
        {"extra_body": {"messages": []}},
        {"extra_body": {"seed": object()}},
        {"timeout": 0},
        {"retries": -1},
        {"concurrency": 0},
        {"rate": float("nan")},
        {"max_tokens": 1.5},
        {"system": ["Be brief."]},
        {"client": httpx.Client(verify=False)},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_bad_setting_is_named_at_once(settings):
    with pytest.raises(errors.ConfigError, match=next(iter(settings)).rstrip("s")) as caught:
        OpenAICompatible(**{"model": "m", "base_url": "http://127.0.0.1", **settings})
    assert "hidden" not in str(caught.value)


async def test_an_empty_object_in_the_extra_body_removes_nothing(server):
    await run_on(on(server, Anthropic, extra_body={"output_config": {}}))
    assert server.requests[0].schema["required"] == ["title"]


async def test_a_compatible_server_may_give_its_content_in_parts(server):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Sand, so Dune."}]}
    texts = [{"type": "text", "text": text} for text in ('{"title": ', '"Dune"}')]
    whole = {"choices": [{"finish_reason": "stop", "message": {"content": [thought, *texts]}}]}
    chunks = [{"delta": {"content": [part]}} for part in (thought, *texts)]
    stream = b"".join(as_event({"choices": [c]}) for c in [*chunks, {"finish_reason": "stop"}])
    server.script += [Raw(whole), Raw(stream, headers={"content-type": "text/event-stream"})]
    model = on(server, OpenAICompatible)
    assert await run_on(model) == (await stream_on(model, name_a_book))[-1].value == Book("Dune")


async def test_an_empty_text_block_of_claudes_is_not_sent_back(server):
    server.script += [Say(""), Say(DUNE)]
    assert await run_on(on(server, Anthropic)) == Book(**DUNE)
