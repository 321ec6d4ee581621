"""0.1.0 took replies that are now sent back, and its runs that did so go on.

On that release's code, `python -m tests.runtime.released.test_lenient_replies` stored the run.
"""

import asyncio
import tempfile
from datetime import date
from pathlib import Path

import sqlmodel

from agentic import Runtime, act, draft, together, tool, wait_for
from agentic.durable import Durable, Finished
from agentic.testing import call_tool, raw, respond, scripted
from tests.runtime.released.flows import answer_all
from tests.runtime.released.freeze import dump
from tests.runtime.released.test_released import RELEASE, restored


class Crate(sqlmodel.SQLModel, table=True):
    id: int | None = sqlmodel.Field(default=None, primary_key=True)
    kilos: int = sqlmodel.Field(ge=1)
    due: date


def opened(path, calls):
    def order(count: int) -> int:
        calls.append("order")
        return count

    def label(drafted: tuple[int, int, Crate]) -> str:
        calls.append("label")
        return f"{drafted[0]}, {drafted[1]}, {drafted[2].kilos}"

    def replies(kilos):
        return respond(raw(f'{{"id": null, "kilos": {kilos}, "due": "2030-01-02"}}'))

    script = {
        "truth": [call_tool("order", raw('{"value": true}')), respond(raw('{"value": true}'))],
        "twice": [respond(raw('{"value": 1, "value": 2}'))],
        "row": [replies(0)],
    }
    script["truth"].append(respond(7))
    script["twice"].append(respond(8))
    script["row"].append(replies(9))
    drafts = together(
        draft(int, "Count", tools=[tool("order", "Order", int, act(order))]).named("truth"),
        draft(int, "Count again").named("twice"),
        draft(Crate, "Pack").named("row"),
    )
    flow = (drafts >> act(label)).alongside(wait_for(bool, "Ship it?"))
    return Durable(flow, takes=None, runtime=Runtime(system_two=scripted(script)), path=path)


async def test_a_stored_run_keeps_the_replies_that_it_took(tmp_path):
    calls = []
    runs = opened(restored("lenient.sql", tmp_path), calls)
    assert await answer_all(runs, "old") == Finished(("1, 2, 0", True))
    assert calls == []


async def test_a_new_run_rejects_them_when_it_resumes_too(tmp_path):
    calls = []
    runs = opened(tmp_path / "runs.db", calls)
    await runs.start("new", None)
    assert await answer_all(runs, "new") == Finished(("7, 8, 9", True))
    assert calls == ["label"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(opened(Path(folder, "runs.db"), []).start("old", None))
        dump(Path(folder, "runs.db"), RELEASE / "lenient.sql")
