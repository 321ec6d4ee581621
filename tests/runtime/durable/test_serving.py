"""Many runs in one service: recovery, answers, tenants and streams."""

import asyncio
from itertools import count

import pytest

from agentic import Key, Runtime, Store, act, arr, draft, each, together
from agentic.durable import Finished, Waiting
from agentic.errors import ConfigError, DecodeError, DurableError, PreflightError
from agentic.events import Done, PartialOutput, StepFinished
from agentic.testing import respond, scripted
from tests.runtime.durable.kit import (
    Bank,
    Receipt,
    approve,
    approve_all,
    break_writes,
    crash,
    eventually,
    on_journals,
    pause,
)

pytestmark = on_journals


async def test_recovery_goes_past_failures_a_few_runs_at_a_time(backend):
    seen, working, most = set(), set(), 0

    async def divide(number: int) -> int:
        nonlocal most
        if number not in seen:
            seen.add(number)
            raise asyncio.CancelledError
        working.add(number)
        most = max(most, len(working))
        await eventually(lambda: asyncio.sleep(0, most > 1))
        working.remove(number)
        return 12 // number

    runs = await backend.open(act(divide))
    for number in range(5):
        await crash(runs.start(str(number), number))
    outcomes = await runs.recover(concurrency=2)
    assert isinstance(outcomes.pop("0"), ZeroDivisionError)
    assert outcomes == {str(number): Finished(12 // number) for number in range(1, 5)}
    assert most == 2 and await runs.recover() == {}
    with pytest.raises(ConfigError, match="concurrency"):
        await runs.recover(concurrency=0)


@pytest.mark.parametrize("failing", range(1, 6))
async def test_a_run_whose_database_failed_is_left_for_recovery(backend, failing):
    runs, writes = await backend.open(Bank().pay >> approve.timeout(1000)), count()
    break_writes(runs, lambda: next(writes) == failing and "before")
    with pytest.raises(DurableError, match="away"):
        await runs.start("r", 5)
    assert isinstance((await runs.recover())["r"], Waiting)


async def test_an_act_may_wait_for_a_webhook_that_answers_its_run(backend):
    async def charge(_: int) -> bool:
        (wait,) = await eventually(runs.waits)
        return await asyncio.create_task(runs.answer("r", wait.id, True)) == Waiting(())

    runs = await backend.open(together(approve, act(charge)))
    assert await runs.start("r", 5) == Finished((True, True))


async def test_answers_that_race_each_other_leave_no_run_behind(backend):
    bank = Bank()
    runs = await backend.open(each(pause >> bank.pay), list[int])
    waits = (await runs.start("r", list(range(20)))).waits

    async def answer(wait):
        await asyncio.sleep(wait.input / 300)
        return await runs.answer("r", wait.id, True)

    outcomes = await asyncio.gather(*map(answer, waits))
    assert Finished(list(map(Receipt, range(20)))) in outcomes
    assert sorted(bank.paid) == list(range(20))


async def test_many_answers_cost_one_resume_and_are_stored_together_or_not_at_all(backend):
    plays = []
    runs = await backend.open(
        arr(lambda items: plays.append(1) or items) >> each(approve), list[int]
    )
    first, *rest = [wait.id for wait in (await runs.start("r", [0] * 50)).waits]
    await runs.answer("r", first, False)
    for wrong, error in (True, DurableError), ("maybe", DecodeError):
        with pytest.raises(error):
            await runs.answer_many("r", dict.fromkeys(rest, True) | {first: wrong})
    assert len(await runs.waits()) == 49
    plays.clear()
    outcome = await runs.answer_many("r", dict.fromkeys(rest, True) | {first: False})
    assert outcome == Finished([False] + [True] * 49) and len(plays) == 2


LEDGER = Key(list[str])


def book(ledger: list[str], tenant: str) -> None:
    ledger.append(tenant)


async def test_each_run_gets_its_own_tenants_dependencies_whoever_resumes_it(backend):
    ledgers, flow = {"ann": [], "bo": []}, pause >> act(book, using=LEDGER)

    def runtime(tenant):
        return Runtime().provide(LEDGER, ledgers[tenant]) if tenant in ledgers else Runtime()

    for tenant in ledgers:
        await (await backend.open(flow, str, runtime)).start(tenant, tenant)
    runs = await backend.open(flow, str, runtime)
    for tenant in ledgers:
        await approve_all(runs, tenant)
    assert ledgers == {"ann": ["ann"], "bo": ["bo"]}
    with pytest.raises(PreflightError):
        await runs.start("cy", "cy")
    assert len(await runs.runs()) == 2


async def test_a_function_that_gives_no_usable_runtime_is_explained(backend, tmp_path):
    async def later(_):
        return Runtime()

    with pytest.raises(ConfigError, match="an async function"):
        await backend.open(approve, int, later)
    for given, said in (
        (None, "NoneType"),
        (Runtime(store=Store(tmp_path / "s", "record")), "Store"),
    ):
        with pytest.raises(ConfigError, match=said):
            await (await backend.open(approve, int, lambda _, given=given: given)).start("r", 5)


async def streamed(stream):
    async with stream as events:
        return [event async for event in events]


async def test_a_stream_has_partial_output_and_ends_with_the_outcome(backend):
    runtime = Runtime(system_two=scripted([respond("first"), respond("second")]))
    runs = await backend.open(draft(str, "Go") >> approve >> draft(str, "On"), int, runtime)
    *events, done = await streamed(runs.stream("r", 5))
    assert [e.value for e in events if isinstance(e, PartialOutput)][-1] == "first"
    assert (await streamed(runs.stream("r")))[-1] == done == Done(Waiting(await runs.waits()))
    *events, done = await streamed(runs.stream("r", answers={done.value.waits[0].id: True}))
    assert "".join(e.delta for e in events if isinstance(e, PartialOutput)).count("first") == 0
    assert [e.value for e in events if isinstance(e, PartialOutput)][-1] == "second"
    assert [done] == await streamed(runs.stream("r")) == [Done(Finished("second"))]


async def test_leaving_a_stream_interrupts_the_run_and_loses_nothing(backend):
    bank = Bank()
    runs = await backend.open(bank.pay.map(lambda paid: paid.amount + 1) >> bank.pay)
    async with runs.stream("r", 5) as events:
        async for event in events:
            if isinstance(event, StepFinished):
                break
    assert bank.paid == [5]
    assert await runs.recover() == {"r": Finished(Receipt(6))}
    assert bank.paid == [5, 6]
