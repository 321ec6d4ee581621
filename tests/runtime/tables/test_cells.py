import shlex

import pytest

from tests.runtime.tables.running import outputs, refusal, rows


def column(takes, *cells, options="", delimiter=","):
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    table = "".join(f"1{delimiter}{cell}\n" for cell in ["value", *quoted])
    return f"same --takes {shlex.quote(takes)} --column value {options}", table


@pytest.mark.parametrize(
    ("takes", "cells", "expected"),
    [
        ("str", ["007", "", "N/A", " a "], ["007", "", "N/A", " a "]),
        (
            "int",
            ["007", "12.0", "1,234,567", "1 200", "(5)", "\u22125"],
            [7, 12, 1234567, 1200, -5, -5],
        ),
        ("int | None", ["", "#N/A", "NULL"], [None] * 3),
        ("int | str", ["7", "007", "x"], [7, "007", "x"]),
        ("int | Literal['all']", ["7", "ALL"], [7, "all"]),
        ("float", ["1.234", "1e3", ".5", "2.5-"], [1.234, 1000, 0.5, -2.5]),
        ("float", ["1,234", "0,5"], [1.234, 0.5]),
        ("float", ["1,234", "12,34,567.5"], [1234, 1234567.5]),
        ("Decimal", ["0.10", "1'234.50", "-$3"], ["0.10", "1234.50", "-3"]),
        (
            "float",
            ["1'234.50 CHF", "R$ 2,50", "3 kr.", "4 z\u0142", "-5 \u20bd"],
            [1234.5, 2.5, 3, 4, -5],
        ),
        (
            "bool",
            ["VERDADEIRO", "FALSKT", "TOSI", "FA\u0141SZ", "YANLI\u015e"],
            [True, False, True, False, False],
        ),
        ("bool", ["TRUE", "no", " Y ", "0"], [True, False, True, False]),
        ("Urgency", ["low", "HIGH", "Very_High"], ["low", "very high", "very high"]),
        ("Literal['A+', 'A-', 3]", ["a+", "a-", "3"], ["A+", "A-", 3]),
        (
            "list[str]",
            ["a, b", "a; b,c", '["a"]', "['a']", "{a,b}", ""],
            [["a", "b"], ["a", "b,c"], ["a"], ["a"], ["a", "b"], []],
        ),
        ("list[int]", ["1|2", "[3]"], [[1, 2], [3]]),
        ("tuple[int, str]", ["007, 007"], [[7, "007"]]),
        ("dict[str, int]", ['{"a": 1}'], [{"a": 1}]),
        (
            "date",
            ["2026/4/3", "20260403", "3-Apr-26", "April 3rd, 2026", "3.4.2026"],
            ["2026-04-03"] * 5,
        ),
        ("date", ["03/04/2026", "25/04/2026"], ["2026-04-03", "2026-04-25"]),
        (
            "datetime",
            ["4/25/2026 2:30 PM", "2026-04-25 00:10:00+02"],
            ["2026-04-25T14:30:00", "2026-04-25T00:10:00+02:00"],
        ),
        ("time", ["12:05 am", "9:30"], ["00:05:00", "09:30:00"]),
    ],
)
def test_a_cell_is_read_by_its_fields_type(takes, cells, expected):
    assert outputs(*column(takes, *cells)) == expected


@pytest.mark.parametrize(
    ("takes", "cell", "cause"),
    [
        ("int", "1.23457E+11", "integer"),
        ("int", "1.5", "integer"),
        ("int", "10²", "integer"),
        ("int", "", "is empty"),
        ("float", "12%", "number"),
        ("datetime", "46000", "write the date as"),
        ("date", "31/02/2026", "date"),
        ("bool", "perhaps", "boolean"),
        ("Urgency", "mild", '"low", "very high"'),
        ("list[str]", '["a", "b"', "not valid JSON"),
    ],
)
def test_a_cell_that_is_not_of_its_type_fails_its_row(takes, cell, cause):
    [row] = rows(*column(takes, cell))
    assert cause in row["error"] and row["error_class"] == "DecodeError"


@pytest.mark.parametrize(
    ("takes", "cells", "delimiter", "option", "expected"),
    [
        ("int", ["5", "1,234"], ",", "--decimal point", 1234),
        ("int", ["5", "1.000"], ",", "--decimal comma", 1000),
        ("float", ["5", "1,234"], ",", "--decimal comma", 1.234),
        ("float", ["5", "1.234"], ";", "--decimal comma", 1234),
        ("date", ["05/05/2026", "03/04/2026"], ",", "--dates dmy", "2026-04-03"),
        ("date", ["2026-01-30", "03/04/2026"], ",", "--dates mdy", "2026-03-04"),
    ],
)
def test_what_reads_two_ways_stops_the_job_until_told(takes, cells, delimiter, option, expected):
    said = refusal(*column(takes, *cells, delimiter=delimiter))
    assert f'line 3, column "value": "{cells[1]}"' in said and option in said
    assert outputs(*column(takes, *cells, options=option, delimiter=delimiter))[1] == expected


def test_a_decimal_comma_in_one_column_makes_a_point_in_another_doubtful():
    assert 'column "b"' in refusal("same --takes dict[str,float]", "a\tb\n0,5\t1.234\n")


def test_a_column_that_is_written_both_ways_settles_nothing():
    assert "--dates" in refusal(*column("date", "25/04/2026", "04/25/2026", "03/04/2026"))


def test_a_cell_that_contradicts_the_option_fails_its_row():
    [row] = rows(*column("date", "04/25/2026", options="--dates dmy"))
    assert "--dates dmy" in row["error"]


def test_a_doubtful_date_is_offered_only_the_orders_that_fit_it():
    assert "dmy for the day first, or --dates ymd for the year" in refusal(
        *column("date", "25/03/26")
    )
    assert "three ways" in refusal(*column("date", "04/03/26"))


def test_a_word_that_is_no_currency_fails_its_row():
    assert rows(*column("float", "5 mio"))[0]["error_class"] == "DecodeError"
