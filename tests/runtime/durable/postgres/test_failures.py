"""Workers die, and servers and connections go away, in the middle of runs."""

import asyncio
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress

import pytest

from agentic import act, each
from agentic.durable import Finished, idempotency_key
from agentic.errors import DurableError, ResultNotStored
from tests.runtime.durable.kit import Bank, Receipt, approve, approve_all, eventually, pause
from tests.runtime.durable.postgres.payer import payer, three_payments

pytestmark = pytest.mark.postgres


class Ledger:
    def __init__(self):
        self.keys = []
        self.flow = three_payments(self.pay)

    async def pay(self, cents: int) -> int:
        self.keys.append(idempotency_key())
        return cents + 1


async def becomes(runs, state):
    async def is_so():
        return [run.state for run in await runs.runs()] == [state]

    await eventually(is_so)


@pytest.fixture(params=["direct", "pgbouncer"])
def route(request, postgres_server, database, url):
    if request.param == "direct":
        yield url
    else:
        with postgres_server.behind_pgbouncer(database) as through:
            yield through


async def test_a_killed_workers_run_is_taken_over_and_not_before(opened, route):
    ledger = Ledger()
    runs = opened(ledger.flow, postgres=route)
    async with payer(route, "r") as worker:
        worker.go_on()
        first, second = await worker.says(), await worker.says()
        assert await runs.recover() == {} and (await runs.runs())[0].state == "running"
    await becomes(runs, "interrupted")
    assert await runs.recover() == {"r": Finished(3)}
    assert len(ledger.keys) == 2 and ledger.keys[0] == second and first not in ledger.keys


@pytest.mark.parametrize("crash", [True, False])
async def test_a_driver_keeps_its_run_through_a_restart(opened, url, postgres_server, crash):
    ledger = Ledger()
    async with payer(url, "r") as worker:
        await worker.says()
        runs = opened(ledger.flow)
        await runs.runs()
        rival = asyncio.create_task(runs.resume("r"))
        await asyncio.to_thread(postgres_server.stop, crash=crash)
        await asyncio.to_thread(postgres_server.start)
        await asyncio.wait([rival], timeout=4)  # Longer than a rival waits for an absent driver.
        worker.go_on(3)
        assert await rival == Finished(3) and ledger.keys == []


async def test_many_runs_do_each_act_once_while_the_server_crashes(opened, postgres_server):
    calls = Counter()

    async def pay(cents: int) -> int:
        calls[idempotency_key()] += 1
        return cents + 1

    async def crash_at(*counts):
        for count in counts:
            await eventually(lambda n=count: asyncio.sleep(0, len(calls) >= n))
            await asyncio.to_thread(postgres_server.stop)
            await asyncio.to_thread(postgres_server.start)

    runs = opened(each(three_payments(pay)), list[int])
    starts = (runs.start(str(n), [n, -n]) for n in range(60))
    *outcomes, _ = await asyncio.gather(*starts, crash_at(30, 200))
    assert outcomes == [Finished([n + 3, 3 - n]) for n in range(60)]
    assert len(calls) == calls.total() == 360


async def test_a_driver_that_was_replaced_stores_nothing_and_stops(opened, url, postgres_server):
    ledger = Ledger()
    async with payer(url, "r") as worker:
        key = await worker.says()
        worker.process.send_signal(signal.SIGSTOP)
        await asyncio.to_thread(postgres_server.stop)
        await asyncio.to_thread(postgres_server.start)
        runs = opened(ledger.flow >> pause)
        await runs.resume("r")
        worker.process.send_signal(signal.SIGCONT)
        worker.go_on(3)
        assert "another process took the run over" in await worker.says()
        assert await worker.says() == ""
    assert ledger.keys[0] == key and (await runs.runs())[0].state == "waiting"
    assert await approve_all(runs, "r") == Finished(3) and len(ledger.keys) == 3


async def test_an_act_that_ends_in_a_long_outage_is_repeated_by_nobody(
    opened, url, postgres_server, monkeypatch
):
    monkeypatch.setattr("agentic.durable.postgres.database._OUTAGE_SECONDS", 0.2)
    paid = []

    def pay(cents: int) -> int:
        paid.append(cents)
        if len(paid) == 1:
            postgres_server.stop()
        return cents + 1

    runs = opened(three_payments(pay))
    try:
        with pytest.raises(ResultNotStored):
            await runs.start("r", 0)
    finally:
        postgres_server.start()
    async with payer(url, "r") as other:
        assert (await other.says()).startswith("ResultNotStored")
    assert await runs.recover() == {"r": Finished(3)} and paid == [0, 1, 2]


@asynccontextmanager
async def losing_acknowledgements(port, lost):
    """The port of a relay that hangs up on every third commit, once the server has made it."""
    commits, relays = [], []

    async def copy(reader, writer, is_reply):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                if is_reply and b"COMMIT\0" in data:
                    commits.append(data)
                    if len(commits) % 3 == 0:
                        lost.append(data)
                        return
                writer.write(data)

    async def relay(reader, writer):
        relays.append(asyncio.current_task())
        replies, requests = await asyncio.open_connection("127.0.0.1", port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(copy(reader, requests, False), copy(replies, writer, True))

    with closing(await asyncio.start_server(relay, "127.0.0.1", 0)) as server:
        yield server.sockets[0].getsockname()[1]
    for task in relays:
        task.cancel()
    await asyncio.wait(relays)


async def test_a_commit_whose_acknowledgement_is_lost_counts_once(
    opened, postgres_server, database
):
    bank, lost = Bank(), []
    async with losing_acknowledgements(postgres_server.port, lost) as port:
        runs = opened(bank.pay >> pause, postgres=postgres_server.url(database, port=port))
        for cents in range(6):
            await runs.start("r", cents)
            assert await approve_all(runs, "r") == Finished(Receipt(cents))
            await runs.forget("r")
        assert await runs.runs() == ()
    assert bank.paid == list(range(6)) and len(lost) > 20


async def test_no_act_starts_on_a_database_that_takes_no_writes(opened, url, postgres_server):
    bank = Bank()
    runs = opened(approve.map(int) >> bank.pay)
    await runs.start("r", 5)
    postgres_server.sql("ALTER TABLE agentic_runs.entries ADD CONSTRAINT no CHECK (false)", url)
    with pytest.raises(DurableError, match="violates check constraint") as raised:
        await approve_all(runs, "r")
    assert bank.paid == [] and "Failing row" not in str(raised.value)
    postgres_server.sql("ALTER TABLE agentic_runs.entries DROP CONSTRAINT no", url)
    assert await runs.recover() == {"r": Finished(Receipt(1))}


async def test_a_start_that_is_cancelled_at_any_moment_leaves_no_lock(opened):
    ledger = Ledger()
    runs = opened(ledger.flow)
    for number in range(40):
        starting = asyncio.create_task(runs.start(str(number), 0))
        await asyncio.wait([starting], timeout=number / 2000)
        starting.cancel()
        await asyncio.wait([starting])
        assert await runs.start(str(number), 0) == Finished(3)
    assert len(ledger.keys) == 120


FORKING = """
import asyncio, os, sys
from agentic import Runtime, act
from agentic.durable import Durable

def pay(cents: int) -> int:
    if cents:
        return cents
    if not os.fork():
        print(asyncio.run(runs.start("child", 7)), flush=True)
        os.read(0, 1)
        os._exit(0)
    os.read(0, 1)

runs = Durable(act(pay), takes=int, runtime=Runtime(), postgres=sys.argv[1], name="shop")
asyncio.run(runs.start("parent", 0))
"""


async def test_a_fork_has_its_own_connections_and_keeps_no_dead_parents_lock(opened, url):
    def pay(cents: int) -> int:
        return 1

    async def states():
        return [run.state for run in await runs.runs()]

    async def is_interrupted():
        return await states() == ["interrupted", "finished"]

    runs, (waiting, hang_up) = opened(act(pay)), os.pipe()
    command = sys.executable, "-W", "ignore", "-c", FORKING, url
    parent = await asyncio.create_subprocess_exec(*command, stdin=waiting, stdout=subprocess.PIPE)
    try:
        assert b"7" in await parent.stdout.readline()
        assert await states() == ["running", "finished"]
        parent.kill()
        async with asyncio.timeout(20):  # The server itself would hang up after 30 seconds.
            await eventually(is_interrupted)
    finally:
        os.close(hang_up)
        os.close(waiting)
        await parent.communicate()
