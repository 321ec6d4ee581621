"""The tables of a file of runs, and how those of format 1 become them."""

from pathlib import Path
from sqlite3 import Connection

from agentic.durable.journal.rows import FORMAT
from agentic.errors import DurableError

_APPLICATION_ID = int.from_bytes(b"agnt")

_OUTLINES = "CREATE TABLE outlines (digest TEXT PRIMARY KEY, steps TEXT NOT NULL)"

# A file holds one flow, so `id` alone is unique. The queries order waits by `rowid`.
_TABLES = (
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, flow TEXT NOT NULL, id TEXT NOT NULL UNIQUE,
        seed TEXT NOT NULL, format INTEGER NOT NULL, outline TEXT NOT NULL, started REAL NOT NULL,
        state TEXT NOT NULL, error TEXT NOT NULL, input TEXT NOT NULL, result TEXT NOT NULL)""",
    _OUTLINES,
    """CREATE TABLE entries (
        run INTEGER NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL, step TEXT NOT NULL,
        request TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (run, kind, address)) WITHOUT ROWID""",
    """CREATE TABLE waits (
        run INTEGER NOT NULL, address TEXT NOT NULL, id TEXT NOT NULL, place TEXT NOT NULL,
        identity TEXT NOT NULL, request TEXT NOT NULL, step TEXT NOT NULL, question TEXT NOT NULL,
        input TEXT NOT NULL, expects TEXT NOT NULL, deadline REAL, closed INTEGER NOT NULL,
        UNIQUE (run, id))""",
    "CREATE INDEX open_waits ON waits (run) WHERE closed = 0",
    """CREATE TABLE answers (
        number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, wait TEXT NOT NULL,
        value TEXT NOT NULL, UNIQUE (run, wait))""",
    "CREATE INDEX later_answers ON answers (run, number)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)

# None of these reads a row. Each run's own rows change at its first resume.
_FROM_FORMAT_1 = (
    "ALTER TABLE runs RENAME COLUMN first_step TO outline",
    "ALTER TABLE runs ADD COLUMN flow TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE runs ADD COLUMN format INTEGER NOT NULL DEFAULT 1",
    "ALTER TABLE runs ADD COLUMN result TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE waits RENAME COLUMN indices TO address",
    _OUTLINES,
)


def format_of(connection: Connection, path: Path) -> int:
    """The file's format, or 0 if it is empty. A file that we can't use is refused."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return 0
    if application != _APPLICATION_ID:
        raise DurableError(f"{path} is another program's database: give runs a file of their own")
    if version not in (1, FORMAT):
        raise DurableError(
            f"{path} has format {version}, but this release reads up to {FORMAT}: upgrade agentic"
        )
    return int(version)


def bring_up_to_date(connection: Connection, found: int) -> None:
    """Give a file of the format `found` today's tables, inside the caller's transaction."""
    if found != FORMAT:
        for statement in _FROM_FORMAT_1 if found else _TABLES:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {FORMAT}")
