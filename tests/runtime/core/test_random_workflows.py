"""A workflow means what its lines would, run from top to bottom, whatever the timing."""

import asyncio
import random
from contextlib import suppress
from itertools import groupby

import pytest

from agentic import Limits, Runtime, Store, describe
from agentic.errors import Refused, RuleBroken
from agentic.events import StepFinished, StepStarted
from agentic.testing import respond, scripted
from tests.runtime.core.random_functions import built, mix, random_function, top_to_bottom


class World:
    """Acts and a model that take a random while, and note when they start and end."""

    def __init__(self, seed, refuses=lambda _: False):
        self.chance, self.refuses = random.Random(seed), refuses
        self.starts, self.ends = [], []

    async def effect(self, name, value):
        self.starts.append(call := (name, mix(name, value)))
        for _ in range(self.chance.choice([0, 1, 5, 30])):
            await asyncio.sleep(0)
        self.ends.append(call)
        return call[1]

    async def model(self, conversation):
        made = await self.effect(conversation.brief.instruction, conversation.input.data)
        return Refused("no") if self.refuses(made) else respond(made)

    def run(self, function, **options):
        runtime = Runtime(system_two=scripted(self.model), **options)
        return runtime.run(built(function, self.effect), 7)


def between_acts(log):
    """The acts in order, and between them, the model calls in any order."""
    groups = groupby(log, lambda call: call[0].startswith("act"))
    return [list(calls) if are_acts else sorted(calls) for are_acts, calls in groups]


@pytest.mark.parametrize("seed", range(150))
async def test_the_result_and_the_order_of_effects_are_those_of_top_to_bottom(seed):
    function, log = random_function(random.Random(seed), acts_overlap=False), []
    expected, addresses = top_to_bottom(function, 7, log), []
    for timing in range(2):
        world, events = World(timing), []
        limits = Limits(concurrency=[64, 2][timing])
        assert await world.run(function, observers=[events.append], limits=limits) == expected
        assert between_acts(world.starts) == between_acts(world.ends) == between_acts(log)
        addresses.append(sorted(e.at.key for e in events if isinstance(e, StepStarted)))
    assert addresses[0] == addresses[1] == sorted(set(addresses[0]))


@pytest.mark.parametrize("seed", range(50))
async def test_one_at_a_time_the_order_is_exactly_that(seed):
    function, log, world = random_function(random.Random(seed), acts_overlap=True), [], World(0)
    expected = top_to_bottom(function, 7, log)
    assert await world.run(function, limits=Limits(concurrency=1)) == expected
    assert world.starts == world.ends == log


@pytest.mark.parametrize("seed", range(80))
async def test_a_replay_ends_as_the_recorded_run_did_even_if_lines_were_cut_off(seed, tmp_path):
    function = random_function(random.Random(seed), acts_overlap=False)

    async def outcome(mode, timing):
        world = World(timing, refuses=lambda made: made % 6 == 0)
        try:
            return await world.run(function, store=Store(tmp_path / "calls.jsonl", mode))
        except Refused as error:
            return error.step

    (tmp_path / "calls.jsonl").touch()
    recorded = await outcome("record", seed)
    assert await asyncio.wait_for(outcome("replay", 0), 60) == recorded


@pytest.mark.parametrize("seed", range(60))
async def test_runs_keep_to_the_rules_and_the_call_counts_that_describe_gives(seed):
    chance, world, events = random.Random(seed), World(seed), []
    function = random_function(chance, acts_overlap=True)
    await world.run(function, observers=[events.append])
    description = describe(built(function, world.effect))
    calls, made = description.calls(), sum(name.startswith("model") for name, _ in world.starts)
    least = {name: 0 if name.startswith("n") else 1 for name in calls.variables}
    assert (
        calls.fewest.at(**least) <= made <= calls.most.at(**dict.fromkeys(least, 2) | {"tries": 1})
    )

    order = [(type(e), e.names[-1]) for e in events if e.at.site.is_named]
    names = sorted({part.name for part in description.walk() if part.kind in ("draft", "act")})
    for step, later in (chance.choices(names, k=2) for _ in range(len(names) * 3)):
        with suppress(RuleBroken):
            description.require(step, before=later)
            if (StepStarted, later) in order:
                assert (StepFinished, step) in order[: order.index((StepStarted, later))]
