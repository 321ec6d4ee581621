"""Measures one contender on one piece of work, in this process, and prints one JSON line."""

import asyncio
import gc
import importlib
import json
import resource
import statistics
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

from work import Job, Once

SAMPLES = 7
SAMPLE_SECONDS = 0.4
TOTAL_SECONDS = 12


def refuse_other_hosts(event: str, arguments: tuple) -> None:
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect":
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        raise PermissionError(f"a benchmark tried to reach {host!r}")


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def timed(once: Once, rounds: int, in_flight: int) -> tuple[float, float]:
    """Seconds of CPU, on every thread, and seconds by the clock."""

    async def caller() -> None:
        for _ in range(rounds):
            await once()

    gc.collect()
    cpu, wall = cpu_seconds(), time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(in_flight)))
    return cpu_seconds() - cpu, time.perf_counter() - wall


async def longest_stall(once: Once) -> float:
    """The most CPU spent between two turns of the event loop."""
    longest, work = 0.0, asyncio.ensure_future(once())
    while not work.done():
        start = time.process_time()
        await asyncio.sleep(0)
        longest = max(longest, time.process_time() - start)
    await work
    return longest


def peak_megabytes() -> float:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


async def measure(work: str, contender: str, job: Job, in_flight: int, cold: bool) -> dict:
    module = importlib.import_module({"agentic": "ours", "bare": "bare"}.get(contender, "peers"))
    name = f"{work}_{contender}" if module.__name__ == "peers" else work
    async with job.cleanup:
        once = getattr(module, name)(job)
        await once()
        if cold:
            return {"cold_ms": time.process_time() * 1e3}
        warm, _ = await timed(once, 1, in_flight)
        rounds = max(2 if in_flight > 1 else 1, int(SAMPLE_SECONDS / warm))
        samples, deadline = [], time.monotonic() + TOTAL_SECONDS
        while len(samples) < 3 or (len(samples) < SAMPLES and time.monotonic() < deadline):
            samples.append(await timed(once, rounds, in_flight))
        scale = 1e6 / (rounds * in_flight * job.size)
        cpu, wall = (statistics.median(column) * scale for column in zip(*samples, strict=True))
        figures = {"cpu_us": cpu, "wall_us": wall, "peak_mb": peak_megabytes()}
        if work == "each":
            figures["stall_ms"] = min([await longest_stall(once) for _ in range(2)]) * 1e3
        return figures


if __name__ == "__main__":
    work, contender, size, in_flight, url, *flags = sys.argv[1:]
    if work != "learned":  # It calls no provider, and downloads its model.
        sys.addaudithook(refuse_other_hosts)
    contender, _, transport = contender.partition("+")
    job = Job(int(size), url, transport == "aiohttp", AsyncExitStack())
    print(json.dumps(asyncio.run(measure(work, contender, job, int(in_flight), "cold" in flags))))
