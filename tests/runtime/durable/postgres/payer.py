"""A process that drives runs: `python -m ...payer URL ID...`. Each payment waits for a line."""

import asyncio
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

from agentic import Runtime, act
from agentic.durable import Durable, idempotency_key
from agentic.errors import DurableError


def three_payments(pay):
    return act(pay).named("first") >> act(pay).named("second") >> act(pay).named("third")


class Payer:
    def __init__(self, process):
        self.process = process

    async def says(self):
        return (await self.process.stdout.readline()).decode().strip()

    def go_on(self, times=1):
        self.process.stdin.write(b"\n" * times)


@asynccontextmanager
async def payer(*arguments):
    command, root = (sys.executable, "-m", __name__, *arguments), Path(__file__).parents[4]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, cwd=root)
    try:
        yield Payer(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.wait()


def pay(cents: int) -> int:
    print(idempotency_key(), flush=True)
    input()
    return cents + 1


async def main(url, *ids):
    runs = Durable(three_payments(pay), takes=int, runtime=Runtime(), postgres=url, name="shop")
    for id in ids:
        try:
            print(await runs.start(id, 0), flush=True)
        except DurableError as error:
            print(type(error).__name__, error, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
