"""Times each feature at one size and at ten times that, to show that cost follows the work.

    uv run benchmarks/scaling.py [PATTERN]

A case sets its work up and returns the call to time. The figures are CPU time, that of child
processes included, and the least of three runs. Each run is set up anew, so no cache is warm.
"""

import asyncio
import gc
import json
import operator
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, make_dataclass
from functools import reduce
from itertools import count
from pathlib import Path

from measure import cpu_seconds
from opentelemetry.sdk.trace import TracerProvider
from server import serving
from work import KEY, Book, add_one, add_one_async, read_page

from agentic import (
    Chat,
    Compact,
    Example,
    Limits,
    Message,
    Right,
    Runtime,
    Store,
    Value,
    act,
    arr,
    converse,
    describe,
    draft,
    each,
    join,
    judge,
    together,
    tool,
    wait_for,
    workflow,
    yes_no,
)
from agentic.durable import Durable
from agentic.evals import evaluate, threshold
from agentic.events import PartialOutput
from agentic.integrations.otel import Tracing
from agentic.providers import Anthropic
from agentic.testing import answers, call_tool, respond, scripted

CASES = []
_files = count()


def case(title, size):
    return lambda prepare: CASES.append((title, size, prepare)) or prepare


def fresh(suffix):
    return Path(f"file{next(_files)}{suffix}")


@dataclass
class Note:
    """A line of a ledger."""

    number: int
    text: str


def notes(kilobytes):
    return [Note(n, f"{n:>8}" * 8) for n in range(kilobytes * 10)]


def large_flow(steps):
    def link(n):
        return together(draft(str, f"Sum up part {n}"), act(add_one_async)).named(f"part {n}")

    return reduce(operator.rshift, map(link, range(steps // 2)))


def echo():
    model = scripted(lambda conversation: respond(str(conversation.input.data)))
    return Runtime(system_two=model), each(draft(str, "Repeat this"))


def command(*arguments, steps=2):
    """The command line, on a module of its own that has a large flow and a small one."""
    module = fresh(".py")
    module.write_text(
        "import functools, operator\nfrom agentic import *\n"
        "async def size(items: list[dict[str, int | str]]) -> int: return len(items)\n"
        "small, asks = act(size), judge(yes_no('Is it?'))\n"
        f"links = [draft(str, f'Sum up part {{n}}') for n in range({steps})]\n"
        "large = functools.reduce(operator.rshift, links)\n"
    )
    words = [word.replace("FLOWS", str(module)) for word in map(str, arguments)]
    line = [sys.executable, "-m", "agentic", *words]
    return lambda: subprocess.run(line, check=True, capture_output=True)


@case("Build a flow of {} steps", 1000)
def build(size):
    return lambda: large_flow(size)


@case("Check a flow of {} steps against `Anthropic`", 1000)
def check(size):
    flow, runtime = large_flow(size), Runtime(system_two=Anthropic(api_key=KEY))
    return lambda: runtime.check(flow)


@case("Describe a flow of {} steps, as a tree and a snapshot", 1000)
def tree(size):
    flow = large_flow(size)
    return lambda: (str(described := describe(flow)), described.snapshot())


@case("Draw a flow of {} steps, in Mermaid and DOT", 1000)
def draw(size):
    flow = large_flow(size)
    return lambda: ((described := describe(flow)).mermaid(), described.dot())


@case("Compile a contract of {} fields", 500)
def contract(size):
    kinds = [str, int | None, list[Note], dict[str, float], tuple[int, str]]
    fields = [(f"field{n}", kind) for n, kind in enumerate(kinds * 2)]
    parts = [(f"part{n}", make_dataclass(f"Part{n}", fields)) for n in range(size // 10)]
    return lambda: draft(make_dataclass("Whole", parts), "Fill it in")


@case("Run `each` over {} items", 100_000)
def items(size):
    return lambda: Runtime().run_sync(each(act(add_one_async) >> arr(add_one)), [0] * size)


@case("Send {} kB of records to Claude", 1000)
def send(size):
    value, runtime = notes(size), Runtime(system_two=Anthropic(api_key=KEY, base_url=URL))
    return lambda: runtime.run_sync(draft(Book, "Recommend a book"), value)


@case("Have {} kB of records written and checked", 1000)
def receive(size):
    runtime = Runtime(system_two=scripted([respond(notes(size))]))
    return lambda: runtime.run_sync(draft(list[Note], "Copy the ledger"), None)


@case("Stream {} kB, 8 bytes at a time, reading each partial value", 30)
def stream(size):
    runtime = Runtime(system_two=scripted([respond(notes(size))]))

    async def read():
        async with runtime.stream(draft(list[Note], "Copy the ledger"), None) as events:
            return sum([bool(e.value) async for e in events if isinstance(e, PartialOutput)])

    return lambda: asyncio.run(read())


@case("Record {} calls", 2000)
def record(size, path=None):
    runtime, flow = echo()
    recording = runtime.replace(store=Store(path or fresh(".jsonl"), "record"))
    return lambda: recording.run_sync(flow, list(range(size)))


@case("Open a recording of {} calls and replay one", 2000)
def replay_one(size, calls=1):
    record(size, path := fresh(".jsonl"))()
    return lambda: Runtime(store=Store(path, "replay")).run_sync(echo()[1], list(range(calls)))


@case("Open it and replay all {}", 2000)
def replay(size):
    return replay_one(size, size)


@case("Trace {} steps with the OpenTelemetry SDK", 1000)
def trace(size):
    runtime = Runtime(observers=[Tracing(tracer_provider=TracerProvider())])
    return lambda: runtime.run_sync(each(act(add_one_async)), [0] * size)


@case("Resume a durable run of {} steps", 1000)
def resume(size):
    flow = each(act(add_one_async)).map(len) >> wait_for(bool, "Go on?")
    runs = Durable(flow, takes=list[int], runtime=Runtime(), path=fresh(".db"))
    asyncio.run(runs.start("run", list(range(size))))
    return lambda: asyncio.run(runs.resume("run"))


@case("Build and run a `@workflow` of {} lines", 1000)
def lines(size):
    def body(value: Value[int]) -> Value[int]:
        return join(*(value >> act(add_one_async) for _ in range(size))).map(sum)

    return lambda: Runtime().run_sync(workflow(body), 0)


@case("Make {} functions into tools, and call each", 100)
def function_tools(size):
    def call():
        tools = [tool(read_page, name=f"read_{n}") for n in range(size)]
        script = [*(call_tool(f"read_{n}", {"page": n}) for n in range(size)), respond("Done")]
        runtime = Runtime(system_two=scripted(script), limits=Limits(turns=size + 1))
        return runtime.run_sync(draft(str, "Read them all", tools=tools), None)

    return call


@case("Load a chat of {} turns, send one more to Claude, and store it", 100)
def long_chat(size):
    turns = [Message(role, f"{n:>8}" * 50) for n in range(size) for role in ("user", "assistant")]
    stored, flow = Chat.from_messages(turns).to_json(), converse(str, "Be brief")
    runtime = Runtime(system_two=Anthropic(api_key=KEY, base_url=URL))
    return lambda: runtime.run_sync(flow, Chat.from_json(stored).say("And?")).chat.to_json()


@case("A tool loop of {} turns that compacts", 300)
def compacting(size):
    compact = Compact(over=10_000, by=arr(lambda chat: "A summary"))
    flow = draft(str, "Read on", tools=[tool(read_page)], compact=compact)
    script = [*(call_tool("read_page", {"page": n}) for n in range(size)), respond("Done")]
    runtime = Runtime(system_two=scripted(script), limits=Limits(turns=size + 1))
    return lambda: runtime.run_sync(flow, None)


@case("`runtime.map` of a draft over {} rows", 10_000)
def mapping(size):
    async def job():
        async with echo()[0].map(draft(str, "Repeat this"), range(size)) as rows:
            assert sum([isinstance(row.result, Right) async for row in rows]) == size

    return lambda: asyncio.run(job())


@case("Evaluate a judge on {} examples, and certify a threshold", 1000)
def certifying(size):
    examples = [Example(n, n % 100 >= 40) for n in range(size)]
    runtime = Runtime(system_one=answers(lambda _, given: given.data % 100 / 100))
    flow = judge(yes_no("Is it?"))
    return lambda: threshold(asyncio.run(evaluate(flow, examples, runtime)), precision=0.95)


@case("`agentic describe --format mermaid`, {} steps", 1000)
def describe_command(size):
    return command("describe", "FLOWS:large", "--format", "mermaid", steps=size)


@case("`agentic check`, {} steps", 1000)
def check_command(size):
    return command("check", "FLOWS:large", "--model", "invented", steps=size)


@case("`agentic run` on {} kB of input", 1000)
def run_command(size):
    (path := fresh(".json")).write_text(json.dumps(list(map(vars, notes(size)))))
    return command("run", "FLOWS:small", "--input", path)


@case("`agentic run` on {} lines, recorded", 1000)
def batch_command(size):
    (path := fresh(".jsonl")).write_text("".join(f'"line {n}"\n' for n in range(size)))
    store = ["--store", fresh(".jsonl"), "--store-mode", "record"]
    return command("run", "FLOWS:large", "--input", path, "--model", "invented", *store)


def table(size):
    rows = "".join(f'{n},"Line {n}, with a comma",{n % 2 == 0}\n' for n in range(size))
    (path := fresh(".csv")).write_text(f"Id,Text,Label\n{rows}")
    return "--input", path, "--column", "Text", "--takes", "str", "--model", "invented"


@case("`agentic run` from a CSV of {} rows to another", 5000)
def table_command(size):
    return command("run", "FLOWS:large", *table(size), "--keep", "Id", "--output", fresh(".csv"))


@case("`agentic eval` on {} rows, with a page", 1000)
def eval_command(size):
    return command("eval", "FLOWS:asks", *table(size), "--label", "Label", "--html", fresh(".html"))


def milliseconds(call):
    gc.collect()
    start = cpu_seconds()
    call()
    return (cpu_seconds() - start) * 1e3


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["NO_PROXY"] = "127.0.0.1"
    print("| Work | n | At n | At 10 n | Growth |\n|---|--:|--:|--:|--:|")
    with serving(turns=1, latency=0) as URL, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for title, size, prepare in CASES:
            if re.search("".join(sys.argv[1:]), title):
                small, large = (
                    min(milliseconds(prepare(n)) for _ in range(3)) for n in (size, size * 10)
                )
                figures = f"{size:,} | {small:,.0f} ms | {large:,.0f} ms | {large / small:.1f}x"
                print(f"| {title.format('n')} | {figures} |", flush=True)
