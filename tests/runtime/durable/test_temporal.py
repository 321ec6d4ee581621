import asyncio
import json
import subprocess
import sys
from collections import Counter, OrderedDict, deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import date
from enum import Flag
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest
from pydantic import BaseModel, PrivateAttr, SecretStr
from temporalio.client import Client, WorkflowHandle

from agentic import (
    Image,
    Left,
    Limits,
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    repeat_until,
)
from agentic.durable import Finished, Waiting, idempotency_key
from agentic.durable.temporal import Temporal
from agentic.errors import BudgetSpent, DurableError, StepTimeout, Unavailable
from agentic.providers import Anthropic
from agentic.testing import respond, scripted
from examples.support_inbox import inbox
from tests.runtime.durable import worker
from tests.runtime.durable.conftest import Backend, free_port
from tests.runtime.durable.killing import EMAILS, Email, Forgetful
from tests.runtime.durable.kit import Bank, OutOfStock, Receipt, approve, approve_all, eventually

pytestmark = pytest.mark.temporal


@pytest.fixture
async def backend(temporal_server):
    opened = Backend(None, temporal_server)
    yield opened
    await opened.close()


async def events_of(backend, workflow):
    client = await Client.connect(backend.server)
    return (await client.get_workflow_handle(workflow).fetch_history()).events


def scheduled(events):
    field = "activity_task_scheduled_event_attributes"
    return [getattr(event, field) for event in events if event.HasField(field)]


async def test_the_support_inbox_gives_what_a_plain_run_gives(backend):
    runtime = Runtime(system_one=Forgetful(), system_two=Forgetful())
    runs = await backend.open(inbox, list[Email], runtime)
    assert await runs.start("day", EMAILS) == Finished(await runtime.run(inbox, EMAILS))


async def test_a_killed_workers_steps_go_to_another_and_no_finished_one_repeats(backend, tmp_path):
    log = tmp_path / "log"
    log.touch()
    command = [sys.executable, "-m", worker.__name__, backend.server, backend.queue, log]

    def done():
        return [line.split() for line in log.read_text().splitlines()]

    async def busiest():
        return len(done()) > 100 and int(Counter(pid for pid, *_ in done()).most_common(1)[0][0])

    with ExitStack() as stack:
        workers = {}
        for _ in range(2):
            process = subprocess.Popen(  # noqa: ASYNC220
                command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE
            )
            workers[process.pid] = stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout.readline() == b"ready\n"
        runs = worker.opened(backend.server, backend.queue, log)
        running = asyncio.create_task(runs.start("r", list(range(200))))
        victim = await eventually(busiest)
        workers[victim].kill()
        assert await running == Finished(list(range(2000, 2200)))

    tries = {}
    for pid, item, key in done():
        tries.setdefault((item, key), []).append(int(pid))
    assert len(tries) == 400
    repeated = [pids for pids in tries.values() if len(pids) > 1]
    (survivor,) = workers.keys() - {victim}
    # Only what the dead worker had in flight ran again, with the same key.
    assert len(repeated) <= 20 and all(pids == [victim, survivor] for pids in repeated)


@pytest.mark.timeout(1800)
async def test_an_each_over_10_000_items_completes(backend):
    bank = Bank()
    runs = await backend.open(each(bank.pay), list[int])
    items = list(range(10_000))
    assert await runs.start("r", items) == Finished(list(map(Receipt, items)))
    assert sorted(bank.paid) == items
    assert len(await events_of(backend, f"{backend.queue}/r")) < 1000


def rarely(flow, test=lambda n: n % 250 == 1):
    """An `each` that is large enough for child workflows, in which few items have effects."""
    return each(identity(int).branch(test) >> choose(identity(int), flow))


ITEMS = list(range(700))


async def test_waits_in_child_workflows_open_together_and_are_answered_by_id(backend):
    flow = rarely(approve).timeout(86_400).map(lambda results: results[1::250])
    waits = (await (await backend.open(flow, list[int])).start("r", ITEMS)).waits
    assert [(wait.input, bool(wait.deadline)) for wait in waits] == [
        (n, True) for n in ITEMS[1::250]
    ]
    assert waits[2].step.endswith("[item 501]")
    runs = await backend.open(flow, list[int])
    for _ in range(2):
        assert (await runs.answer("r", waits[1].id, False)).waits == (waits[0], waits[2])
    assert await approve_all(runs, "r") == Finished([True, False, True])


async def test_changed_items_of_a_child_workflow_are_refused(backend):
    bank = Bank()

    def flow(scale):
        return arr(lambda items: [n * scale for n in items]) >> rarely(bank.pay).map(len) >> approve

    await (await backend.open(flow(1), list[int])).start("r", ITEMS)
    with pytest.raises(DurableError, match="its items have changed"):
        await (await backend.open(flow(2), list[int])).resume("r")


async def test_a_run_that_wakes_on_a_changed_worker_is_kept_for_the_right_one(backend):
    bank = Bank()

    def flow(scale):
        return arr(lambda n: n * scale) >> bank.pay >> approve.timeout(3).catch(StepTimeout)

    async def refused():
        events = await events_of(backend, f"{backend.queue}/r")
        return any(event.HasField("workflow_task_failed_event_attributes") for event in events)

    async def resumed():
        with suppress(DurableError):
            return await runs.resume("r")

    await (await backend.open(flow(1))).start("r", 5)
    runs = await backend.open(flow(100))
    await eventually(refused)
    with pytest.raises(DurableError, match=r"act _pay.*no longer matches"):
        await runs.resume("r")
    runs = await backend.open(flow(1))
    assert isinstance((await eventually(resumed)).value, Left)
    assert bank.paid == [5]


async def test_a_loop_that_would_outgrow_the_history_fails_clearly(backend, monkeypatch):
    monkeypatch.setattr("agentic.durable.temporal.commands._MOST_EVENTS", 30)
    runs = await backend.open(repeat_until(lambda _: False, Bank().pay.map(lambda r: r.amount)))
    with pytest.raises(DurableError, match="outgrown Temporal's history"):
        await runs.start("r", 0)


async def test_failures_timeouts_and_keys_cross_child_workflows(backend):
    keys = []

    def reserve(n: int) -> int:
        keys.append(idempotency_key())
        if n == 501:
            raise OutOfStock("pen", left=n)
        return n

    runs = await backend.open(rarely(act(reserve)), list[int])
    with pytest.raises(OutOfStock, match=r"act reserve \[item 501\]"):
        await runs.start("fails", ITEMS)
    assert len(set(keys)) == 3

    runs = await backend.open(rarely(approve).timeout(2).catch(StepTimeout), list[int])
    await runs.start("late", ITEMS)
    assert isinstance(await runs.result("late"), Left)
    assert await runs.waits("late") == ()


async def test_a_budget_covers_child_workflows(backend):
    model = scripted(lambda _: respond("x"))
    runtime = Runtime(system_two=model, limits=Limits(calls=2))
    runs = await backend.open(rarely(draft(str, "Go")), list[int], runtime)
    with pytest.raises(BudgetSpent):
        await runs.start("r", ITEMS)
    assert len(model.requests) == 2


async def test_activities_have_their_steps_names_and_the_history_has_no_key(backend):
    model = Anthropic(api_key="sk-hunter2", base_url=f"http://127.0.0.1:{free_port()}")
    flow = (Bank().pay >> draft(str, "Go").named("reply").catch(Unavailable)).named("shop")
    runs = await backend.open(flow, int, Runtime(system_two=model))
    assert isinstance((await runs.start("r", 5)).value.value, Unavailable)
    events = await events_of(backend, f"{backend.queue}/r")
    assert [a.activity_type.name for a in scheduled(events)] == ["shop > act _pay", "shop > reply"]
    assert not any(b"hunter2" in event.SerializeToString() for event in events)
    assert max(e.activity_task_started_event_attributes.attempt for e in events) == 1


def noise(size: int) -> bytes:
    return Random(size).randbytes(size)


async def test_large_inputs_go_out_in_several_messages_and_too_large_ones_fail_clearly(backend):
    def measure(data: bytes) -> int:
        return len(data)

    runs = await backend.open(each(arr(noise) >> act(measure)), list[int])
    assert await runs.start("many", [400_000] * 16) == Finished([400_000] * 16)
    with pytest.raises(DurableError, match=r"act measure.*at most 2,000,000"):
        await runs.start("huge", [3_000_000])
    with pytest.raises(DurableError, match=r"act noise.*at most 2,000,000"):
        await (await backend.open(act(noise))).start("result", 3_000_000)


class Right(Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: float


class Note(BaseModel, extra="allow"):
    token: SecretStr
    _seen: int = PrivateAttr(3)


@dataclass(frozen=True, slots=True)
class Mixed:
    parts: object


async def test_a_value_of_no_declared_type_reaches_an_act_and_the_caller_as_it_is(backend):
    containers = {(1, "a"): {b"\xff"}}, deque([1]), Counter("aab"), OrderedDict(b=1, a=None)
    others = Right.READ | Right.WRITE, Point(0.1), Note(token="t", more=date(2030, 1, 2))
    value, seen = Mixed([*containers, *others, Image.from_bytes(b"GIF89a")]), []

    def look(given: object) -> None:
        seen.append(given)

    runs = await backend.open(arr(lambda _: value).alongside(act(look)))
    assert await runs.start("r", 0) == Finished((value, None))
    assert seen == [value] and repr(seen) == repr([value])

    runs = await backend.open(arr(lambda _: Mixed([json.JSONDecoder()])) >> act(look))
    with pytest.raises(DurableError, match=r"act look.*Mixed\.parts\[0\]: a JSONDecoder"):
        await runs.start("opaque", 0)


async def test_a_missing_server_or_worker_is_reported(backend):
    def opened(server=backend.server):
        return Temporal(approve, takes=int, runtime=Runtime(), server=server, queue=backend.queue)

    with pytest.raises(DurableError, match="can't reach Temporal"):
        await opened(f"127.0.0.1:{free_port()}").start("r", 1)
    with pytest.raises(DurableError, match="no worker serves"):
        await opened().start("r", 1)
    assert (await (await backend.open(approve)).resume("r")).waits


async def test_an_answer_that_is_cut_off_times_out_and_can_be_given_again(backend, monkeypatch):
    runs, send = await backend.open(approve), WorkflowHandle.execute_update
    (wait,) = (await runs.start("r", 1)).waits

    def send_as_time_runs_out(*arguments, **options):
        limit.reschedule(0)
        return send(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(WorkflowHandle, "execute_update", send_as_time_runs_out)
        async with asyncio.timeout(None) as limit:
            await runs.answer("r", wait.id, True)
    # If the first answer got through, the run may be at work, and `answer` then doesn't follow it.
    assert await runs.answer("r", wait.id, True) in (Finished(True), Waiting(()))
    assert await runs.resume("r") == Finished(True)
