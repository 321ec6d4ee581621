"""Replies that pydantic alone would take wrongly, and checks that it would skip."""

import json
from dataclasses import dataclass, field, make_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from functools import partial, wraps
from typing import Annotated, Any, Literal

import pytest
import sqlmodel
from annotated_types import Predicate
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Json,
    PlainValidator,
    PrivateAttr,
    WrapValidator,
    field_validator,
    model_validator,
)

from agentic import Codec, draft
from agentic.contracts import plain_of, shape_of
from agentic.errors import ContractError, DecodeError


def decode(form, data):
    shape = shape_of(form)
    return shape.decode(json.dumps({"value": data} if shape.wrapped else data))


async def look_up(value, *_):
    return value


def logged(function):
    @wraps(function)
    def call(value):
        return function(value)

    return call


class ByField(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    async def known(cls, name):
        return name


class ByModel(BaseModel):
    @model_validator(mode="before")
    @classmethod
    async def known(cls, data):
        return data


class ByPostInit(BaseModel):
    _cache: int = PrivateAttr(0)

    async def model_post_init(self, context):
        pass


@dataclass
class ByDataclass:
    async def __post_init__(self):
        pass


@dataclass
class ByFactory:
    name: str = field(default_factory=partial(look_up, "a"))


class ByCodec:
    @classmethod
    def __contract__(cls):
        return Codec(str, look_up, str)


@pytest.mark.parametrize(
    "form",
    [
        *(ByField, ByModel, ByPostInit, ByDataclass, ByFactory, ByCodec),
        Json[ByField],
        Annotated[str, AfterValidator(look_up)],
        Annotated[str, BeforeValidator(partial(look_up))],
        Annotated[str, WrapValidator(lambda value, handler: handler(value)), Predicate(look_up)],
        Annotated[str, PlainValidator(logged(look_up))],
    ],
)
def test_an_async_validator_is_refused_by_field(form):
    with pytest.raises(ContractError, match=r"^Form\.guests\[\].* is async"):
        draft(make_dataclass("Form", [("guests", list[form])]), "Fill it in")


def test_a_validator_that_turns_out_to_give_a_coroutine_fails_the_step():
    with pytest.raises(ContractError, match="is async"):
        decode(Annotated[str, AfterValidator(lambda name: look_up(name))], "a")


class Floor(IntEnum):
    FIRST = 1


class Counted(BaseModel):
    count: int

    def __init__(self, **data):
        super().__init__(**data)


@pytest.mark.parametrize(
    ("form", "data"),
    [
        *((form, True) for form in (int, float, Decimal, Fraction, timedelta, Floor, Literal[1])),
        (int | str, True),
        (float | None, False),
        (int | float, True),
        (list[int], [1, True]),
        (dict[int, str], [{"key": True, "value": "a"}]),
        (Counted, {"count": True}),
        (Json[list[int]], "[true]"),
    ],
)
def test_a_truth_value_is_no_number(form, data):
    with pytest.raises(DecodeError):
        decode(form, data)
    with pytest.raises(DecodeError):
        plain_of(form).load(json.dumps(data))


def test_a_union_with_bool_keeps_both():
    assert list(map(type, decode(list[int | bool], [1, True]))) == [int, bool]
    assert decode(Literal[1, True], True) is True


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "a": 1}',
        '{"a": 1, "\\u0061": 2}',
        '{"b": [{"a": 1, "a": 2}]}',
        '{"a": 1, "a": "\\u003a"}',
    ],
)
def test_a_key_given_twice_is_an_error(text):
    with pytest.raises(DecodeError, match="a: this key is given twice"):
        plain_of(Any).load(text)
    with pytest.raises(DecodeError, match="given twice"):
        shape_of(Counted).decode(text.encode())
    for form in dict[str, Any], Json[Any]:
        with pytest.raises(DecodeError, match="given twice"):
            decode(form, text)


def test_colons_in_text_are_no_keys():
    assert plain_of(Any).load('{"a:": [{"a:": "\\u003a:"}]}') == {"a:": [{"a:": "::"}]}


class Loan(sqlmodel.SQLModel, table=True):
    id: int | None = sqlmodel.Field(default=None, primary_key=True)
    days: int = sqlmodel.Field(le=30)
    start: date

    @field_validator("days")
    @classmethod
    def with_grace(cls, days):
        return days + 1


class Desk(sqlmodel.SQLModel):
    loans: list[Loan]


LOAN = {"id": None, "days": 7, "start": "2030-01-05"}


@pytest.mark.parametrize("wrong", [{"days": 31}, {"days": True}, {"start": "soon"}])
def test_a_table_is_checked_at_any_depth(wrong):
    for form, data in (Loan, LOAN | wrong), (Desk, {"loans": [LOAN | wrong]}):
        with pytest.raises(DecodeError, match=next(iter(wrong))):
            decode(form, data)


def test_a_table_is_converted_once_and_can_be_saved():
    loans = [decode(Loan, LOAN), *decode(Desk, {"loans": [LOAN]}).loans]
    engine = sqlmodel.create_engine("sqlite://")
    Loan.__table__.create(engine)
    with sqlmodel.Session(engine) as session:
        session.add_all(loans)
        session.commit()
        saved = session.exec(sqlmodel.select(Loan.days, Loan.start)).all()
    engine.dispose()
    assert saved == [(8, date(2030, 1, 5))] * 2
