"""Every query on a file of runs. `RunStorage` says what each is for."""

import time
from sqlite3 import Connection
from typing import Any

from agentic.durable.effects import StoredWait
from agentic.durable.journal.storage import History, RunRow
from agentic.durable.outcomes import OpenWait, State
from agentic.durable.steps import Entry
from agentic.runtime.address import Address, Place

_ASKED = ", ".join(f"waits.{field}" for field in StoredWait._fields)
_OPEN = "NOT closed AND (deadline IS NULL OR deadline > :now)"


def add_run(db: Connection, id: str, seed: str, first_step: str, text: str) -> str:
    row = id, seed, first_step, text, time.time()
    db.execute("INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?, ?, ?, ?, 'running', '')", row)
    return str(db.execute("SELECT input FROM runs WHERE id = ?", (id,)).fetchone()[0])


def find_run(db: Connection, id: str) -> RunRow | None:
    row = db.execute("SELECT * FROM runs WHERE id = ?", (id,)).fetchone()
    return RunRow(*row) if row else None


def all_runs(db: Connection) -> list[tuple[RunRow, bool]]:
    rows = db.execute(
        "SELECT number, id, seed, first_step, '', started, state, error, EXISTS (SELECT 1 FROM "
        "waits WHERE run = runs.number AND NOT closed AND deadline <= ?) FROM runs ORDER BY 1",
        (time.time(),),
    )
    return [(RunRow(*row[:-1]), row[-1]) for row in rows]


def set_state(db: Connection, run: int, state: State, error: str = "") -> None:
    db.execute("UPDATE runs SET state = ?, error = ? WHERE number = ?", (state, error, run))
    if state == "finished":
        db.execute("UPDATE waits SET closed = 1 WHERE run = ? AND NOT closed", (run,))


def set_waiting(db: Connection, run: int, on: set[str]) -> tuple[OpenWait, ...] | None:
    waits = open_waits(db, run)
    if not on <= {wait.id for wait in waits}:
        return None
    set_state(db, run, "waiting")
    return waits


def delete_run(db: Connection, run: int) -> None:
    for table in "entries", "waits", "answers":
        db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
    db.execute("DELETE FROM runs WHERE number = ?", (run,))


def history(db: Connection, run: int) -> History | None:
    row = db.execute("SELECT * FROM runs WHERE number = ?", (run,)).fetchone()
    if row is None:
        return None
    entries = db.execute(f"SELECT {', '.join(Entry._fields)} FROM entries WHERE run = ?", (run,))
    by_key = {entry[:2]: Entry(*entry) for entry in entries}
    waits = db.execute(f"SELECT {_ASKED} FROM waits WHERE run = ?", (run,))
    asked = {wait[0]: _asked(wait) for wait in waits}
    return History(RunRow(*row), by_key, asked, *answers_after(db, run, 0))


def add_entry(db: Connection, run: int, entry: Entry) -> None:
    # A step can fail any number of times, but it has one result.
    verb = "REPLACE" if entry.kind == "raised" else "INSERT"
    db.execute(f"{verb} INTO entries VALUES (?, ?, ?, ?, ?, ?)", (run, *entry))


def add_failure(db: Connection, run: int, entry: Entry, at: Address) -> None:
    add_entry(db, run, entry)
    db.execute(
        "UPDATE waits SET closed = 1 WHERE run = ?1 AND NOT closed "
        "AND indices >= ?2 AND indices < ?2 || '~' AND place GLOB ?3 || '*'",
        (run, _indices(at), _place((*at.site.place, 0))),
    )


def add_wait(db: Connection, run: int, asked: StoredWait, at: Address) -> None:
    row = run, _indices(at), asked.id, _place(asked.place), *asked[2:]
    db.execute(f"INSERT INTO waits VALUES ({'?, ' * len(row)}0)", row)


def find_wait(db: Connection, run: int, wait: str) -> StoredWait | None:
    row = db.execute(f"SELECT {_ASKED} FROM waits WHERE run = ? AND id = ?", (run, wait)).fetchone()
    return _asked(row) if row else None


def open_waits(db: Connection, run: int | None) -> tuple[OpenWait, ...]:
    """The waits that can be answered, in the order in which they were asked."""
    rows = db.execute(
        f"SELECT runs.id, {_ASKED} FROM waits JOIN runs ON number = run WHERE {_OPEN} "
        f"{'' if run is None else 'AND run = :run'} ORDER BY waits.rowid",
        {"run": run, "now": time.time()},
    )
    return tuple(_asked(row[1:]).opened(row[0]) for row in rows)


def add_answer(db: Connection, run: int, wait: str, text: str) -> str | None:
    named = {"run": run, "wait": wait, "now": time.time(), "text": text}
    close = f"UPDATE waits SET closed = 1 WHERE run = :run AND id = :wait AND {_OPEN}"
    if db.execute(close, named).rowcount:
        db.execute("INSERT INTO answers VALUES (NULL, :run, :wait, :text)", named)
        set_state(db, run, "running")
    row = db.execute("SELECT value FROM answers WHERE run = ? AND wait = ?", (run, wait)).fetchone()
    return str(row[0]) if row else None


def answers_after(db: Connection, run: int, number: int) -> tuple[dict[str, str], int]:
    """The answers that came after the one numbered `number`, and the number of the last."""
    query = "SELECT number, wait, value FROM answers WHERE run = ? AND number > ? ORDER BY 1"
    rows = db.execute(query, (run, number)).fetchall()
    return {wait: value for _, wait, value in rows}, rows[-1][0] if rows else number


def _asked(row: Any) -> StoredWait:
    return StoredWait(row[0], tuple(map(int, row[1].split())), *row[2:])


# Each part ends in a space, so that the text of what lies inside a guard starts with the guard's.


def _place(place: Place) -> str:
    return "".join(f"{position} " for position in place)


def _indices(at: Address) -> str:
    return "".join(f"{kind}:{index} " for kind, index in at.indices)
