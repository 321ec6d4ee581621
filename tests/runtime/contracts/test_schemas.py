import json
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, make_dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, ForwardRef, Literal

import pytest
from pydantic import (
    UUID4,
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FileUrl,
    Json,
    NaiveDatetime,
    StringConstraints,
)
from pydantic.json_schema import SkipJsonSchema

from agentic.contracts import Codec, Document, Image, Items, shape_of
from agentic.errors import ContractError
from tests.runtime.contracts.samples import (
    Box,
    Cat,
    Dog,
    Film,
    Groan,
    Joke,
    Money,
    Page,
    Payment,
    Point,
    Priority,
    Tags,
    Tree,
    check_strict,
    decode,
)


def inner(form):
    return shape_of(form).schema["properties"]["value"]


def test_a_record_is_a_closed_object_with_its_authors_words():
    assert shape_of(Joke).schema == {
        "type": "object",
        "properties": {
            "setup": {"type": "string"},
            "punchline": {"type": "string", "description": "The last line."},
        },
        "required": ["setup", "punchline"],
        "additionalProperties": False,
        "description": "A joke and its parts.",
    }
    assert not shape_of(Joke).wrapped
    assert shape_of(list[Joke]).wrapped


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (Film, "As on the poster."),
        (Film, "A film."),
        (Page[int], "One page of results."),
        (Tags, "Words to search by."),
        (Money, "whole cents"),
        (Groan, "LOUD: Everyone hears it"),
        (Literal[Groan.LOUD], "LOUD: Everyone hears it"),
        (Priority, "LOW: Can wait a week."),
        (list[Annotated[str, Field(description="A word.")]], "A word."),
        (list[Annotated[Joke, Field(description="A pun.")]], "A pun."),
    ],
)
def test_descriptions_reach_the_model(form, words):
    assert words in json.dumps(shape_of(form).schema)


def test_generated_and_library_docstrings_do_not():
    class Bare(BaseModel):
        x: int

    for form in Cat, Point, Bare, Box[int]:
        assert "description" not in shape_of(form).schema


def test_a_description_on_a_field_joins_that_of_its_type():
    class Show(BaseModel):
        opener: Joke = Field(description="Told first.")
        closer: Joke
        """Told last."""

    fields = shape_of(Show).schema["properties"]
    assert fields["opener"]["description"] == "Told first.\nA joke and its parts."
    assert fields["closer"]["description"] == "Told last.\nA joke and its parts."


def test_a_numeric_enum_shows_its_names():
    assert inner(Priority)["enum"] == ["LOW", "HIGH"]


@pytest.mark.parametrize(
    ("form", "keyword", "words"),
    [
        (Annotated[int, Field(ge=1)], {"minimum": 1}, "At least 1."),
        (Annotated[int, AfterValidator(abs), Field(lt=9)], {"exclusiveMaximum": 9}, "Less than 9."),
        (Annotated[str, Field(max_length=5)], {"maxLength": 5}, "At most 5 characters."),
        (Annotated[str, Field(pattern="^a")], {"pattern": "^a"}, "^a"),
        (Annotated[list[int], Field(max_length=1)], {"maxItems": 1}, "At most 1 item."),
        (Annotated[dict[str, int], Field(min_length=2)], {"minItems": 2}, "At least 2 items."),
        (Annotated[Decimal, Field(gt=0)], {"type": "string"}, "Greater than 0."),
        (Annotated[date, Field(ge=date(2020, 1, 2))], {"format": "date"}, "2020-01-02"),
    ],
)
def test_a_bound_is_both_a_keyword_and_a_sentence(form, keyword, words):
    assert keyword.items() <= inner(form).items()
    assert words in inner(form)["description"]


def test_a_time_with_no_zone_has_no_format_that_demands_one():
    assert "format" not in inner(NaiveDatetime)


def test_union_members_lead_with_a_tag():
    assert [next(iter(arm["properties"].items())) for arm in inner(Cat | Dog)["anyOf"]] == [
        ("type", {"type": "string", "enum": ["Cat"]}),
        ("type", {"type": "string", "enum": ["Dog"]}),
    ]


def test_a_users_discriminator_is_the_tag():
    cash, card = inner(Payment)["anyOf"]
    assert list(cash["properties"]) == list(card["properties"]) == ["how", "amount"]
    assert cash["properties"]["how"] == {"type": "string", "enum": ["cash"]}


def test_a_field_kept_out_of_schemas_is_not_the_models_to_write():
    class Note(BaseModel):
        text: str
        owner: SkipJsonSchema[Any] = "us"

    assert list(shape_of(Note).schema["properties"]) == ["text"]
    assert decode(Note, {"text": "a"}).owner == "us"


def test_recursion_names_its_field():
    assert shape_of(Tree).recursive_field == "Tree.children[]"
    assert shape_of(tuple[Joke, Joke]).recursive_field is None


def test_a_type_used_many_times_is_written_once():
    level = Joke
    for depth in range(25):
        level = make_dataclass(f"Level{depth}", [("a", level), ("b", level)])
    check_strict(shape_of(level).schema)
    assert len(json.dumps(shape_of(level).schema)) < 20_000


def test_types_that_only_compare_equal_keep_their_own_shapes():
    assert inner(list[Literal[1]])["items"]["type"] == "integer"
    assert inner(list[Literal[True]])["items"]["type"] == "boolean"
    assert (shape_of(Cat | Dog).name, shape_of(Dog | Cat).name) == ("Cat | Dog", "Dog | Cat")
    assert inner(Dog | Cat)["anyOf"] == inner(Cat | Dog)["anyOf"][::-1]
    assert (
        shape_of(list[Cat])
        is shape_of(list[Cat])
        is pickle.loads(pickle.dumps(shape_of(list[Cat])))
    )


def test_an_unhashable_annotation_is_no_obstacle():
    assert decode(Annotated[int, {"unit": "cm"}], 3) == 3


class Opaque:
    pass


@pytest.mark.parametrize(
    ("form", "fix"),
    [
        (Callable[[], int], "not data"),
        (type[int], "not data"),
        (Iterable[int], "use `list`"),
        (Opaque, "__contract__"),
        (Items[int], "__contract__"),
        (set[Tree], "make it frozen"),
        (dict[list[int], int], "can't be hashed"),
        (Image, "can't write"),
        (Document | None, "can't write"),
    ],
)
def test_a_type_with_no_contract_is_refused_by_field(form, fix):
    line = make_dataclass("Line", [("extra", form)])
    order = make_dataclass("Order", [("lines", list[line])])
    with pytest.raises(ContractError, match=r"^Order\.lines\[\]\.extra") as refusal:
        shape_of(order)
    assert fix in str(refusal.value)


@pytest.mark.parametrize(
    "form", ["Joke", list[ForwardRef("Missing")], 3, Joke("a", "b"), [Joke], {"type": "int"}, len]
)
def test_what_is_no_type_is_refused(form):
    with pytest.raises(ContractError):
        shape_of(form)


def test_a_broken_contract_is_refused():
    @dataclass
    class Selfish:
        @classmethod
        def __contract__(cls):
            return Codec(cls, lambda x: x, lambda x: x)

    class Forgetful:
        def __contract__(self):
            return Codec(str, str, str)

    with pytest.raises(ContractError, match="defined as itself"):
        shape_of(Selfish)
    with pytest.raises(ContractError, match="classmethod"):
        shape_of(Forgetful)


class Blob(BaseModel, val_json_bytes="base64"):
    value: bytes


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (UUID4, "A UUID. Of version 4."),
        (FileUrl, "The scheme is one of: file."),
        *(
            [(Annotated[str, StringConstraints(ascii_only=True)], "ASCII only.")]
            if hasattr(StringConstraints, "ascii_only")  # From pydantic 2.13.
            else []
        ),
        (Annotated[str, BeforeValidator(str), Field(pattern="^a+$")], "pattern `^a+$`"),
        (Annotated[str, Field(json_schema_extra={"examples": ["A-1"]})], '["A-1"]'),
        (Json[list[int]], 'JSON text, to this schema: {"items":{"type":"integer"},"type":"array"}'),
        (Blob, "Format: base64."),
    ],
)
def test_the_model_is_told_the_rule_of_a_constrained_type(form, words):
    assert words in shape_of(form).schema["properties"]["value"].get("description", "")


def test_an_exception_is_refused_with_advice_that_fits_it():
    with pytest.raises(ContractError, match=r"OSError is an exception.*`\.left"):
        shape_of(list[OSError])
