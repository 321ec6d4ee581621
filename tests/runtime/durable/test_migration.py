"""A run in format 1 moves to format 2 at its first resume, and loses nothing on the way."""

import asyncio
import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest

from agentic import arr
from agentic.durable import Durable
from agentic.errors import DurableError, ResultNotStored
from tests.runtime.durable.kit import break_writes
from tests.runtime.released.flows import Shop, answer_all, check_shipped
from tests.runtime.released.test_released import restored, stored

KEYS = stored("idempotency_keys.json")


@pytest.fixture
def path(tmp_path):
    return restored("shop.sql", tmp_path)


def opened(path, shop, *, is_edited=False):
    flow = arr(str.strip) >> shop.flow.named("shop") if is_edited else shop.flow
    return Durable(flow, takes=str, runtime=shop.runtime, path=path)


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


async def test_looking_and_checking_leave_the_file_to_the_release_that_wrote_it(path):
    shop, before = Shop(), contents(path)
    runs = opened(path, shop)
    assert len(await runs.runs()) == 4 and len(await runs.waits()) == 5
    assert await runs.check() == {}
    refused = await opened(path, shop, is_edited=True).check()
    assert ["resumed on the unedited flow" in str(why) for why in refused.values()] == [True] * 4
    assert contents(path) == before and shop.calls == []


async def test_a_run_that_has_been_resumed_once_outlives_a_deploy_with_its_waits(path):
    shop = Shop()
    runs = opened(path, shop)
    waits = await runs.waits("waiting")
    assert (await runs.resume("waiting")).waits == waits
    await runs.resume("finished")
    edited = opened(path, shop, is_edited=True)
    assert set(await edited.check()) == {"half answered", "failed"}
    assert (await edited.resume("waiting")).waits == waits
    check_shipped((await answer_all(edited, "waiting")).value, "waiting")
    check_shipped(await edited.result("finished"), "finished")
    assert shop.calls == ["ship"]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("last_write", range(3))
async def test_a_migration_that_is_cut_short_keeps_the_key_and_the_waits(path, when, last_write):
    shop = Shop()
    waits = await opened(path, shop).waits()
    for id in "failed", "waiting":
        dying, writes = opened(path, shop), count(-last_write)
        break_writes(
            dying, lambda writes=writes: (n := next(writes)) >= 0 and ("before" if n else when)
        )
        dying._storage.set_flag = lambda *_: None
        with suppress(DurableError):
            await dying.resume(id)
    runs = opened(path, shop)
    assert await runs.waits() == waits
    check_shipped((await runs.resume("failed")).value, "failed")
    assert shop.keys == {"failed": KEYS["failed"]} and set(shop.calls) == {"ship"}
    check_shipped((await answer_all(runs, "waiting")).value, "waiting")


async def test_an_act_that_was_in_flight_keeps_its_key_though_nothing_was_stored_of_it(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE runs SET state = 'running' WHERE id = 'failed'")
        db.execute("DELETE FROM entries WHERE kind = 'raised' AND step = 'act ship'")
    shop = Shop()
    outcomes = await asyncio.gather(opened(path, shop).recover(), opened(path, shop).recover())
    check_shipped((outcomes[0] | outcomes[1])["failed"].value, "failed")
    assert shop.keys == {"failed": KEYS["failed"]} and shop.calls == ["ship"]


async def test_an_act_whose_result_that_format_couldnt_store_is_not_run_again(path):
    error = "DurableError: act ship: the act's result can't be stored as str: it is odd"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE runs SET error = ? WHERE id = 'failed'", [error])
    shop = Shop()
    runs = opened(path, shop)
    with pytest.raises(ResultNotStored, match=f"{KEYS['failed']}.*it is odd"):
        await runs.resume("failed")
    check_shipped((await runs.supply_result("failed", "shipped")).value, "failed")
    assert shop.calls == []
