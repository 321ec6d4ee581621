"""URLs, pools, roles and tables."""

import asyncio
import gc
import json
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from agentic import act, wait_for
from agentic.durable import Finished
from agentic.errors import ConfigError, DurableError
from agentic.runtime.events import Done
from tests.runtime.durable.kit import Bank, Receipt, approve, approve_all, eventually, pause
from tests.runtime.durable.postgres.payer import payer
from tests.runtime.durable.servers import PASSWORD, free_port

pytestmark = pytest.mark.postgres

CONNECTIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"


async def test_flows_in_one_database_keep_their_runs_apart(opened):
    refunds, orders = opened(approve, name="refunds"), opened(Bank().pay, name="orders")
    (wait,) = (await refunds.start("r", 1)).waits
    assert await orders.start("r", 2) == Finished(Receipt(2)) and await orders.waits() == ()
    with pytest.raises(DurableError, match="has no wait"):
        await orders.answer("r", wait.id, True)
    await orders.forget("r")
    assert await refunds.answer("r", wait.id, True) == Finished(True)


async def test_processes_that_start_together_make_the_tables_and_each_payment_once(url):
    async with AsyncExitStack() as stack:
        workers = [await stack.enter_async_context(payer(url, "a", "b")) for _ in range(4)]
        outputs = await asyncio.gather(*(w.process.communicate(b"\n" * 6) for w in workers))
    lines = [line for output, _ in outputs for line in output.decode().splitlines()]
    assert lines.count(str(Finished(3))) == 8 and len(lines) == 8 + 6


async def test_looking_for_runs_makes_no_table(opened, url, postgres_server):
    runs = opened(approve)
    assert (await runs.runs(), await runs.waits(), await runs.check()) == ((), (), {})
    with pytest.raises(DurableError, match=r"no run 'r' in the Postgres database .* 'shop'"):
        await runs.resume("r")
    assert postgres_server.sql("SELECT to_regnamespace('agentic_runs')", url) == [(None,)]


async def test_a_role_that_cant_create_tables_is_told_how_to_get_them(
    opened, url, database, postgres_server
):
    role = f"app_{database}"
    postgres_server.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    runs = opened(pause, postgres=postgres_server.url(database, role))
    with pytest.raises(DurableError, match=r"python -m agentic\.durable\.postgres"):
        await runs.start("r", 5)
    command = sys.executable, "-m", "agentic.durable.postgres"
    tables = await asyncio.to_thread(subprocess.check_output, command, text=True)
    postgres_server.sql(
        f"{tables} GRANT USAGE ON SCHEMA agentic_runs TO {role}; "
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA agentic_runs TO {role}",
        url,
    )
    await runs.start("r", 5)
    assert await approve_all(runs, "r") == Finished(5)


async def test_a_later_format_or_another_encoding_is_refused(opened, url, postgres_server):
    await opened(approve).start("r", 5)
    postgres_server.sql("UPDATE agentic_runs.version SET format = 3", url)
    with pytest.raises(DurableError, match="has format 3"):
        await opened(approve, postgres=f"{url}?application_name=older").runs()
    latin = postgres_server.new_database("ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(DurableError, match="UTF8"):
        await opened(approve, postgres=postgres_server.url(latin)).start("r", 5)


async def test_a_thousand_runs_at_once_take_five_connections(opened, url, postgres_server):
    everyone, counts = asyncio.Barrier(1000), []

    async def meet(n: int) -> int:
        if await everyone.wait() == 0:
            counts.extend(postgres_server.sql(CONNECTIONS, url)[0])
        return n

    flows = [opened(act(meet), name=str(n)) for n in range(10)]
    outcomes = await asyncio.gather(*(flows[n % 10].start(str(n), n) for n in range(1000)))
    assert outcomes == list(map(Finished, range(1000))) and counts[0] <= 5


@pytest.mark.parametrize("how", ["idle", "dropped"])
async def test_connections_close_by_themselves(opened, url, postgres_server, monkeypatch, how):
    async def are_closed():
        gc.collect()
        return postgres_server.sql(CONNECTIONS, url) == [(0,)]

    idle = 0.1 if how == "idle" else 1000
    monkeypatch.setattr("agentic.durable.postgres.connections._IDLE_SECONDS", idle)
    runs = opened(pause)
    await runs.start("r", 5)
    if how == "dropped":
        runs = None
    await eventually(are_closed)
    assert await approve_all(runs or opened(pause), "r") == Finished(5)


def test_one_durable_serves_several_event_loops(opened):
    bank = Bank()
    runs = opened(bank.pay)
    with ThreadPoolExecutor(6) as threads:
        outcomes = list(threads.map(lambda n: asyncio.run(runs.start(str(n // 3), 1)), range(18)))
    assert outcomes == [Finished(Receipt(1))] * 18 and len(bank.paid) == 6


@pytest.mark.parametrize("autocommit", [True, False])
async def test_an_async_pool_of_one_is_shared_with_acts_and_left_as_it_was(opened, url, autocommit):
    async def look(_: object) -> list[object]:
        async with pool.connection() as connection:
            row = await (await connection.execute("SHOW search_path")).fetchone()
            return [connection.autocommit, row]

    settings = {"row_factory": dict_row, "cursor_factory": psycopg.AsyncRawCursor}
    settings |= {"autocommit": autocommit, "options": "-c search_path=mine"}
    pool = AsyncConnectionPool(url, kwargs=settings, min_size=1, max_waiting=30, open=False)
    runs, expected = (
        opened(pause >> act(look), postgres=pool),
        [autocommit, {"search_path": "mine"}],
    )
    with pytest.raises(DurableError, match="Open it first"):
        await runs.runs()
    async with pool:
        await asyncio.gather(*(runs.start(str(n), n) for n in range(50)))
        assert await approve_all(runs, "7") == Finished(expected)
        del runs
        gc.collect()
        assert await look(None) == expected


@pytest.mark.parametrize("kind", [ConnectionPool, AsyncConnectionPool])
async def test_a_pools_runs_go_on_after_a_restart(opened, url, postgres_server, kind):
    def restart(n: int) -> int:
        postgres_server.stop()
        postgres_server.start()
        return n + 1

    async with AsyncExitStack() as stack:
        pool = kind(url, kwargs={"row_factory": dict_row}, min_size=2, open=False)
        if kind is ConnectionPool:
            stack.enter_context(pool)
        else:
            await stack.enter_async_context(pool)
        assert await opened(act(restart), postgres=pool).start("r", 1) == Finished(2)


async def test_text_that_postgres_has_no_form_for_is_kept(opened):
    odd = "nul \0, half \ud83d, \x010000, \\u0000, 100% ? '; é 🙂"

    async def echo(text: str) -> str:
        return text

    flow = act(echo).alongside(wait_for(str, odd.replace("\ud83d", "")))
    runs = opened(flow, str, name="o'%s?")
    (wait,) = (await runs.start("'; --%s?é", odd)).waits
    assert wait.question == odd.replace("\ud83d", "")
    assert await runs.answer(wait.run, wait.id, "\0") == Finished((odd, "\0"))
    assert await runs.start(wait.run, odd) == Finished((odd, "\0"))


async def test_a_run_is_streamed(opened):
    async with opened(Bank().pay).stream("r", 5) as events:
        *steps, last = [event async for event in events]
    assert steps and isinstance(last, Done) and last.value == Finished(Receipt(5))


@pytest.mark.parametrize(
    "wrong",
    [
        "postgresql://owner:not-{password}@127.0.0.1:{port}/postgres",
        "postgresql://owner:{password}@127.0.0.1:{port}/missing",
        "postgresql://owner:{password}@127.0.0.1:{closed}/postgres",
        "postgresql://owner:a@{password}@127.0.0.1:{port}/postgres",
        "postgresql://owner:{password}/a@127.0.0.1:{port}/postgres",
        "postgresql://owner:%zz{password}@127.0.0.1:{port}/postgres",
        "postgresql+psycopg://owner:{password}@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 port={port} password=two {password}",
    ],
)
async def test_no_error_shows_a_password(opened, postgres_server, wrong):
    url = wrong.format(password=PASSWORD, port=postgres_server.port, closed=free_port())
    with pytest.raises((ConfigError, DurableError)) as raised:
        await opened(approve, postgres=url).start("r", 5)
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


SHOP = """
import os
from agentic import Runtime, wait_for
from agentic.durable import Durable

flow, url = wait_for(bool, "Approve?"), os.environ["SHOP_URL"]
refunds = Durable(flow, takes=int, runtime=Runtime(), postgres=url, name="shop")
"""


def test_the_command_line_answers_a_run_and_shows_no_password(opened, url, tmp_path, monkeypatch):
    def command(name, *arguments):
        program = [sys.executable, "-W", "error", "-c", "from agentic.cli import main; main()"]
        line = [*program, "runs", name, "shop.py:refunds", *arguments]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert PASSWORD not in done.stdout + done.stderr
        return done.stdout + done.stderr

    (tmp_path / "shop.py").write_text(SHOP)
    monkeypatch.setenv("SHOP_URL", url)
    runs = opened(approve)
    (wait,) = asyncio.run(runs.start("r", 5)).waits
    assert PASSWORD not in repr(runs) + repr(vars(runs))
    assert json.loads(command("waits"))["wait"] == wait.id and command("check") == ""
    assert json.loads(command("answer", "r", wait.id, "y"))["output"] is True
    assert "there is no run" in command("resume", "other")
