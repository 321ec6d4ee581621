"""Running a query on a psycopg connection, whatever its owner has set on it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg import AsyncConnection, AsyncCursor, Connection, Cursor
from psycopg.rows import tuple_row

from agentic.durable.journal.queries import Query, run_query
from agentic.durable.postgres.schema import SCHEMA

A = TypeVar("A")

SILENCE_SECONDS = 30
"""The server ends a transaction whose client has said nothing for this long, and so its locks."""

# Every setting is local to its transaction, so none stays on a pool's or PgBouncer's connection.
_SETTINGS = (
    f"SET LOCAL search_path = {SCHEMA}, pg_temp; SET LOCAL extra_float_digits = 3; "
    f"SET LOCAL idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s'"
)
BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_SETTINGS}"
BEGIN_WRITE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; "
    "SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') = 'off'"
)

# Postgres has no text with a NUL or a lone surrogate. Each becomes U+0001 and four hex digits.
_UNSTORABLE = re.compile(r"[\x00\x01\ud800-\udfff]")
_ESCAPED = re.compile(r"\x01([0-9a-f]{4})")


def transaction(begin: str, query: Query[A]) -> Query[A]:
    """`query` between `begin` and a commit."""
    yield begin, ()
    result = yield from query
    yield "COMMIT", ()
    return result


def run_on(connection: Connection[Any], query: Query[A]) -> A:
    """The result of `query`, which begins and commits its own transaction."""
    was_autocommit = connection.autocommit
    connection.set_autocommit(True)
    try:
        with Cursor(connection, row_factory=tuple_row) as cursor:

            def execute(sql: str, values: Sequence[object]) -> Sequence[object]:
                cursor.execute(*_for_psycopg(sql, values))
                while cursor.nextset():
                    pass
                return _unescaped(cursor.fetchall()) if cursor.description else []

            return run_query(query, execute)
    finally:
        with suppress(psycopg.Error):  # It is broken.
            connection.rollback()
            connection.set_autocommit(was_autocommit)


async def run_on_async(connection: AsyncConnection[Any], query: Query[A]) -> A:
    """`run_on`, for an async connection."""
    was_autocommit = connection.autocommit
    await connection.set_autocommit(True)
    try:
        async with AsyncCursor(connection, row_factory=tuple_row) as cursor:
            statement = next(query)
            while True:
                await cursor.execute(*_for_psycopg(*statement))
                while cursor.nextset():
                    pass
                rows = await cursor.fetchall() if cursor.description else []
                statement = query.send(_unescaped(rows))
    except StopIteration as end:
        result: A = end.value
        return result
    finally:
        with suppress(psycopg.Error):
            await connection.rollback()
            await connection.set_autocommit(was_autocommit)


def _for_psycopg(sql: str, values: Sequence[object]) -> tuple[bytes, list[object] | None]:
    if not values:
        return sql.encode(), None
    return _with_placeholders(sql), [_escaped(v) if isinstance(v, str) else v for v in values]


@lru_cache(256)
def _with_placeholders(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()


def _escaped(text: str) -> str:
    if text.isascii() and "\x00" not in text and "\x01" not in text:
        return text
    return _UNSTORABLE.sub(lambda found: f"\x01{ord(found[0]):04x}", text)


def _unescaped(rows: list[tuple[Any, ...]]) -> list[tuple[object, ...]]:
    def restored(cell: object) -> object:
        if isinstance(cell, str) and "\x01" in cell:
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), cell)
        return cell

    return [tuple(map(restored, row)) for row in rows]
