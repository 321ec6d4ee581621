"""Loads examples/service.py on 127.0.0.1, and exits non-zero on a wrong answer or a leak.

    python -m benchmarks.service_load [--requests 10000] [--at-once 200] [--seconds 900]

There are three processes: the clients here, the service under uvicorn, and the tests' stand-in
for a provider, which has no model behind it and fails one call in ten.
"""

import argparse
import asyncio
import gc
import json
import logging
import os
import random
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psutil

from tests.runtime.providers.dialects.wording import TALK
from tests.runtime.providers.script import Call, Midway, Request, Say

ROOT = Path(__file__).parents[1]
CUSTOMERS, ORDERS = 50, 10
HANG_UPS = 0.1
WAVES = 5
LATENCY = 0.05
STALL = "Never finish."

# Anything that is kept for each request takes at least one block of Python's heap.
BLOCKS_A_REQUEST = 1
BLOCKS_A_CONNECTION = 150
BLOCKS_OF_NOISE = 2000
MEGABYTES_OF_NOISE = 16


@dataclass
class Probe:
    """The service at rest."""

    tasks: int
    clients: int
    to_provider: int
    databases: int
    blocks: int
    megabytes: float
    cpu_seconds: float
    surprises: list[str]
    """What was logged as an error, other than a provider's failure that the service handled."""


def item(customer: int, number: int) -> str:
    return f"item {number} of customer {customer}"


def reply(request: Request) -> Call | Say | Midway:
    """Use the tool that is asked for, then repeat the message's mark and the tool's result."""
    mark, verb, number = re.findall(r"(#\d+): (\w+) order (\d+)", request.prompt)[0]
    if not request.results:
        return Call(f"{verb}_order", {"number": int(number)})
    answer = Say(f"{mark}: {request.results[0]}")
    return Midway("stall", answer) if STALL in request.prompt else answer


def serve(provider_url: str, folder: str) -> None:
    """Be the service: print its URL, and once its input closes, stop and print a last probe."""
    sys.path.append(str(ROOT / "examples"))
    import uvicorn

    from agentic import Runtime
    from agentic.providers import Anthropic
    from agentic.testing import answers
    from assistant.database import add_orders
    from service import create_app

    customers, numbers = range(1, CUSTOMERS + 1), range(1, ORDERS + 1)
    add_orders(Path(folder), [(c, n, item(c, n), "shipped") for c in customers for n in numbers])
    judge = answers(lambda _, shown: "cancel" in shown.text)
    runtime = Runtime(system_one=judge, system_two=Anthropic(base_url=provider_url, api_key="any"))
    app = create_app(runtime, Path(folder), lambda request: int(request.headers["customer"]))
    provider_port = int(provider_url.rpartition(":")[2])
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    port, process, surprises = listener.getsockname()[1], psutil.Process(), set()
    probing = 0.0

    class Surprises(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name != "service":
                surprises.add(self.format(record)[-2000:])

    logging.basicConfig(handlers=[Surprises(logging.ERROR)])

    @app.get("/probe")
    async def probe() -> Probe:
        nonlocal probing
        start = time.process_time()
        judge.requests.clear()  # A scripted model keeps them.
        # Counted before a collection, which would close what the service has left open.
        tasks = len(asyncio.all_tasks())
        ports = [c.raddr.port if c.raddr else None for c in process.net_connections()]
        databases = sum(file.path.endswith(".db") for file in process.open_files())
        gc.collect()
        to_provider = ports.count(provider_port)
        clients = len(ports) - to_provider
        memory = sys.getallocatedblocks(), process.memory_info().rss / 1e6
        cpu_seconds = start - probing
        probing += time.process_time() - start
        return Probe(tasks, clients, to_provider, databases, *memory, cpu_seconds, [*surprises])

    async def until_input_closes() -> None:
        config = uvicorn.Config(app, log_config=None, backlog=4096, timeout_keep_alive=600)
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        print(f"http://127.0.0.1:{port}", flush=True)
        await asyncio.to_thread(sys.stdin.read)
        server.should_exit = True
        await serving
        print(json.dumps(vars(await probe())), flush=True)

    asyncio.run(until_input_closes())


async def ask(session: aiohttp.ClientSession, serial: int, usual: float) -> str:
    """Hold one chat, which takes about `usual` seconds, and say how it went."""
    chance = random.Random(serial)
    customer, number = chance.randint(1, CUSTOMERS), chance.randint(1, ORDERS)
    verb, leaves = "cancel" if serial % 4 == 0 else "find", chance.random() < HANG_UPS
    expected = f"#{serial}: Order {number} ({item(customer, number)}) is shipped."
    # Some leave at any moment. Others leave an answer that stalls, which only that can end.
    stalls = leaves and chance.random() < 0.25
    gives_up_after = chance.uniform(0, usual) if leaves and not stalls else None
    post = partial(session.post, headers={"customer": str(customer)})
    step = "messages", {"text": f"#{serial}: {verb} order {number} {STALL * stalls}"}
    try:
        async with asyncio.timeout(gives_up_after):
            async with post("/chats") as response:
                id = await response.json()
            while isinstance(step, tuple):
                async with post(f"/chats/{id}/{step[0]}", json=step[1]) as response:
                    step = await read_events(response, expected, stalls)
            return step
    except TimeoutError:
        return "hung up"
    except aiohttp.ClientError:
        return "broken"


async def read_events(
    response: aiohttp.ClientResponse, expected: str, leaves: bool
) -> str | tuple[str, dict]:
    """How the chat went, or else the next request."""
    outcome, name, so_far = "broken", b"", ""
    async for line in response.content:
        field, _, value = line.strip().partition(b": ")
        if field == b"event":
            name = value
        elif field != b"data":
            continue
        elif name == b"text":
            so_far += json.loads(value)
            if TALK.startswith(so_far):
                continue
            if not expected.startswith(so_far):
                return "wrong"
            if leaves:
                response.close()
                return "hung up"
        elif name in (b"erase", b"tool"):
            so_far = ""
        elif name == b"approvals":
            outcome = "resume", {"answers": {wait["id"]: True for wait in json.loads(value)}}
        elif name == b"chat":
            stored = json.loads(value)["messages"][-1]["text"]
            outcome = "declined" if stored.startswith("Sorry") else "wrong"
            if stored == so_far == expected:
                outcome = "right"
    return outcome


async def get(url: str) -> dict:
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return await response.json()


async def at_rest(url: str, idle: Probe) -> Probe:
    """A probe once the abandoned requests have ended, or after they should have."""
    give_up = time.monotonic() + 60
    while True:
        probe = Probe(**await get(f"{url}/probe"))
        busy = probe.tasks > idle.tasks or probe.clients > idle.clients
        if not busy or time.monotonic() > give_up:
            return probe
        await asyncio.sleep(0.2)


async def load(url: str, requests: int, at_once: int) -> tuple[Counter[str], list[Probe], float]:
    outcomes, probes, seconds = Counter[str](), [Probe(**await get(f"{url}/probe"))], 0.0

    async def client(session: aiohttp.ClientSession, serials: Iterator[int]) -> None:
        usual = 2 * LATENCY
        for serial in serials:
            start = time.monotonic()
            outcome = await ask(session, serial, usual)
            outcomes[outcome] += 1
            if outcome == "right":
                usual = time.monotonic() - start

    for wave in range(WAVES):
        serials = iter(range(requests * wave // WAVES, requests * (wave + 1) // WAVES))
        start = time.monotonic()
        async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(client(session, serials) for _ in range(at_once)))
        seconds += time.monotonic() - start
        probes.append(await at_rest(url, probes[0]))
    return outcomes, probes, seconds


def faults(outcomes: Counter[str], probes: list[Probe], stopped: Probe, at_once: int) -> list[str]:
    """Every promise that was broken. The first probe is idle, and the second is warm."""
    idle, warm, last = probes[0], probes[1], probes[-1]
    requests = outcomes.total()
    blocks = BLOCKS_OF_NOISE + BLOCKS_A_REQUEST * requests * (WAVES - 1) / WAVES
    blocks += BLOCKS_A_CONNECTION * max(0, last.to_provider - warm.to_provider)
    checks = {
        "an answer went to the wrong request": outcomes["wrong"],
        "a request broke": outcomes["broken"],
        "more than one request in 100 was declined": outcomes["declined"] > 1 + requests / 100,
        "no client hung up, or none was answered": not (outcomes["hung up"] and outcomes["right"]),
        "tasks leak": any(probe.tasks > idle.tasks for probe in probes) or stopped.tasks > 1,
        "clients' connections leak": any(probe.clients > idle.clients for probe in probes),
        "database connections leak": any(p.databases > warm.databases for p in probes),
        "the provider's connections leak": stopped.to_provider or last.to_provider > 1.5 * at_once,
        "the heap grows": last.blocks - warm.blocks > blocks,
        "resident memory grows": last.megabytes - warm.megabytes > MEGABYTES_OF_NOISE,
    }
    return [fault for fault, found in checks.items() if found] + stopped.surprises


@contextmanager
def started(*arguments: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A Python process, and the URL that it prints."""
    pipe, direct = subprocess.PIPE, os.environ | {"no_proxy": "*"}
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=ROOT, env=direct, stdin=pipe, stdout=pipe, text=True
    ) as process:
        try:
            url = process.stdout.readline().strip()
            if not url.startswith("http://127.0.0.1:"):
                sys.exit(f"{arguments} did not start")
            yield process, url
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description="Load the example service on loopback.")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--at-once", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=900, help="when to give up")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(*options.serve)
    this = "benchmarks.service_load"
    flags = "--fault-rate", "0.1", "--latency", str(LATENCY), "--reply", f"{this}:reply"
    with (
        TemporaryDirectory() as folder,
        started("-m", "tests.runtime.providers.server", *flags) as (_, provider_url),
        started("-m", this, "--serve", provider_url, folder) as (service, url),
    ):
        loading = asyncio.wait_for(load(url, options.requests, options.at_once), options.seconds)
        outcomes, probes, seconds = asyncio.run(loading)
        stopped = Probe(**json.loads(service.communicate(timeout=60)[0]))
        calls = asyncio.run(get(f"{provider_url}/stats"))
    cpu = (probes[-1].cpu_seconds - probes[0].cpu_seconds) / options.requests
    print(f"{options.requests} requests in {seconds:.1f} s: {dict(outcomes)}")
    print(f"provider: {calls}\nthe service's CPU: {cpu * 1000:.1f} ms a request")
    print("           tasks  clients  to provider  databases   blocks      MB")
    for label, p in zip(["idle", *range(1, WAVES + 1), "stopped"], [*probes, stopped], strict=True):
        counts = f"{p.tasks:8}{p.clients:9}{p.to_provider:13}{p.databases:11}"
        print(f"{label!s:8}{counts}{p.blocks:9}{p.megabytes:8.1f}")
    if found := faults(outcomes, probes, stopped, options.at_once):
        sys.exit("FAILED: " + "\n".join(found))
    return print("No wrong answer and no leak.")


if __name__ == "__main__":
    main()
