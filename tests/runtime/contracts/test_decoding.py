import contextlib
import json
import traceback
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    SecretStr,
    Tag,
    field_validator,
    model_validator,
)

from agentic.contracts import plain_of, shape_of
from agentic.errors import DecodeError
from tests.runtime.contracts.samples import (
    Cat,
    Colour,
    Dog,
    Film,
    Groan,
    Joke,
    Money,
    Nested,
    Payment,
    Point,
    Priority,
    Seat,
    Tree,
    decode,
)


def complaint(form, data):
    with pytest.raises(DecodeError) as refusal:
        decode(form, data)
    return str(refusal.value)


def test_null_takes_the_default_unless_it_is_a_value():
    @dataclass
    class Order:
        count: int = 1
        notes: list[str] = field(default_factory=list)
        limit: int | None = 5

    assert decode(Order, {"count": None, "notes": None, "limit": None}) == Order(1, [], None)
    assert decode(Film, {"title": "Up", "year": None}) == {"title": "Up"}


def test_a_validator_sees_natural_data_and_runs_once():
    seen = []

    class Stock(BaseModel):
        copies: dict[str, int]
        pages: tuple[int, str]
        level: Priority
        shelf: int = 1

        @model_validator(mode="before")
        @classmethod
        def look(cls, data):
            seen.append(dict(data))
            return data

    wire = {"copies": [{"key": "a", "value": 2}], "pages": {"item1": 1, "item2": "x"}}
    stock = decode(Stock | Cat, {"type": "Stock", **wire, "level": "HIGH", "shelf": None})
    assert seen == [{"copies": {"a": 2}, "pages": [1, "x"], "level": 2}]
    assert (stock.copies, stock.pages) == ({"a": 2}, (1, "x"))


def test_a_users_value_error_names_the_field_and_the_rule():
    class Table(BaseModel):
        legs: int

        @field_validator("legs")
        @classmethod
        def even(cls, legs):
            if legs % 2:
                raise ValueError("must be even")
            return legs

    @dataclass
    class Range:
        low: int

        def __post_init__(self):
            raise ValueError("is empty")

    assert (
        complaint(list[Table | Cat], [{"type": "Table", "legs": 1}])
        == "value[0].legs: must be even"
    )
    assert complaint(Range, {"low": 1}) == "is empty"
    assert complaint(list[Money], ["1c", "x"]).startswith("value[1]: invalid literal")


def test_a_bug_in_a_validator_is_not_blamed_on_the_model():
    with pytest.raises(ZeroDivisionError):
        decode(Annotated[int, AfterValidator(lambda n: 1 // n)], 0)


def test_a_strict_field_stays_strict():
    assert complaint(Seat, {"row": "1", "colour": "red"}).startswith("row:")


def test_letter_case_is_forgiven_where_that_is_safe():
    assert decode(list[Groan], ["loud"]) == [Groan.LOUD]
    assert decode(Colour, "Red") is Colour.RED
    assert decode(Cat | Dog, {"type": "dog", "name": "a"}) == Dog("a")
    assert decode(Payment, {"how": "CARD", "amount": 1}).how == "card"
    assert decode(Literal["a"] | str, "A") == "A"
    assert '"ab", "AB"' in complaint(Literal["ab", "AB"], "Ab")
    assert '"LOW", "HIGH"' in complaint(Priority, "URGENT")


def test_a_union_asks_for_its_tag():
    assert '"type"' in complaint(Cat | Dog, {"name": "a"})
    assert '"cash", "card", "debit"' in complaint(Payment, {"how": "iou", "amount": 1})


def test_a_discriminating_function_still_reads_untagged_data():
    members = Annotated[Cat, Tag("cat")] | Annotated[Dog, Tag("dog")]
    pet = Annotated[members, Discriminator(lambda v: "dog" if v["name"] == "Rex" else "cat")]
    assert plain_of(pet).load('{"name": "Rex"}') == Dog("Rex")
    assert decode(pet, {"type": "Cat", "name": "Rex"}) == Cat("Rex")


def test_a_misspelt_field_is_not_dropped():
    assert complaint(Point, {"x": 1, "Y": 2}) == 'Y: no such field; the fields are "x", "y"'
    assert decode(Cat, {"type": "Cat", "name": "a"}) == Cat("a")


@pytest.mark.parametrize(
    ("key", "twins"),
    [
        (str, ["a", "a"]),
        (int, [1, "1"]),
        (Annotated[str, AfterValidator(str.lower)], ["a", "A"]),
        (Cat, [{"name": "a"}, {"name": "a"}]),
    ],
)
def test_a_repeated_key_is_refused(key, twins):
    assert "each key once" in complaint(dict[key, int], [{"key": k, "value": 1} for k in twins])


@pytest.mark.parametrize("form", [float, Decimal])
@pytest.mark.parametrize("number", ["NaN", "-Infinity", '"nan"', '"inf"'])
def test_only_finite_numbers_are_read(form, number):
    with pytest.raises(DecodeError):
        shape_of(form).decode(f'{{"value": {number}}}')


def test_a_decimal_out_of_range_is_a_decode_error():
    with pytest.raises(DecodeError):
        shape_of(Decimal).decode('{"value": 1e99999999999999999999999}')


def test_a_decimal_written_as_a_number_keeps_every_digit():
    digits = "0.10000000000000000000000000010"
    exact, rough = shape_of(tuple[Decimal, float]).decode(f'{{"item1": {digits}, "item2": 0.5}}')
    assert (str(exact), type(rough)) == (digits, float)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"value": [1',
        "Sorry, no.",
        "[1]",
        b"\xff",
        '{"value": "\ud800"}',
        '{"value": 1e999}',
        '{"value":' + "[" * 100_000 + "]" * 100_000 + "}",
        '{"value":' + "9" * 100_000 + "}",
    ],
    ids=range(9),
)
def test_broken_text_is_a_decode_error(text):
    with pytest.raises(DecodeError):
        shape_of(Nested).decode(text)


def test_a_complaint_is_short_however_much_is_wrong():
    assert len(complaint(list[int], ["x" * 1000] * 1000)) < 2000
    assert len(complaint(Cat, {"x" * 100_000: 1})) < 200
    assert len(complaint(Money, "x" * 100_000)) < 400


def test_a_complaint_holds_no_secret():
    class Login(BaseModel):
        password: SecretStr

        @field_validator("password")
        @classmethod
        def long(cls, password):
            raise ValueError(f"{password.get_secret_value()} is too short")

    given = {"password": "hunter2"}
    with pytest.raises(DecodeError, match="too short") as refusal:
        decode(Login, given)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("form", "value"),
    [
        (Joke, Cat("a")),
        (int, True),
        (int, 1.5),
        (str, 1),
        (list[str], "ab"),
        (Cat | Dog, 1),
        (tuple[int, int], (1,)),
        (Groan, Colour.RED),
        (float, float("nan")),
        (Joke, None),
        (Film, {"name": "Up"}),
        (Money, 1),
    ],
)
def test_a_value_of_another_type_is_not_encoded(form, value):
    with pytest.raises(DecodeError):
        shape_of(form).encode(value)


def test_a_script_can_play_an_answer_that_breaks_a_bound():
    assert shape_of(Annotated[int, Field(gt=0)]).encode(0) == {"value": 0}


def test_an_unfinished_reply_gives_the_data_so_far():
    assert shape_of(Joke).partial('{"setup": "Wh') == {"setup": "Wh"}
    assert shape_of(list[str]).partial('{"value": ["a", "b') == ["a", "b"]
    assert [shape_of(Joke).partial(text) for text in ("", "{", '{"set', "Sure!")] == [None] * 4


WORDS = st.sampled_from(
    ["type", "value", "key", "name", "how", "Cat", "cash", "item1", "label", "tuple[int]"]
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
FORMS = [
    Payment,
    Cat | Dog | int,
    Tree,
    Nested,
    dict[Cat, Groan],
    dict[int, bytes],
    Point,
    set[Priority],
    tuple[int] | list[Money] | Decimal,
    dict[str, int] | None,
    Literal[1, "a"],
]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(DATA)
def test_any_data_is_either_read_or_refused_with_a_decode_error(data):
    for form in FORMS:
        with contextlib.suppress(DecodeError):
            shape_of(form).encode(decode(form, data))
        with contextlib.suppress(DecodeError):
            plain_of(form).dump(plain_of(form).load(json.dumps(data)))


def test_a_union_keeps_pydantics_own_choices():
    assert decode(Annotated[int, Field(gt=0)] | float, -1) == -1.0
    assert decode(Annotated[int | str, Field(union_mode="left_to_right")], "1") == 1


@pytest.mark.parametrize("form", [datetime, date, time, timedelta, datetime | None, date | bool])
@pytest.mark.parametrize("written", ["20270102", "2027", "0", "-1.5", 0, 2027, 1.5])
def test_a_bare_number_from_a_model_is_never_read_as_seconds_since_1970(form, written):
    if form == date | bool and written == 0:
        written = 86400  # Zero would be false.
    with pytest.raises(DecodeError, match=r"value: .*ISO 8601"):
        shape_of(form).decode(json.dumps({"value": written}))


def test_a_number_beside_a_date_is_still_a_number():
    assert shape_of(date | int).decode('{"value": 2027}') == 2027
