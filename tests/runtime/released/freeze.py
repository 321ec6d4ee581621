"""Store what the installed release makes of the samples and flows, for later ones to open.

    python -m tests.runtime.released.freeze VERSION

Run it once for each release, on that release's code. It needs `.ci/setup/temporal.sh`.
"""

import asyncio
import json
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from temporalio.client import Client

from agentic import Runtime, Store, errors
from agentic.contracts import plain_of, shape_of, show
from agentic.durable import Durable
from agentic.durable.temporal import Temporal
from agentic.testing import scripted
from tests.runtime.durable.conftest import running_temporal
from tests.runtime.released.flows import Shop, answer_all, copying, every_sample, in_children
from tests.runtime.released.samples import SAMPLES


def write_json(path, rows):
    lines = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def facts_of(form, value):
    facts = {"schema": shape_of(form).schema, "shown": None, "stored": None}
    with suppress(errors.ContractError):
        facts["shown"] = show(value).text
    with suppress(errors.DecodeError):
        facts["stored"] = plain_of(form).dump(value, reveal=True).decode()
    return facts


async def record(path, names):
    store = Store(path, "replay_or_record")
    for name in names:
        flow, reply = copying(name)
        await Runtime(system_two=scripted([reply]), store=store).run(flow, SAMPLES[name][1])
    path.with_name(f".{path.name}.lock").unlink()


async def can_be_durable(name, scratch):
    flow, runtime = every_sample([name], [])
    with suppress(errors.AgenticError):
        return await Durable(flow, takes=None, runtime=runtime, path=scratch).start(name, None)


async def shop_runs(opened):
    """Leave a run in each state, and give the idempotency keys that their last acts saw."""
    shop = Shop()
    runs = await opened(shop)
    for name in "finished", "waiting", "half answered", "failed":
        await runs.start(name, name)
    await answer_all(runs, "finished")
    await runs.answer("half answered", (await runs.waits("half answered"))[1].id, True)
    shop.is_open = False
    with suppress(errors.Unavailable):
        await answer_all(runs, "failed")
    return shop.keys


def dump(database, path):
    with closing(sqlite3.connect(database)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        path.write_text("\n".join([*pragmas, *db.iterdump(), ""]), encoding="utf-8")


async def on_sqlite(folder, scratch, names):
    async def opened(shop):
        return Durable(shop.flow, takes=str, runtime=shop.runtime, path=scratch / "shop.db")

    write_json(folder / "idempotency_keys.json", await shop_runs(opened))
    dump(scratch / "shop.db", folder / "shop.sql")
    flow, runtime = every_sample(names, [])
    await Durable(flow, takes=None, runtime=runtime, path=scratch / "all.db").start("all", None)
    dump(scratch / "all.db", folder / "samples.sql")


async def on_temporal(folder, address):
    client = await Client.connect(address, identity="worker")
    workers = []

    async def serving(flow, takes, runtime, queue):
        runs = Temporal(flow, takes=takes, runtime=runtime, server=client, queue=queue)
        workers.append(runs.worker())
        await workers[-1].__aenter__()
        return runs

    await shop_runs(lambda shop: serving(shop.flow, str, shop.runtime, "shop"))
    items = ["a", "bb", "ccc", "dddd"]
    flow, runtime = in_children(Shop())
    runs = await serving(flow, list[str], runtime, "children")
    await runs.start("finished", items)
    await answer_all(runs, "finished")
    await runs.start("waiting", items)
    flow, runtime = in_children(Shop(), calls=2)
    with suppress(errors.BudgetSpent):
        await (await serving(flow, list[str], runtime, "budget")).start("failed", items)
    await asyncio.sleep(3)  # The server's list lags.
    histories = {}
    async for run in client.list_workflows():
        history = await client.get_workflow_handle(run.id).fetch_history()
        histories[run.id] = json.loads(history.to_json(), object_hook=without_tracebacks)
    write_json(folder / "temporal.json", dict(sorted(histories.items())))
    for worker in workers:
        await worker.__aexit__(None, None, None)


def without_tracebacks(fields):
    return {name: value for name, value in fields.items() if name != "stackTrace"}


async def freeze(folder, scratch, address):
    facts = {name: facts_of(*sample) for name, sample in SAMPLES.items()}
    write_json(folder / "samples.json", facts)
    shown = [name for name in facts if facts[name]["shown"] is not None]
    await record(folder / "samples.jsonl", shown)
    durable = [name for name in shown if await can_be_durable(name, scratch / "trial.db")]
    write_json(folder / "durable_samples.json", dict.fromkeys(durable, True))
    await on_sqlite(folder, scratch, durable)
    await on_temporal(folder, address)


if __name__ == "__main__":
    destination = Path(__file__).with_name(sys.argv[1])
    destination.mkdir()
    with tempfile.TemporaryDirectory() as temporary, running_temporal(Path(temporary)) as server:
        asyncio.run(freeze(destination, Path(temporary), server))
