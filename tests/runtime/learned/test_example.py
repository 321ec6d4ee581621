import re
import runpy
import shutil

import pytest
from click.testing import CliRunner

from examples.certified_routing import SAMPLE, main
from tests.runtime.test_docs import ROOT, script_of

LINES = SAMPLE.read_text(encoding="utf-8").splitlines()


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.learned
def test_it_certifies_a_threshold_on_its_sample():
    done = run()
    assert done.exit_code == 0 and "model-labelled" in done.output
    decided, right = re.search(r"decides (\d+)%.*\n.*\(([\d.]+)% were", done.output).groups()
    assert int(decided) > 30 and float(right) > 90


@pytest.mark.learned
def test_it_certifies_nothing_on_a_short_file_from_a_spreadsheet(tmp_path):
    text = "\n".join(["Message,Topic", *LINES[1:121], ",", ""])
    (path := tmp_path / "mine.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = run(path, "--text", "Message", "--label", "Topic", "--precision", 0.99)
    assert "Learning from 60 examples" in done.output
    assert done.exit_code == 0 and "Nothing is certified: " in done.output


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "expected the columns 'text' and 'label'"),
        (b"text;label\nHi;a", "with commas between"),
        (b"text,label\nHi,a\nBye", "line 3 should have one text and one label"),
        (b"text,label\nHi, you,a", "line 2 should have"),
        (b'text,label\n"Hi,a\nBye,b', "unexpected end of data"),
        (b"text,label\nCaf\xe9,a", "in UTF-8"),
        (b"text,label\n", "two or more different labels"),
        (b"text,label\nHi,a\nBye, A", "two or more different labels"),
    ],
)
def test_it_says_what_is_wrong_with_a_file(tmp_path, content, cause):
    (tmp_path / "mine.csv").write_bytes(content)
    done = run(tmp_path / "mine.csv")
    assert done.exit_code == 1 and cause in done.output


@pytest.mark.learned
def test_the_manuals_page_runs_on_the_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "messages.csv")
    (tmp_path / "page.py").write_text(script_of(ROOT / "docs/judges.md"), encoding="utf-8")
    page = runpy.run_path("page.py")
    assert page["sure"].accepts > 0.3 and repr(page["loaded"]) == repr(page["cheap"])
