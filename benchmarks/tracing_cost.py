"""The CPU time that tracing adds to a run: `python -m benchmarks.tracing_cost`."""

import asyncio
import time

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import NoOpTracerProvider

from agentic import Runtime, act, each
from agentic.integrations.otel import Tracing

OBSERVERS = {
    "no observer": [],
    "Tracing, no SDK": [Tracing(tracer_provider=NoOpTracerProvider())],
    "Tracing, SDK with no exporter": [Tracing(tracer_provider=TracerProvider())],
}


async def step(value: int) -> int:
    return value


async def microseconds_a_step(runtime: Runtime, steps: int) -> float:
    flow, items = each(act(step)), list(range(steps))
    start = time.process_time()
    await runtime.run(flow, items)
    return (time.process_time() - start) / steps * 1e6


async def main() -> None:
    for label, observers in OBSERVERS.items():
        runtime = Runtime(observers=observers)
        for steps in 1_000, 10_000:
            best = min([await microseconds_a_step(runtime, steps) for _ in range(7)])
            print(f"{label}, {steps} steps: {best:.1f} µs a step")


if __name__ == "__main__":
    asyncio.run(main())
