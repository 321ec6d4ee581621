"""The least that some of the work can cost on the libraries that agentic stands on."""

import asyncio
import sqlite3
from itertools import count
from queue import SimpleQueue
from threading import Thread

import work
from work import BOOK, Book, Job, Once, checked


def claude(job: Job) -> Once:
    """aiohttp and pydantic, with no timeout, retry, budget or check of the reply."""
    import aiohttp
    from pydantic_core import from_json, to_json

    session = job.cleanup.push_async_exit(aiohttp.ClientSession())
    headers = {"content-type": "application/json", "authorization": f"Bearer {work.KEY}"}
    request = {
        "model": work.CLAUDE,
        "messages": [{"role": "user", "content": work.PROMPT}],
        "output_config": {"format": {"type": "json_schema", "schema": Book.model_json_schema()}},
    }

    async def call():
        url = f"{job.url}/v1/messages"
        async with session.post(url, data=to_json(request), headers=headers) as reply:
            return Book.model_validate_json(from_json(await reply.read())["content"][0]["text"])

    return checked(call, BOOK)


def durable(job: Job) -> Once:
    """One synced insert for a run's start and one for each step, on a thread."""
    db = sqlite3.connect(job.database(), isolation_level=None, check_same_thread=False)
    db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE steps (run, result)")
    rows, runs, loop = SimpleQueue(), count(), asyncio.get_running_loop()

    def write():
        while True:
            row, written = rows.get()
            db.execute("INSERT INTO steps VALUES (?, ?)", row)
            loop.call_soon_threadsafe(written.set_result, None)

    async def call():
        run, value = next(runs), 0
        for step in range(job.size + 1):
            value = await work.add_one_async(value) if step else value
            rows.put(((run, value), written := loop.create_future()))
            await written
        return value

    Thread(target=write, daemon=True).start()
    return checked(call, job.size)
