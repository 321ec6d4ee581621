"""What every provider does alike, over a socket, against a server that enforces its API's rules."""

import base64
import json
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import pytest
from pydantic import Field

from agentic import (
    Document,
    Image,
    Runtime,
    Store,
    ask,
    choice,
    draft,
    errors,
    events,
    judge,
    score,
    yes_no,
)
from agentic.providers import Anthropic, Jev, OpenAI, OpenAICompatible
from agentic.usage import Usage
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
from tests.runtime.providers.server import Call, Fault, Odds, Raw, Say, Stop

PNG = Image.from_bytes(b"\x89PNG\r\n\x1a\npixels")
PDF = Document.from_bytes(b"%PDF-1.7 pages")


def sent(request):
    return json.dumps(request.body)


def in_base64(medium):
    return base64.b64encode(medium.data).decode()


async def test_a_draft_sends_its_input_and_a_native_schema(server, llm):
    server.script.append(Say({"title": "Düne 🏜"}))
    assert await run_on(on(server, llm), value="sand\r\n\u2028worms") == Book("Düne 🏜")
    (request,) = server.requests
    assert request.prompt.startswith('Name a book\n\nInput:\n"sand\\r\\n\u2028worms"')
    assert request.schema["properties"] == {"title": {"type": "string"}}


async def test_a_tool_loop_sends_each_turn_back_unchanged(server, llm):
    ran = []
    server.script += [Call("find", {"order_id": 1}), Call("find", {"order_id": 2}), Say(DUNE)]
    assert await run_on(on(server, llm, system="Be brief."), agent(ran)) == Book(**DUNE)
    assert ran == [1, 2]
    assert server.requests[-1].results == [f'"order {n} is on the shelf"' for n in (1, 2)]


async def test_the_server_rejects_a_turn_that_was_rebuilt(server, llm):
    class Forgetful:
        async def turn(self, conversation):
            turn = await on(server, llm).turn(conversation)
            return replace(turn, raw=json.loads(json.dumps(turn.raw).replace("look", "see")))

    server.script.append(Call("find", {"order_id": 1}))
    with pytest.raises(errors.BadRequest):
        await Runtime(system_two=Forgetful()).run(agent([]), "sand")
    assert server.violations.pop() in ("invalid signature", "changed reasoning")


async def test_a_replayed_turn_goes_back_unchanged_too(server, llm, tmp_path):
    model, path = on(server, llm), tmp_path / "calls.jsonl"
    server.script += [Call("find", {"order_id": 1}), Say(DUNE), Say({"title": "Emma"})]
    await run_on(model, agent([]), store=Store(path, "record"))
    recorded = len(server.requests)
    changed = agent([], result="lent out")
    assert await run_on(model, changed, store=Store(path, "replay_or_record")) == Book("Emma")
    assert server.requests[recorded].results == ['"lent out"']


async def test_a_good_call_a_bad_argument_and_an_unknown_tool_each_get_a_result(server, llm):
    ran = []
    server.script.append(Call("find", {"order_id": 7}, "find", {"order_id": "x"}, "burn", {}))
    await run_on(on(server, llm), agent(ran))
    good, bad, unknown = server.requests[-1].results
    assert ran == [7]
    assert "on the shelf" in good and "order_id" in bad and "burn" in unknown
    assert (
        sent(server.requests[-1]).count('"is_error": true' if llm is Anthropic else "Error:") == 2
    )


@pytest.mark.parametrize("llm", [OpenAI, OpenAICompatible])
async def test_broken_arguments_are_reported_and_the_tool_runs_once(server, llm):
    ran = []
    server.script += [Call("find", '{"order_id": 7'), Call("find", {"order_id": 7})]
    await run_on(on(server, llm), agent(ran))
    assert ran == [7]
    assert "rejected" in server.requests[-1].results[0]


async def test_a_rejected_output_goes_back_with_the_rule_that_it_broke(server, llm):
    server.script += [Say({"value": 1}), Say({"value": 2})]
    assert await run_on(on(server, llm), draft(Annotated[int, Field(ge=2)], "Count")) == 2
    assert "greater than or equal to 2" in sent(server.requests[-1])


async def test_usage_is_counted_one_way(server, llm):
    seen = []
    await run_on(on(server, llm), observers=[seen.append])
    (turn,) = (event.turn for event in seen if isinstance(event, events.TurnFinished))
    assert turn.usage == Usage(100, 20, 30, 10, 5)


@pytest.mark.parametrize(
    ("reason", "error"), [("truncated", errors.Truncated), ("refused", errors.Refused)]
)
async def test_an_unfinished_reply_is_its_own_error_and_runs_no_tool(server, llm, reason, error):
    ran = []
    server.script.append(Stop(reason, Call("find", {"order_id": 7})))
    with pytest.raises(error) as caught:
        await run_on(on(server, llm), agent(ran))
    assert (ran, len(server.requests)) == ([], 1)
    assert (caught.value.request_id, caught.value.usage.tokens) == ("req_1", 120)


@pytest.mark.parametrize(
    ("llm", "reason", "error"),
    [
        *((llm, "truncated", errors.Truncated) for llm in (Anthropic, OpenAI, OpenAICompatible)),
        (Anthropic, "model_context_window_exceeded", errors.ContextOverflow),
        (Anthropic, "schema_enforcement_failed", errors.SchemaFailed),
        (Anthropic, "something_new", errors.BadReply),
        (OpenAI, "content_filter", errors.Refused),
        (OpenAI, "reasoning_deadline_exceeded", errors.Truncated),
        (OpenAICompatible, "content_filter", errors.Refused),
    ],
)
async def test_a_stop_is_not_retried_as_bad_json(server, llm, reason, error):
    server.script.append(Stop(reason))
    with pytest.raises(error):
        await run_on(on(server, llm))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("bad_key", errors.BadKey),
        ("quota", errors.QuotaSpent),
        ("overflow", errors.ContextOverflow),
        ("bad_request", errors.BadRequest),
    ],
)
async def test_a_lasting_fault_names_the_step_the_message_and_the_request(
    server, kind, fault, error
):
    message = "prompt is too long" if (kind, fault) == (Anthropic, "overflow") else "So it goes"
    server.script.append(Fault(fault, message=message))
    with pytest.raises(error) as caught:
        await run_on(on(server, kind))
    assert all(part in str(caught.value) for part in ("librarian", message, "req_1"))
    assert len(server.requests) == 1


async def test_a_rejected_schema_is_a_failed_schema(server, llm):
    server.script.append(Fault("schema"))
    with pytest.raises(errors.SchemaFailed):
        await run_on(on(server, llm))


TRANSIENT = {
    "rate_limit": (errors.RateLimited, "Too many requests"),
    "overloaded": (errors.Unavailable, "Overloaded"),
    "drop": (errors.Unavailable, "connection failed"),
    "cut": (errors.Unavailable, "connection failed"),
    "garbage": (errors.Unavailable, "connection failed"),
    "html": (errors.Unavailable, "502 Bad Gateway"),
    "empty": (errors.BadReply, "an empty body"),
}


async def test_transient_faults_are_retried(server, kind):
    server.script += map(Fault, TRANSIENT)
    await run_on(on(server, kind, retries=len(TRANSIENT), backoff=1e-5))
    assert [request.body for request in server.requests] == [server.requests[0].body] * 8


@pytest.mark.parametrize("fault", TRANSIENT)
async def test_a_transient_fault_that_lasts_ends_in_its_own_error(server, kind, fault):
    error, words = TRANSIENT[fault]
    server.reply = lambda request: Fault(fault)
    with pytest.raises(error, match=f"{words}.*tried 3 times"):
        await run_on(on(server, kind, retries=2))
    assert len(server.requests) == 3


async def test_a_stall_is_retried_once(server, kind):
    server.reply = lambda request: Fault("stall")
    with pytest.raises(errors.Unavailable, match=r"no reply came in 0.05 s.*tried 2 times"):
        await run_on(on(server, kind, timeout=0.05))


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"content": 1, "stop_reason": "end_turn", "output": 1, "status": "completed", "choices": 1},
        {"content": [{"type": "text", "text": 5}], "stop_reason": "end_turn", "answers": []},
        {"choices": [{"message": {"content": 5}}], "answers": {"q0": {"noul": "high"}}},
        [],
        b"[" * 100_000,
    ],
    ids=range(6),
)
async def test_a_reply_in_another_protocol_is_a_bad_reply(server, kind, body):
    server.script.append(Raw(body))
    with pytest.raises(errors.BadReply, match="base_url"):
        await run_on(on(server, kind, retries=0))


async def test_questions_of_every_kind_go_in_one_request(server, kind):
    topic = choice(Literal["sales", "billing"], "Which team?")
    questions = ask(yes_no("Spam?", yes="An advert"), topic, score(Urgency, "How urgent?"))
    server.script.append(Odds([[0.25, 0.75], [0.25, 0.75], [0, 0.5, 0.5]]))
    spam, team, urgency = await run_on(on(server, kind), judge(questions))
    assert (spam.yes, team.chosen, urgency.position) == (0.25, "billing", 1.5)
    assert team.probabilities == {"sales": 0.25, "billing": 0.75}
    (request,) = server.requests
    assert all(words in sent(request) for words in ("An advert", "It can wait", "How soon it"))


async def test_half_a_surrogate_pair_in_a_question_is_a_clear_error(server, kind):
    with pytest.raises(errors.BadRequest, match="not valid text"):
        await run_on(on(server, kind), judge(yes_no("Is \ud83d good?")))


async def test_settings_reach_the_wire(server, llm):
    extras = {"headers": {"X-Team": "blue"}, "extra_body": {"metadata": {"user_id": "u1"}}}
    await run_on(on(server, llm, system="Be brief.", effort="low", max_tokens=777, **extras))
    (request,) = server.requests
    assert all(part in sent(request) for part in ("some-model", "Be brief.", '"low"', ": 777"))
    assert (request.headers["x-team"], request.body["metadata"]) == ("blue", {"user_id": "u1"})


@dataclass
class Claim:
    photos: list[Image]
    invoice: Document | None = None


async def test_an_image_deep_in_an_input_is_a_native_part(server, kind):
    await run_on(on(server, kind), is_it_good, Claim([PNG]))
    (request,) = server.requests
    assert in_base64(PNG) in sent(request) and in_base64(PNG) not in request.prompt


async def test_media_in_a_tools_output_reach_the_model(server, llm):
    server.script.append(Call("find", {"order_id": 7}))
    await run_on(on(server, llm), agent([], result=Claim([PNG], PDF)))
    assert all(in_base64(medium) in sent(server.requests[-1]) for medium in (PNG, PDF))


async def test_a_text_document_reads_the_same_with_a_bom(server, llm):
    for data in b"caf\xc3\xa9", b"\xef\xbb\xbfcaf\xc3\xa9":
        await run_on(on(server, llm), value=Document.from_bytes(data, name="menu.txt"))
    assert server.requests[0].body == server.requests[1].body
    assert json.dumps("café").strip('"') in sent(server.requests[0])


@pytest.mark.parametrize(
    ("kind", "medium"),
    [
        (Jev, PDF),
        (Jev, Image.from_url("http://127.0.0.1/a.png")),
        (OpenAICompatible, Document.from_url("http://127.0.0.1/a.pdf")),
        (Anthropic, Document.from_bytes(b"caf\xe9", name="menu.txt")),
    ],
)
async def test_media_that_a_provider_cannot_take_are_refused_and_not_dropped(server, kind, medium):
    with pytest.raises(errors.BadRequest):
        await run_on(on(server, kind), value=medium)
    assert server.requests == []


async def test_a_recording_misses_on_any_setting_that_changes_answers(server, llm, tmp_path):
    model, path = on(server, llm, headers={"x-gateway-key": "first"}), tmp_path / "calls.jsonl"
    await run_on(model, store=Store(path, "record"))
    same = replace(model, api_key=None, headers={}, timeout=5, base_url="http://127.0.0.1:1")
    assert await run_on(same, store=Store(path, "replay")) == Book("invented")
    for change in (
        {"model": "another"},
        {"system": "Be brief."},
        {"effort": "low"},
        {"max_tokens": 5},
        {"extra_body": {"seed": 1}},
        {"headers": {"Anthropic-Beta": "new"}},
    ):
        with pytest.raises(errors.ReplayMiss):
            await run_on(replace(model, **change), name_a_book, store=Store(path, "replay"))
