"""A job as a process: `python program.py Anthropic URL [POINT]`. It prints its rows as JSON.

It kills itself at that many-th line of the code that submits, collects and keeps batches.
"""

import asyncio
import json
import os
import signal
import sys
import threading
from dataclasses import dataclass
from itertools import count

from agentic import Runtime, act, draft, each, providers, tool
from agentic.providers.batches import lifecycle, state

ROWS = 4
WATCHED = {lifecycle.__file__, state.__file__}


@dataclass
class Book:
    title: str


async def find(book):
    return f"{book.title} is on the shelf"


async def main(kind, url):
    model = getattr(providers, kind)(base_url=url, api_key="any", batch=True, backoff=0.002)
    search = draft(Book, "b", tools=[tool("find", "Find a book", Book, act(find))])
    async with Runtime(system_two=model) as runtime:
        books = await runtime.run(each(draft(Book, "a")), range(ROWS))
        async with runtime.map(search, books) as rows:
            print(json.dumps([row.result.value.title async for row in rows]), flush=True)


def trace(frame, event, _):
    if frame.f_code.co_filename not in WATCHED:
        return None
    if event == "line" and next(lines) == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
    return trace


if __name__ == "__main__":
    lifecycle.SETTLING_SECONDS, lines = 0.2, count()
    if sys.argv[3:]:
        threading.settrace(trace)
        sys.settrace(trace)
    asyncio.run(main(*sys.argv[1:3]))
    print(next(lines), file=sys.stderr)
