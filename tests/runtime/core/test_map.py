import asyncio
from contextvars import ContextVar
from itertools import count

import pytest

from agentic import Ledger, Left, Limits, Right, Runtime, Store, act, arr, draft, together, wait_for
from agentic.errors import BadKey, BudgetSpent, ConfigError, PreflightError, QuotaSpent
from agentic.events import RunEnded
from agentic.testing import respond, scripted

echo = draft(str, "Repeat this")


def parrot():
    return scripted(lambda conversation: respond("ok"))


async def collect(job, into=None):
    into = [] if into is None else into
    async with job as rows:
        async for row in rows:
            into.append(row)
    return into


async def settle():
    for _ in range(3000):
        await asyncio.sleep(0)


async def one_by_one(values):
    for value in values:
        await asyncio.sleep(0)
        yield value


@pytest.mark.parametrize("source", [iter, one_by_one])
async def test_each_input_gives_a_row_and_a_failure_is_one_row(source):
    rows = await collect(Runtime().map(arr(lambda n: 6 // n), source([3, 0, 2])))
    assert [(row.index, row.input) for row in rows] == [(0, 3), (1, 0), (2, 2)]
    assert (rows[0].result, rows[2].result) == (Right(2), Right(3))
    assert isinstance(rows[1].result.value, ZeroDivisionError)
    assert await collect(Runtime().map(arr(str), source([]))) == []


@pytest.mark.parametrize(("ordered", "order"), [(True, [0, 1, 2]), (False, [2, 1, 0])])
async def test_rows_come_in_order_or_as_they_finish(ordered, order):
    async def slower_first(n):
        for _ in range(60 - 20 * n):
            await asyncio.sleep(0)

    rows = await collect(Runtime().map(act(slower_first), range(3), ordered=ordered))
    assert [row.index for row in rows] == order


async def test_a_slow_row_lets_others_run_up_to_a_window_and_leaving_stops_them():
    started, before = [], asyncio.all_tasks()

    async def first_hangs(n):
        started.append(n)
        if n == 0:
            await asyncio.Event().wait()

    async with Runtime(limits=Limits(concurrency=4)).map(act(first_hangs), count()):
        await settle()
        assert started == list(range(128))
    assert asyncio.all_tasks() == before


async def test_a_caller_that_takes_no_rows_holds_the_job_up():
    inputs = count()
    async with Runtime(limits=Limits(concurrency=4)).map(arr(str), inputs):
        await settle()
    assert next(inputs) <= 8


async def test_concurrency_covers_the_rows_and_their_calls():
    now = peak = 0

    class Slow:
        async def turn(self, conversation):
            nonlocal now, peak
            peak = max(peak, now := now + 1)
            await asyncio.sleep(0.002)
            now -= 1
            return await parrot().turn(conversation)

    runtime = Runtime(system_two=Slow(), limits=Limits(concurrency=5))
    assert len(await collect(runtime.map(together(echo, echo), range(20)))) == 20
    assert peak == 5


@pytest.mark.parametrize("ordered", [True, False])
async def test_a_spent_budget_is_raised_after_every_finished_row(ordered):
    runtime, rows, ledger = Runtime(system_two=parrot(), limits=Limits(calls=150)), [], Ledger()
    with pytest.raises(BudgetSpent, match="150 calls"):
        await collect(runtime.map(echo, count(), ordered=ordered, ledger=ledger), rows)
    assert [row.result for row in rows] == [Right("ok")] * 150
    assert ledger.total.calls == 150
    assert len(await collect(runtime.map(echo, range(150)))) == 150


@pytest.mark.parametrize("kind", [BadKey, QuotaSpent])
async def test_rows_in_flight_finish_after_a_rejected_key_or_a_spent_quota(kind):
    async def step(n):
        await asyncio.sleep(0.01 if n == 1 else 0.03)
        if n == 1:
            raise kind("no")

    rows = []
    with pytest.raises(kind):
        await collect(Runtime(limits=Limits(concurrency=3)).map(act(step), count()), rows)
    assert [row.index for row in rows] == [0, 2]


async def test_the_time_limit_is_the_whole_jobs():
    async def first_hangs(n):
        await asyncio.sleep(0 if n else 60)

    rows = []
    with pytest.raises(BudgetSpent, match=r"0\.1 s"):
        await collect(Runtime(limits=Limits(seconds=0.1)).map(act(first_hangs), range(3)), rows)
    assert [row.index for row in rows] == [1, 2]


async def test_the_budget_of_a_run_inside_a_row_fails_that_row_alone():
    async def nested(n):
        return await Runtime(system_two=parrot(), limits=Limits(calls=n)).run(echo >> echo, "a")

    rows = await collect(Runtime().map(act(nested), [1, 2]))
    assert [type(row.result) for row in rows] == [Left, Right]


async def test_an_input_that_raises_loses_no_row():
    def broken():
        yield from range(100)
        raise OSError("the disk is gone")

    rows = []
    with pytest.raises(OSError, match="disk"):
        await collect(Runtime().map(act(lambda n: n), broken()), rows)
    assert [row.index for row in rows] == list(range(100))


async def test_a_row_that_waits_for_a_person_frees_its_slot():
    asked, everyone = [], asyncio.Event()

    async def person(wait):
        asked.append(wait.input)
        if len(asked) == 6:
            everyone.set()
        await everyone.wait()
        return True

    runtime = Runtime(on_wait=person, limits=Limits(concurrency=2))
    rows = await collect(runtime.map(wait_for(bool, "Go on?"), range(6)))
    assert [row.result for row in rows] == [Right(True)] * 6


async def test_a_stopped_job_does_not_wait_for_a_person():
    async def nobody(wait):
        await asyncio.Event().wait()

    runtime = Runtime(system_two=parrot(), on_wait=nobody, limits=Limits(calls=2))
    with pytest.raises(BudgetSpent):
        await collect(runtime.map(echo >> wait_for(bool, "Go on?"), range(5)))


async def test_a_job_is_recorded_and_replayed_and_each_row_is_a_run(tmp_path):
    path, events = tmp_path / "calls.jsonl", []
    model = scripted([respond("x"), respond("y"), respond("z")])
    live = await collect(
        Runtime(system_two=model, store=Store(path, "record")).map(echo, [1, 1, 2])
    )
    replay = Runtime(store=Store(path, "replay"), observers=[events.append])
    assert await collect(replay.map(echo, [1, 1, 2])) == live
    assert sum(isinstance(event, RunEnded) for event in events) == 3


async def test_no_row_sees_a_context_variable_that_another_set():
    seen = ContextVar("seen", default=None)

    async def swap(n):
        before = seen.get()
        seen.set(n)
        return before

    rows = await collect(Runtime().map(act(swap), range(200)))
    assert [row.result for row in rows] == [Right(None)] * 200


async def test_a_job_that_cannot_run_is_refused_before_it_reads():
    with pytest.raises(PreflightError):
        Runtime().map(echo, count())
    with pytest.raises(ConfigError, match="for one input"):
        Runtime().map(arr(str), "abc")
