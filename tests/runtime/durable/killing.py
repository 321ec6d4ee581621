"""Kills runs of the support inbox at seeded random points, resumes them, and prints what happened.

Each run is a fork of this process. It sends itself SIGKILL at its Nth function call on any thread,
so the points fall inside the interpreter, the journal and SQLite's transactions alike.
"""

import asyncio
import json
import os
import signal
import sqlite3
import sys
import tempfile
import threading
import traceback
from contextlib import closing
from itertools import count
from pathlib import Path
from random import Random

from agentic import Runtime
from agentic.durable import Durable
from agentic.runtime.live import Live
from agentic.testing import invented
from examples.support_inbox import SAMPLE, Email, inbox

EMAILS = [Email(**email) for email in json.loads(SAMPLE.read_text())] * 2


class Forgetful:
    """A model whose answer depends on the request alone."""

    async def turn(self, conversation):
        await asyncio.sleep(Random().random() / 500)
        return await invented().turn(conversation)

    async def answer(self, request):
        await asyncio.sleep(Random().random() / 500)
        return await invented().answer(request)


def log_real_steps(log, layout):
    def logged(method):
        def step(*arguments):
            os.write(log, f"{layout.address(arguments[-1])}\n".encode())
            return method(*arguments)

        return step

    Live.turn, Live.answer, Live.act = map(logged, (Live.turn, Live.answer, Live.act))


def run(folder, name, kill_at):
    calls = count()

    def tick(*_):
        if next(calls) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    runtime = Runtime(system_one=Forgetful(), system_two=Forgetful())
    runs = Durable(inbox, takes=list[Email], runtime=runtime, path=folder / "runs.db")
    log_real_steps(os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), runs._layout)
    if name == "before":
        threading.setprofile(tick)
        sys.setprofile(tick)
    result = asyncio.run(runs.start("day", EMAILS))
    sys.setprofile(None)
    (folder / "result").write_text(json.dumps([repr(result), next(calls)]))


def was_killed(*arguments):
    if not (child := os.fork()):
        try:
            run(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def committed(folder):
    """Read from a copy, so that the resumed run finds the files just as the crash left them."""
    for file in folder.glob("runs.db*"):
        if file.is_file():
            file.with_name(f"copy-{file.name}").write_bytes(file.read_bytes())
    with closing(sqlite3.connect(folder / "copy-runs.db")) as db:
        if not db.execute("SELECT * FROM sqlite_master").fetchall():
            return []
        return [key for (key,) in db.execute("SELECT address FROM entries WHERE kind = 'result'")]


def trial(kill_at):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report = {"killed": was_killed(folder, "before", kill_at), "committed": committed(folder)}
        if report["killed"]:
            was_killed(folder, "after", None)
        for log in filter(Path.exists, (folder / "before", folder / "after")):
            report[log.name] = log.read_text().split()
        report["result"], report["calls"] = json.loads((folder / "result").read_text())
        return report


def main(kills):
    Runtime(system_one=Forgetful(), system_two=Forgetful()).run_sync(inbox, EMAILS)  # To be warm.
    calm, random = trial(None), Random(8)
    print(json.dumps(calm), flush=True)
    while kills:
        if (report := trial(random.randrange(calm["calls"])))["killed"]:
            print(json.dumps(report), flush=True)
            kills -= 1


if __name__ == "__main__":
    main(int(sys.argv[1]))
