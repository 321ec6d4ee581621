"""A Temporal worker in a process of its own: `python -m ...worker SERVER QUEUE LOG`."""

import asyncio
import os
import sys
from pathlib import Path

from agentic import Key, Runtime, act, each
from agentic.durable import idempotency_key
from agentic.durable.temporal import Temporal

LOG = Key(Path)


async def work(log: Path, item: int) -> int:
    with log.open("a") as file:
        print(os.getpid(), item, idempotency_key(), file=file)
    await asyncio.sleep(0.2)
    return item + 1000


def opened(server, queue, log):
    flow = each(act(work, using=LOG) >> act(work, using=LOG))
    runtime = Runtime().provide(LOG, Path(log))
    return Temporal(flow, takes=list[int], runtime=runtime, server=server, queue=queue, takeover=8)


async def main(*arguments):
    async with opened(*arguments).worker(concurrency=20):
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
