import asyncio
import logging
from dataclasses import dataclass

import pytest

from agentic import Runtime, act, arr, draft, each, judge, together, tool, yes_no
from agentic.events import (
    Done,
    PartialOutput,
    PartialVoided,
    Rejected,
    RunEnded,
    RunStarted,
    StepFailed,
    StepFinished,
    StepStarted,
)
from agentic.testing import always_yes, call_tool, raw, respond, scripted


@dataclass
class Story:
    title: str
    body: str


STORY = Story("The lighthouse", "It was dark, and then it was not.")


async def read(runtime, flow, value=None):
    async with runtime.stream(flow, value) as events:
        return [event async for event in events]


async def test_observers_see_every_step_turn_call_rejection_and_judgement_with_its_names():
    vet = tool("vet", "", str, judge(yes_no("Sound?")))
    flow = (draft(str, "", tools=[vet]).named("agent") >> arr(len)).named("all")
    model, seen = scripted([call_tool("vet", "x"), respond(raw("{")), respond("ok")]), []
    await Runtime(system_one=always_yes(), system_two=model, observers=[seen.append]).run(flow, 1)
    assert [f"{type(e).__name__} {e.at.site.kind} {'/'.join(e.names)}" for e in seen] == [
        "RunStarted sequence all",
        "StepStarted sequence all",
        "StepStarted draft all/agent",
        "TurnStarted draft all/agent",
        "TurnFinished draft all/agent",
        "ToolCalled draft all/agent",
        "StepStarted tool all/agent/vet",
        "StepStarted judge all/agent/vet",
        "Judged judge all/agent/vet",
        "StepFinished judge all/agent/vet",
        "StepFinished tool all/agent/vet",
        "TurnStarted draft all/agent",
        "TurnFinished draft all/agent",
        "Rejected draft all/agent",
        "TurnStarted draft all/agent",
        "TurnFinished draft all/agent",
        "StepFinished draft all/agent",
        "StepStarted arr all",
        "StepFinished arr all",
        "StepFinished sequence all",
        "RunEnded sequence all",
    ]


async def test_addresses_are_unique_and_do_not_depend_on_timing():
    nap = act(asyncio.sleep)
    flow = each(together(nap, nap.retry(2)))
    runs = []
    for delays in [0.002, 0], [0, 0.002]:
        seen = []
        await Runtime(observers=[seen.append]).run(flow, delays)
        runs.append(sorted(event.at.key for event in seen if isinstance(event, StepStarted)))
    assert runs[0] == runs[1] and len(set(runs[0])) == len(runs[0]) == 9


async def test_every_step_that_starts_ends_even_when_cancelled():
    seen = []
    flow = together(act(asyncio.sleep), act(lambda _: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        await Runtime(observers=[seen.append]).run(flow, 30)
    ended = {event.at: type(event.error) for event in seen if isinstance(event, StepFailed)}
    assert set(ended) == {event.at for event in seen if isinstance(event, StepStarted)}
    assert set(ended.values()) == {ZeroDivisionError, asyncio.CancelledError}


async def test_a_broken_observer_is_logged_once_and_breaks_nothing(caplog):
    seen = []
    runtime = Runtime(observers=[lambda event: 1 / 0, seen.append])
    assert await runtime.run(arr(abs) >> arr(str), -1) == "1"
    assert len(seen) == 6
    assert [(r.name, r.levelno) for r in caplog.records] == [("agentic", logging.ERROR)]


async def test_a_stream_yields_partial_output_and_then_the_result():
    events = await read(Runtime(system_two=scripted([respond(STORY)])), draft(Story, ""))
    partials = [event.value for event in events if isinstance(event, PartialOutput)]
    assert events[-1] == Done(STORY)
    assert partials[-1] == {"title": STORY.title, "body": STORY.body}
    assert any(0 < len((p or {}).get("body", "")) < len(STORY.body) for p in partials)


async def test_a_rejected_output_is_voided():
    model = scripted([respond(raw('{"title": 1}')), respond(STORY)])
    kinds = [type(event) for event in await read(Runtime(system_two=model), draft(Story, ""))]
    assert kinds[kinds.index(Rejected) - 1] is PartialVoided


async def test_the_deltas_of_a_long_output_add_up_and_its_value_keeps_pace():
    story = Story("Long", "word " * 4000)
    events = await read(Runtime(system_two=scripted([respond(story)])), draft(Story, ""))
    partials = [event for event in events if isinstance(event, PartialOutput)]
    assert story.body in "".join(partial.delta for partial in partials)
    lengths = [len((partial.value or {}).get("body", "")) for partial in partials]
    assert lengths == sorted(lengths) and lengths[-1] > 0.95 * len(story.body)


async def test_a_stream_raises_the_runs_own_error_after_its_events():
    seen = []
    with pytest.raises(ZeroDivisionError):
        async with Runtime().stream(arr(lambda n: 1 / n), 0) as events:
            async for event in events:
                seen.append(type(event))
    assert seen == [RunStarted, StepStarted, StepFailed, RunEnded]


async def test_a_reader_that_leaves_stops_the_run_before_the_next_step():
    log = []
    async with Runtime().stream(act(log.append) >> act(log.append), "first") as events:
        async for event in events:
            if isinstance(event, StepFinished):
                await asyncio.sleep(0.01)
                break
    assert log == ["first"]


@pytest.mark.parametrize("step", [arr(abs), act(asyncio.sleep)], ids=["pure", "async"])
async def test_a_run_stays_a_bounded_way_ahead_of_a_slow_reader(step):
    made = []
    async with Runtime(observers=[made.append]).stream(each(step), [0] * 20_000) as events:
        await anext(events)
        await asyncio.sleep(0.05)
        assert 0 < len(made) < 1000
