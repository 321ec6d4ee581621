"""What the tests of `agentic run --batch` run."""

import asyncio
from dataclasses import dataclass

from agentic import act, draft

running = most = 0


@dataclass
class Book:
    title: str


async def slow(number: int) -> int:
    global running, most
    most = max(most, running := running + 1)
    await asyncio.sleep(0.002)
    running -= 1
    return number


three = draft(Book, "a") >> draft(Book, "b") >> draft(Book, "c")
with_role = draft(Book, "a", model="fast")
with_act = act(slow) >> draft(Book, "a") >> act(lambda _: most)
