"""The types and functions that every contender works with."""

import asyncio
import os
import sys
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

    def folder(self) -> Path:
        """A new one, on the checkout's disk because a temporary folder may be in memory."""
        return Path(self.cleanup.enter_context(TemporaryDirectory(dir=Path(__file__).parent)))

    def database(self) -> str:
        return str(self.folder() / "runs.db")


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


def hundredth_turn(say: Callable[[Any, str], Awaitable[tuple[str, Any]]], history: Any) -> Once:
    """`say` takes a history and a message, and gives the answer and the longer history."""
    turns = 1

    async def call() -> str:
        nonlocal history, turns
        while turns < 100:  # Only in the first call, which isn't timed.
            _, history = await say(history, f"{turns}. {PROMPT * 10}")
            turns += 1
        return (await say(history, PROMPT * 10))[0]

    return checked(call, BOOK.model_dump_json())


def requests(count: int) -> tuple[list[str], list[str]]:
    """Distinct short messages, and the topic of each."""
    wording = {
        "delivery": "My parcel number {} has not arrived yet, where is it now?",
        "refund": "Please give me my money back for order {}.",
        "login": "I have tried {} times and I still can't sign in, as I forgot my password.",
    }
    topics = [list(wording)[n % 3] for n in range(count)]
    return [wording[topic].format(n) for n, topic in enumerate(topics)], topics


def recorded_batch(job: Job, source: Path) -> Once:
    """`agentic run` from `source`, recording a draft for each line. Starting Python counts."""
    folder = job.folder()
    (folder / "flows.py").write_text("from agentic import draft\nflow = draft(str, 'Sum it up')\n")
    (folder / "in.jsonl").write_text("".join(f'"line {n}"\n' for n in range(job.size)))
    options = "flows.py:flow --input in.jsonl --model invented --store calls --store-mode record"
    command = sys.executable, "-c", "from agentic.cli import main; main()", "run", *options.split()

    async def call() -> int:
        (folder / "calls").unlink(missing_ok=True)
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(source)},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        output, _ = await process.communicate()
        return -1 if process.returncode else output.count(b"\n")

    return checked(call, job.size)
