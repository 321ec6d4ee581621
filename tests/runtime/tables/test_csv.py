import csv
import io

import pytest

from tests.runtime.tables.running import outputs, refusal, rows, run

HEAD = "part_code,body,price,due,urgent\n"
BODY = '007,"Bent, ""again""\nsorry",1234.50,2026-03-25,true\nA1,Café,9.99,2026-04-03,false\n'
CLEAN = HEAD + BODY
TICKETS = [
    {
        "part_code": "007",
        "body": 'Bent, "again"\nsorry',
        "price": "1234.50",
        "due": "2026-03-25",
        "urgent": True,
    },
    {"part_code": "A1", "body": "Café", "price": "9.99", "due": "2026-04-03", "urgent": False},
]


def saved(delimiter=",", padding=0, above=(), **options):
    file = io.StringIO()
    table = [row + [""] * padding for row in (*above, *csv.reader(io.StringIO(CLEAN)))]
    csv.writer(file, delimiter=delimiter, **options).writerows(table)
    return file.getvalue()


HABITS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + saved(quoting=csv.QUOTE_ALL),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": saved("\t"),
    "bars": saved("|"),
    "sep line": "sep=:\n" + saved(":"),
    "German": 'part_code;body;price;due;urgent\n007;"Bent, ""again""\nsorry";1.234,50 €;'
    "25.03.2026;WAHR\nA1;Café;9,99;03.04.2026;FALSCH\n",
    "American": CLEAN.replace("1234.50,2026-03-25", '"$1,234.50",3/25/26').replace(
        "2026-04-03", "4/3/26"
    ),
    "title": "Tickets, by price\n\n" + CLEAN,
    "title with a field's name": saved(";", above=[["Price", "", "", "", ""], ["Due", "today"]]),
    "empty rows": f"\n,,,,\n{HEAD} \n{BODY},,,,\n\n",
    "empty columns": saved(padding=3),
    "headers": " Part Code ,BODY,Price ($),due,Urgent?\n" + BODY,
    "zeros in a formula": CLEAN.replace("007", '="007"'),
    "header again": CLEAN.replace("A1", HEAD + "A1"),
    "padding": CLEAN.replace("A1,Café,", "A1 ,  Café  , "),
    "fence": f"```csv\n{CLEAN}```",
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_spreadsheets_habits_give_what_a_clean_file_does(habit):
    assert outputs("tickets", HABITS[habit]) == TICKETS


def test_a_table_comes_from_a_pipe_or_as_tab_delimited_text():
    assert outputs("tickets --input-format csv", stdin=CLEAN) == TICKETS
    assert outputs("tickets", saved("\t"), "in.txt") == TICKETS
    assert "--input-format csv" in refusal("tickets", stdin=CLEAN)


def test_a_row_is_known_by_the_line_that_it_starts_on():
    assert [row["line"] for row in rows("tickets", "Title\n" + CLEAN)] == [3, 5]


def test_kept_columns_pass_through_and_the_others_are_named_once():
    table = "ID,Body,Colour,Error,\n007,a,red,x,\n008,b,blue,y,stray\n"
    first, _ = rows("notes --keep id --keep error", table)
    assert first == {"line": 2, "ID": "007", "input.Error": "x", "output": {"body": "a"}}
    assert run("notes --keep id").stderr.count('"Colour", "Error", "column 5"') == 1


@pytest.mark.parametrize("takes", ["Open", "dict[str,str]", "object"])
def test_a_type_that_takes_any_key_gets_every_column_but_the_kept(takes):
    [given] = outputs(f"same --takes {takes} --keep id", "id,body,more\n1,a,007\n")
    assert (given["body"], given["more"], "id" in given) == ("a", "007", False)


@pytest.mark.parametrize(
    ("command", "table", "expected"),
    [
        ("texts --column BODY", "id,Body\n1,a\n", ["a"]),
        ("texts --keep id", "id,Body\n1,a\n", ["a"]),
        ("texts", 'Body\n"a, b"\nc; d\n', ["a, b", "c; d"]),
        ("texts --column body", "Title\n\nbody\na, b\nc, d\n", ["a, b", "c, d"]),
        ("notes", "body\nmy, body\nb\n", [{"body": "my, body"}, {"body": "b"}]),
        ("notes", "Notes, March\nid,body\n1,a\n", [{"body": "a"}]),
        ("notes --column Message", "Message,body\na,b\n", [{"body": "a"}]),
        ("notes --column body=Message", "Message,body\na,b\n", [{"body": "a"}]),
        ("notes", "x,x,body\n1,2,a\n1\n", [{"body": "a"}, {"body": "nothing"}]),
        ("notes", 'id\tbody\n1\t"Hi" she said\n', [{"body": '"Hi" she said'}]),
        (
            "same --takes object",
            "Title,,\n,a,b\n0,1,2\n1,3,\n",
            [{"a": "1", "b": "2"}, {"a": "3", "b": ""}],
        ),
        (
            "same --takes object",
            "a, b;c\nd, e;1,5\nf, g;2,5\n",
            [{"a, b": "d, e", "c": "1,5"}, {"a, b": "f, g", "c": "2,5"}],
        ),
        ("notes", "body\n", []),
        ("notes", "", []),
    ],
)
def test_columns_are_found(command, table, expected):
    assert outputs(command, table) == expected


def test_nested_records_aliases_and_unions_have_columns():
    first, second = outputs("people", "Surname,Home City,home.zip_code\nAda,Oslo,0150\nBo,,\n")
    assert (first["home"], second["home"]) == ({"city": "Oslo", "zip_code": "0150"}, None)
    assert outputs("pets", "Kind,Lives,Breed\nCat,9,\ndog,,pug\n") == [
        {"kind": "cat", "lives": 9},
        {"kind": "dog", "breed": "pug"},
    ]


def test_a_very_long_cell_is_read():
    assert outputs("texts", f'body\n"{"x" * 500_000}"\n') == ["x" * 500_000]


@pytest.mark.parametrize("row", ["2,Hello, world,x", "2,Hello, world,"])
def test_a_row_that_an_unquoted_comma_has_shifted_fails_alone(row):
    first, second, third = rows("notes --keep id", f"id,body,note\n1,a,\n{row}\n3,c,\n")
    assert "output" in first and "output" in third
    assert second["id"] == "2" and "put quotes around" in second["error"]


@pytest.mark.parametrize(
    ("command", "contents", "message"),
    [
        ("notes", 'id,body\n1,a\n2,"b\n3,c\n', "line 3: a quote opens a cell"),
        ("notes", 'id,body\n1,"a\n2,"b"\n', "line 2: a quote opens a cell"),
        ("notes", "body,body\na,b\n", "a column twice"),
        ("notes", "id,text\n1,a\n", 'needs a column for "body"'),
        ("notes", "who,part\nme,body\nyou,leg\n", 'are "who", "part"'),
        ("tickets", "part_code,body\n1,a\n", '"price", "due", "urgent"'),
        ("notes --keep di", "id,body\n1,a\n", 'there is no column "di"'),
        ("notes --column bdoy=id", "id,body\n1,a\n", 'no field "bdoy"'),
        ("texts", "id,body\n1,a\n", "Choose one with --column"),
        ("same --takes list[Note]", "body\na\n", "a flow that takes one Note"),
        ("texts", "Reviews\n\nbody\na\nb\n", "may be a title or the header"),
        ("texts", "id,\x1b[2J\n1,a\n", "\\u001b[2J"),
        ("tickets", CLEAN.encode("cp1252"), "not in UTF-8, at line 4"),
        ("tickets", CLEAN.encode("utf-16"), "UTF-16"),
        ("tickets", CLEAN.encode("utf-16-be"), "UTF-16"),
        ("tickets", b"PK\x03\x04\x14\0", "a workbook"),
        ("tickets", b"\xd0\xcf\x11\xe0\xa1\xb1", "a workbook"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_message_and_no_row_runs(command, contents, message):
    assert message in refusal(command, contents)


def test_a_header_is_not_one_column_because_it_folds_as_a_wanted_name_does():
    assert "repeat the option" in refusal("texts --keep id,text", "ID,Text\n1,a\n2,b\n")
    assert "no column" in refusal("texts --column order_id", "Order,ID\n1,a\n2,b\n")


def test_a_flow_that_declares_no_type_gets_a_lone_column_as_text_and_says_when_it_gets_more():
    table = "ID,Text\n1,a\n"
    assert outputs("shown --runtime desk:echo --keep id", table) == ["'a'"]
    assert outputs("shown --runtime desk:echo", table) == ["{'ID': '1', 'Text': 'a'}"]
    assert 'gets the columns "ID", "Text"' in run("shown --model invented", table).stderr
    assert outputs("same --takes dict --keep id", table) == [{"Text": "a"}]


@pytest.mark.parametrize("flow", ["texts", "same --takes dict", "shown --model invented"])
def test_a_table_whose_columns_are_all_kept_is_refused(flow):
    assert "no column is left" in refusal(f"{flow} --keep id --keep text", "ID,Text\n1,a\n")
