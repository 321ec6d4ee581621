import asyncio
import gc
import json
import sqlite3
import stat
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import httpx
import pytest
from pydantic import AfterValidator, BaseModel

from agentic import Left, Limits, Right, Runtime, act, arr, choose, draft, each, identity, together
from agentic.durable import Durable, Finished, Waiting, idempotency_key
from agentic.errors import DurableError, PreflightError, StepTimeout
from tests.runtime.durable import format_1
from tests.runtime.durable.kit import (
    Bank,
    OutOfStock,
    Receipt,
    approve,
    approve_all,
    eventually,
    pause,
    skip_ahead,
)

ROOT = Path(__file__).parents[3]


async def test_a_failed_run_tries_only_its_failed_step_again_with_the_same_key(on_file):
    bank, keys = Bank(), []

    def mail(receipt: Receipt) -> int:
        keys.append(idempotency_key())
        return 10 // (len(keys) - 1)

    runs = on_file(bank.pay >> act(mail))
    with pytest.raises(ZeroDivisionError):
        await runs.start("r", 5)
    assert await runs.resume("r") == Finished(10)
    assert bank.paid == [5] and keys[0] == keys[1]


async def test_a_sync_act_that_outlives_a_cancellation_is_committed(on_file):
    began, go_on, paid = threading.Event(), threading.Event(), []

    def pay(amount: int) -> int:
        began.set()
        go_on.wait()
        paid.append(amount)
        return amount

    runs = on_file(act(pay) >> act(pay))
    starting = asyncio.create_task(runs.start("r", 5))
    await asyncio.to_thread(began.wait)
    assert (await runs.runs())[0].state == "running"
    starting.cancel()
    go_on.set()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert paid == [5] and (await runs.runs())[0].state == "interrupted"
    assert await runs.resume("r") == Finished(5)
    assert paid == [5, 5]


async def test_rivals_for_one_run_take_turns_and_do_each_step_once(on_file):
    bank = Bank()
    rivals = [on_file(each(bank.pay), list[int]) for _ in range(6)]
    outcomes = await asyncio.gather(*(rival.start("r", [1, 2, 3]) for rival in rivals))
    assert outcomes == [Finished([Receipt(1), Receipt(2), Receipt(3)])] * 6
    assert sorted(bank.paid) == [1, 2, 3]


async def test_a_repeated_answer_doesnt_try_a_failed_step_again(on_file):
    tries = []

    def pay(_: bool) -> int:
        tries.append(1)
        raise ConnectionError

    runs = on_file(approve >> act(pay))
    (wait,) = (await runs.start("r", 5)).waits
    with pytest.raises(ConnectionError):
        await runs.answer("r", wait.id, True)
    for call in runs.answer("r", wait.id, True), runs.result("r"):
        with pytest.raises(DurableError, match="has failed with ConnectionError"):
            await call
    assert tries == [1]


HOLDER = """
import asyncio, sys
from agentic import Runtime, act
from agentic.durable import Durable, idempotency_key

def pay(amount: int) -> str:
    print(idempotency_key(), flush=True)
    return input()

asyncio.run(Durable(act(pay), takes=int, runtime=Runtime(), path=sys.argv[1]).start("r", 5))
"""


async def test_a_run_is_taken_over_when_its_process_dies_and_not_before(on_file):
    def pay(amount: int) -> str:
        return idempotency_key()

    runs, pipe = on_file(act(pay)), subprocess.PIPE
    command = sys.executable, "-c", HOLDER, runs.path
    holder = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    try:
        key = (await holder.stdout.readline()).decode().strip()
        resuming = asyncio.create_task(runs.resume("r"))
        await asyncio.wait([resuming], timeout=0.3)
        assert not resuming.done() and (await runs.runs())[0].state == "running"
    finally:
        holder.kill()
        await holder.wait()
    assert await resuming == Finished(key)


async def test_an_answer_accepted_just_before_the_deadline_counts(on_file, monkeypatch):
    monkeypatch.setattr("agentic.durable.journal.waits._POLL_SECONDS", 1000)
    decided = asyncio.Event()

    async def busy(_: int) -> None:
        await decided.wait()

    async def decide(_: object) -> None:
        decided.set()

    timed = approve.timeout(1.5).catch(StepTimeout).alongside(act(decide))
    runs = on_file(together(timed, act(busy)))
    starting = asyncio.create_task(runs.start("r", 5))
    (wait,) = await eventually(runs.waits)
    outcome = Finished(((Right(True), None), None))
    assert await runs.answer("r", wait.id, True) == Waiting(())
    assert await starting == outcome


async def test_a_waiting_run_holds_no_task_and_a_dropped_one_no_thread(on_file, tmp_path):
    tasks, threads = asyncio.all_tasks(), set(threading.enumerate())
    await on_file(each(approve), list[int]).start("r", [1, 2])
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == tasks
    gc.collect()
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()


async def test_a_changed_branch_is_refused_before_any_other_step_runs(on_file):
    bank, other = Bank(), Bank()

    def flow(limit):
        paying = identity(int).branch(lambda n: n < limit) >> choose(other.pay, bank.pay.named("a"))
        return together(approve.map(int) >> other.pay, paying)

    (wait,) = (await on_file(flow(10)).start("r", 5)).waits
    with pytest.raises(DurableError, match=r"^a: .*no longer gets to it"):
        await on_file(flow(1)).answer("r", wait.id, True)
    assert other.paid == []


async def test_a_changed_step_is_refused_even_if_it_failed(on_file):
    def reserve(n: int) -> int:
        raise OutOfStock("pen", left=n)

    def flow(scale, error=OutOfStock):
        return (arr(lambda n: n * scale) >> act(reserve)).catch(error) >> approve

    await on_file(flow(1)).start("r", 5)
    with pytest.raises(DurableError, match=r"act reserve.*input"):
        await on_file(flow(2)).resume("r")
    with pytest.raises(DurableError, match=r"OutOfStock, which it no longer names"):
        await on_file(flow(1, KeyError)).resume("r")


async def test_a_finished_run_never_does_a_step_that_was_added_later(on_file):
    bank = Bank()
    await on_file(bank.pay).start("r", 5)
    longer = on_file(bank.pay.map(lambda r: r.amount) >> bank.pay)
    assert await longer.resume("r") == Finished(Receipt(5))
    assert bank.paid == [5]


async def test_another_flow_cant_take_a_run_whose_first_act_has_begun(on_file):
    async def stop(_: int) -> int:
        raise asyncio.CancelledError

    bank = Bank()
    with pytest.raises(asyncio.CancelledError):
        await on_file(act(stop)).start("r", 5)
    with pytest.raises(DurableError, match=r"act stop.*no step is surely the same"):
        await on_file(bank.pay).resume("r")


async def test_an_input_of_an_ordinary_class_is_checked_too(on_file):
    class Order:
        def __init__(self, amount):
            self.amount, self.itself, self.lock = amount, self, threading.Lock()

    def place(order: Order) -> int:
        return order.amount

    await on_file(arr(Order) >> act(place) >> approve).start("r", 5)
    await on_file(arr(Order) >> act(place) >> approve).resume("r")
    with pytest.raises(DurableError, match="act place"):
        await on_file(arr(lambda n: Order(n + 1)) >> act(place) >> approve).resume("r")


async def test_a_deadline_passes_while_no_process_runs(on_file, monkeypatch):
    runs = on_file(approve.timeout(1000).catch(StepTimeout))
    (wait,) = (await runs.start("r", 5)).waits
    skip_ahead(monkeypatch, 2000)
    assert await runs.waits() == () and (await runs.runs())[0].state == "interrupted"
    with pytest.raises(DurableError, match="timed out"):
        await runs.answer("r", wait.id, True)
    assert "no result after 1000 s" in str((await runs.result("r")).value)


async def test_an_answer_in_time_still_counts_after_the_deadline(on_file, monkeypatch):
    runs = on_file(together(approve, approve).timeout(1000) >> pause)
    await runs.start("r", 5)
    await approve_all(runs, "r")
    skip_ahead(monkeypatch, 2000)
    assert await approve_all(runs, "r") == Finished((True, True))


async def test_the_time_that_a_run_lay_idle_doesnt_count_against_an_act(on_file, monkeypatch):
    tries = []

    async def pay(amount: int) -> int:
        tries.append(amount)
        if len(tries) == 1:
            raise asyncio.CancelledError
        return amount

    runs = on_file(act(pay).timeout(1000))
    with pytest.raises(asyncio.CancelledError):
        await runs.start("r", 5)
    skip_ahead(monkeypatch, 2000)
    assert await runs.resume("r") == Finished(5)


@dataclass
class Declined(Exception):
    receipt: Receipt
    code: int = 0


def failed_request():
    request = httpx.Request("GET", "http://127.0.0.1/", headers={"x-api-key": "hunter2"})
    return httpx.HTTPStatusError("no", request=request, response=httpx.Response(404))


@pytest.mark.parametrize(
    ("error", "field"),
    [
        (FileNotFoundError(2, "No such file", "a.txt"), "filename"),
        (UnicodeDecodeError("utf-8", b"\xff", 0, 1, "invalid"), "start"),
        (json.JSONDecodeError("Bad", "{", 1), "colno"),
        (KeyError(("a", 1)), "args"),
        (ExceptionGroup("both", [KeyError("a"), ValueError("b")]), "message"),
        (Declined(Receipt(5), code=3), "receipt"),
        (subprocess.CalledProcessError(2, ["ls"], b"out"), "returncode"),
        (failed_request(), "args"),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_an_exception_is_rebuilt_with_its_class_message_and_fields(on_file, error, field):
    def fail(_: int) -> int:
        raise error

    runs = on_file(act(fail).catch(Exception) >> pause)
    await runs.start("r", 0)
    rebuilt = (await approve_all(runs, "r")).value.value
    assert rebuilt is not error and type(rebuilt) is type(error)
    assert (str(rebuilt), getattr(rebuilt, field)) == (str(error), getattr(error, field))


async def test_a_field_of_an_exception_that_cant_be_stored_fails_by_name_at_once(on_file, tmp_path):
    def fail(_: int) -> int:
        raise failed_request()

    flow = act(fail).catch(httpx.HTTPError).map(lambda left: left.value.response.status_code)
    with pytest.raises(DurableError, match=r"HTTPStatusError\.response"):
        await on_file(flow).start("r", 0)
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
    assert b"HTTPStatusError" in stored and b"hunter2" not in stored


async def test_an_exception_whose_class_is_not_loaded_comes_back_as_a_namesake(on_file):
    def fail(_: int) -> int:
        raise type("Fleeting", (LookupError,), {"__str__": lambda _: "gone"})()

    runs = on_file(act(fail).catch(LookupError) >> pause)
    await runs.start("r", 0)
    with closing(sqlite3.connect(runs.path)) as db, db:
        db.execute("UPDATE entries SET outcome = replace(outcome, ':Fleeting', 's:Fleeting')")
    match (await approve_all(runs, "r")).value:
        case Left(error):
            assert isinstance(error, LookupError)
            assert (type(error).__name__, str(error)) == ("Fleeting", "gone")
        case other:
            pytest.fail(repr(other))


async def test_a_runtime_that_cant_run_the_flow_stores_nothing(on_file):
    runs = on_file(draft(str, "Go"))
    with pytest.raises(PreflightError):
        await runs.start("r", 5)
    assert await runs.runs() == () and not runs.path.exists()


async def test_a_forgotten_run_leaves_nothing_and_its_old_waits_answer_nothing(on_file):
    runs = on_file(approve)
    (old,) = (await runs.start("r", 5)).waits
    await runs.forget("r")
    assert await runs.runs() == ()
    await runs.start("r", 500)
    with pytest.raises(DurableError, match="has no wait"):
        await runs.answer("r", old.id, True)


async def test_the_file_is_private_and_must_be_a_file(on_file):
    runs = on_file(approve)
    await runs.start("r", 5)
    assert stat.S_IMODE(runs.path.stat().st_mode) == 0o600
    with pytest.raises(DurableError, match="must name a file"):
        Durable(approve, takes=int, runtime=Runtime(), path=":memory:")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE customers (name)", "another program's database"),
        (f"PRAGMA application_id = {0x61676E74}; PRAGMA user_version = 3", "has format 3"),
        (None, "not a database"),
    ],
)
async def test_a_file_of_another_kind_is_refused_and_left_alone(on_file, script, message):
    runs = on_file(approve)
    if script is None:
        runs.path.write_text("name,amount\n" * 100)
    else:
        with closing(sqlite3.connect(runs.path)) as db:
            db.executescript(script)
    before = runs.path.read_bytes()
    with pytest.raises(DurableError, match=message):
        await runs.start("r", 5)
    assert runs.path.read_bytes() == before


async def test_a_run_stored_in_format_1_resumes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(Path(format_1.__file__).with_suffix(".sql").read_text())
    runs, calls = format_1.opened(tmp_path / "old.db")
    (wait,) = await runs.waits()
    assert await runs.answer("stored", wait.id, "ship it") == Finished(format_1.RESULT)
    assert calls == ["ship"]


def sigkill(kills):
    command = [sys.executable, "-m", "tests.runtime.durable.killing", str(kills)]
    printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    calm, *trials = map(json.loads, printed.splitlines())
    assert len(trials) == kills and len(calm["before"]) > 30
    for trial in trials:
        assert trial["result"] == calm["result"]
        assert not set(trial["committed"]) & set(trial["after"])
        assert sorted(trial["committed"] + trial["after"]) == sorted(calm["before"])
    return trials


def test_the_support_inbox_survives_sigkill():
    sigkill(3)


@pytest.mark.slow
def test_the_support_inbox_survives_sigkill_at_100_random_points():
    trials = sigkill(100)
    assert len({len(trial["committed"]) for trial in trials}) > 10
    assert any(set(trial["before"]) & set(trial["after"]) for trial in trials)


async def test_an_answer_in_time_counts_though_its_driver_gets_there_late(on_file, monkeypatch):
    working, go_on = asyncio.Event(), asyncio.Event()

    async def work(_: bool) -> None:
        working.set()
        await go_on.wait()

    async def none_open():
        return not await runs.waits()

    flow = together(approve >> act(work), approve.timeout(3600).catch(StepTimeout))
    runs = on_file(flow, runtime=Runtime(limits=Limits(concurrency=1)))
    first, second = (await runs.start("r", 5)).waits
    driving = asyncio.create_task(runs.answer("r", first.id, True))
    await working.wait()
    answering = asyncio.create_task(runs.answer("r", second.id, True))
    await eventually(none_open)
    skip_ahead(monkeypatch, 7200)
    go_on.set()
    assert (await driving, await answering) == (Finished((None, Right(True))), Waiting(()))


async def test_a_failed_payment_keeps_its_key_when_the_flow_is_mended_around_it(on_file):
    keys = []

    async def pay(amount: int) -> int:
        keys.append(idempotency_key())
        return amount // (len(keys) - 1)

    with pytest.raises(ZeroDivisionError):
        await on_file(act(pay)).start("r", 5)
    mended = arr(abs) >> act(pay).timeout(60).retry(3).named("payment") >> act(pay)
    assert await on_file(mended).resume("r") == Finished(2)
    assert keys[0] == keys[1] != keys[2]


async def test_an_acts_copy_has_the_same_classes_and_shares_what_is_not_data(on_file):
    class Line(NamedTuple):
        tags: set[str]

    class Cart(BaseModel, extra="allow"):
        lines: dict[str, list[Line]]

    @dataclass(frozen=True, slots=True)
    class Job:
        cart: Cart
        lock: object

    def made(_=None):
        return Job(Cart(lines={"a": [Line({"new"})]}, log=deque([[]])), lock)

    def spoil(job: Job) -> bool:
        is_faithful = job == made() and job.lock is lock
        job.cart.lines["a"][0].tags.clear()
        job.cart.log[0].append("spoilt")
        return is_faithful

    lock = threading.Lock()
    assert await on_file(arr(made).alongside(act(spoil))).start("r", 0) == Finished((made(), True))


async def test_a_new_validator_is_not_run_on_a_stored_payment(on_file):
    paid, rules = [], {"currency": "EUR"}

    async def pay(amount: int) -> Annotated[int, AfterValidator(lambda n: rules["currency"] and n)]:
        paid.append(amount)
        return amount

    runs = on_file(act(pay).retry(3, on=KeyError, delay=0) >> pause)
    await runs.start("r", 5)
    rules.clear()
    await runs.resume("r")
    assert paid == [5]


async def test_an_answer_in_time_counts_if_the_run_stops_just_at_its_deadline(on_file):
    async def find(_: list[int]) -> str:
        waits = await eventually(runs.waits)
        await asyncio.sleep(0.1)  # Both items come to rest.
        return waits[0].id

    def hold_the_loop(wait_id):
        if not answers:
            answers.append(elsewhere.submit(asyncio.run, runs.answer("r", wait_id, True)))
            time.sleep(2)

    timed = each(approve.timeout(2).catch(StepTimeout))
    runs, answers = on_file(together(timed, act(find).map(hold_the_loop)), list[int]), []
    with ThreadPoolExecutor() as elsewhere:
        (first, second), _ = (await runs.start("r", [1, 2])).value
    assert isinstance(answers[0].result(), Waiting) and first == Right(True)
    assert isinstance(second, Left)
