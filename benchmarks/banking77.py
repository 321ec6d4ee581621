"""`Learned` and `threshold` on Banking77 (Casanueva and others, PolyAI, 2020; CC BY 4.0).

uv run --extra learned --extra evals benchmarks/banking77.py TRAIN.csv TEST.csv

The files are in `banking_data/` of github.com/PolyAI-LDN/task-specific-datasets. If they are
installed, sentence-transformers and `Local` are timed too. Set OMP_NUM_THREADS=1 to compare CPU
time.
"""

import asyncio
import csv
import random
import sys
import time
from importlib.util import find_spec
from statistics import mean
from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression
from thresholds import HEADER, table_row

from agentic import Example, Runtime, choice, each, judge
from agentic.evals import evaluate
from agentic.providers import Learned, Local


def read(path):
    with open(path, encoding="utf-8", newline="") as file:
        return [Example(row["text"], row["category"]) for row in csv.DictReader(file)]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare_speed(runtime, intents, texts):
    """Rounds take turns, so that a busy machine slows each alike."""

    def through(runtime, options):
        flow = each(judge(question_of(options)))
        return lambda texts: runtime.run_sync(flow, texts)

    ways = {"Learned, through a flow": (through(runtime, intents), texts)}
    if find_spec("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
        # Only the size of this head matters.
        head = LogisticRegression().fit(model.encode(intents * 3), intents * 3)
        ways["sentence-transformers, a row at a time"] = (
            lambda texts: [head.predict_proba(model.encode([text])) for text in texts],
            texts[::4],
        )
        ways["sentence-transformers, in batches"] = (
            lambda texts: head.predict_proba(model.encode(texts)),
            texts,
        )
    if find_spec("llguidance"):
        local = through(Runtime(system_one=Local()), intents[::13])
        ways["Local, on only 6 of the intents"] = local, texts[::100]
    rounds = [[timed(*way)[1] / len(way[1]) for way in ways.values()] for _ in range(5)]
    for name, seconds in zip(ways, np.median(rounds, axis=0), strict=True):
        print(f"{name}: {1 / seconds:.4g} rows a CPU-second", flush=True)


def question_of(intents):
    return choice(Literal[tuple(intents)], "What does the customer want?")


def main(train, test):
    intents = sorted({example.expected for example in train})
    intent = question_of(intents)
    by_intent = [[it for it in train if it.expected == name] for name in intents]

    def measure(name, examples):
        learned, seconds = timed(Learned().learn, intent, examples)
        runtime = Runtime(system_one=learned)
        report = asyncio.run(evaluate(judge(intent), test, runtime))
        print(
            f"{name}: {report.score.value:.2%} right, calibration error "
            f"{report.calibration.error:.3f}, learned in {seconds:.1f} CPU-seconds",
            flush=True,
        )
        return runtime, report

    few = []
    for seed in range(5):
        draw = random.Random(seed)
        examples = [it for group in by_intent for it in draw.sample(group, 10)]
        few.append(measure(f"Ten an intent, draw {seed}", examples)[1])
    print(f"Ten an intent, mean: {mean(report.score.value for report in few):.2%}")
    runtime, whole = measure("All examples", train)
    compare_speed(runtime, intents, [example.input for example in test[::10]])
    print(HEADER)
    for name, report in (("Banking77, ten an intent", few[0]), ("Banking77, all examples", whole)):
        stated = np.array([max(row.result.value.probabilities.values()) for row in report.rows])
        right = np.array([row.score == 1 for row in report.rows])
        print(table_row(name, report, stated, right, 1000))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(read(sys.argv[1]), read(sys.argv[2]))
