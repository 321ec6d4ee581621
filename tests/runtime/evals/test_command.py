"""`agentic eval`."""

import json
import subprocess
import sys

import pytest

from agentic.evals import Report, threshold
from tests.runtime.cli_runner import invoke

FLOWS = """
from dataclasses import dataclass
from agentic import Runtime, act, arr, identity, judge, yes_no
from agentic.testing import answers

@dataclass
class Mail:
    text: str
    spam: str = "unseen"

seen = []
def odds(question, given):
    seen.append(given.data)
    return 0.95 if "prize" in str(given.data) else 0.05

def read(mail: Mail) -> Mail:
    return mail
def fail(text: str) -> bool:
    raise KeyError(text)
def closeness(got: int, want: float) -> float:
    return min(got, want) / max(got, want)

spam = judge(yes_no("Is it spam?")).named("spam")
typed = arr(read) >> spam
acting = act(read) >> spam
gated = identity(str).gate(0.5, yes_no("Is it spam?"))
broken = arr(fail)
length = arr(len)
sharp = Runtime(system_one=answers(odds))
blunt = Runtime(system_one=answers(lambda question, given: 0.05))
"""
TABLE = "id,Text,Spam\n" + "".join(
    f"m{n},{'a prize' if n % 2 else 'lunch'} {n},{'Yes' if n % 2 or n == 4 else 'no'}\n"
    for n in range(80)
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "mails.py").write_text(FLOWS)
    (tmp_path / "mails.csv").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("mails", None)


def run(flow, options="", runtime="sharp", table="mails.csv"):
    common = f"--input {table} --label spam --runtime mails:{runtime}"
    return invoke(f"eval mails:{flow} {common} {options}".split())


def seen():
    return sys.modules["mails"].seen


def test_it_prints_saves_and_draws_the_report_with_each_rows_line(folder):
    done = run("typed", "--keep id --save out/report.json --html report.html")
    assert done.exit_code == 0, done.stderr
    assert "Score        0.988" in done.stdout and "line 6, id m4, score 0" in done.stdout
    assert f"{Report.load('out/report.json')}\n" == done.stdout
    assert "<svg" in (folder / "report.html").read_text()


@pytest.mark.parametrize("flow", ["typed", "spam"])
@pytest.mark.parametrize("table", ["mails.csv", "mails.jsonl"])
def test_the_label_never_reaches_the_flow(folder, flow, table):
    (folder / "mails.jsonl").write_text(json.dumps({"text": "a prize", "spam": "yes"}))
    assert run(flow, table=table).exit_code == 0
    assert seen() and "yes" not in str(seen()).lower() and "True" not in str(seen())


def test_it_fails_only_if_the_flow_is_worse_and_then_keeps_the_saved_report(folder):
    run("typed", "--save base.json")
    same = run("typed", "--against base.json")
    assert (same.exit_code, "Verdict      unclear" in same.stdout) == (0, True)
    saved = (folder / "base.json").read_text()
    worse = run("typed", "--against base.json --save base.json", "blunt")
    assert (worse.exit_code, "step      spam" in worse.stdout) == (1, True)
    assert "worse than base.json" in worse.stderr
    assert (folder / "base.json").read_text() == saved


def test_a_saved_report_on_other_examples_is_refused_before_any_call(folder):
    run("typed", "--save base.json", "blunt")
    (folder / "mails.csv").write_text(TABLE + "m99,more,no\n")
    done = run("typed", "--against base.json")
    assert (done.exit_code, "same examples" in done.stderr, seen()) == (1, True, [])


def test_a_label_that_cannot_be_read_is_refused_before_any_call(folder):
    (folder / "mails.csv").write_text(TABLE + "m99,more,perhaps\n")
    done = run("typed")
    assert (done.exit_code, "line 82: the label" in done.stderr, seen()) == (1, True, [])


def test_an_act_must_be_named():
    assert "--act NAME" in run("acting").stderr
    assert run("acting", "--act read").exit_code == 0


def test_a_spent_cap_gives_no_report(folder):
    done = run("typed", "--max-calls 10 --save report.json")
    assert (done.exit_code, done.stdout, (folder / "report.json").exists()) == (1, "", False)


def test_it_fails_if_every_row_does():
    done = run("broken", "--column text")
    assert (done.exit_code, "every row failed" in done.stderr) == (1, True)


def test_the_labels_type_comes_from_the_scoring_function_or_else_must_be_named(folder):
    (folder / "mails.csv").write_text("text,spam\nabc,6\nab,2\n")
    assert "Score        0.750" in run("length", "--takes str --score mails:closeness").stdout
    assert "--label-type" in run("length", "--takes str").stderr
    assert "Score        0.500" in run("length", "--takes str --label-type int").stdout


def test_it_certifies_the_threshold_that_the_library_would():
    done = run("typed", "--precision 0.9 --confidence 0.8 --of chosen --save report.json")
    found = threshold(Report.load("report.json"), precision=0.9, confidence=0.8, of="chosen")
    assert (done.exit_code, f"Threshold    {found.value}\n" in done.stdout) == (0, True)
    assert "Accepts      100.0%" in done.stdout
    assert "Accepts      50.0%" in run("typed", "--precision 0.9").stdout


def test_with_too_few_labels_for_a_threshold_it_fails_and_keeps_the_report(folder):
    done = run("typed", "--precision 0.99 --save report.json")
    assert (done.exit_code, "label about" in done.stderr) == (1, True)
    assert Report.load("report.json").examples == 80


def test_a_threshold_on_a_flow_with_no_probabilities_is_refused_before_it_runs():
    done = run("broken", "--column text --precision 0.9")
    assert (done.exit_code, done.stdout, "`YesNo`" in done.stderr) == (2, "", True)


def test_the_page_shows_the_comparison(folder):
    run("typed", "--save base.json")
    run("typed", "--against base.json --html page.html", "blunt")
    assert "Fell" in (folder / "page.html").read_text()


def test_a_report_that_could_not_be_written_is_refused_before_any_call():
    done = run("typed", "--save mails.csv/report.json")
    assert (done.exit_code, "can't be written" in done.stderr, seen()) == (1, True, [])


@pytest.mark.parametrize("package", ["numpy", pytest.param("sklearn", marks=pytest.mark.slow)])
def test_a_missing_extra_is_named_before_anything_runs(package):
    script = f"import sys; sys.modules[{package!r}] = None; from agentic.cli import main; main()"
    command = [sys.executable, "-c", script, "eval", "mails:spam", "--label", "spam"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "needs the `evals` extra" in done.stderr) == (1, True)


@pytest.mark.parametrize("options", ["--save mails.csv", "--save a --html a", "--of yes"])
def test_options_that_would_lose_a_file_or_do_nothing_are_refused(options):
    assert run("typed", options).exit_code == 2


def test_labels_that_the_flow_cannot_give_are_told_what_they_were_read_as():
    assert "for a gate, its `judge(question)`" in run("gated", "--column text").stderr
