import json
from pathlib import Path
from random import Random

import pytest

from tests.runtime.tables.running import outputs, refusal, rows, run

PNG, PDF = b"\x89PNG\r\n\x1a\n", b"%PDF-1.4\n\xe2"


@pytest.mark.parametrize("option", ["", "--ignore-unknown"])
def test_a_json_key_fills_its_field_whatever_its_case(option):
    assert outputs(f"notes {option}", '{"Body": "a"}', "in.jsonl") == [{"body": "a"}]
    assert json.loads(run(f"notes {option}", stdin='{"Body": "a"}').stdout) == {"body": "a"}
    [person] = outputs(
        f"people {option}", '[{"NAME": "A", "Home": {"city": "", "Zip Code": "1"}}]', "in.json"
    )
    assert person["home"]["zip_code"] == "1"


def test_a_key_is_respelt_for_an_open_record_and_not_for_a_validator_that_reads_it():
    assert outputs("same --takes Open", '{"Body": "a"}', "in.jsonl")[0]["body"] == "a"
    assert outputs("same --takes Legacy", '{"BODY": "a"}', "in.jsonl")[0]["body"] == "A"


def test_other_json_keys_are_ignored_and_named_once_unless_they_are_kept():
    lines = '{"id": 7, "body": "a"}\n{"id": 8, "body": "b"}\n'
    assert outputs("notes", lines, "in.jsonl") == [{"body": "a"}, {"body": "b"}]
    kept = rows("notes --keep id", name="in.jsonl")
    assert kept[0] == {"line": 1, "id": 7, "output": {"body": "a"}}
    assert run("notes", name="in.jsonl").stderr.count('"id"') == 1


def test_a_json_key_that_may_be_a_misspelt_field_fails_its_row():
    lines = '{"bdy": "a"}\n{"bdy": "a", "body": "b", "tags": {"x": [1]}}\n'
    misspelt, beside = rows("notes", lines, "in.jsonl")
    assert "bdy: no such field" in misspelt["error"] and beside["output"] == {"body": "b"}
    assert outputs("notes --ignore-unknown", name="in.jsonl")[0] == {"body": "nothing"}
    nested = '{"id": 1, "name": "A", "home": {"city": "", "zip": "1"}}'
    assert "home.zip: no such field" in rows("people", nested, "in.jsonl")[0]["error"]


def test_json_keys_are_chosen_as_columns_are():
    line = '{"id": 7, "Text": "a"}'
    assert outputs("texts --column text", line, "in.jsonl") == ["a"]
    assert outputs("texts --keep id", line, "in.jsonl") == ["a"]
    assert outputs("notes --keep id --column body=text", line, "in.jsonl") == [{"body": "a"}]
    assert "--column NAME" in rows("texts", line, "in.jsonl")[0]["error"]
    assert 'has the key "di"' in refusal("notes --keep di", line, "in.jsonl")


def test_an_array_is_a_batch_unless_the_flow_takes_it():
    assert rows("texts", stdin='["a"]') == [{"item": 1, "output": "a"}]
    assert outputs("same --takes list[int]", stdin="[[1], [2]]") == [[1], [2]]
    assert outputs("same --takes dict[str,int]", stdin='[{"a": 1}]') == [{"a": 1}]
    assert outputs("texts", '["a",\n"b"]', "in.jsonl") == ["a", "b"]
    assert json.loads(run("same --takes list[str]", stdin='["a"]').stdout) == ["a"]
    assert "[1]" in refusal("same --takes list[int]", stdin='[1, "a"]')


def test_a_long_array_is_read_in_pieces_without_splitting_an_item():
    random = Random(3)
    items = [random.choice([1.5e-30, 123456.25, "é]," * random.randrange(9000)]) for _ in range(90)]
    items.append("x" * 300_000)
    assert outputs("same --takes float|str", json.dumps(items), "in.json") == items


@pytest.mark.parametrize(
    "array", ['["a", "b"', '["a", "b",]', '["a" "b"]', '["a"]\n["b"]', b'["\xe9"]']
)
def test_a_broken_array_runs_no_item(array):
    assert "in.json" in refusal("texts", array, "in.json")


def test_each_line_of_text_is_an_input():
    text = '\ufeff[x] a, "b"\r\n\r\n007\r\n'
    assert outputs("texts", text, "in.txt") == ['[x] a, "b"', "007"]
    assert outputs("notes --input-format text", stdin=text)[1] == {"body": "007"}
    assert outputs("texts", "42", "in.txt") == ["42"]
    assert "line 2" in refusal("texts", b"a\n\xe9\n", "in.txt")
    assert "--decimal" in refusal("same --takes int", "1\n1,234\n", "in.txt")


def test_a_txt_file_of_json_is_still_json():
    assert json.loads(run("texts", '"a"\n', "in.txt").stdout) == "a"
    assert json.loads(run("notes", '{\n"body": "a"\n}', "in.txt").stdout) == {"body": "a"}
    assert outputs("texts --lines", '"a"\n"b"', "in.txt") == ["a", "b"]


@pytest.fixture
def folder():
    files = {
        "b.md": b"\xef\xbb\xbfB\r\n",
        "sub/a.txt": b"A",
        "c.PDF": PDF,
        "d.png": PNG,
        ".x": b"x",
    }
    Path("docs/sub").mkdir(parents=True)
    for name, data in files.items():
        Path("docs", name).write_bytes(data)


def test_a_folders_files_are_read_as_the_flow_takes_them(folder):
    assert rows("texts --keep folder", name="docs") == [
        {"file": "b.md", "folder": "", "output": "B\n"},
        {"file": "sub/a.txt", "folder": "sub", "output": "A"},
    ]
    assert 'Skipping "c.PDF", "d.png"' in run("texts", name="docs").stderr
    assert outputs("media", name="docs") == [
        "Document text/markdown",
        "Document application/pdf",
        "Image image/png",
        "Document text/plain",
    ]
    page = outputs("same --takes Page", name="docs")[1]
    assert (page["name"], page["text"]) == ("a.txt", "A")
    assert len(outputs("same --takes object", name="docs")) == 4
    assert outputs("media", name="docs/d.png") == ["Image image/png"]


def test_an_output_in_the_folder_is_no_input(folder):
    for _ in range(2):
        run("texts --output docs/out.jsonl", name="docs")
    assert len(Path("docs/out.jsonl").read_text("utf-8").splitlines()) == 2


def test_a_folder_that_cannot_be_read_gets_one_message(folder):
    assert "must take str, Document or Image" in refusal("tickets", name="docs")
    assert 'has only "a.txt"' in refusal("same --takes Image", name="docs/sub")
    Path("docs/z.txt").write_bytes(b"caf\xe9")
    assert "z.txt is not in UTF-8" in refusal("texts", name="docs")


def test_a_recording_in_a_folder_is_no_document():
    Path("papers").mkdir()
    Path("papers/a.txt").write_text("a")
    Path("papers/calls.jsonl").write_text('{"agentic_recording": 1}\n')
    assert outputs("texts", name="papers") == ["a"]
