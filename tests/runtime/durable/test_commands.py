import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtime import cli_runner

EXAMPLE = Path(__file__).parents[3] / "examples/refund_approval.py"


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Runs `agentic runs COMMAND` on a copy of the example."""
    (tmp_path / "refunding.py").write_text(EXAMPLE.read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def invoke(command, *arguments, name="refunds"):
        return cli_runner.invoke(["runs", command, f"refunding.py:{name}", *arguments])

    yield invoke
    sys.modules.pop("refunding", None)


def lines(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_refund_waits_for_approval_and_is_answered_from_another_process(runs):
    command = [sys.executable, "refunding.py", "1042", "500"]
    asked = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    (wait,) = lines(runs("waits"))
    assert "Mailed" in asked and wait["wait"] in asked
    assert (wait["run"], wait["input"]["dollars"], wait["expects"]) == ("order-1042", "500", "bool")
    assert [run["state"] for run in lines(runs("list"))] == ["waiting"]
    assert lines(runs("resume", "order-1042"))[0]["waits"] == [wait]

    unclear = runs("answer", "order-1042", wait["wait"], "-5")
    assert unclear.exit_code == 1 and "expected y or n, but got '-5'" in unclear.stderr

    answered = runs("answer", "order-1042", wait["wait"], "y")
    assert lines(answered)[0]["output"] == {"order": 1042, "outcome": "refunded"}
    assert "Paid $500" in answered.stderr and "Mailed" not in answered.stderr
    again = runs("answer", "order-1042", wait["wait"], "true")
    assert lines(again) == lines(answered) and again.stderr == ""
    assert "different answer" in runs("answer", "order-1042", wait["wait"], "n").stderr


def test_a_wrong_target_or_run_is_explained_and_makes_no_file(runs, tmp_path):
    assert "must be a Durable or a Temporal" in runs("list", name="flow").stderr
    assert "there is no run 'x'" in runs("resume", "x").stderr
    assert lines(runs("list")) == [] and not list(tmp_path.glob("*.db"))
