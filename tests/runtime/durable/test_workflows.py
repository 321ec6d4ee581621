"""Workflows, loops and recursion in runs that stop and go on."""

import random

import pytest

from agentic import (
    Left,
    Limits,
    Right,
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    join,
    loop,
    recursive,
    together,
    workflow,
)
from agentic.durable import Finished, idempotency_key
from agentic.errors import Refused, StepTimeout, TooDeep
from agentic.testing import respond, scripted
from tests.runtime.core.random_functions import built, mix, random_function, top_to_bottom
from tests.runtime.durable.conftest import Backend
from tests.runtime.durable.kit import Bank, Receipt, approve, approve_all, eventually, pause

is_positive = identity(int).branch(bool)
less = arr(lambda n: n - 1)


@pytest.mark.parametrize("seed", range(8))
async def test_a_random_workflow_goes_on_after_a_wait_and_repeats_no_effect(backend, seed):
    function, expected, done = random_function(random.Random(seed), acts_overlap=True), [], []
    result = top_to_bottom(function, 7, expected)

    async def effect(name, value):
        done.append((name, mix(name, value)))
        return mix(name, value)

    async def model(conversation):
        return respond(await effect(conversation.brief.instruction, conversation.input.data))

    flow, runtime = built(function, effect) >> pause, Runtime(system_two=scripted(model))
    await (await backend.open(flow, runtime=runtime)).start("r", 7)
    assert await approve_all(await backend.open(flow, runtime=runtime), "r") == Finished(result)
    assert sorted(done) == sorted(expected)


async def test_lines_that_a_failure_stopped_go_on_from_where_each_was(on_file):
    asked, is_mended = [], False

    def model(conversation):
        asked.append(name := conversation.brief.instruction)
        return respond(name) if is_mended or name != "b" else Refused("not yet")

    @workflow
    def flow(n):
        a, b = n >> draft(str, "a"), n >> draft(str, "b")
        return join(a, b >> draft(str, "c"))

    runtime = Runtime(system_two=scripted(model), limits=Limits(concurrency=1))
    with pytest.raises(Refused):
        await on_file(flow, runtime=runtime).start("r", 0)
    is_mended = True
    assert await on_file(flow, runtime=runtime).resume("r") == Finished(("a", "c"))
    assert asked == ["a", "b", "b", "c"]


async def test_a_long_list_takes_the_outer_values_with_it_even_through_a_recursive_call(backend):
    bank = Bank()

    @workflow
    def flow(count):
        fee = count >> bank.pay

        @recursive
        def charge(again):
            one = workflow(lambda n: join(n, fee).into(lambda n, fee: n + fee.amount) >> bank.pay)
            return identity(object).branch(lambda it: type(it) is list) >> choose(one, each(again))

        return count.map(lambda n: list(range(n))) >> charge

    outcome = await (await backend.open(flow)).start("r", 510)
    assert outcome == Finished([Receipt(510 + n) for n in range(510)])


async def test_each_round_and_each_call_has_its_own_wait_and_its_own_key(backend):
    keys = []

    def note(n: int) -> int:
        keys.append(idempotency_key())
        return n

    @recursive
    def twice(again):
        return is_positive >> choose(act(note) >> pause, less >> together(again, again).map(sum))

    flow = twice >> loop(pause.map(lambda n: Right(n) if n else Left(1)))
    await (await backend.open(flow)).start("r", 2)
    for waiting in 4, 1, 1:
        runs = await backend.open(flow)
        assert len(await runs.waits("r")) == waiting
        outcome = await approve_all(runs, "r")
    assert outcome == Finished(1)
    assert len(set(keys)) == len(keys) == 4


async def test_depth_is_limited_in_a_durable_run_and_a_deep_one_resumes(backend):
    flow = recursive(lambda again: is_positive >> choose(pause, less >> again))
    runtime = Runtime(limits=Limits(depth=200))
    with pytest.raises(TooDeep):
        await (await backend.open(flow, runtime=runtime)).start("deeper", 201)
    await (await backend.open(flow, runtime=runtime)).start("r", 200)
    assert await approve_all(await backend.open(flow, runtime=runtime), "r") == Finished(0)


async def test_a_timeout_around_a_recursive_call_closes_the_wait_inside_it(backend):
    @recursive
    def flow(again):
        return is_positive >> choose(approve, less >> again.timeout(0.2).catch(StepTimeout))

    runs = await backend.open(flow >> arr(lambda outcome: type(outcome) is Left))
    await runs.start("r", 1)

    async def finished():
        return await runs.resume("r") == Finished(True)

    assert await eventually(finished)
    assert not await runs.waits("r")


async def test_a_run_goes_on_after_a_line_is_added_above_those_that_have_run(on_file):
    bank, model = Bank(), scripted(lambda conversation: respond(conversation.brief.instruction))

    def flow(is_edited):
        @workflow
        def lines(n):
            n = n.map(abs) if is_edited else n
            note = n >> draft(str, "note")
            return join(note, n >> bank.pay, n >> approve)

        return lines

    await on_file(flow(False), runtime=Runtime(system_two=model)).start("r", 5)
    outcome = await approve_all(on_file(flow(True), runtime=Runtime(system_two=model)), "r")
    assert outcome == Finished(("note", Receipt(5), True))
    assert (bank.paid, len(model.requests)) == ([5], 1)


async def test_a_retried_recursion_that_went_too_deep_resumes_with_no_effect_repeated(backend):
    calls = []

    async def note(n: int) -> int:
        calls.append(n)
        return n

    endless = recursive(lambda again: (act(note) >> again).retry(2))
    flow = endless.catch(TooDeep).map(lambda _: 0) >> pause
    runtime = Runtime(limits=Limits(depth=3))
    await (await backend.open(flow, runtime=runtime)).start("r", 1)
    assert await approve_all(await backend.open(flow, runtime=runtime), "r") == Finished(0)
    assert len(calls) == 2 * 4


@pytest.mark.temporal
async def test_a_large_outer_value_goes_to_each_child_workflow_once(temporal_server):
    from temporalio.client import Client

    bank, backend = Bank(), Backend(None, temporal_server)

    @workflow
    def flow(count):
        book = count.map(lambda _: random.Random(0).randbytes(50_000).hex())
        one = workflow(lambda n: join(n, book).into(lambda n, book: n + len(book)) >> bank.pay)
        return count.map(lambda n: list(range(n))) >> each(one)

    try:
        runs = await backend.open(flow)
        assert await runs.start("r", 510) == Finished([Receipt(100_000 + n) for n in range(510)])
        client = await Client.connect(temporal_server)
        history = await client.get_workflow_handle(f"{backend.queue}/r").fetch_history()
    finally:
        await backend.close()
    assert sum(event.ByteSize() for event in history.events) < 1_000_000
