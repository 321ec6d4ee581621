"""What the tests of durable runs share."""

import asyncio
from dataclasses import dataclass

from agentic import act, identity, wait_for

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
