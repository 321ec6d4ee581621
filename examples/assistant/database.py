"""The shop's orders and chats, in SQLite."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from threading import Lock
from typing import Any

TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS orders (customer, number, item, status, PRIMARY KEY (customer, number));
CREATE TABLE IF NOT EXISTS chats (
    id PRIMARY KEY, customer, desk DEFAULT 'orders',
    history,             -- What the models are sent. It never leaves the server.
    shown DEFAULT '[]',  -- What the customer sees, which compaction doesn't shorten.
    pending              -- The message that is being answered, if any.
);
"""


class Database:
    """One connection, on which threads take turns. Each statement commits."""

    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self.connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.connection.executescript(TABLES)
        self.lock = Lock()

    async def first(self, statement: str, *values: object) -> Any:
        """Run a statement, and give its first row or `None`."""

        def run() -> Any:
            with self.lock:
                return next(iter(self.connection.execute(statement, values).fetchall()), None)

        return await asyncio.to_thread(run)

    def close(self) -> None:
        with self.lock:
            self.connection.close()


def add_orders(folder: Path, orders: list[tuple[int, int, str, str]]) -> None:
    """Each is its customer, number, item and status."""
    with closing(Database(folder / "shop.db")) as database:
        database.connection.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, ?)", orders)
