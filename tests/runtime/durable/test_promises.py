"""Through crashes, a failing database and deploys, a run gives and pays what a plain run does."""

from random import Random

import pytest

from agentic.durable import Finished, Waiting
from agentic.errors import DurableError
from tests.runtime.durable.awkward_values import everything
from tests.runtime.durable.drawn_flows import Gateway, Version, reply_to, runtime_for
from tests.runtime.durable.kit import Process, on_journals


async def check(backend, seed):
    random, plain, gateway = Random(seed), Gateway(), Gateway()
    concurrency, is_mortal = random.choice([1, 2, 64]), random.random() < 0.6
    runtime = runtime_for(concurrency)
    answering = runtime.replace(on_wait=lambda wait: reply_to(wait.input))
    expected = await answering.run(Version(seed, 0, plain).flow, 3)

    process, outcome, deploys, deaths = None, None, 0, 0
    while not isinstance(outcome, Finished):
        if not process or process.is_dead or (outcome and random.random() < 0.5):
            deaths += bool(process and process.is_dead)
            deploys += bool(process and random.random() < 0.7)
            runs = await backend.open(Version(seed, deploys, gateway).flow, int, runtime)
            assert seed not in await runs.check()
            process = Process(runs, random, is_mortal=is_mortal)
        waits, outcome = outcome.waits if isinstance(outcome, Waiting) else (), None
        replies = {wait.id: reply_to(wait.input) for wait in waits[: random.randint(1, 3)]}
        try:
            outcome = await (runs.answer_many(seed, replies) if replies else runs.start(seed, 3))
        except DurableError as error:
            if "the database is away" not in str(error):
                raise

    assert everything(outcome.value) == everything(expected)
    assert gateway.payments == plain.payments
    # Only an act that was under way at a death may be repeated.
    assert 0 <= gateway.calls - plain.calls <= deaths * (1 if concurrency == 1 else plain.calls)
    later = await backend.open(Version(seed, deploys + 1, gateway).flow.map(str), int, runtime)
    assert everything(await later.result(seed)) == everything(expected)
    await later.forget(seed)


@on_journals
@pytest.mark.parametrize("batch", range(4))
async def test_drawn_flows_keep_the_promises(backend, batch):
    for number in range(8):
        await check(backend, f"{batch}/{number}")


@on_journals
@pytest.mark.slow
@pytest.mark.parametrize("batch", range(4, 14))
async def test_many_more_drawn_flows_keep_the_promises(backend, batch):
    for number in range(30):
        await check(backend, f"{batch}/{number}")
