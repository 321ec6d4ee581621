# /// script
# requires-python = ">=3.12"
# dependencies = [
#     "typed-agentic[evals,learned]",
#     "anthropic[aiohttp]==2.25.0",
#     "httpx-aiohttp",  # For 0.1.0.
#     "langchain==1.7.1",
#     "langchain-anthropic==1.9.3",
#     "langchain-openai==1.8.11",
#     "langgraph==1.3.6",
#     "langgraph-checkpoint-sqlite==3.2.0",
#     "openai[aiohttp]==3.77.0",
#     "openai-agents==0.30.0",
#     "pydantic-ai-slim==2.85.0",
#     "pydantic-evals==2.85.0",
#     "typesafe-sdk==0.7.6",
# ]
# [tool.uv.sources]
# typed-agentic = { path = "..", editable = true }
# ///
"""Runs agentic and its peers on the same work, and prints the ratios as a Markdown table.

    uv run benchmarks/run.py [PATTERN]

Each contender gets a fresh process and checks its own results. All traffic stays on 127.0.0.1,
but for the download of an embedding model. That row needs `uv run --with sentence-transformers`.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from server import serving

HERE = Path(__file__).parent
TELEMETRY_OFF = {
    "ANTHROPIC_OPEN_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
PACKAGES = (
    "pydantic httpx aiohttp pydantic-ai-slim pydantic-evals langgraph langchain "
    "langchain-anthropic langchain-openai openai-agents anthropic openai typesafe-sdk"
)


@dataclass(frozen=True)
class Row:
    title: str
    work: str
    peers: str
    goal: float | None
    size: int = 1
    in_flight: int = 1
    metric: str = "cpu_us"
    ours: str = "agentic"
    """Or `bare`: the same work with no framework, which no library on top of it can beat."""


def both_transports(*names: str) -> str:
    return " ".join(f"{name} {name}+aiohttp" for name in names)


GRAPHS = "pydantic_graph langgraph lcel"
AGENTS = "pydantic_ai langgraph openai_agents"
ON_CLAUDE = both_transports("langchain", "pydantic_ai")
ON_OPENAI = both_transports("langchain", "pydantic_ai", "openai_agents")
COLD = "langchain pydantic_ai"
SAVERS = "langgraph langgraph_async"
ROWS = [
    Row("A pure step", "pure_chain", GRAPHS, 20, 100),
    Row("An async step", "async_chain", GRAPHS, 50, 100),
    Row("A line of a `@workflow`", "workflow", "pydantic_graph", 20, 100),
    Row("An item of `each` over 10,000", "each", GRAPHS, 25, 10_000),
    Row("The same, peak memory of the process", "each", GRAPHS, 2, 10_000, metric="peak_mb"),
    Row("The same, longest event-loop stall", "each", GRAPHS, 20, 10_000, metric="stall_ms"),
    Row("A turn of a 10-turn tool loop, in process", "tool_loop", AGENTS, 30, 10),
    Row("A turn of a 100-turn tool loop, in process", "tool_loop", AGENTS, 30, 100),
    *(
        Row(f"A call to {name}, {in_flight} in flight{against}", work, peers, goal, 1, in_flight)
        for name, work, against, peers, goal in [
            ("Claude", "claude", "", ON_CLAUDE, 10),
            ("Claude", "claude", ", against the SDK", "sdk", 2.5),
            ("OpenAI", "openai", "", ON_OPENAI, 10),
            ("OpenAI", "openai", ", against the SDK", "sdk", 2.5),
            ("Jev", "jev", ", against the SDK", "sdk", 1.5),
        ]
        for in_flight in (64, 512)
    ),
    Row("A turn of a 100-turn loop over HTTP, Claude", "claude", ON_CLAUDE, 10, 100),
    Row("A turn of a 100-turn loop over HTTP, OpenAI", "openai", ON_OPENAI, 10, 100),
    Row("Turn 100 of a chat over HTTP", "chat", both_transports("pydantic_ai"), 15),
    Row("The same chat, loaded and stored as JSON", "stored_chat", "pydantic_ai+aiohttp", None),
    Row("Cold start to a first call to Claude", "claude", COLD, 10, metric="cold_ms"),
    Row("A durable step on SQLite", "durable", SAVERS, 5, 20),
    Row("A durable step, wall time", "durable", SAVERS, 5, 20, metric="wall_us"),
    Row("An example in `evaluate`", "evaluation", "pydantic_evals", 5, 1000),
    Row("A row through `Learned`", "learned", "sentence_transformers", 4, 256),
    Row("A recorded row through `agentic run`", "command", "release", 4, 10_000),
    Row("Floor: a call to Claude, 64 in flight", "claude", ON_CLAUDE, None, 1, 64, ours="bare"),
    Row("Floor: a cold start", "claude", COLD, None, metric="cold_ms", ours="bare"),
    Row("Floor: a durable step", "durable", SAVERS, None, 20, ours="bare"),
]
UNITS = {"cpu_us": "µs", "wall_us": "µs", "peak_mb": "MB", "stall_ms": "ms", "cold_ms": "ms"}


def clean_environment() -> dict[str, str]:
    ambient = re.compile(r"(ANTHROPIC|OPENAI|TYPESAFE|JEV|LANG(SMITH|CHAIN)|OTEL)_.*|.*_PROXY")
    kept = {k: v for k, v in os.environ.items() if not ambient.fullmatch(k.upper())}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # Or a cold start would time the compiler.
    return kept | TELEMETRY_OFF


def in_fresh_process(row: Row, contender: str, *flags: str) -> dict[str, float]:
    with serving(turns=row.size, latency=0.05 if row.in_flight > 1 else 0) as url:
        cell = [row.work, contender, str(row.size), str(row.in_flight), url, *flags]
        command = [sys.executable, str(HERE / "measure.py"), *cell]
        return json.loads(subprocess.check_output(command, env=clean_environment(), timeout=600))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex over the rows' titles")
    pattern = parser.parse_args().pattern
    measured: dict[tuple[object, ...], dict[str, float]] = {}

    def figure(row: Row, contender: str) -> float:
        if row.metric == "cold_ms":  # The first start may have to write bytecode.
            starts = [in_fresh_process(row, contender, "cold")["cold_ms"] for _ in range(6)]
            return statistics.median(starts[1:])
        key = row.work, contender, row.size, row.in_flight
        if key not in measured:
            measured[key] = in_fresh_process(row, contender)
            print(*key, measured[key], file=sys.stderr)
        return measured[key][row.metric]

    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores;")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES.split()))
    print("\n| Work | agentic | Best peer | Ratio | Goal |\n|---|--:|--:|--:|--:|")
    for row in ROWS:
        is_installed = row.work != "learned" or find_spec("sentence_transformers")
        if re.search(pattern, row.title) and is_installed:
            ours, unit = figure(row, row.ours), UNITS[row.metric]
            best, peer = min((figure(row, peer), peer) for peer in row.peers.split())
            goal = f"{row.goal}x{', missed' * (best / ours < row.goal)}" if row.goal else ""
            cells = [row.title, f"{digits(ours)} {unit}", f"{digits(best)} {unit} ({peer})"]
            print(f"| {' | '.join(cells)} | {best / ours:.1f}x | {goal} |", flush=True)


def digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
