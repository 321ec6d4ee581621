"""What the tests of durable runs share."""

import asyncio
import time
from dataclasses import dataclass

import pytest

from agentic import act, identity, wait_for
from agentic.errors import DurableError

on_journals = pytest.mark.parametrize(
    "backend", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)
"""For tests of the back ends that `Durable` drives itself."""

approve = wait_for(bool, "Approve?")
pause = identity(object).alongside(approve).map(lambda pair: pair[0])
"""Waits for a person, and hands on its input."""


@dataclass
class Receipt:
    amount: int


class OutOfStock(Exception):
    def __init__(self, item, *, left):
        super().__init__(f"only {left} of {item}")
        self.item, self.left = item, left


class Bank:
    def __init__(self):
        self.paid = []
        self.pay = act(self._pay)

    async def _pay(self, amount: int) -> Receipt:
        self.paid.append(amount)
        return Receipt(amount)


async def approve_all(runs, id, reply=True):
    outcome = None
    for wait in await runs.waits(id):
        outcome = await runs.answer(id, wait.id, reply)
    return outcome


async def eventually(look):
    """The first thing that `look` gives which is true."""
    async with asyncio.timeout(120):
        while not (seen := await look()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return seen


def break_writes(runs, fails):
    """Have each write ask `fails()`, and fail "before" or "after" its commit if it says so."""
    storage = runs._storage
    write = storage.write

    async def unreliable(query, **options):
        when = fails()
        outcome = None if when == "before" else await write(query, **options)
        if when:
            raise DurableError("the database is away")
        return outcome

    storage.write = unreliable


class Process:
    """A database that fails now and then, until the process may die at one of its writes."""

    def __init__(self, runs, random, *, is_mortal):
        self.runs, self.is_dead = runs, False
        self._random, self._is_mortal, self._outage = random, is_mortal, 0
        break_writes(runs, self._fails)
        runs._storage.set_flag = lambda *_: None  # The dead leave no word.

    def _fails(self):
        if self.is_dead or self._outage:
            self._outage -= not self.is_dead
            return "before"
        if self._random.random() > 0.08:
            return None
        self.is_dead = self._is_mortal and self._random.random() < 0.5
        self._outage = self._random.randrange(4)
        return self._random.choice(["before", "after"])


async def crash(call):
    """Await a call whose act stops it as a dying process would, by raising `CancelledError`."""
    with pytest.raises(asyncio.CancelledError):
        await call


def skip_ahead(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)
