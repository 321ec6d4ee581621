"""Free-form data as JSON text, classes that are read from text, and sentinels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
import ulid
from pydantic import AfterValidator, BaseModel, Field, JsonValue, create_model
from pydantic_core import MISSING, core_schema
from pydantic_extra_types.ulid import ULID

from agentic import Runtime, draft
from agentic.contracts import plain_of, shape_of
from agentic.errors import DecodeError
from agentic.testing import invented, respond, scripted

DATA = {"type": "Note", "n": [1, 2.5, None, True, {"é": '"'}]}


@dataclass
class Note:
    text: str


def decode(form, data):
    return shape_of(form).decode(json.dumps({"value": data}))


def invent(form):
    return [Runtime(system_two=invented(n)).run_sync(draft(form, "Go"), None) for n in range(8)]


@pytest.mark.parametrize(
    ("form", "value"),
    [
        *((form, DATA) for form in (dict[str, Any], dict, Mapping[str, object], Any, JsonValue)),
        *((form, [DATA]) for form in (list, Sequence[Any], list[dict[str, Any]])),
        *((Any, value) for value in ("3", "null", None, 3)),
        *((dict[str, Any] | None, value) for value in (None, DATA)),
        *((Note | dict[str, Any] | str, value) for value in (Note("a"), DATA, "{}")),
        (dict[int, Any], {1: DATA}),
        (dict[Any, int], {"1": 1, 1: 2}),
        (tuple[Any, ...], (1, "a")),
        (set[Any], {1, "a"}),
        (tuple[int, Any], (1, [2])),
    ],
)
def test_free_form_data_comes_back_as_it_was(form, value):
    event = create_model("Event", extra=(form, ...))
    model = scripted([respond(event(extra=value))])
    assert Runtime(system_two=model).run_sync(draft(event, "Go"), None).extra == value
    assert all(isinstance(made, event) for made in invent(event))


def test_free_form_data_is_one_string_whose_bounds_are_on_the_data():
    form = Annotated[dict[str, Any], Field(max_length=1)]
    assert shape_of(form).schema["properties"]["value"] == {
        "type": "string",
        "description": 'A string of JSON that fits the JSON Schema {"type":"object"}.\n'
        "At most 1 item.",
    }
    assert decode(form, '{"long key": 1}') == {"long key": 1}
    assert shape_of(form).partial('{"value": "{\\"lo') == '{"lo'
    for text in '{"a": 1, "b": 2}', "[1]", "{", '{"a": NaN}':
        with pytest.raises(DecodeError, match=r"^value"):
            decode(form, text)


class Isbn:
    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text

    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        read = core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
        return core_schema.union_schema([core_schema.is_instance_schema(cls), read])


class Tag(Isbn):
    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        return core_schema.no_info_plain_validator_function(
            cls, serialization=core_schema.to_string_ser_schema()
        )


@pytest.mark.parametrize("form", [ULID, ulid.ULID, Isbn, Tag, ULID | None])
def test_a_class_that_pydantic_reads_from_a_string_is_text(form):
    text = "01HZX3M9Q4T7V2B8C5D6E0F1GK"
    value = decode(form, text)
    assert type(value) is not str
    assert shape_of(form).encode(value) == {"value": text}
    assert str(plain_of(form).load(json.dumps(text))) == text
    assert any(invent(form))


class Unset(Enum):
    UNSET = "unset"


@pytest.mark.parametrize(
    ("form", "bound", "good", "bad"),
    [
        (str, Field(max_length=2), "ab", "abc"),
        (str, Field(pattern="^a"), "ab", "b"),
        (int, Field(ge=1), 1, 0),
        (float, Field(allow_inf_nan=False, multiple_of=2), 4.0, 3.0),
    ],
)
def test_a_bound_on_a_union_holds_for_the_members_that_it_can_measure(form, bound, good, bad):
    shape = shape_of(Annotated[Literal[Unset.UNSET] | form, bound])
    for value in Unset.UNSET, good:
        assert shape.decode(json.dumps(shape.encode(value))) == value
    with pytest.raises(DecodeError):
        shape.decode(json.dumps(shape.encode(bad)))


def test_a_time_that_cannot_be_compared_with_its_bound_is_sent_back():
    after = Field(gt=datetime(2030, 1, 1, tzinfo=UTC))
    with pytest.raises(DecodeError, match="same form"):
        decode(Annotated[datetime, AfterValidator(lambda at: at), after], "2020-01-01T00:00:00")


def test_null_leaves_a_field_missing():
    class Patch(BaseModel):
        size: int | MISSING = Field(MISSING, ge=1)

    shape = shape_of(Patch)
    assert shape.encode(Patch()) == {"size": None}
    assert shape.decode('{"size": null}').size is MISSING
    assert plain_of(Patch).load(plain_of(Patch).dump(Patch(), reveal=True)) == Patch()
    with pytest.raises(DecodeError):
        shape.decode('{"size": 0}')
