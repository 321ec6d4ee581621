"""A stored value is the value that was given, now and after its classes have changed."""

import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from random import Random
from typing import Annotated
from uuid import UUID, uuid4

import numpy
import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PlainSerializer,
    PlainValidator,
    create_model,
)

from agentic import Runtime, act
from agentic.durable import Durable
from agentic.errors import ContractError, DecodeError, DurableError, PreflightError
from agentic.stored.same_data import is_same_data, mark_of
from agentic.stored.typed_values import store, stored_type
from agentic.stored.values import pack, unpack
from tests.runtime.durable.awkward_values import (
    LEAVES,
    LISBON,
    Access,
    Change,
    ColdCrate,
    Crate,
    awkward,
    everything,
)


def reloaded(value, old, new=None):
    return stored_type(new or old).load(store(stored_type(old), value, "it")[0].encode().decode())


def model(name="Order", **fields):
    return create_model(name, **fields)


def record(name="Order", **fields):
    return make_dataclass(name, [(key, *spec) for key, spec in fields.items()])


@pytest.mark.parametrize("seed", range(10))
def test_any_awkward_value_comes_back_with_all_that_it_had(seed):
    random = Random(seed)
    for value in [*(awkward(random) for _ in range(40)), LEAVES]:
        sent = json.loads(json.dumps(pack(value, "it"), allow_nan=False))
        for copy in reloaded(value, object), unpack(sent):
            assert everything(copy) == everything(value)
            assert is_same_data(mark_of(value), copy)


async def test_a_durable_run_gives_what_a_plain_run_gives(tmp_path):
    def ship(change: Change) -> Crate:
        return ColdCrate([change.model_dump(exclude_unset=True), *LEAVES], UUID(int=1))

    change = Change(price=1)
    runs = Durable(act(ship), takes=Change, runtime=Runtime(), path=tmp_path / "runs.db")
    expected = everything(await Runtime().run(act(ship), change))
    assert everything((await runs.start("r", change)).value) == expected
    assert everything((await runs.resume("r")).value) == expected


def test_the_clock_cannot_make_a_stored_value_invalid():
    today = [date(2030, 1, 1)]

    def ahead(day):
        assert day > today[0]
        return day

    form = model(day=(Annotated[date, AfterValidator(ahead)], ...))
    text, copy = store(stored_type(form), form(day=date(2030, 1, 2)), "it")
    today[0] = date(2031, 1, 1)
    assert stored_type(form).load(text) == copy


def test_times_of_pandas_and_dateutil_keep_their_zones():
    pandas, tz = pytest.importorskip("pandas"), pytest.importorskip("dateutil.tz")
    stamp = pandas.Timestamp("2026-10-25 01:30:00.000000001", tz="UTC").tz_convert(LISBON)
    given = [stamp, pandas.Timedelta(5, "s"), pandas.NaT, pandas.NA]
    assert repr(reloaded(given, object)) == repr(given)
    summer = reloaded(datetime(2026, 7, 1, tzinfo=tz.gettz("Europe/Lisbon")), datetime)
    assert (summer + timedelta(days=180)).utcoffset() == timedelta(0) != summer.utcoffset()


@pytest.mark.parametrize("make", [model, record])
class TestAfterADeploy:
    def test_a_new_field_has_its_default_and_a_removed_one_is_no_trouble(self, make):
        old = make(n=(int, 0), gone=(str, ""))
        new = make(n=(int, 0), note=(str | None, "none"))
        assert reloaded([old(n=2)], list[old], list[new]) == [new(n=2)]

    def test_a_renamed_class_is_known(self, make):
        old, new = make(n=(int, 0)), make("Purchase", n=(int, 0), m=(int, 1))
        assert reloaded(old(n=2), old | None, new | None) == new(n=2)

    def test_a_case_that_has_gone_is_not_taken_for_another(self, make):
        yes, no = make("Yes", by=(str, "")), make("No", by=(str, ""))
        with pytest.raises(DecodeError, match="no Yes"):
            reloaded(no(by="ana"), yes | no, yes)

    def test_a_field_of_another_type_is_converted_or_refused(self, make):
        size = Enum("Size", {"SMALL": "s"})
        old, new = make(size=(str, "")), make(size=(size, None))
        assert reloaded(old(size="s"), old, new).size is size.SMALL
        with pytest.raises(DecodeError, match=r"Order\.size: it is no Size"):
            reloaded(old(size="xl"), old, new)

    def test_data_is_the_same_only_if_new_fields_hold_constant_defaults(self, make):
        made = Field if make is model else field
        mark = mark_of({"a": [make(n=(int, 0))(n=2)]})

        def is_same(spec, **given):
            return is_same_data(mark, {"a": [make(n=(int, 0), new=spec)(**{"n": 2} | given)]})

        assert is_same((int, 5))
        assert is_same((list, made(default_factory=list)))
        assert is_same((list, made(default_factory=lambda: ["a"])))
        assert not is_same((int, 5), n=3)
        assert not is_same((int, 5), new=6)
        assert not is_same((UUID, made(default_factory=uuid4)))
        assert not is_same((date, made(default_factory=date.today)))
        assert not is_same_data(mark, {"a": [make()()]})
        assert not is_same_data(mark, {"a": [make("Refund", n=(int, 0))(n=2)]})


def test_a_new_field_counts_as_unset_and_needs_a_default():
    old = model(n=(int, 0))
    assert reloaded(old(n=1), old, model(n=(int, 0), m=(int, 0))).model_fields_set == {"n"}
    with pytest.raises(DurableError, match="has no `m`: give the new field a default"):
        reloaded(old(n=1), old, model(n=(int, 0), m=(int, ...)))


def test_a_record_with_a_flag_takes_a_new_field():
    old, new = model(may=(Access, ...)), model(may=(Access, ...), m=(int, 0))
    assert reloaded(old(may=~Access(0)), old, new).may == ~Access(0)


def test_what_format_1_stored_still_loads():
    form = model(at=(datetime, ...))
    assert stored_type(form).load('{"at":"2030-01-01T00:00:00Z"}').at == datetime(
        2030, 1, 1, tzinfo=UTC
    )


class Colour:
    def __init__(self, name):
        self.name = name


Written = Annotated[
    Colour,
    PlainValidator(lambda x: Colour(x) if isinstance(x, str) else x, json_schema_input_type=str),
    PlainSerializer(lambda colour: colour.name, return_type=str),
]


class Paint(BaseModel):
    colour: Written
    litres: int = 1


def test_a_class_that_only_an_annotation_explains_is_stored_by_it():
    assert reloaded([Colour("red")], list[Written])[0].name == "red"
    paint = reloaded(Paint(colour="red"), Paint)
    assert (paint.colour.name, paint.model_fields_set) == ("red", {"colour"})


@pytest.mark.parametrize(
    ("contents", "why"),
    [
        (threading.Lock(), r"Crate\.contents: a lock would not come back"),
        (defaultdict(uuid4), r"Crate\.contents: a defaultdict's factory is code"),
    ],
)
def test_what_cannot_be_kept_is_refused_with_its_field(contents, why):
    with pytest.raises(DurableError, match=why):
        store(stored_type(Crate), Crate(contents), "it")


def test_a_type_that_shows_it_cannot_be_kept_is_refused_before_the_run(tmp_path):
    @dataclass
    class Session:
        colour: Colour

    def connect(_: int) -> Session: ...

    with pytest.raises(PreflightError, match="Colour"):
        Durable(act(connect), takes=int, runtime=Runtime(), path=tmp_path / "runs.db")
    with pytest.raises(ContractError):
        stored_type(list[Colour])
    assert type(reloaded([numpy.float32(1)], list[numpy.float32])[0]) is numpy.float32


def test_stored_data_cannot_name_code_to_call():
    with pytest.raises(DurableError, match="no data"):
        unpack({"mapping": "defaultdict", "items": [], "factory": "threading:Thread"})
