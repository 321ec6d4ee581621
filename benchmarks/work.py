"""The types and functions that every contender works with."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

CLAUDE, GPT, KEY = "claude-haiku-5-5", "gpt-6.2-sol", "not-a-key"
PROMPT, QUESTION = "Recommend a book", "Is it a novel?"

Once = Callable[[], Awaitable[None]]
"""Does a job once, and raises if the result is wrong."""


@dataclass(frozen=True)
class Job:
    size: int
    """Steps, items or turns."""
    url: str
    on_aiohttp: bool
    cleanup: AsyncExitStack

    def database(self) -> str:
        """A new file, on the checkout's disk because a temporary folder may be in memory."""
        folder = self.cleanup.enter_context(TemporaryDirectory(dir=Path(__file__).parent))
        return f"{folder}/runs.db"


class Book(BaseModel):
    """A book to read next."""

    title: str
    shelf: str
    reason: str


BOOK = Book(title="Moby-Dick", shelf="fiction", reason="It has a very large whale in it.")


def add_one(n: int) -> int:
    return n + 1


async def add_one_async(n: int) -> int:
    return n + 1


async def add_one_later(n: int) -> int:
    await asyncio.sleep(0)
    return n + 1


async def read_page(page: int) -> str:
    """Read a page of the catalogue."""
    return f"{page:>8}" * 125


def checked(call: Callable[[], Awaitable[Any]], expected: object, pick: Any = None) -> Once:
    async def once() -> None:
        result = await call()
        if (pick(result) if pick else result) != expected:
            raise AssertionError(f"expected {expected!r:.200}, but got {result!r:.200}")

    return once
