"""Every example, run as a script: on stand-in models, from its recording, and on real models."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from agentic import Limits, Runtime
from agentic.testing import always_yes, answers, invented, respond, scripted
from examples import delegated_research, support_inbox, tictactoe

EXAMPLES = Path(support_inbox.__file__).parent
EMAILS = support_inbox.SAMPLE.read_text(encoding="utf-8")
LAST_WORDS = {
    "delegated_research": r"Report\(where_fossils",
    "dino": r"draft Poster.*\n\n.+\n\n.+\n\n.+",
    "jokes": r"funny: \d+%, groan: \d\.\d of 2",
    "research": r"Findings\(period=",
    "support_inbox": r"Emails: 6\. In the outbox: \d",
    "tictactoe": r"[XO] wins|[XO] loses|A draw",
}


@pytest.fixture
def run_script(monkeypatch, capsys):
    """Run an example as if the keys that are set gave it `model`, and give what it printed."""

    def run(name, *arguments, model=None):
        monkeypatch.setattr(
            Runtime, "from_env", lambda: Runtime(system_one=model, system_two=model)
        )
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        code = 0
        try:
            runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return subprocess.CompletedProcess(name, code, out, err)

    return run


def assert_the_inbox_was_handled_well(done):
    assert done.returncode == 0, done.stderr
    report = re.sub(r"\s+", " ", done.stdout)
    for expected in (
        r"URGENT Damaged book, order 1042 \(REFUND\) .* Atlas of Rivers.* refund is approved",
        r"URGENT Where is my parcel\? \(DELIVERY\)",
        r"routine Refund for order 1077 \(REFUND\) .* The Salt Road.* can't refund",
        r"routine Lovely service \(PRAISE\)",
        r"spam You have WON a luxury cruise spam Cheap followers",
        r"Emails: 6\. In the outbox: 4\. Paged to on-call: 2\.",
    ):
        assert re.search(expected, report), expected
    for order in support_inbox.ORDERS:
        assert f'look_up_order {{"order_number": {order}}}' in done.stderr


@pytest.mark.parametrize("name", LAST_WORDS)
def test_an_example_runs_on_the_models_that_keys_give_it_and_names_them(run_script, name):
    model = invented(1)
    done = run_script(name, model=model)
    assert done.returncode == 0, done.stderr
    assert f"Drafts by {model}" in done.stdout
    assert re.search(LAST_WORDS[name], done.stdout)


def test_the_inbox_replays_its_recording_without_the_local_extra(tmp_path):
    script = f"""
import runpy, sys
sys.modules.update(torch=None, transformers=None, llguidance=None, huggingface_hub=None)
runpy.run_path({support_inbox.__file__!r}, run_name="__main__")
"""
    command = [sys.executable, "-c", script, "--replay"]
    windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=windows, capture_output=True, encoding="utf-8")
    assert_the_inbox_was_handled_well(done)
    assert "No model runs now" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_inbox_reads_a_file_as_windows_saves_it(run_script, tmp_path, encoding):
    (tmp_path / "mail.json").write_text(EMAILS, encoding=encoding, newline="\r\n")
    assert_the_inbox_was_handled_well(
        run_script("support_inbox", tmp_path / "mail.json", "--replay")
    )


@pytest.mark.parametrize(("text", "hint"), [("Dear shop", "line 1"), ('[{"subject": ""}]', "body")])
def test_the_inbox_says_what_is_wrong_with_a_file(run_script, tmp_path, text, hint):
    (tmp_path / "mail.json").write_text(text)
    done = run_script("support_inbox", tmp_path / "mail.json")
    assert done.returncode == 1
    assert "should be a JSON list" in done.stderr and hint in done.stderr.partition("}")[2]


def test_an_email_cannot_steer_the_terminal_through_the_report(run_script, tmp_path):
    (tmp_path / "mail.json").write_text(json.dumps([{"subject": "\x1b[2JHi", "body": "\x07"}]))
    done = run_script("support_inbox", tmp_path / "mail.json", model=invented())
    assert "[2JHi" in done.stdout
    assert not {"\x1b", "\x07"} & set(done.stdout + done.stderr)


async def test_a_rude_reply_is_rewritten_until_it_is_polite():
    rude, curt, kind = (
        support_inbox.Reply(f"Thank you for {it}") for it in ("nothing", "it", "all")
    )
    runtime = Runtime(
        system_one=answers({"Is it polite?": [0.1, 0.4, 0.9]}),
        system_two=scripted([respond(curt), respond(kind)]),
    )
    assert await runtime.run(support_inbox.polish, rude) == kind


async def test_a_reply_that_stays_rude_is_not_sent():
    rude = support_inbox.Reply("Thank you for nothing")
    stubborn = scripted(lambda _: respond(rude))
    runtime = Runtime(system_one=always_yes(0.1), system_two=stubborn, limits=Limits(rounds=2))
    assert "will answer it soon" in (await runtime.run(support_inbox.polish, rude)).message


async def test_research_follows_relevant_leads_and_marks_a_report_that_is_never_approved():
    def judge(question, given):
        return given.data != "gift shop" if "animals" in question.text else False

    model = scripted(lambda _: respond(delegated_research.Report("Somewhere")))
    runtime = Runtime(system_one=answers(judge), system_two=model, limits=Limits(rounds=1))
    report = await runtime.run(delegated_research.research, "dinosaurs")
    assert report == delegated_research.Report("Not approved: Somewhere")
    assert len(model.requests) == 2 * len(delegated_research.CATALOGUE)


@pytest.mark.parametrize(
    ("squares", "result"),
    [
        ([1, 4, 2, 5, 3], "X wins."),
        ([1, 3, 2, 5, 4, 7], "O wins."),
        ([1, 2, 3, 5, 4, 6, 8, 7, 9], "A draw."),
        ([5, 5], "O loses by picking square 5, which is taken."),
    ],
)
async def test_a_game_ends_by_the_rules(squares, result):
    model = scripted([respond(tictactoe.Move(square)) for square in squares])
    game = await Runtime(system_two=model).run(tictactoe.tictactoe, tictactoe.Game())
    assert game.result == result
    model.assert_all_used()


@pytest.mark.local
@pytest.mark.timeout(1800)
def test_the_inbox_makes_sense_on_the_local_models(run_script):
    done = run_script("support_inbox")
    assert_the_inbox_was_handled_well(done)
    assert "local models stand in" in done.stdout


@pytest.mark.local
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", ["delegated_research", "dino", "jokes", "tictactoe"])
def test_an_example_runs_on_the_local_models(run_script, name):
    done = run_script(name)
    assert "Drafts by Local(" in done.stdout
    assert re.search(LAST_WORDS[name], done.stdout)


@pytest.mark.local
def test_the_local_research_agent_reports_what_its_search_found(run_script):
    findings = run_script("research", "Velociraptor").stdout.splitlines()[-1]
    assert "Mongolia" in findings and "drawer 44" in findings
