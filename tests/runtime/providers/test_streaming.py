import asyncio
import json

import pytest

from agentic import Store, act, errors, events
from agentic.providers import Anthropic, OpenAI
from agentic.providers.http import bodies
from tests.runtime.providers.common import DUNE, Book, agent, name_a_book, on, run_on, runtime_of
from tests.runtime.providers.server import Call, Fault, Midway, Raw, Say, Stop
from tests.runtime.providers.watching import shown, stream_on, turns, until

EVENTS = {"content-type": "text/event-stream"}


async def test_output_arrives_in_pieces_and_then_as_the_result(server, llm):
    title = "Düne 🏜 \u2028 data: [DONE]\n\n"
    server.script.append(Say({"title": title}))
    seen = await stream_on(on(server, llm), name_a_book)
    assert sum(isinstance(event, events.PartialOutput) for event in seen) > 3
    assert not any(isinstance(event, events.PartialVoided) for event in seen)
    assert json.loads(shown(seen)) == {"title": title}
    assert seen[-1].value == Book(title)


async def test_a_streamed_turn_equals_the_unstreamed_one(server, llm):
    server.script += [Call("find", {"order_id": 1}, "find", {"order_id": 2}), Say(DUNE)] * 2
    unstreamed = []
    await run_on(on(server, llm), agent([]), observers=[unstreamed.append])
    assert not any(request.body.get("stream") for request in server.requests)
    streamed = await stream_on(on(server, llm), agent([]))
    assert server.requests[-1].body["stream"]
    assert turns(streamed) == turns(unstreamed)
    assert shown(streamed) == json.dumps(DUNE)


@pytest.mark.parametrize("fault", ["overloaded", "drop", "end"])
async def test_a_stream_that_breaks_is_retried_and_its_output_is_void(server, llm, fault):
    server.script += [Midway(fault, Say({"title": "Never finished"})), Say(DUNE)]
    seen = await stream_on(on(server, llm), name_a_book)
    partials = [e for e in seen if isinstance(e, events.PartialOutput | events.PartialVoided)]
    assert isinstance(partials[2], events.PartialVoided)
    assert shown(seen) == json.dumps(DUNE)
    assert seen[-1].value == Book(**DUNE)


async def test_a_stream_that_goes_silent_times_out(server, llm):
    server.script.append(Midway("stall"))
    with pytest.raises(errors.Unavailable, match="no reply came"):
        await stream_on(on(server, llm, timeout=0.1, retries=0), name_a_book)


async def test_a_slow_reader_is_not_taken_for_a_silent_server(server):
    async with runtime_of(on(server, Anthropic, timeout=1, retries=0)) as runtime:
        pauses = [1.1]
        async with runtime.stream(name_a_book, "sand") as stream:
            async for event in stream:
                if isinstance(event, events.PartialOutput) and pauses:
                    await asyncio.sleep(pauses.pop())
    assert event.value == Book("invented")


async def test_a_reader_that_leaves_closes_the_request(server, llm, tmp_path):
    later, path = [], tmp_path / "calls.jsonl"
    server.script.append(Midway("stall"))
    async with runtime_of(on(server, llm), store=Store(path, "record")) as runtime:
        async with runtime.stream(name_a_book >> act(later.append), "sand") as stream:
            async for event in stream:
                if isinstance(event, events.PartialOutput):
                    break
        await until(lambda: server.counts["hangups"] == 1)
    assert later == []
    assert not path.exists() or "title" not in path.read_text()


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Stop("truncated"), errors.Truncated),
        (Stop("refused"), errors.Refused),
        (Fault("quota"), errors.QuotaSpent),
        (Raw(b'data: {"type": "content_block_delta", "choices": 1}\n\n', headers=EVENTS), None),
    ],
)
async def test_errors_are_the_same_in_a_stream(server, llm, reply, error):
    server.script.append(reply)
    with pytest.raises(error or (errors.Unavailable if llm is OpenAI else errors.BadReply)):
        await stream_on(on(server, llm, retries=0), name_a_book)


async def test_a_call_that_is_cut_off_in_claudes_stream_runs_no_tool(server):
    ran = []
    server.script.append(Stop("truncated", Call("find", '{"order_id": 7')))
    with pytest.raises(errors.Truncated):
        await stream_on(on(server, Anthropic), agent(ran))
    assert ran == []


async def test_claude_is_told_of_arguments_that_its_stream_left_broken(server):
    ran = []
    server.script += [Call("find", '{"order_id": 7'), Call("find", {"order_id": 7})]
    await stream_on(on(server, Anthropic), agent(ran))
    assert ran == [7] and "rejected" in server.requests[-1].results[0]


async def test_a_server_that_does_not_stream_still_gives_the_output(server):
    content = [{"type": "text", "text": json.dumps(DUNE)}]
    server.script.append(Raw({"content": content, "stop_reason": "end_turn"}))
    assert shown(await stream_on(on(server, Anthropic), name_a_book)) == json.dumps(DUNE)


async def test_an_endless_line_stops_at_the_limit_on_size(server, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_REPLY_BYTES", 2**20)
    server.script.append(Raw(b"data: " + b"a" * 2**21, headers=EVENTS))
    with pytest.raises(errors.BadReply, match="limit of 1 MiB"):
        await stream_on(on(server, Anthropic), name_a_book)


async def test_streams_reuse_their_connection(server, llm):
    await stream_on(on(server, llm), name_a_book >> name_a_book)
    assert len({request.connection for request in server.requests}) == 1


async def test_a_reader_that_waits_keeps_no_other_run_from_the_provider(server, llm):
    server.script += [Say(DUNE), Say({"title": "Emma"})]
    seen, others = [], []
    runtime = runtime_of(on(server, llm, concurrency=1))
    async with asyncio.timeout(20), runtime, runtime.stream(name_a_book, "sand") as stream:
        async for event in stream:
            seen.append(event)
            if isinstance(event, events.PartialOutput) and not others:
                others.append(await runtime.run(name_a_book, "tea"))
    assert (seen[-1].value, others) == (Book(**DUNE), [Book("Emma")])
    assert shown(seen) == json.dumps(DUNE)
