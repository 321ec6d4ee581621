"""The CPU time that `evaluate` takes for an example: `python benchmarks/evals.py`."""

import asyncio
import time

from agentic import Example, Runtime, arr, judge, yes_no
from agentic.evals import evaluate
from agentic.testing import always_yes

CASES = {
    "a pure step": (arr(str.isupper), Runtime()),
    "a named judgement": (judge(yes_no("Is it?")).named("ask"), Runtime(system_one=always_yes())),
}


async def main() -> None:
    for name, (flow, runtime) in CASES.items():
        await evaluate(flow, [Example("warm up", True)], runtime)
        for count in 1_000, 100_000:
            examples = [Example(f"text {n}", n % 10 > 0) for n in range(count)]
            began = time.process_time()
            await evaluate(flow, examples, runtime)
            each = (time.process_time() - began) / count
            print(f"{name}, {count:,} examples: {each * 1e6:.0f} µs an example")


if __name__ == "__main__":
    asyncio.run(main())
