"""A stored run goes on where a fix has changed its request, and not where its flow has changed."""

import json
import sqlite3
from contextlib import closing

import pytest
from temporalio.client import WorkflowHistory

from agentic.durable import Durable, Finished
from agentic.errors import DurableError
from tests.runtime.released.revised_flows import FOLDER, club
from tests.runtime.released.test_temporal_histories import replay

HISTORIES = json.loads((FOLDER / "temporal.json").read_text())
CHANGES = [{"stock": 5}, {"key": "other"}, {"fit": "Fit a coat"}, {"tag": "Label it"}]


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as db:
        db.executescript((FOLDER / "club.sql").read_text(encoding="utf-8"))
    return tmp_path / "runs.db"


def opened(path, calls, **changes):
    flow, runtime = club(calls, **changes)
    return Durable(flow, takes=str, runtime=runtime, path=path)


async def test_runs_on_sqlite_go_on_with_nothing_repeated(path):
    calls = []
    runs = opened(path, calls)
    (wait,) = (await runs.resume("waiting")).waits
    assert await runs.answer("waiting", wait.id, False) == Finished(False)
    assert await runs.resume("finished") == Finished(True)
    assert calls == runs.runtime.system_two.requests == runs.runtime.system_one.requests == []


@pytest.mark.parametrize("change", CHANGES, ids=str)
async def test_a_changed_flow_is_refused_on_sqlite(path, change):
    with pytest.raises(DurableError, match="no longer matches"):
        await opened(path, [], **change).resume("waiting")


async def test_a_new_run_outlives_an_edit_where_the_old_schema_is_lost(path):
    long = "Tag it " * 20  # The step's label ends before the change.
    waiting = await opened(path, [], tag=long).start("new", "Ann")
    assert await opened(path, [], tag=long + "well").resume("new") == waiting


@pytest.mark.parametrize("id", HISTORIES)
async def test_a_history_replays_with_nothing_repeated(id):
    calls = []
    flow, runtime = club(calls)
    await replay(WorkflowHistory.from_json(id, HISTORIES[id]), flow, str, runtime)
    assert calls == []


async def test_a_changed_flow_is_refused_on_temporal():
    flow, runtime = club([], stock=5)
    history = WorkflowHistory.from_json("club/finished", HISTORIES["club/finished"])
    with pytest.raises(Exception, match="no longer matches"):
        await replay(history, flow, str, runtime)
