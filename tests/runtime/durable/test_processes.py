"""A file of runs, under what only a real process can do to it: forks, limits and a full disk."""

import subprocess
import sys
from textwrap import dedent

import pytest

from agentic import act
from agentic.errors import ResultNotStored
from tests.runtime.durable.kit import approve

OPENING = """
import asyncio, os, resource, signal, sys
from agentic import Runtime, act
from agentic.durable import Durable

async def pay(cents: int) -> int:
    return await paying(cents)

runs = Durable(act(pay), takes=int, runtime=Runtime(), path="runs.db")
"""


@pytest.fixture
def program(tmp_path):
    def printed(text):
        command = [sys.executable, "-W", "ignore", "-c", OPENING + dedent(text)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert not done.stderr
        return done.stdout.split()

    return printed


@pytest.fixture
def unpaying(on_file):
    async def pay(cents: int) -> int:
        raise AssertionError("it has been paid")

    return on_file(act(pay))


async def test_a_child_keeps_its_commits_when_the_parent_that_used_the_file_exits(
    program, unpaying
):
    program("""
        async def paying(cents):
            return cents

        asyncio.run(runs.start("parent", 1))
        (ready, tell), (gone, held) = os.pipe(), os.pipe()
        if os.fork():
            os.read(ready, 1)
            sys.exit()
        os.close(held)
        asyncio.run(runs.runs())
        os.write(tell, b"!")
        os.read(gone, 1)
        asyncio.run(runs.start("child", 2))
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    assert (await unpaying.result("parent"), await unpaying.result("child")) == (1, 2)


def test_a_child_neither_holds_nor_frees_the_lock_of_its_parents_run(program):
    assert program("""
        from concurrent.futures import ThreadPoolExecutor

        async def paying(cents):
            if not (child := os.fork()):
                look = ThreadPoolExecutor().submit(asyncio.run, runs.runs())
                print(look.result()[0].state, flush=True)
                os._exit(0)
            os.waitpid(child, 0)
            if cents:
                await paying(0)
            return cents

        print(asyncio.run(runs.start("r", 1)).value)
    """) == ["running", "running", "1"]


def test_runs_at_once_take_no_descriptor_each(program):
    assert program("""
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        everyone = asyncio.Barrier(2000)

        async def paying(cents):
            await everyone.wait()
            return 1

        async def main():
            outcomes = await asyncio.gather(*(runs.start(str(n), n) for n in range(2000)))
            print(sum(outcome.value for outcome in outcomes))

        asyncio.run(main())
    """) == ["2000"]


async def test_no_process_repeats_a_payment_that_filled_the_disk(program, unpaying):
    assert (
        program("""
        async def paying(cents):
            print("paid")
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1))
            return cents

        for _ in range(3):
            try:
                asyncio.run(runs.start("r", 5))
            except Exception as error:
                print(type(error).__name__, flush=True)
        os._exit(0)
    """)
        == ["paid"] + ["ResultNotStored"] * 3
    )
    assert [run.state for run in await unpaying.runs()] == ["unstored"]
    with pytest.raises(ResultNotStored):
        await unpaying.resume("r")
    assert (await unpaying.supply_result("r", 5)).value == 5


async def test_a_forgotten_runs_secrets_are_in_no_file(on_file, tmp_path):
    def fetch(secret: str) -> str:
        return secret * 2000

    runs, other = on_file(act(fetch) >> approve, str), on_file(approve)
    await runs.start("kept", "public")
    await runs.start("gone", "hunter2")
    await other.runs()
    await runs.forget("gone")
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"public" in stored and b"hunter2" not in stored
