"""`agentic run` on many rows: caps, trials, stopping and going on."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.runtime import cli_runner

RUN = "run desk:once --runtime desk:clerk --input in.csv"
KEPT = f"{RUN} --output out.jsonl"
LAUNCH = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from agentic.cli import main; main()"
)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("cli_jobs_project.py"), tmp_path / "desk.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tickets(*range(20))
    yield
    sys.modules.pop("desk", None)


@pytest.fixture
def spawn():
    started = []

    def start(command, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        arguments = [sys.executable, "-c", LAUNCH, *command.split()]
        started.append(subprocess.Popen(arguments, text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def tickets(*bodies):
    Path("in.csv").write_text(
        "".join(f"{n},{body}\n" for n, body in [("Id", "Body"), *enumerate(bodies)])
    )


def agentic(command, stdin=None):
    return cli_runner.invoke(command, input=stdin, catch_exceptions=False)


def saved():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def acts():
    return Path("acts").read_text().split()


def test_a_table_goes_in_and_out_and_the_summary_adds_it_up():
    tickets("a", "bad", "c")
    result = agentic(f"{RUN} --keep Id --output-format csv")
    rows = [
        (r["Id"], r["text"], r["error_class"]) for r in csv.DictReader(result.stdout.splitlines())
    ]
    assert rows == [("0", "'=1+1", ""), ("1", "", "LookupError"), ("2", "'=1+1", "")]
    assert (
        "Ran 3 rows" in result.stderr and "1 failed. 2 calls, 200 tokens, $0.0200" in result.stderr
    )
    assert result.exit_code == 1 and "\r" not in result.stderr


@pytest.mark.parametrize("cap", ["--max-calls 6", "--max-cost 0.06"])
@pytest.mark.parametrize(("flow", "each"), [("once", 6), ("twice", 3)])
def test_each_run_under_a_cap_goes_on_from_the_last_and_repeats_no_act(cap, flow, each):
    command = f"{KEPT} {cap}".replace("once", flow)
    for done in range(each, 20, each):
        result = agentic(command)
        assert result.exit_code == 1 and f"{20 - done} left. 6 calls" in result.stderr
        assert len(saved()) == done
    assert agentic(command).exit_code == 0
    assert [row["line"] for row in saved()] == list(range(2, 22))
    assert acts() == [str(n) for n in range(20)]
    assert "Ran 0 rows" in agentic(command).stderr


def test_the_cap_counts_no_call_that_the_recording_answers():
    command = f"{RUN} --store calls.jsonl --max-calls 8"
    assert [len(agentic(command).stdout.splitlines()) for _ in range(3)] == [8, 16, 20]
    replayed = agentic(f"{command} --store-mode replay --max-cost 0.01")
    assert replayed.exit_code == 0 and "20 calls (20 replayed)" in replayed.stderr


def test_the_runtimes_limits_are_each_rows():
    assert agentic(RUN.replace("clerk", "thrifty")).exit_code == 0
    result = agentic(RUN.replace("clerk", "thrifty").replace("once", "twice") + " --max-calls 99")
    assert [json.loads(r)["error_class"] for r in result.stdout.splitlines()] == [
        "BudgetSpent"
    ] * 20


def test_a_cap_leaves_a_lifted_limit_on_tool_calls_lifted():
    tickets("a")
    result = agentic("run desk:counting --runtime desk:eager --input in.csv --max-calls 9")
    assert json.loads(result.stdout)["output"] == {"text": "done"}


def test_a_cap_holds_for_one_input_too():
    command = "run desk:twice --runtime desk:clerk --input - --max-calls"
    assert "budget of 1 calls" in agentic(f"{command} 1", '{"body": "a"}').stderr
    assert json.loads(agentic(f"{command} 2", '{"body": "a"}').stdout) == {"text": "=1+1"}


def test_a_cap_on_cost_is_refused_where_no_price_is_known():
    result = agentic("run desk:once --runtime desk:unpriced --input in.csv --max-cost 1")
    assert "--max-calls needs no price" in result.stderr and not Path("acts").exists()


def test_a_trial_estimates_the_whole_and_its_rows_are_kept():
    result = agentic(f"{KEPT} --trial 4")
    assert result.exit_code == 0
    assert "Estimate for all 20 rows: 20 calls, 2,000 tokens, $0.2000, " in result.stderr
    assert "4 skipped as finished. 16 calls" in agentic(KEPT).stderr


def test_rows_that_failed_or_met_a_rejected_key_are_run_again_and_take_their_places():
    tickets("a", "bad", "c", "locked", "e")
    assert "stopped: BadKey at line 5" in agentic(f"{KEPT} --jobs 1").stderr
    assert [row.get("error_class") for row in saved()] == [None, "LookupError", None, "BadKey"]
    Path("go").touch()
    assert agentic(KEPT).exit_code == 0
    assert [(row["line"], "output" in row) for row in saved()] == [(n, True) for n in range(2, 7)]


@pytest.mark.parametrize("bodies", [("b", "a"), ("a", "edited"), ("new", "a", "b")])
def test_an_input_that_has_changed_is_refused_and_the_results_stay(bodies):
    tickets("a", "b")
    agentic(KEPT)
    before = saved()
    tickets(*bodies)
    assert "have changed" in agentic(KEPT).stderr
    assert (saved(), acts()) == (before, ["a", "b"])


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_a_finished_row_that_has_moved_to_a_new_line_is_not_run_again(output):
    Path("in.csv").write_text("Body\na\nb\n")
    agentic(f"{RUN} --output {output}")
    Path("in.csv").write_text("Body\na\n\nb\n")
    assert "the input no longer has" in agentic(f"{RUN} --output {output}").stderr
    assert acts() == ["a", "b"]


def test_a_cap_that_is_no_number_is_wrong_usage():
    assert agentic(f"{RUN} --max-cost nan").exit_code == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")
class TestAsAProcess:
    def test_a_kill_loses_no_row_that_finished_behind_a_slow_one(self, spawn):
        tickets("slow", *"abcdef", "kill", "z")
        assert spawn(f"{KEPT} --jobs 2").wait() == -signal.SIGKILL
        with open("out.jsonl", "a") as out:
            out.write('{"line": 10, "outp')
        Path("go").touch()
        assert "6 skipped" in agentic(KEPT).stderr
        assert [row["line"] for row in saved()] == list(range(2, 11))
        assert sorted(acts()) == [*"abcdef", "kill", "slow", "slow", "z"]

    @pytest.mark.parametrize(("is_patient", "lines"), [(True, [2, 3]), (False, [2])])
    def test_ctrl_c_lets_a_paid_call_finish_unless_it_comes_twice(self, spawn, is_patient, lines):
        tickets("a", "slow", "c")
        process = spawn(f"{KEPT} --jobs 1")
        next(line for line in process.stderr if "thinking" in line)
        process.send_signal(signal.SIGINT)
        next(line for line in process.stderr if "Ctrl-C again" in line)
        Path("go").touch() if is_patient else process.send_signal(signal.SIGINT)
        assert "stopped: interrupted" in process.stderr.read()
        assert (process.wait(), [row["line"] for row in saved()]) == (1, lines)

    def test_a_pipe_is_answered_line_by_line_and_a_silent_one_does_not_hold_up_the_end(self, spawn):
        process = spawn(RUN.replace("in.csv", "- --lines"), stdin=subprocess.PIPE)
        for line in 1, 2:
            print('{"body": "a"}', file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["line"] == line
        process.terminate()
        assert process.wait() == 1 and "Ran 2 rows" in process.stderr.read()

    def test_a_terminal_has_a_bar_that_prints_go_above(self, spawn, monkeypatch):
        monkeypatch.setenv("TERM", "xterm")
        tickets("a", "slow")
        ours, theirs = os.openpty()
        process, screen = spawn(RUN, stderr=theirs), ""
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                screen += more.decode()
                if " left" in screen:
                    Path("go").touch()
        assert process.wait() == 0
        assert "[##########----------] 1/2" in screen and "$0.0100" in screen
        assert "\x1b[Kthinking" in screen and "\x1b[KRan 2 rows" in screen
        assert "drafting" not in screen
