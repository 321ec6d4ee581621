"""SQLModel rows in a durable run."""

from datetime import date

import sqlmodel
from pydantic import field_validator

from agentic import Runtime, act
from agentic.durable import Durable


class Visit(sqlmodel.SQLModel, table=True):
    id: int | None = sqlmodel.Field(default=None, primary_key=True)
    guests: int = sqlmodel.Field(ge=1)
    host: str
    day: date

    @field_validator("host")
    @classmethod
    def in_capitals(cls, host):
        return host.upper()


async def test_a_row_that_an_act_built_is_stored_as_it_is(tmp_path):
    def book(guests: int) -> Visit:
        return Visit(guests=guests, host="ana", day=date(2030, 1, 5))

    runs = Durable(act(book), takes=int, runtime=Runtime(), path=tmp_path / "runs.db")
    visit = (await runs.start("one", 0)).value
    assert (visit.guests, visit.host, visit.day) == (0, "ana", date(2030, 1, 5))
