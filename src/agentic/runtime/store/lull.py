"""Waiting until the other branches of a run have got as far as they can."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from agentic.runtime.address import Indices

A = TypeVar("A")

# Passes of the event loop that a branch may take between two effects, to start or join others.
_QUIET_PASSES = 16


class Lull:
    """Lets a call with no answer of its own go last, so that timing doesn't decide what it gets.

    By then the other branches have claimed their own answers, or have failed and cancelled it.
    """

    def __init__(self) -> None:
        self._busy = self._quiet = 0
        self._watching = False
        self._waiting: dict[asyncio.Event, Indices] = {}

    def stir(self) -> None:
        """Note that a branch is still moving."""
        self._quiet = 0
        if self._waiting and not self._busy and not self._watching:
            self._watch()

    async def during(self, work: Awaitable[A]) -> A:
        """Await `work`, which puts a lull off."""
        self._busy += 1
        try:
            return await work
        finally:
            self._busy -= 1
            self.stir()

    async def wait(self, indices: Indices, patience: float) -> None:
        """Wait for a lull. `patience` bounds that, as a busy branch may be waiting for this one."""
        released = asyncio.Event()
        timer = asyncio.get_running_loop().call_later(patience, released.set)
        self._waiting[released] = indices
        self.stir()
        try:
            await released.wait()
        finally:
            timer.cancel()
            del self._waiting[released]

    def _watch(self) -> None:
        self._quiet += 1
        idle = bool(self._waiting) and not self._busy
        self._watching = idle and self._quiet < _QUIET_PASSES
        if self._watching:
            asyncio.get_running_loop().call_soon(self._watch)
        elif idle:
            for released in sorted(self._waiting, key=self._waiting.__getitem__):
                released.set()
