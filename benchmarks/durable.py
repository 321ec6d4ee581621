"""The cost of one durable step, beside LangGraph with its SQLite checkpointer.

    python benchmarks/durable.py [FOLDER]

It needs langgraph and langgraph-checkpoint-sqlite, and prints one JSON line for each case. Every
case adds 1 to an integer in a chain of steps, and commits each step before the next starts, to a
write-ahead log with `synchronous = FULL`. Starting and ending the run are counted in. The figures
are medians over rounds that take the cases in turn; CPU time covers every thread. `sqlite` is the
floor: one bare commit of one row. The files go in FOLDER, which should be on a real disk.
"""

import asyncio
import json
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import reduce
from operator import rshift
from pathlib import Path
from statistics import median
from typing import Any, TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from agentic import Runtime, act
from agentic.durable import Durable

STEPS, RUNS, ROUNDS = 20, 10, 15
FULL = 2

Start = Callable[[str], Awaitable[int]]


class State(TypedDict):
    count: int


async def add_one(count: int) -> int:
    return count + 1


def node(state: State) -> State:
    return {"count": state["count"] + 1}


async def async_node(state: State) -> State:
    return {"count": state["count"] + 1}


def graph_of(step: Any, saver: Any) -> Any:
    graph = StateGraph(State).add_sequence([(f"step{n}", step) for n in range(STEPS)])
    return graph.add_edge(START, "step0").compile(checkpointer=saver)


def thread(id: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": id}, "recursion_limit": STEPS + 1}


@asynccontextmanager
async def agentic(path: Path) -> AsyncIterator[Start]:
    runs = Durable(reduce(rshift, [act(add_one)] * STEPS), takes=int, runtime=Runtime(), path=path)

    async def start(id: str) -> int:
        return (await runs.start(id, 0)).value

    yield start


@asynccontextmanager
async def langgraph_async(path: Path) -> AsyncIterator[Start]:
    async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
        graph = graph_of(async_node, saver)

        async def start(id: str) -> int:
            return (await graph.ainvoke({"count": 0}, thread(id), durability="sync"))["count"]

        yield start
        assert await saver.conn.execute_fetchall("PRAGMA synchronous") == [(FULL,)]
        assert await saver.conn.execute_fetchall("PRAGMA journal_mode") == [("wal",)]


@asynccontextmanager
async def langgraph_sync(path: Path) -> AsyncIterator[Start]:
    with SqliteSaver.from_conn_string(str(path)) as saver:
        graph = graph_of(node, saver)

        async def start(id: str) -> int:
            return graph.invoke({"count": 0}, thread(id), durability="sync")["count"]

        yield start
        assert saver.conn.execute("PRAGMA synchronous").fetchall() == [(FULL,)]
        assert saver.conn.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


@asynccontextmanager
async def sqlite(path: Path) -> AsyncIterator[Start]:
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (a)")

        async def start(id: str) -> int:
            return sum(db.execute("INSERT INTO t VALUES (?)", (id,)).rowcount for _ in range(STEPS))

        yield start


async def microseconds_a_step(start: Start, round: int) -> tuple[float, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    for run in range(RUNS):
        assert await start(f"{round}-{run}") == STEPS
    scale = 1e6 / (RUNS * STEPS)
    return (time.process_time() - cpu) * scale, (time.perf_counter() - wall) * scale


async def main(folder: Path) -> None:
    async with AsyncExitStack() as stack:
        starts = {
            case.__name__: await stack.enter_async_context(case(folder / f"{case.__name__}.db"))
            for case in (agentic, langgraph_async, langgraph_sync, sqlite)
        }
        rounds = [
            {name: await microseconds_a_step(start, round) for name, start in starts.items()}
            for round in range(1 + ROUNDS)
        ][1:]  # The first warms up.
    for name in starts:
        cpu, wall = (round(median(figures[name][at] for figures in rounds), 1) for at in (0, 1))
        print(json.dumps({"case": "durable step", "library": name, "cpu_us": cpu, "wall_us": wall}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as name:
        asyncio.run(main(Path(name)))
