"""`agentic run --batch`."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtime.cli_runner import invoke

JOB = ["--input", "in.jsonl", "--lines", "--output", "out.jsonl", "--batch"]


@pytest.fixture(autouse=True)
def project(server, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("flows.py"), tmp_path / "shelf.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in "ANTHROPIC", "OPENAI":
        monkeypatch.setenv(f"{name}_BASE_URL", server.url)
        monkeypatch.setenv(f"{name}_API_KEY", "any")
    server.looks = 0
    yield
    sys.modules.pop("shelf", None)


def arguments(flow, rows, *options, model="anthropic"):
    Path("in.jsonl").write_text("".join(f"{n}\n" for n in range(rows)))
    return ["run", f"shelf.py:{flow}", *JOB, "--model", model, *options]


def run(*given, **named):
    return invoke(arguments(*given, **named))


def outputs():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def titles():
    return [row["output"]["title"] for row in outputs()]


@pytest.mark.parametrize("model", ["anthropic", "openai"])
@pytest.mark.parametrize("rows", [20, pytest.param(10_000, marks=pytest.mark.slow)])
def test_rows_through_three_drafts_make_three_batches(server, model, rows):
    result = run("three", rows, model=model)
    assert (result.exit_code, server.sizes) == (0, [rows] * 3)
    assert titles() == [f"{n}abc" for n in range(rows)]
    assert f"waiting for the batch batch_2, of {rows:,} requests" in result.stderr


def test_a_step_that_names_a_role_goes_by_batch(server):
    assert (run("with_role", 3).exit_code, server.sizes) == (0, [3])


def test_a_cap_on_calls_is_spent_on_whole_rows(server):
    result = run("three", 30, "--max-calls", "60")
    assert "Ran 20 rows" in result.stderr and "10 left. 60 calls," in result.stderr
    assert run("three", 30, "--max-calls", "60").exit_code == 0
    assert server.sizes == [20] * 3 + [10] * 3


def test_a_cap_on_calls_does_not_count_the_answers_that_were_kept(server):
    assert [run("three", 1, "--max-calls", "1").exit_code for _ in range(3)] == [1, 1, 0]
    assert (titles(), server.sizes) == (["0abc"], [1, 1, 1])


def test_acts_keep_their_concurrency_under_a_cap_on_cost(server):
    assert run("with_act", 20, "--max-cost", "100", "--jobs", "4").exit_code == 0
    assert (outputs()[-1]["output"], server.sizes) == (4, [20])


def test_a_trial_estimates_the_cost_and_not_the_time(server):
    estimate = run("three", 50, "--trial", "5").stderr.splitlines()[-1]
    assert estimate.startswith("Estimate for all 50 rows: 150 calls, 18,000 tokens, $")
    assert ("--jobs" in estimate, server.sizes) == (False, [5] * 3)


@pytest.mark.skipif(sys.platform == "win32", reason="it can't send a Ctrl-C")
def test_one_interrupt_ends_the_command_and_the_next_collects_the_batch(server):
    server.held, command = True, [sys.executable, "-m", "agentic", *arguments("three", 5)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "waiting for the batch" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            _, said = process.communicate(timeout=30)
        finally:
            process.kill()
    assert "the batch batch_0 goes on, and is billed" in said
    server.held = False
    assert (run("three", 5).exit_code, server.sizes) == (0, [5] * 3)
