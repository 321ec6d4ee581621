import csv
import io
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from tests.runtime.tables.running import run

AT_THE_START = ["=1+1", "+1+1", "+44 20", "-A1", "@name", "@SUM(A1)", "\t1", " =1"]
WITHIN = {
    "a;=1+1": "a;'=1+1",
    "a;=1+1;b": "a;'=1+1;b",
    "a; =1+1": "a; '=1+1",
    'a;"=1+1";': 'a;"\'=1+1";',
    "a\t=1+1\tb": "a\t'=1+1\tb",
    "a\n=1+1\nb": "a\n'=1+1\nb",
    "a\r=1+1\rb": "a\r'=1+1\rb",
    "a;-1+1;+B2;": "a;'-1+1;'+B2;",
    "a\n- 2 * SUM(B1:B9)\n- b": "a\n'- 2 * SUM(B1:B9)\n- b",
    "a;@SUM (B1);": "a;'@SUM (B1);",
    "a\n+ notes|' x'!A0\n": "a\n'+ notes|' x'!A0\n",
    "a;- 'b.xls'!C1;": "a;'- 'b.xls'!C1;",
}
ORDINARY = [
    "-5",
    "-1.5",
    "007",
    "a=b",
    "It was cold; -5 at night; +2 by day ;-)",
    "To do:\n- Refund (5 days)\n\t- Say thanks!\n+ more\n\n---\n@kim, see f",
    "Kim\n+44 20 7946 0000\n+1-555-0100\n-- \n@kim2",
    "x = f(1); y = 2\nprint(x)",
]


def written(texts):
    lines = "\n".join(json.dumps({"k": text, "body": text}) for text in texts)
    assert run("notes --keep k --output out.csv", lines, "in.jsonl").exit_code == 0
    return Path("out.csv").read_bytes().decode("utf-8-sig")


def cells(table, delimiter=","):
    return list(csv.reader(io.StringIO(table, newline=""), delimiter=delimiter))[1:]


def mixtures():
    parts = ["=1+1", "=", ";", ";", "\n", "\r\n", "\t", '"', ",", " ", "a", "-", "+PI()"]
    seeded = random.Random(0)
    return ["".join(seeded.choices(parts, k=seeded.randint(1, 8))) for _ in range(300)]


def test_text_that_a_spreadsheet_would_compute_is_marked_as_text():
    marked = {text: f"'{text}" for text in AT_THE_START} | WITHIN
    assert [row[2] for row in cells(written(marked))] == list(marked.values())


def test_ordinary_text_is_written_as_it_is():
    assert [row[1:3] for row in cells(written(ORDINARY))] == [[text, text] for text in ORDINARY]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_delimiter_finds_a_formula_and_only_apostrophes_are_added(delimiter):
    table = written(texts := mixtures())
    found = [cell for row in cells(table, delimiter) for cell in row]
    assert not [cell for cell in found if re.match(r"\s*(=|[-+].*PI\()", cell)]
    assert [row[2].replace("'", "") for row in cells(table)] == texts


def test_a_formula_cannot_start_in_one_cell_and_call_a_function_in_the_next():
    row = json.dumps({"k": "a;-", "body": "&PI()&1;"})
    table = run("notes --keep k --output-format csv", row, "in.jsonl").stdout
    assert cells(table)[0][1:3] == ["a;'-", "&PI()&1;"]


def test_a_job_goes_on_when_a_file_has_a_name_that_is_marked():
    Path("in").mkdir()
    for name in ("a;=1.txt", "b;-c.txt"):
        Path("in", name).write_text("f(x)")
    command = "notes --output out.csv"
    assert run(command, name="in").exit_code == 0
    assert "2 skipped as finished" in run(command, name="in").stderr


@pytest.mark.spreadsheet
@pytest.mark.parametrize("delimiters", [",", ";", "\t", ",;\t"])
def test_libreoffice_finds_no_formula(delimiters):
    table = written([*AT_THE_START, *WITHIN, *ORDINARY, *mixtures()])
    Path("unmarked.csv").write_bytes(table.replace("'", "").encode())
    codes = "/".join(str(ord(each)) for each in delimiters)
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    # UTF-8, with spaces trimmed and formulas evaluated.
    settings = f"--infilter=CSV:{codes},34,76,1,,0,false,true,false,false,true,0,true"
    command = ["soffice", profile, "--headless", settings, "--convert-to", "fods"]
    subprocess.run([*command, "out.csv", "unmarked.csv"], check=True, capture_output=True)
    assert "table:formula=" in Path("unmarked.fods").read_text("utf-8")
    assert re.findall('table:formula="[^"]*', Path("out.fods").read_text("utf-8")) == []
