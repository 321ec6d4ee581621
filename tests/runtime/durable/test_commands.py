import asyncio
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from agentic.errors import ResultNotStored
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


SHOP = """
from agentic import Runtime, act, wait_for
from agentic.durable import Durable

def pay(cents: int) -> str:
    print("paying")
    return "paid" if cents < 100 else object()

def opened(question):
    flow = act(pay).alongside(wait_for(bool, question))
    return Durable(flow, takes=int, runtime=lambda cents: Runtime(), path="shop.db")

refunds, reworded = opened("Close it?"), opened("Reopen it?")
unprintable = act(pay).map(lambda paid: [paid, object()])
opaque = Durable(unprintable, takes=int, runtime=Runtime(), path="opaque.db")
"""


@pytest.fixture
def shop(runs, tmp_path):
    (tmp_path / "refunding.py").write_text(SHOP)
    return runpy.run_path(str(tmp_path / "refunding.py"))["refunds"]


def test_check_lists_the_runs_that_new_code_would_refuse(runs, shop):
    asyncio.run(shop.start("asked", 5))
    assert lines(runs("check")) == []
    checked = runs("check", name="reworded")
    (refused,) = map(json.loads, checked.stdout.splitlines())
    assert checked.exit_code == 1 and "paying" not in checked.stderr
    assert refused["run"] == "asked" and "another question" in refused["error"]


def test_a_result_that_couldnt_be_stored_is_supplied_or_tried_again(runs, shop):
    with pytest.raises(ResultNotStored):
        asyncio.run(shop.start("large", 500))
    assert lines(runs("list"))[0]["state"] == "unstored"
    assert "paying" not in runs("resume", "large").stderr
    assert "paying" in runs("try-again", "large").stderr
    assert "by its key" in runs("supply-result", "large", "paid", "--key", "0").stderr
    assert lines(runs("supply-result", "large", "by hand"))[0]["waits"][0]["input"] == "by hand"


def test_recover_reports_each_run_and_fails_if_one_does(runs, shop):
    async def leave(id, cents):
        async with shop.stream(id, cents) as events:
            await anext(events)

    asyncio.run(leave("large", 500))
    asyncio.run(leave("small", 5))
    recovered = runs("recover", "--jobs", "1")
    large, small = map(json.loads, recovered.stdout.splitlines())
    assert recovered.exit_code == 1 and "1 of 2 runs" in recovered.stderr
    assert "supply_result" in large["error"] and small["state"] == "waiting"
    assert lines(runs("recover")) == []


def test_a_finished_run_is_reported_though_its_result_has_no_form_as_json(runs, shop):
    asyncio.run(runpy.run_path("refunding.py")["opaque"].start("r", 5))
    (run,) = lines(runs("resume", "r", name="opaque"))
    assert (run["state"], run["output"]) == ("finished", ["paid", "<object>"])


def test_a_wrong_target_or_run_is_explained_and_makes_no_file(runs, tmp_path):
    assert "must be a Durable or a Temporal" in runs("list", name="flow").stderr
    assert "there is no run 'x'" in runs("resume", "x").stderr
    assert lines(runs("list")) == [] and not list(tmp_path.glob("*.db"))


@pytest.mark.parametrize("command", ["check", "list"])
def test_finding_no_runs_says_where_it_looked(runs, shop, tmp_path, command):
    assert f"{tmp_path / 'shop.db'}> has no runs" in runs(command).stderr
    asyncio.run(shop.start("asked", 5))
    assert runs(command).stderr == ""


def test_a_refused_run_can_be_forgotten(runs, shop):
    asyncio.run(shop.start("asked", 5))
    assert runs("check", name="reworded").exit_code == 1
    forgotten = runs("forget", "asked", name="reworded")
    assert lines(forgotten) == [{"run": "asked", "state": "forgotten"}]
    assert lines(runs("list")) == lines(runs("check", name="reworded")) == []


def test_describing_a_durable_points_to_its_flow(shop):
    refused = cli_runner.invoke(["describe", "refunding.py:refunds"])
    assert "name refunding.py:refunds.flow" in refused.stderr
    assert "Close it?" in cli_runner.invoke(["describe", "refunding.py:refunds.flow"]).stdout


def test_a_reply_of_the_wrong_form_is_told_the_fields(runs, tmp_path):
    asking = "from tests.runtime.durable.kit import Receipt" + SHOP.replace("(bool,", "(Receipt,")
    (file := tmp_path / "refunding.py").write_text(asking)
    (wait,) = asyncio.run(runpy.run_path(str(file))["refunds"].start("r", 5)).waits
    assert "no Receipt (JSON with amount)" in runs("answer", "r", wait.id, "y").stderr
