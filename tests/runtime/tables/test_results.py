import csv
import io
import json
from pathlib import Path

import pytest
from filelock import FileLock

from tests.runtime.tables.running import refusal, run

NOTES = 'id,body\n1,a\n2,b\n3,"é ""c""\nd"\n'
BOTH = pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])


def printed(command, *given):
    return list(csv.reader(io.StringIO(run(f"{command} --output-format csv", *given).stdout)))


def saved(out):
    with open(out, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if out.endswith(".csv") else map(json.loads, file))


def calls():
    log = Path("calls.log")
    made = log.read_text("utf-8").splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return made


def test_csv_has_a_column_for_each_field_even_if_the_first_row_fails():
    lines = '{"id": 1}\n{"id": 2, "name": "Ada", "home": {"city": "Oslo"}, "pin": "1234"}'
    header, failed, good = printed("people --keep id", lines, "in.jsonl")
    assert ",".join(header) == "line,id,name,home.city,home.zip_code,pin,initial,error,error_class"
    assert (failed[1], failed[-1]) == ("1", "DecodeError")
    assert good == ["2", "2", "Ada", "Oslo", "", "**********", "A", "", ""]


def test_a_union_has_the_columns_of_each_member_and_a_clash_is_renamed():
    header, dog = printed("pets --keep breed", "kind,breed\ndog,pug\n")
    assert header[:5] == ["line", "breed", "kind", "lives", "output.breed"]
    assert dog[:5] == ["2", "pug", "dog", "", "pug"]


@BOTH
def test_running_again_runs_only_the_rows_that_failed_or_are_new(out):
    command = f"shouting --keep id --output {out}"
    Path("b.broken").touch()
    assert run(command, NOTES).exit_code == 1
    assert [row.get("error_class") or "" for row in saved(out)] == ["", "LookupError", ""]
    Path("b.broken").unlink()
    calls()
    assert run(command, NOTES + "4,e\n").exit_code == 0
    assert sorted(calls()) == ["b", "e"]
    assert [row["id"] for row in saved(out)] == ["1", "2", "3", "4"]
    assert run(command).exit_code == 0 and calls() == []
    assert not list(Path().glob(".out*"))


@BOTH
def test_an_output_that_was_cut_short_anywhere_is_completed(out):
    command = f"notes --keep id --output {out}"
    run(command, NOTES)
    whole = Path(out).read_bytes()
    for length in {*range(0, len(whole), 17), *range(len(whole) - 4, len(whole))}:
        Path(out).write_bytes(whole[:length])
        assert run(command).exit_code == 0, length
        assert Path(out).read_bytes() == whole, length


@BOTH
@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("shouting", NOTES.replace("2,b", "2,x")),
        ("notes", NOTES),
        ("shouting --model invented", NOTES),
    ],
)
def test_results_of_other_rows_or_another_flow_are_not_taken_for_finished(out, command, table):
    run(f"shouting --output {out}", NOTES)
    before, _ = Path(out).read_bytes(), calls()
    assert "changed since" in refusal(f"{command} --output {out}", table)
    assert Path(out).read_bytes() == before and calls() == []


def test_a_table_that_was_saved_again_in_another_way_is_the_same_table():
    run("shouting --output out.csv", "id,body\n1,a\n")
    calls()
    assert run("shouting --output out.csv", "\ufeffBody;note\r\na;new\r\n").exit_code == 0
    assert calls() == []


@pytest.mark.parametrize(("name", "contents"), [("in.csv", NOTES), ("in.jsonl", '{"body": "a"}')])
def test_a_file_that_holds_something_else_is_never_written_to(name, contents):
    assert "--output is the input" in refusal(f"notes --output {name}", contents, name)
    assert "not this job's" in refusal(f"notes --output {name}", "body\na\n", "other.csv")
    assert Path(name).read_text("utf-8") == contents


def test_an_output_that_cannot_be_written_is_refused_before_any_row_runs():
    assert "no folder" in refusal("shouting --output nowhere/out.csv", NOTES)
    assert ".csv or .jsonl" in refusal("shouting --output out.xlsx")
    with FileLock(".out.csv.lock"):
        assert "another job" in refusal("shouting --output out.csv")
    assert calls() == []


def test_the_record_on_one_side_of_a_gate_has_columns_of_its_own():
    header, *table = printed("sides", "text\nOslo\nno\nn\n")
    assert header[1:5] == ["type", "value", "value.city", "value.zip_code"]
    assert [row[1:4] for row in table] == [
        ["Right", "", "Oslo"],
        ["Left", "no", ""],
        ["Left", '{"n": 1}', ""],
    ]


def test_a_capped_job_can_be_tried_on_the_invented_model():
    assert "$0.00" in run("shown --model invented --max-cost 1", "text\na\n").stderr


def test_a_question_or_a_saved_judge_in_the_wrong_place_is_told_the_way():
    assert "wrap it in `judge(...)`" in refusal("is_short", "text\na\n")
    Path("topic.judge").touch()
    assert "write learned:topic.judge" in refusal("shown --model topic.judge")


def test_each_part_of_a_tuple_has_columns_of_its_own():
    header, row = printed("paired --model invented", "text\na\n")
    assert header[1:3] == ["output.0", "output.1.yes"]
    assert row[1] == "a" and 0 <= float(row[2]) <= 1
