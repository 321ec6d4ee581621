"""One driver for each run: a row in `locks`, which counts while its holder is present.

A process is present while it has the advisory lock of its `holder` number. That takes one
connection for any number of runs, and a process that reconnects finds its rows as it left them.
Each of a driver's commits checks its row's `token`, so one that has been replaced writes nothing.
"""

from enum import Enum, auto
from typing import NamedTuple, TypeVar

from agentic.durable.journal.queries import Query
from agentic.durable.postgres.statements import BEGIN_WRITE
from agentic.errors import DurableError

A = TypeVar("A")

# Those who ask share the lock, so that none is taken for its holder.
_IS_ABSENT = "pg_try_advisory_xact_lock_shared(holder)"


class RunLock(NamedTuple):
    """One taking of a run's lock."""

    run: int
    holder: int
    token: int


class Claim(Enum):
    """How an attempt to take a lock has ended."""

    TAKEN = auto()
    HELD = auto()
    HOLDER_ABSENT = auto()


class LockLost(DurableError):
    """Another driver has taken the run."""


def take(lock: RunLock, *, evict: bool) -> Query[Claim]:
    """Take a lock that is free or this process's own, or if we `evict`, an absent holder's."""
    while True:
        rows = yield f"SELECT holder, {_IS_ABSENT} FROM locks WHERE run = ?", (lock.run,)
        holder, is_absent = rows[0] if rows else (None, None)
        if holder not in (None, lock.holder):
            if not (is_absent and evict):
                return Claim.HOLDER_ABSENT if is_absent else Claim.HELD
            # Free all of its locks. The tokens stay, so it can go on with runs that nobody takes.
            yield "UPDATE locks SET holder = NULL WHERE holder = ?", (holder,)
        if (
            yield (
                "INSERT INTO locks (run, holder, token) VALUES (?, ?, ?) ON CONFLICT (run) "
                "DO UPDATE SET holder = excluded.holder, token = excluded.token "
                "WHERE locks.holder IS NULL OR locks.holder = excluded.holder RETURNING 1",
                lock,
            )
        ):
            return Claim.TAKEN


def release(lock: RunLock) -> Query[None]:
    """Free the lock, unless it has been taken since."""
    yield "DELETE FROM locks WHERE run = ? AND token = ?", (lock.run, lock.token)


def is_held(run: int) -> Query[bool]:
    """Whether a process that is present has the run's lock."""
    rows = yield f"SELECT NOT {_IS_ABSENT} FROM locks WHERE run = ?", (run,)
    return bool(rows and rows[0][0])


def fenced(lock: RunLock, query: Query[A]) -> Query[A]:
    """`query` in a transaction that keeps `lock` from changing hands, and fails if it has."""
    # The numbers are our own, and without parameters this takes one round trip.
    keep = (
        f"UPDATE locks SET holder = {lock.holder} WHERE run = {lock.run} AND token = {lock.token}"
    )
    if not (yield f"{BEGIN_WRITE}; {keep} RETURNING 1", ()):
        raise LockLost("another process took the run over while this one was cut off")
    result = yield from query
    yield "COMMIT", ()
    return result
