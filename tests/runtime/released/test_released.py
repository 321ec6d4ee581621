"""What each release stored opens, whole, in this one. If not, mend the library and not the data."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agentic import Runtime, Store
from agentic.contracts import plain_of, shape_of, show
from agentic.durable import Durable, Finished
from tests.runtime.released.flows import Shop, answer_all, check_shipped, copying, every_sample
from tests.runtime.released.samples import SAMPLES

RELEASE = Path(__file__).with_name("0.1.0")


def stored(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


FACTS = stored("samples.json")


def restored(name, folder):
    with closing(sqlite3.connect(folder / "runs.db")) as db:
        db.executescript((RELEASE / name).read_text(encoding="utf-8"))
    return folder / "runs.db"


@pytest.mark.parametrize("name", FACTS)
async def test_a_sample_keeps_its_schema_prompt_stored_form_and_request_key(name):
    (form, value), facts = SAMPLES[name], FACTS[name]
    assert json.dumps(shape_of(form).schema) == json.dumps(facts["schema"])
    if facts["stored"] is not None:
        assert plain_of(form).load(facts["stored"]) == value
    if facts["shown"] is not None:
        assert show(value).text == facts["shown"]
        runtime = Runtime(store=Store(RELEASE / "samples.jsonl", "replay"))
        assert await runtime.run(copying(name)[0], value) == (None if form is None else value)


async def test_a_run_that_has_passed_every_sample_between_steps_goes_on(tmp_path):
    calls = []
    flow, runtime = every_sample(stored("durable_samples.json"), calls)
    runs = Durable(flow, takes=None, runtime=runtime, path=restored("samples.sql", tmp_path))
    assert await answer_all(runs, "all") == Finished(True)
    assert calls == runtime.system_two.requests == []


@pytest.fixture
def shop(tmp_path):
    shop = Shop()
    path = restored("shop.sql", tmp_path)
    shop.runs = Durable(shop.flow, takes=str, runtime=shop.runtime, path=path)
    return shop


async def test_stored_runs_are_listed_in_their_states(shop):
    assert [(run.id, run.state) for run in await shop.runs.runs()] == [
        ("finished", "finished"),
        ("waiting", "waiting"),
        ("half answered", "waiting"),
        ("failed", "failed"),
    ]
    assert [wait.run for wait in await shop.runs.waits()] == ["waiting"] * 3 + ["half answered"] * 2


async def test_a_finished_run_gives_its_result_with_no_effect(shop):
    check_shipped(await shop.runs.result("finished"), "finished")
    assert shop.calls == []


@pytest.mark.parametrize("id", ["waiting", "half answered"])
async def test_a_waiting_run_takes_its_answers_and_repeats_nothing(shop, id):
    check_shipped((await answer_all(shop.runs, id)).value, id)
    assert shop.calls == ["ship"]


async def test_a_failed_run_tries_its_step_again_with_the_same_idempotency_key(shop):
    check_shipped((await shop.runs.resume("failed")).value, "failed")
    assert shop.calls == ["ship"]
    assert shop.keys == {"failed": stored("idempotency_keys.json")["failed"]}
