"""Values from numpy, pandas and database drivers."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

from agentic import Runtime, act
from agentic.contracts import plain_of, show
from agentic.durable import Durable
from agentic.errors import ContractError, DecodeError

NOON = "2031-05-06T12:00:00"
VALUES = [
    (int, np.int64(7), 7),
    (int | str, np.uint8(7), 7),
    (bool | int, np.bool_(True), True),
    (Literal[1, 2], np.int32(2), 2),
    (float, np.float32(0.1), 0.1),
    (float, np.longdouble(0.5), 0.5),
    (int | None, pd.NA, None),
    (datetime | None, pd.NaT, None),
    (datetime | str | None, np.datetime64("NaT", "ns"), None),
    (datetime, np.datetime64(NOON, "ns"), NOON),
    (datetime, pd.Timestamp(NOON), NOON),
    (date, np.datetime64("2031-05-06"), "2031-05-06"),
    (timedelta, np.timedelta64(2_000_000_000, "ns"), "PT2S"),
    (list[list[int]], np.eye(2, dtype=int), [[1, 0], [0, 1]]),
    (list[float] | str, np.array([0.1], dtype="f4"), [0.1]),
    (list[int | None], np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    (list[int | None], pd.Series([1, None], dtype="Int64"), [1, None]),
    (list[dict[str, int]], np.array([(1,)], dtype=[("n", "i4")]), [{"n": 1}]),
    (dict[str, int], pd.Series({"a": 1}), {"a": 1}),
    (dict[int, list[int | None]], {np.int64(1): [pd.NA]}, {"1": [None]}),
]


@pytest.mark.parametrize(("form", "value", "data"), VALUES)
def test_a_value_is_shown_and_written_as_its_plain_one(form, value, data):
    text = json.dumps(data, separators=(",", ":"))
    assert show(value).text == text
    assert plain_of(form).dump(value).decode() == plain_of(Any).dump(value).decode() == text


def test_a_missing_value_is_refused_where_none_would_be():
    with pytest.raises(DecodeError, match="expected datetime"):
        plain_of(datetime).dump(pd.NaT)


def test_a_data_frame_is_refused_by_name():
    with pytest.raises(ContractError, match="DataFrame"):
        show(pd.DataFrame({"a": [1]}))


def test_neither_package_is_imported():
    program = (
        "import sys, decimal; from agentic.contracts import show; show([decimal.Decimal(1)]);"
        "print({'numpy', 'pandas', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


async def test_a_durable_act_may_give_them(tmp_path):
    def count(_: None) -> tuple[list[int], int | None, int]:
        return np.arange(2), pd.NA, np.int64(3)

    runs = Durable(act(count), takes=None, runtime=Runtime(), path=tmp_path / "runs.db")
    for outcome in await runs.start("one", None), await runs.resume("one"):
        array, missing, number = outcome.value
        assert (array.tolist(), missing is pd.NA, type(number)) == ([0, 1], True, np.int64)


class Record:
    """As asyncpg's: iterating gives the values, and it is no registered sequence or mapping."""

    def __getitem__(self, key):
        return {"town": "Oslo", "floors": 3}[key]

    def keys(self):
        return iter(["town", "floors"])

    def values(self):
        return iter(["Oslo", 3])


class DictRow(list):
    """As psycopg2's."""

    def keys(self):
        return ["town", "floors"]


@dataclass
class House:
    town: str
    floors: int


def from_sqlite(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute(query).fetchone()


def rows():
    query, engine = "select 'Oslo' as town, 3 as floors", sqlalchemy.create_engine("sqlite://")
    with engine.connect() as connection:
        row = connection.execute(sqlalchemy.text(query)).one()
    engine.dispose()
    return [from_sqlite(query), row, row._mapping, Record(), DictRow(["Oslo", 3])]


@pytest.mark.parametrize("row", rows(), ids=lambda row: type(row).__name__)
def test_a_row_keeps_its_column_names(row):
    assert show([row]).data == [{"town": "Oslo", "floors": 3}]
    for form in Any, House, dict[str, Any], House | None:
        assert plain_of(form).dump(row) == b'{"town":"Oslo","floors":3}'


def test_a_repeated_column_name_loses_no_value():
    row = from_sqlite("select 1 as id, 2 as id, 3 as id2")
    assert show(row).data == {"id": 1, "id3": 2, "id2": 3}


def test_a_row_that_is_declared_as_a_tuple_is_written_as_one():
    row = from_sqlite("select 1 as a, 2 as b")
    assert plain_of(tuple[int, int]).dump(row) == plain_of(list[int]).dump(row) == b"[1,2]"
