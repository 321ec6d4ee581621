# /// script
# requires-python = ">=3.11"
# dependencies = ["typed-agentic[evals]", "pydantic-evals==2.85.0"]
# [tool.uv.sources]
# typed-agentic = { path = "..", editable = true }
# ///
"""The CPU time of an example in `evaluate` and in pydantic-evals, and of what reads a report.

uv run benchmarks/evals.py
"""

import asyncio
import gc
import inspect
import statistics
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

from agentic import Example, Runtime, act, judge, yes_no
from agentic.evals import Report, compare, evaluate
from agentic.testing import answers

EXAMPLES, SAMPLES = 1_000, 9


@dataclass
class Mail:
    subject: str
    body: str


async def is_even(text: str) -> bool:
    return int(text[-1]) % 2 == 0


async def has_even_subject(mail: Mail) -> bool:
    return int(mail.subject[-1]) % 2 == 0


async def timed(work):
    """What `work` gives, and its seconds of CPU."""
    gc.collect()
    began = time.process_time()
    result = await result if inspect.isawaitable(result := work()) else result
    return result, time.process_time() - began


async def beside_the_peer() -> None:
    texts = [f"text {n}" for n in range(EXAMPLES)]
    mails = [Mail(text, "Some words. " * 20) for text in texts]
    print("| Work | agentic | pydantic-evals | Ratio |\n|---|--:|--:|--:|")
    for name, task, flow, inputs in (
        ("Text", is_even, act(is_even), texts),
        ("Text, named step", is_even, act(is_even).named("even"), texts),
        ("A record", has_even_subject, act(has_even_subject), mails),
        ("A record, named step", has_even_subject, act(has_even_subject).named("even"), mails),
    ):
        examples = [Example(given, True) for given in inputs]
        cases = [Case(inputs=given, expected_output=True) for given in inputs]
        dataset = Dataset(name="evens", cases=cases, evaluators=[EqualsExpected()])
        samples = []
        for _ in range(SAMPLES):
            report, ours = await timed(
                partial(evaluate, flow, examples, Runtime(), acts=[task.__name__])
            )
            peer = partial(dataset.evaluate, task, progress=False)
            runs = [await timed(partial(peer, max_concurrency=most)) for most in (None, 64)]
            other, theirs = min(runs, key=lambda run: run[1])
            assert report.score.value == other.averages().assertions == 0.5
            samples.append((ours, theirs))
        ours, theirs = (statistics.median(s) / EXAMPLES * 1e6 for s in zip(*samples, strict=True))
        print(f"| {name} | {ours:.0f} µs | {theirs:.0f} µs | {theirs / ours:.1f}x |")


async def at_size(count: int, file: Path) -> list[float]:
    """A named yes-or-no judgement, of which half change between two evaluations."""
    flow = judge(yes_no("Is it?")).named("ask")
    examples = [Example(n, n % 100 >= 40) for n in range(count)]
    before = Runtime(system_one=answers(lambda _, given: given.data % 100 / 100))
    after = Runtime(system_one=answers(lambda _, given: given.data % 100 / 600))
    old, evaluating = await timed(partial(evaluate, flow, examples, before))
    new = await evaluate(flow, examples, after)
    rest = (
        partial(old.save, file),
        partial(Report.load, file),
        old.to_html,
        partial(compare, old, new),
    )
    return [evaluating, *[(await timed(work))[1] for work in rest]]


async def main() -> None:
    await beside_the_peer()
    print("\n| Examples | `evaluate` | `save` | `load` | `to_html` | `compare` |")
    print("|--:" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        await at_size(100, file := Path(folder, "report.json"))  # Imports are not timed.
        for count in 1_000, 100_000:
            figures = " | ".join(f"{each * 1e3:,.0f} ms" for each in await at_size(count, file))
            print(f"| {count:,} | {figures} |")


if __name__ == "__main__":
    asyncio.run(main())
