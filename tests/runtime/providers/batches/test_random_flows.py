"""Random flows over every combinator, with waits, failures, budgets and recordings."""

import asyncio
import random
from contextlib import nullcontext, suppress

import pytest

from agentic import Ledger, Limits, Store, each, wait_for
from agentic.errors import BudgetSpent
from agentic.providers import Anthropic, OpenAI
from tests.runtime.describe.random_runs import ITEMS, ROUNDS, Trouble, World
from tests.runtime.providers.batches.common import batched, rows_of
from tests.runtime.providers.common import run_on
from tests.runtime.providers.server import Call, Fault, Say

ROWS = 6


class BatchWorld(World):
    def __init__(self, seed):
        super().__init__(seed)
        self._luck, self._items, self._rounds = random.Random(seed), ITEMS, ROUNDS
        self._replies, self.log = random.Random(seed), []

    def _act(self, name):
        return wait_for(bool, "Go on?") if name == "refund" else super()._act(name)

    async def person(self, wait):
        await asyncio.sleep(self._luck.choice([0, 0.01]))
        return True

    def reply(self, request):
        chance = self._replies.random()
        if chance < 0.05:
            return Fault("overloaded")
        if "value" not in request.schema["properties"]:
            return Say()
        if request.body.get("tools") and not request.results and chance < 0.6:
            return Call(self._replies.choice("ab"), {"value": 1})
        return Say({"value": int(chance < 0.9)})


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 5)) for n in range(100)]
)
async def test_a_random_flow_ends_within_its_budget(server, tmp_path, seed):
    world, chance, ledger = BatchWorld(seed), random.Random(-seed), Ledger()
    server.reply, server.looks = world.reply, 0
    model = batched(server, chance.choice([Anthropic, OpenAI]), max_tokens=100, retries=9)
    budget = chance.choice([{}, {}, {"calls": 9}, {"tokens": 3000}])
    settings = {
        "limits": Limits(concurrency=chance.choice([1, 2, 64]), rejections=9, **budget),
        "store": chance.choice([None, Store(tmp_path / "calls.jsonl", "replay_or_record")]),
        "on_wait": world.person,
    }
    with suppress(BudgetSpent) if budget else nullcontext():
        async with asyncio.timeout(60):
            if seed % 2:
                rows = await rows_of(model, world.flow, range(ROWS), ledger=ledger, **settings)
                assert len(rows) == ROWS
                assert all(row == 0 or isinstance(row, Trouble | BudgetSpent) for row in rows)
            else:
                flow = each(world.flow.catch(Trouble))
                assert len(await run_on(model, flow, range(ROWS), **settings)) == ROWS
    assert server.counts["requests"] == 0
    assert ledger.total.usage.tokens <= budget.get("tokens", 120 * sum(server.sizes))
