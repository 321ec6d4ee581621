"""However a run is cut up by waits and restarts, it gives what a plain run gives."""

import asyncio
from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from agentic import (
    Limits,
    Runtime,
    act,
    arr,
    choose,
    each,
    identity,
    or_else,
    repeat_until,
    together,
    wait_for,
)
from agentic.durable import Waiting, idempotency_key


class Odd(Exception):
    pass


def random_flow(random, depth, step):
    def inner():
        return random_flow(random, depth - 1, step)

    def total(flow):
        return flow.map(lambda parts: sum(parts) % 1000)

    def counted(body):
        return identity(tuple[int, int]).first(body).map(lambda pair: (pair[0], pair[1] + 1))

    def refuse_odd(n: int) -> int:
        if n % 2:
            raise Odd(n)
        return n + 1

    if depth == 0:
        return random.choice([step, step, wait_for(int, "Next?"), wait_for(int, "Or?"), arr(abs)])
    makers = [
        lambda: inner() >> inner(),
        lambda: total(together(inner(), inner(), inner())),
        lambda: total(arr(lambda n: [n, n + 1, n + 2][: n % 4]) >> each(inner())),
        lambda: identity(int).branch(lambda n: n % 3 == 0) >> choose(inner(), inner()),
        lambda: or_else(total(together(inner(), inner() >> act(refuse_odd))), inner(), on=Odd),
        lambda: or_else((inner() >> arr(refuse_odd)).retry(2, delay=0.001), inner(), on=Odd),
        lambda: inner().timeout(86_400),
        lambda: total(
            arr(lambda n: (n, 0)) >> repeat_until(lambda pair: pair[1] == 2, counted(inner()))
        ),
    ]
    return random.choice(makers)()


def reply_to(number):
    return (number * 7 + 3) % 1000


@pytest.mark.parametrize("seed", range(4))
async def test_random_flows_give_a_plain_runs_result(backend, seed):
    for number in range(1 if backend.server else 10):
        random = Random(f"{seed}/{number}")
        await check(backend, random, f"run {number}")


async def check(backend, random, id):
    driving, tries = None, Counter()

    async def step(n: int) -> int:
        if driving:
            tries[idempotency_key()] += 1
            if not backend.server and random.random() < 0.15:
                driving.cancel()
        await asyncio.sleep(random.random() / 2000)
        return (n * 5 + 1) % 1000

    flow = random_flow(random, 3, act(step))
    runtime = Runtime(limits=Limits(concurrency=random.choice([1, 2, 64])))
    expected = await runtime.replace(on_wait=lambda wait: reply_to(wait.input)).run(flow, 3)

    runs, outcome = await backend.open(flow, int, runtime), None
    while outcome is None or isinstance(outcome, Waiting):
        if outcome is None:
            driving = asyncio.create_task(runs.start(id, 3))
        else:
            assert set(map(repr, outcome.waits)) == set(map(repr, await runs.waits(id)))
            wait, outcome = random.choice(outcome.waits), None
            driving = asyncio.create_task(runs.answer(id, wait.id, reply_to(wait.input)))
        with suppress(asyncio.CancelledError):
            outcome = await driving
        if random.random() < 0.3:
            runs = await backend.open(flow, int, runtime)
    assert outcome.value == expected
    done = tries.total()
    assert await runs.resume(id) == outcome and tries.total() == done
