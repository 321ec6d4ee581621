"""What a type says through pydantic's JSON Schema hooks, and sets in a schema."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

import pytest
from pydantic import UUID4, BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema
from pydantic_core import core_schema
from pydantic_extra_types.timezone_name import TimeZoneName

from agentic.contracts import shape_of

SIZES = ["small", "large"]


def schema(form):
    return shape_of(form).schema["properties"]["value"]


class Size(str):
    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())

    @classmethod
    def __get_pydantic_json_schema__(cls, core, handler):
        return handler(core) | {"enum": SIZES}


class Cup(StrEnum):
    SMALL = "small"
    MEDIUM = "medium"
    LARGE = "large"


@pytest.mark.parametrize(
    "form",
    [
        Size,
        Annotated[str, Field(json_schema_extra={"enum": SIZES})],
        Annotated[str, Field(json_schema_extra=lambda schema: schema.update(enum=SIZES))],
        Annotated[str, WithJsonSchema({"oneOf": [{"const": size} for size in SIZES]})],
        Annotated[object, PlainValidator(str), WithJsonSchema({"type": "string", "enum": SIZES})],
        Annotated[Cup, Field(json_schema_extra={"enum": SIZES})],
    ],
)
def test_choices_from_a_hook_are_an_enum(form):
    assert schema(form) == {"type": "string", "enum": SIZES}
    assert schema(list[form] | None)["anyOf"][0]["items"]["enum"] == SIZES
    assert shape_of(form).restated


def test_a_fields_hook_reaches_inside_its_type():
    class Order(BaseModel):
        size: str | None = Field(json_schema_extra={"enum": [*SIZES, None]})
        shots: list[int] = Field(json_schema_extra={"items": {"maximum": 3}, "maxItems": 2})

    size, shots = shape_of(Order).schema["properties"].values()
    assert size == {"anyOf": [{"type": "string", "enum": SIZES}, {"type": "null"}]}
    assert shots["maxItems"] == 2
    assert shots["items"] == {"type": "integer", "maximum": 3, "description": "At most 3."}


@pytest.mark.parametrize(
    "extra",
    [
        {"properties": {"size": {"enum": SIZES}}},
        lambda schema: schema["properties"]["size"].update(enum=SIZES),
    ],
)
def test_a_records_config_reaches_its_fields(extra):
    class Order(BaseModel, json_schema_extra=extra):
        size: str
        more: list["Order"]

    @dataclass
    class Slip:
        __pydantic_config__ = ConfigDict(json_schema_extra=extra)
        size: str

    for form in Order, Slip:
        assert shape_of(form).schema["properties"]["size"] == {"type": "string", "enum": SIZES}
        assert shape_of(form).released_schema["properties"]["size"] == {"type": "string"}


def test_a_long_list_of_choices_goes_in_the_description():
    assert "enum" not in schema(TimeZoneName)
    assert '"Asia/Tokyo"' in schema(TimeZoneName)["description"]


@pytest.mark.parametrize(
    "form",
    [
        UUID4,
        Annotated[int, Field(le=5, json_schema_extra={"maximum": 9, "x-unit": "kg"})],
        Annotated[str | None, Field(json_schema_extra={"pattern": "^a"})],
        Annotated[str, WithJsonSchema({"type": "string", "title": "Name"})],
        Annotated[str, Field(json_schema_extra=lambda schema: schema["absent"])],
        Annotated[set[str], Field(examples=[["b", "a"]])],
        Annotated[set[int], Field(examples=[{8, 1}])],
    ],
)
def test_a_hook_or_an_example_that_adds_no_rule_changes_no_schema(form):
    assert not shape_of(form).restated


WITH_SETS = """
import dataclasses, json
from typing import Annotated
from pydantic import BaseModel, Field, Json, WithJsonSchema
from agentic.contracts import shape_of

letters = set("abcdefgh")

class Post(BaseModel):
    tags: set[str] = Field(letters, examples=[letters], alias="labels")

@dataclasses.dataclass
class Page:
    tags: list[str] = Field(examples=[letters])

forms = [
    Post,
    Page,
    Json[Post],
    list[Annotated[Post, Field(examples=[Post()])]],
    Annotated[dict[str, list[str]], Field(json_schema_extra={"examples": [{"k": letters}]})],
    Annotated[str, Field(json_schema_extra={"enum": letters})],
    Annotated[str, WithJsonSchema({"enum": letters})],
]
print(json.dumps([(shape_of(form).schema, shape_of(form).restated) for form in forms]))
"""


def test_sets_give_one_schema_whatever_the_hash_seed():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", WITH_SETS], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "37"
    )
    assert first == second
    assert all(restated for _, restated in json.loads(first))
