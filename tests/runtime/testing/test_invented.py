"""The model that makes values up."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from uuid import UUID

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field, create_model

from agentic import Runtime, act, draft, each, judge, repeat_until, tool, yes_no
from agentic.errors import ScriptError
from agentic.events import Rejected
from agentic.testing import invented


@dataclass
class Tree:
    label: str
    children: list["Tree"]
    parent: "Tree | None" = None
    tags: dict[str, int] = field(default_factory=dict)


class Number(BaseModel):
    value: int


class Sum(BaseModel):
    left: "Sum | Number"
    right: "Sum | Number"


class Point(NamedTuple):
    x: float
    y: float


class Level(IntEnum):
    LOW = 1
    HIGH = 2


def bounded(kind, **bounds):
    return Annotated[kind, Field(**bounds)]


FORMS = [
    *(str, int, float, bool, bytes, None, Decimal, Fraction, UUID, Path, Point, Level),
    *(date, time, datetime, timedelta, IPv4Address, IPv6Address),
    *(pydantic.HttpUrl, pydantic.UUID1, pydantic.UUID4, pydantic.SecretStr, pydantic.NegativeInt),
    *(pydantic.FutureDate, pydantic.PastDatetime, pydantic.NaiveDatetime, pydantic.AwareDatetime),
    *(Tree, Sum, Literal["a", 1], int | str | None, tuple[int, str], dict[bool, set[Level]]),
    bounded(int, gt=1000, lt=1002),
    bounded(int, ge=10**20, multiple_of=7),
    bounded(int | None, le=-500),
    bounded(float, gt=0, lt=0.001),
    bounded(float, ge=0, le=1),
    bounded(Decimal, gt=5000, max_digits=6, decimal_places=2),
    bounded(Decimal, max_digits=3, decimal_places=2),
    bounded(date, ge=date(2031, 1, 1), lt=date(2031, 1, 9)),
    bounded(datetime, gt=datetime(2040, 1, 1, tzinfo=UTC)),
    bounded(time, ge=time(23, 30)),
    bounded(timedelta, gt=timedelta(days=30)),
    bounded(str, min_length=200, max_length=201),
    bounded(str, max_length=2),
    bounded(str, pattern=r"^(INV|ORD)-\d{4}-[^a-z\s]{2,}\.\w+$"),
    bounded(str, pattern=r"^\p{Lu}[\p{L} ]+$", min_length=12),
    bounded(str, pattern=r"^[ぁ-ん]+$"),
    bounded(set[Level], min_length=2),
    bounded(dict[str, int], min_length=6),
    bounded(list[int], max_length=0),
]


def on(seed, **settings):
    return Runtime(system_one=invented(seed), system_two=invented(seed), **settings)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: str(form)[:60])
async def test_a_value_of_any_contract_is_valid_at_the_first_attempt(form):
    # With many fields, trying again can't hide a kind of value that is seldom valid.
    wide = create_model("Wide", **{f"f{n}": (form, ...) for n in range(12)})
    events = []
    assert isinstance(await on(1, observers=[events.append]).run(draft(wide, "Go"), None), wide)
    assert not any(isinstance(event, Rejected) for event in events)


async def test_a_validator_is_satisfied_by_trying_again_or_else_named():
    def only(test):
        def check(number):
            if not test(number):
                raise ValueError("the wrong number")
            return number

        return draft(Annotated[int, AfterValidator(check)], "Go")

    assert await on(0).run(only(lambda n: n % 10 == 3), None) % 10 == 3
    with pytest.raises(ScriptError, match=r"the wrong number[\s\S]*otherwise=invented"):
        await on(0).run(only(lambda n: False), None)


async def test_the_seed_decides_the_run_and_timing_does_not():
    def flow(delay):
        async def wait(number):
            await asyncio.sleep(delay(number) / 200)
            return number

        return each(act(wait) >> draft(Tree, "Grow").alongside(judge(yes_no("Is it tall?"))))

    first = await on(1).run(flow(lambda n: n), [0, 1, 2])
    assert await on(1).run(flow(lambda n: 2 - n), [0, 1, 2]) == first
    assert await on(2).run(flow(lambda n: n), [0, 1, 2]) != first


async def test_each_tool_is_called_once():
    called = []
    tools = [tool(kind.__name__, "A tool", kind, act(called.append)) for kind in (date, Point)]
    await on(0).run(draft(str, "Go", tools=tools), None)
    assert {type(value) for value in called} == {date, Point}
    assert len(called) == 2


@pytest.mark.parametrize("seed", range(5))
async def test_a_loop_on_a_strict_threshold_ends(seed):
    sure = judge(yes_no("Is it done?")).map(lambda answer: answer.yes >= 0.95)
    assert await on(seed).run(repeat_until(bool, sure), False)
