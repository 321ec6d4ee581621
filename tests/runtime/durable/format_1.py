"""The flow of the run in format_1.sql, which has one of everything that a file can hold.

If that run no longer resumes, neither will users' runs: mend the library, and leave the dump as it
is. `python -m tests.runtime.durable.format_1` prints such a dump, for a new format.
"""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

from agentic import Runtime, YesNo, act, draft, each, judge, together, tool, wait_for, yes_no
from agentic.durable import Durable
from agentic.testing import answers, call_tool, respond, scripted

CENTURY = 100 * 365 * 86_400


@dataclass
class Order:
    """An order of books."""

    titles: frozenset[str]
    total: Decimal
    due: date


ORDER = Order(frozenset(("Atlas", "Salt")), Decimal("50.00"), date(2030, 1, 2))
RESULT = "[ORDER], two books, YesNo(yes=0.75), KeyError('stock'), True: ship it"


def opened(path):
    calls = []

    def look_up(number: int) -> Order:
        calls.append("look_up")
        return ORDER

    def reserve(_: list[Order]) -> None:
        calls.append("reserve")
        raise KeyError("stock")

    def ship(gathered: tuple[tuple[list[Order], str, YesNo, object, bool], str]) -> str:
        calls.append("ship")
        (orders, summary, odds, reserved, approved), note = gathered
        assert orders == [ORDER]
        return f"[ORDER], {summary}, {odds}, {reserved.value!r}, {approved}: {note}"

    def reply(conversation):
        calls.append("draft")
        return respond("two books") if conversation.history else call_tool("look_up", 7)

    def odds(question, shown):
        calls.append("judge")
        return 0.75

    flow = each(act(look_up)) >> together(
        each(act(copy)),
        draft(str, "Sum it up", tools=[tool("look_up", "Find an order", int, act(look_up))]),
        judge(yes_no("Is it urgent?")),
        act(reserve).retry(2, delay=0.01).catch(KeyError),
        wait_for(bool, "Approve?"),
    )
    flow = flow.alongside(wait_for(str, "Any note?").timeout(CENTURY)) >> act(ship)
    runtime = Runtime(system_one=answers(odds), system_two=scripted(reply))
    return Durable(flow, takes=list[int], runtime=runtime, path=path), calls


def copy(order: Order) -> Order:
    return order


async def dump(path):
    runs, _ = opened(path)
    (wait,) = (await runs.start("stored", [7])).waits
    await runs.answer("stored", wait.id, True)
    with closing(sqlite3.connect(path)) as db:
        for pragma in "application_id", "user_version":
            print(f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]};")
        print(*db.iterdump(), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(dump(Path(folder, "runs.db")))
