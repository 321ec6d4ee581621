"""What a run on Temporal may spend: on models, in heartbeats and in history."""

import asyncio
from itertools import accumulate, takewhile
from math import inf
from random import Random

import pytest
from temporalio import activity

from agentic import Limits, Runtime, act, arr, draft, together, tool
from agentic.durable import Finished
from agentic.durable.temporal import lookups
from agentic.durable.temporal.heartbeats import heartbeat_pauses
from agentic.errors import BudgetSpent, StepTimeout
from agentic.runtime import Turn
from agentic.testing import call_tool, respond, scripted
from agentic.usage import Usage
from tests.runtime.durable.kit import approve
from tests.runtime.durable.test_temporal import ITEMS, events_of, rarely

on_a_server = pytest.mark.temporal


class Counting:
    """A model whose every call takes ten tokens."""

    def __init__(self):
        self.calls = self.open = self.most_open = 0

    async def turn(self, conversation):
        self.calls += 1
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(0.01)
        self.open -= 1
        return Turn('{"value": "x"}', usage=Usage(7, 3))


async def spending(backend, flow, **limits):
    model = Counting()
    runtime = Runtime(system_two=model, limits=Limits(**limits))
    return model, await backend.open(flow, list[int], runtime)


ask = draft(str, "Go")
some = rarely(ask, lambda n: n % 35 == 1)


@on_a_server
@pytest.mark.parametrize("limits", [{"calls": 50}, {"tokens": 300, "concurrency": 8}], ids=str)
async def test_a_budget_holds_across_branches_and_is_reported_truly(backend, limits):
    model, runs = await spending(backend, together(some, some, ask >> ask, some, some), **limits)
    with pytest.raises(BudgetSpent) as raised:
        await runs.start("r", ITEMS)
    spent = raised.value.spent
    assert (spent.calls, spent.usage.tokens) == (model.calls, 10 * model.calls)
    assert model.calls == 50 if "calls" in limits else 30 <= model.calls < 30 + 8
    assert model.most_open <= limits.get("concurrency", 64)


@on_a_server
async def test_a_budget_that_is_just_enough_lets_nested_children_finish(backend):
    inner = arr(lambda _: ITEMS) >> rarely(ask).map(len)
    flow = together(rarely(inner, lambda n: n % 400 == 1), rarely(ask), ask).map(len)
    model, runs = await spending(backend, flow, calls=10)
    assert await runs.start("r", ITEMS) == Finished(3)
    assert model.calls == 10


@on_a_server
async def test_a_budget_holds_in_children_that_have_waited(backend):
    model, runs = await spending(backend, rarely(approve >> ask), calls=2)
    first, second, third = (await runs.start("r", ITEMS)).waits
    await runs.answer("r", third.id, True)
    await runs.answer("r", first.id, True)
    with pytest.raises(BudgetSpent):
        await runs.answer("r", second.id, True)
    assert model.calls == 2


def beats_within(seconds, left=inf):
    return list(takewhile(lambda at: at <= seconds, accumulate(heartbeat_pauses(10, left))))


def test_a_call_of_a_minute_takes_eight_heartbeats_and_one_follows_a_deadline():
    assert len(beats_within(60)) == 8
    assert 42.25 in beats_within(60, left=42)
    assert max(map(float.__sub__, beats_within(600)[1:], beats_within(600))) == 10


@on_a_server
async def test_a_timeout_stops_a_step_with_few_heartbeats(backend, monkeypatch):
    beats, send = [], activity.heartbeat
    monkeypatch.setattr(activity, "heartbeat", lambda: (beats.append(1), send()))

    async def hang(_: int) -> int:
        await asyncio.Event().wait()

    runs = await backend.open(act(hang).timeout(4))
    with pytest.raises(StepTimeout):
        await runs.start("r", 1)
    assert 1 <= len(beats) <= 6


@on_a_server
@pytest.mark.parametrize("elsewhere", [False, True])
async def test_the_history_grows_linearly_with_a_drafts_turns(backend, monkeypatch, elsewhere):
    if elsewhere:  # As when another worker holds the workflow.
        monkeypatch.setattr(lookups._in_memory, "get", lambda _: None)
        monkeypatch.setattr(lookups, "_PAGE", 20_000)

    def page(n: int) -> str:
        return Random(n).randbytes(1000).hex()

    def read_on(conversation):
        pages = [exchange.results[0].content.data for exchange in conversation.history]
        assert pages == list(map(page, range(len(pages))))
        is_done = len(pages) == conversation.input.data
        return respond("done") if is_done else call_tool("page", len(pages))

    reader = draft(str, "Read", tools=[tool("page", "A page", int, act(page))])
    runs = await backend.open(reader, int, Runtime(system_two=scripted(read_on)))
    sizes = []
    for turns in 8, 16:
        assert await runs.start(str(turns), turns) == Finished("done")
        events = await events_of(backend, f"{backend.queue}/{turns}")
        sizes.append(sum(event.ByteSize() for event in events))
    assert sizes[1] < 2.1 * sizes[0]
