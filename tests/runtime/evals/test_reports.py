"""A report's findings, its text, its file and its page."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field, SecretStr
from typing_extensions import TypedDict

from agentic import Choice, Example, Left, Runtime, YesNo, arr, draft, identity, judge, score
from agentic.errors import DecodeError
from agentic.evals import Report, compare, evaluate
from agentic.testing import always_yes, answers
from tests.runtime.evals.kit import NO_MODELS, Bird, Side, by_input, is_owl, tossing, which_bird

ODDS = {
    "hoots": {Bird.OWL: 0.9, Bird.GULL: 0.05, Bird.WREN: 0.05},
    "small": {Bird.OWL: 0.1, Bird.GULL: 0.6, Bird.WREN: 0.3},
    "white": {Bird.OWL: 0.05, Bird.GULL: 0.9, Bird.WREN: 0.05},
    "broken": ValueError("no such bird"),
}
BIRDS = [Example(text, Bird.WREN if text == "small" else Bird.OWL) for text in ODDS]


@pytest.fixture
async def birds():
    return await evaluate(which_bird.named("birds"), BIRDS, by_input(ODDS))


def reloaded(report, folder):
    report.save(folder / "report.json")
    return Report.load(folder / "report.json")


def test_the_worst_rows_start_with_the_surest_mistake(birds):
    assert [row.input for row in birds.worst] == ["white", "small", "broken"]
    assert '"white"\n    expected  OWL\n    got       GULL (0.90)' in str(birds)


async def test_long_values_are_shown_where_they_differ():
    report = await evaluate(
        identity(str), [Example("x" * 500 + "owl", "x" * 500 + "gull")], NO_MODELS
    )
    assert re.search(r'expected  …x+gull"\n    got       …x+owl"', str(report))


async def test_calibration_sets_what_was_stated_against_what_came_true():
    table = {n: 0.85 if n < 10 else 0.15 for n in range(20)}
    examples = [Example(n, n < 6 or n == 19) for n in table]
    calibration = (await evaluate(is_owl, examples, by_input(table), repeat=2)).calibration
    low, high = calibration.bins
    assert (high.stated, high.observed.value, high.rows) == (pytest.approx(0.85), 0.6, 20)
    assert low.observed.high > 0.4  # As for ten examples, and not for twenty.
    assert calibration.error == pytest.approx(0.15)
    assert calibration.brier == pytest.approx((15 * 0.15**2 + 5 * 0.85**2) / 20)
    assert calibration.auc == pytest.approx((6 / 7 + 9 / 13) / 2)


async def test_drafted_labels_have_confusions_and_free_text_has_none():
    examples = [Example(n, "heads" if n % 2 else "tails") for n in range(10)]
    labels = await evaluate(draft(Side, "Toss"), examples, Runtime(system_two=tossing()))
    assert (sum(labels.confusions.values()), labels.calibration) == (10, None)
    assert (await evaluate(arr(str), examples, NO_MODELS)).confusions == {}


def test_a_loaded_report_says_all_that_the_live_one_did(birds, tmp_path):
    loaded = reloaded(birds, tmp_path)
    assert (str(loaded), loaded.to_html()) == (str(birds), birds.to_html())
    assert (loaded.score, loaded.spend, loaded.failed) == (birds.score, birds.spend, 1)
    answer = loaded.rows[0].result.value
    assert isinstance(answer, Choice)
    assert (answer.chosen, answer.probabilities["OWL"], loaded.rows[0].expected) == (
        "OWL",
        0.9,
        "OWL",
    )
    assert isinstance(loaded.rows[3].result, Left)
    first = (tmp_path / "report.json").read_bytes()
    reloaded(loaded, tmp_path)
    assert (tmp_path / "report.json").read_bytes() == first


def test_a_file_of_format_1_still_loads_and_pairs(birds):
    old = Report.load(Path(__file__).with_name("report_format_1.json"))  # Never write it again.
    assert (old.name, old.examples, old.repeat, old.failed) == ("birds", 4, 2, 2)
    assert (old.score.value, old.spend.calls) == (0.25, 8)
    assert old.confusions == {("OWL", "OWL"): 2, ("WREN", "GULL"): 2, ("OWL", "GULL"): 2}
    assert [row.steps for row in old.rows[::2]] == [row.steps for row in birds.rows]
    assert compare(old, birds).changed == ()


async def test_the_other_judgements_load_too(tmp_path):
    owls = await evaluate(is_owl, [Example("a", True)], Runtime(system_one=always_yes(0.7)))
    assert reloaded(owls, tmp_path).rows[0].result.value == YesNo(0.7)
    sizes = await evaluate(judge(score(Bird, "Size?")), BIRDS, by_input(ODDS))
    assert str(reloaded(sizes, tmp_path)) == str(sizes)


async def test_awkward_values_are_saved_and_still_pair(tmp_path):
    cycle = []
    cycle += [cycle, cycle]
    values = [float("nan"), 10**40, "\ud83d", {1: 2}, {(1, 2): {3}}, cycle, object(), b"\xff", None]
    report = await evaluate(
        identity(object).named("same"), [Example(v, 1) for v in values], NO_MODELS
    )
    assert compare(reloaded(report, tmp_path), report).changed == ()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[: len(text) // 2], "or is damaged"),
        (lambda text: "", "or is damaged"),
        (lambda text: "[1]", "is no report"),
        (lambda text: text.replace('_report":1', '_report":2'), "format 2.*upgrade"),
        (lambda text: text.replace('"score":1.0', '"score":7'), r"rows\[0\]\.score"),
        (lambda text: text.replace('"expected"', '"other"'), r"rows\[0\]\.expected"),
        (lambda text: text.replace('"options"', '"other"'), "don't fit its options"),
        (lambda text: re.sub(r'\{"example":1.*\n', "", text), "rows are missing"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(birds, tmp_path, damage, said):
    birds.save(path := tmp_path / "report.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(DecodeError, match=said):
        Report.load(path)


def test_a_file_that_an_editor_has_saved_again_loads(birds, tmp_path):
    birds.save(path := tmp_path / "report.json")
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert str(Report.load(path)) == str(birds)


class Login(TypedDict):
    user: str
    pin: Annotated[str, Field(exclude=True)]


@dataclass
class Account:
    token: SecretStr


def echo(login: Login) -> Login:
    if login["user"] == "bad":
        raise KeyError(login["pin"])
    return login


async def test_secrets_stay_out_of_every_view_and_from_a_scoring_model(tmp_path):
    logins = [{"user": user, "pin": "hunter2"} for user in ("ann", "bad")]
    grader = answers(lambda question, given: 0.3)
    first = await evaluate(
        arr(echo).named("echo"),
        [Example(login, dict(login)) for login in logins],
        Runtime(system_one=grader),
        score=is_owl.map(lambda answer: answer.yes),
        repeat=2,
    )
    reveal = arr(lambda account: int(account.token.get_secret_value()))
    second = await evaluate(reveal, [Example(Account(SecretStr("hunter2")), 1)], NO_MODELS)
    assert "ann" in str(first) and "KeyError" in str(first) and "ValueError" in str(second)
    assert "ann" in str(grader.requests) and "hunter2" not in str(grader.requests)
    for report in first, second:
        report.save(path := tmp_path / "report.json")
        views = str(report), repr(report), repr(report.rows), report.to_html(), path.read_text()
        assert "hunter2" not in "".join(views)


MARKUP = '</td><script>document.title="x"</script><img src=x>\x1b[2J\nScore 1\u202e é'


@pytest.fixture
async def marked_up():
    def fail_or_echo(text):
        if not text:
            raise ValueError(MARKUP)
        return text

    examples = [Example(MARKUP, "a"), Example("a", MARKUP), Example("", "a"), Example("a", "a")]
    return await evaluate(arr(fail_or_echo).named(MARKUP), examples, NO_MODELS)


def test_text_stays_text_on_a_terminal(marked_up):
    text = str(marked_up)
    assert "<script>" in text and "é" in text
    assert not re.search("[\x1b\u202e]|^Score 1", text, re.MULTILINE)


async def test_a_page_has_plots_and_nothing_to_fetch_or_run(marked_up, birds):
    examples = [Example(row.input, row.expected) for row in marked_up.rows]
    other = await evaluate(arr(lambda _: MARKUP).named(MARKUP).map(str), examples, NO_MODELS)
    changed = compare(marked_up, other)
    assert len(changed.changed) == 2

    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.update([tag, *dict(attributes)])

    seen = set()
    Tags().feed(page := marked_up.to_html() + birds.to_html() + changed.to_html())
    assert {"svg", "circle", "table"} <= seen
    assert not seen & {"script", "img", "link", "src", "href"}
    assert page.isascii() and "url(" not in page and "&lt;script&gt;" in page


@pytest.mark.browser
def test_a_browser_shows_markup_as_text(marked_up, tmp_path):
    (page := tmp_path / "report.html").write_text(marked_up.to_html())
    flags = "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"
    command = [shutil.which("chromium"), *flags, f"--user-data-dir={tmp_path}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>Evaluation of &lt;/td&gt;" in dom
    assert "<svg" in dom and "<img" not in dom
