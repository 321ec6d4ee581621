"""Every query on the tables of runs, in SQL that SQLite and Postgres share.

A query yields statements and is sent each one's rows, so any driver can run it, sync or async.
`?` stands for a parameter and for nothing else. `RunStorage` says what each query is for.
"""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

from agentic.durable.effects import StoredWait
from agentic.durable.journal.rows import FORMAT, Changes, History, RunRow, StoredOutline, WaitRow
from agentic.durable.outcomes import OpenWait
from agentic.durable.steps import Entry

A = TypeVar("A")

Query: TypeAlias = Generator[tuple[str, Sequence[object]], Sequence[Any], A]
"""A statement that gives no rows is sent an empty list."""

ROWS_AT_ONCE = 100

_RUN = ", ".join(RunRow._fields)
_BARE_RUN = ", ".join((*RunRow._fields[:-2], "''", "''"))
_ENTRY = ", ".join(Entry._fields)
_WAIT = ", ".join(f"waits.{field}" for field in StoredWait._fields)
_OPEN = "closed = 0 AND (deadline IS NULL OR deadline > ?)"


def run_query(query: Query[A], execute: Callable[[str, Sequence[Any]], Sequence[Any]]) -> A:
    """The result of `query`, where `execute` gives the rows of a statement."""
    try:
        statement = next(query)
        while True:
            statement = query.send(execute(*statement))
    except StopIteration as end:
        result: A = end.value
        return result


def add_run(flow: str, id: str, seed: str, outline: StoredOutline, text: str) -> Query[str]:
    find = "SELECT input FROM runs WHERE flow = ? AND id = ?", (flow, id)
    if rows := (yield find):  # Even an insert that does nothing needs room on the disk.
        return str(rows[0][0])
    yield from _add_outline(outline)
    yield (
        f"INSERT INTO runs (flow, {_RUN.removeprefix('number, ')}) "
        "VALUES (?, ?, ?, ?, ?, ?, 'running', '', ?, '') ON CONFLICT DO NOTHING",
        (flow, id, seed, FORMAT, outline.digest, time.time(), text),
    )
    rows = yield find
    return str(rows[0][0]) if rows else text


def find_run(flow: str, id: str) -> Query[RunRow | None]:
    rows = yield f"SELECT {_RUN} FROM runs WHERE flow = ? AND id = ?", (flow, id)
    return RunRow(*rows[0]) if rows else None


def all_runs(flow: str, unsettled: bool) -> Query[list[tuple[RunRow, bool]]]:
    is_due = "EXISTS (SELECT 1 FROM waits WHERE run = runs.number AND closed = 0 AND deadline <= ?)"
    only = "AND result = ''" if unsettled else ""
    query = f"SELECT {_BARE_RUN}, {is_due} FROM runs WHERE flow = ? {only} ORDER BY 1"
    rows = yield query, (time.time(), flow)
    return [(RunRow(*row[:-1]), bool(row[-1])) for row in rows]


def outline(digest: str) -> Query[str]:
    rows = yield "SELECT steps FROM outlines WHERE digest = ?", (digest,)
    return str(rows[0][0])


def history(run: int) -> Query[History | None]:
    found = yield f"SELECT {_RUN} FROM runs WHERE number = ?", (run,)
    if not found:
        return None
    entries = yield f"SELECT {_ENTRY} FROM entries WHERE run = ?", (run,)
    waits = yield f"SELECT address, {_WAIT} FROM waits WHERE run = ?", (run,)
    answers, last = yield from answers_after(run, 0)
    by_key = {(entry[0], entry[1]): Entry(*entry) for entry in entries}
    return History(RunRow(*found[0]), by_key, list(map(_wait_row, waits)), answers, last)


def commit(run: int, changes: Changes) -> Query[None]:
    if changes.goes_beyond_entries:
        yield from _lock_row(run)
    if changes.is_migration:
        yield "DELETE FROM entries WHERE run = ?", (run,)
    entries = list(changes.entries.values())
    for first in range(0, len(entries), ROWS_AT_ONCE):
        some = entries[first : first + ROWS_AT_ONCE]
        yield _adding_entries(len(some)), [cell for entry in some for cell in (run, *entry)]
    for address, wait in changes.waits.values():
        row = run, address, wait.id, " ".join(map(str, wait.place)), *wait[2:]
        yield (
            f"INSERT INTO waits (run, address, {', '.join(StoredWait._fields)}, closed) "
            f"VALUES ({'?, ' * len(row)}0) ON CONFLICT (run, id) DO UPDATE SET "
            "address = excluded.address, request = excluded.request, deadline = excluded.deadline",
            row,
        )
    for wait_id in changes.closed:
        yield "UPDATE waits SET closed = 1 WHERE run = ? AND id = ?", (run, wait_id)
    if changes.outline:
        yield from _add_outline(changes.outline)
        update = "UPDATE runs SET format = ?, outline = ? WHERE number = ?"
        yield update, (FORMAT, changes.outline.digest, run)
    if changes.state:
        update = "UPDATE runs SET state = ?, error = ?, result = ? WHERE number = ?"
        yield update, (changes.state, changes.error, changes.result, run)
    if changes.state == "finished":
        yield "UPDATE waits SET closed = 1 WHERE run = ? AND closed = 0", (run,)


def set_waiting(flow: str, run: int, on: set[str]) -> Query[tuple[OpenWait, ...] | None]:
    yield from _lock_row(run)
    waits = yield from open_waits(flow, run)
    if not on <= {wait.id for wait in waits}:
        return None
    yield "UPDATE runs SET state = 'waiting', error = '' WHERE number = ?", (run,)
    return waits


def delete_run(run: int) -> Query[None]:
    yield "DELETE FROM runs WHERE number = ?", (run,)
    for table in "entries", "waits", "answers":
        yield f"DELETE FROM {table} WHERE run = ?", (run,)


def find_wait(run: int, wait: str) -> Query[WaitRow | None]:
    rows = yield f"SELECT address, {_WAIT} FROM waits WHERE run = ? AND id = ?", (run, wait)
    return _wait_row(rows[0]) if rows else None


def open_waits(flow: str, run: int | None) -> Query[tuple[OpenWait, ...]]:
    whose, which = ("flow", flow) if run is None else ("run", run)
    rows = yield (
        f"SELECT runs.id, {_WAIT} FROM waits JOIN runs ON number = run "
        f"WHERE {_OPEN} AND {whose} = ? ORDER BY waits.rowid",
        (time.time(), which),
    )
    return tuple(_wait_row(row).wait.opened(row[0]) for row in rows)


def add_answers(run: int, texts: Mapping[str, str]) -> Query[dict[str, str | None]]:
    yield from _lock_row(run)
    now, new = time.time(), dict(texts)
    refused: dict[str, str | None] = {}
    for wait, text in texts.items():
        if not (
            yield f"SELECT 1 FROM waits WHERE run = ? AND id = ? AND {_OPEN}", (run, wait, now)
        ):
            rows = yield "SELECT value FROM answers WHERE run = ? AND wait = ?", (run, wait)
            del new[wait]
            if (standing := rows[0][0] if rows else None) != text:
                refused[wait] = standing
    if new and not refused:
        for wait, text in new.items():
            yield "UPDATE waits SET closed = 1 WHERE run = ? AND id = ?", (run, wait)
            yield "INSERT INTO answers (run, wait, value) VALUES (?, ?, ?)", (run, wait, text)
        wake = "UPDATE runs SET state = 'running', error = '' WHERE number = ? AND state <> ?"
        yield wake, (run, "unstored")
    return refused


def answers_after(
    run: int, number: int, behind_writers: bool = False
) -> Query[tuple[dict[str, str], int]]:
    if behind_writers:
        yield from _lock_row(run)
    query = "SELECT number, wait, value FROM answers WHERE run = ? AND number > ? ORDER BY 1"
    rows = yield query, (run, number)
    return {wait: value for _, wait, value in rows}, rows[-1][0] if rows else number


@cache
def _adding_entries(count: int) -> str:
    return (
        f"INSERT INTO entries (run, {_ENTRY}) VALUES {', '.join(['(?, ?, ?, ?, ?, ?)'] * count)} "
        "ON CONFLICT (run, kind, address) DO UPDATE SET request = excluded.request, "
        "outcome = excluded.outcome WHERE entries.kind <> 'result'"
    )


def _lock_row(run: int) -> Query[None]:
    """Wait for the other transactions on this run, where the database lets writers overlap."""
    yield "UPDATE runs SET format = format WHERE number = ?", (run,)


def _add_outline(outline: StoredOutline) -> Query[None]:
    if not (yield "SELECT 1 FROM outlines WHERE digest = ?", (outline.digest,)):
        yield "INSERT INTO outlines (digest, steps) VALUES (?, ?) ON CONFLICT DO NOTHING", outline


def _wait_row(row: Any) -> WaitRow:
    return WaitRow(row[0], StoredWait(row[1], tuple(map(int, row[2].split())), *row[3:]))
