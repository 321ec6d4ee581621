"""Real processes: killed, run again, and run side by side."""

import json
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from tests.runtime.providers.batches.common import echo
from tests.runtime.providers.server import Call, Fault, Say

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")

PROGRAM = Path(__file__).with_name("program.py")
REQUESTS = 4 * 3 + 1  # Each row has a draft and two turns, and one request fails once.
LINES, STEPS = 600, 30  # Fewer than a whole job has.


@pytest.fixture
def start(server):
    numbers, started = count(), []

    def reply(request):
        """No two are alike, so whatever is paid for twice also changes each request after it."""
        if (number := next(numbers)) == 5:
            return Fault("overloaded")
        title = f"{echo(request).output['title']}{number}"
        calls = request.body.get("tools") and not request.results
        return Call("find", {"title": title}) if calls else Say({"title": title})

    def start(kind, *point):
        command = [sys.executable, "-P", PROGRAM, kind, server.url, *map(str, point)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    server.reply = reply
    yield start
    for process in started:
        process.kill()
        process.communicate()


def rows_from(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    rows = json.loads(output)
    assert [row[:2] for row in rows] == ["0a", "1a", "2a", "3a"]
    return rows


def kept_in(folder, table="requests"):
    (file,) = folder.glob("*.db")
    with closing(sqlite3.connect(file)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 1)) for n in range(50)]
)
def test_a_job_that_is_killed_pays_for_nothing_twice(server, start, folder, seed):
    chance, kind = random.Random(seed), ["Anthropic", "OpenAI"][seed % 2]
    if seed % 3:
        doomed = start(kind, chance.randrange(LINES))
    else:  # While the server has one of its requests, which then takes effect all the same.
        steps, fatal = count(), chance.randrange(STEPS)
        doomed = start(kind)
        server.on_step = lambda *_: next(steps) == fatal and doomed.kill()
    assert doomed.wait(120) == -9
    rows_from(start(kind))
    assert (sum(server.sizes), kept_in(folder)) == (REQUESTS, 0)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Anthropic", "OpenAI"])
def test_a_job_that_is_killed_at_each_submission_gets_to_its_end(server, start, kind):
    server.on_step = lambda step, is_done: step == "create" and is_done and process.kill()
    while (process := start(kind)).wait(120):
        assert len(server.batches) <= 4
    rows_from(process)
    assert server.sizes == [4, 4, 4, 1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["Anthropic", "OpenAI"])
def test_two_processes_on_one_job_share_its_batches(server, start, folder, kind):
    def hold_each_jobs_first_batch(step, is_done):
        if step == "create" and is_done and len(server.batches) <= 2:
            server.held = True

    server.on_step, both = hold_each_jobs_first_batch, [start(kind), start(kind)]
    for batches in 1, 2:  # A job that starts after the other process has ended is asked afresh.
        while len(server.batches) < batches or kept_in(folder, "uses") < 2 * 4 * batches:
            assert [process.poll() for process in both] == [None, None]
            time.sleep(0.01)
        server.held = False
    assert rows_from(both[0]) == rows_from(both[1])
    assert sum(server.sizes) == REQUESTS


@pytest.mark.slow
def test_a_program_that_has_finished_is_asked_afresh(server, start):
    assert rows_from(start("Anthropic")) != rows_from(start("Anthropic"))
