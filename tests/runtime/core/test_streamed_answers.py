"""Which draft's text a stream carries, and which of it is the flow's answer."""

import asyncio

import pytest

from agentic import Runtime, choose, draft, each, identity, or_else, together, tool, yes_no
from agentic.events import PartialOutput, PartialVoided
from agentic.testing import call_tool, invented, raw, respond, scripted

a, b = draft(str, "First").named("a"), draft(str, "Second").named("b")
agent = draft(str, "Delegate", tools=[tool("helper", "Ask", str, a)]).named("agent")


async def partials(flow, model, **options):
    async with Runtime(system_one=invented(), system_two=model).stream(flow, "x", **options) as run:
        return [event async for event in run if isinstance(event, PartialOutput | PartialVoided)]


@pytest.mark.parametrize(("options", "seen"), [({}, set()), ({"sub_agents": True}, {("a", False)})])
async def test_a_sub_agents_text_is_streamed_only_on_request(options, seen):
    model = scripted([call_tool("helper", ""), respond(raw("{")), respond("hush"), respond("Hi")])
    events = await partials(agent, model, **options)
    assert {(event.names[-1], event.is_answer) for event in events} == {("agent", True), *seen}


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        (a >> b, {"a": False, "b": True}),
        ((a >> b).named("both").named("again") >> identity(str), {"a": False, "b": True}),
        (a.retry(2).timeout(60), {"a": True}),
        (a.retry(2) >> b, {"a": False, "b": True}),
        (a.gate(0.5, yes_no("Safe?")), {"a": False}),
        (a.gate(0.5, yes_no("Safe?")) >> choose(b, b), {"a": False, "b": True}),
        (a.map(str.strip), {"a": False}),
        (together(a, b), {"a": False, "b": False}),
        (identity(str).map(list) >> each(a), {"a": False}),
    ],
)
async def test_a_draft_is_the_answer_only_if_its_output_is_the_result(flow, expected):
    events = await partials(flow, invented())
    assert {(event.names[-1], event.is_answer) for event in events} == set(expected.items())


@pytest.mark.parametrize("error", [OSError("gone"), None])
async def test_an_answer_that_fails_or_times_out_is_voided_before_its_replacement(error):
    async def break_off(conversation):
        await conversation.listener.write('{"value": "Half')
        return error or await asyncio.Event().wait()

    model = scripted({"a": break_off, "b": [respond("Whole")]})
    half, voided, *rest = await partials(or_else(a.timeout(60 if error else 0.2), b), model)
    assert (half.value, type(voided), rest[-1].value) == ("Half", PartialVoided, "Whole")
    assert half.is_answer and voided.is_answer and rest[-1].is_answer


async def test_a_stream_that_is_read_without_being_opened_says_what_to_write():
    with pytest.raises(TypeError, match="async with"):
        async for _ in Runtime(system_two=invented()).stream(a, "x"):
            pass
