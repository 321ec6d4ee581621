"""A flow whose every request a fix has changed since 0.1.0. On that release's code,

    python -m tests.runtime.released.revised_flows

stores its runs in `revised/`.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, SecretStr, WithJsonSchema
from temporalio.client import Client
from typing_extensions import TypedDict

from agentic import Runtime, act, arr, draft, judge, together, tool, wait_for, yes_no
from agentic.durable import Durable
from agentic.durable.temporal import Temporal
from agentic.testing import always_yes, call_tool, respond, scripted
from tests.runtime.durable.conftest import running_temporal
from tests.runtime.released.freeze import dump, without_tracebacks, write_json

FOLDER = Path(__file__).with_name("revised")
Size = Annotated[str, WithJsonSchema({"type": "string", "enum": ["S", "L"]})]


class Member(TypedDict):
    name: str
    code: Annotated[str, Field(exclude=True)]


class Locker(TypedDict):
    key: SecretStr


@dataclass
class Room:
    locker: Locker
    spare: SecretStr


class Shirt(BaseModel):
    size: Size


class Tagged(BaseModel):
    tags: set[str] = Field(examples=[set("abcdefgh")])


def club(calls, *, stock=4, key="made-up", fit="Fit a shirt", tag="Tag it"):
    async def enrol(name: str) -> Member:
        calls.append("enrol")
        return {"name": name, "code": "made-up"}

    async def order(_: object) -> str:
        calls.append("order")
        return "ordered"

    def shelf(_):
        with closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            return database.execute("select ? as stock", [stock]).fetchall()

    tools = [tool("enrol", "Enrol", str, act(enrol)), tool("order", "Order", Shirt, act(order))]
    ask = together(
        draft(str, "Greet"),
        judge(yes_no("Known?")),
        arr(shelf) >> draft(str, "Count"),
        arr(lambda _: Room({"key": key}, "made-up")) >> draft(str, "Describe"),
        draft(Shirt, fit),
        draft(Tagged, tag),
        draft(str, "Serve", tools=tools),
    )
    flow = act(enrol) >> ask >> act(order) >> wait_for(bool, "Done?")
    script = {
        "Fit a shirt": [respond(Shirt(size="S"))],
        tag: [respond(Tagged(tags={"a"}))],
        "Serve": [call_tool("enrol", "Bo"), call_tool("order", Shirt(size="L")), respond("ok")],
    }

    def reply(conversation):
        return script.get(conversation.brief.instruction, [respond("ok")])[
            len(conversation.history)
        ]

    return flow, Runtime(system_one=always_yes(), system_two=scripted(reply))


async def leave_runs(runs):
    await runs.start("waiting", "Ann")
    waiting = await runs.start("finished", "Ann")
    await runs.answer("finished", waiting.waits[0].id, True)


async def freeze(scratch, address):
    flow, runtime = club([])
    await leave_runs(Durable(flow, takes=str, runtime=runtime, path=scratch / "club.db"))
    dump(scratch / "club.db", FOLDER / "club.sql")
    client = await Client.connect(address, identity="worker")
    runs = Temporal(flow, takes=str, runtime=runtime, server=client, queue="club")
    async with runs.worker():
        await leave_runs(runs)
    histories = {}
    for id in "club/waiting", "club/finished":
        history = await client.get_workflow_handle(id).fetch_history()
        histories[id] = json.loads(history.to_json(), object_hook=without_tracebacks)
    write_json(FOLDER / "temporal.json", histories)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, running_temporal(Path(temporary)) as server:
        asyncio.run(freeze(Path(temporary), server))
