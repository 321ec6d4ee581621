import math
from dataclasses import dataclass, make_dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field, JsonValue, SecretStr, computed_field, field_serializer

from agentic.contracts import Document, Image, plain_of
from agentic.errors import ContractError, DecodeError
from agentic.questions.answers import Choice
from tests.runtime.contracts.samples import (
    Cash,
    Cat,
    Dog,
    Groan,
    Joke,
    Payment,
    Priority,
    check_plain,
)


class Open(BaseModel, extra="allow"):
    name: str


def test_dicts_are_objects_and_tuples_are_arrays():
    plain = plain_of(dict[int, tuple[Priority, date]])
    assert plain.dump({1: (Priority.HIGH, date(2024, 1, 2))}) == b'{"1":[2,"2024-01-02"]}'
    assert plain.load('{"1": ["high", "2024-01-02"]}') == {1: (Priority.HIGH, date(2024, 1, 2))}


def test_a_file_with_a_byte_order_mark_reads_the_same():
    text = '\ufeff{\r\n"name": "é"\r\n}\r\n\r\n'
    assert plain_of(Cat).load(text) == plain_of(Cat).load(text.encode()) == Cat("é")


def test_a_tag_is_needed_only_where_members_look_alike():
    assert plain_of(Cat | Joke).load('{"name": "a"}') == Cat("a")
    assert plain_of(Payment).load('{"how": "cash", "amount": 1}') == Cash(amount=1)
    assert plain_of(Cat | Dog).load('{"type": "Dog", "name": "a"}') == Dog("a")
    with pytest.raises(DecodeError, match='"Cat", "Dog"'):
        plain_of(Cat | Dog).load('{"name": "a"}')
    with pytest.raises(DecodeError, match=r"^punchline: Field required"):
        plain_of(Cat | Joke).load('{"setup": "a"}')


def test_look_alike_members_are_not_guessed_inside_containers_either():
    with pytest.raises(DecodeError, match='"type"'):
        plain_of(list[Cat] | list[Dog]).load('[{"name": "a"}]')
    assert plain_of(list[Cat] | list[Dog]).load("[]") == []
    assert plain_of(list[int] | tuple[str, int]).load('["a", 1]') == ("a", 1)
    assert plain_of(list[int] | list[str]).load('["1"]') == ["1"]


def test_accepting_data_leaves_it_as_it_was():
    data = [{"type": "Dog", "name": "a"}]
    assert plain_of(list[Cat | Dog]).accept(data) == [Dog("a")]
    assert data == [{"type": "Dog", "name": "a"}]


@pytest.mark.parametrize(
    ("form", "value"),
    [
        (Any, {"a": [1, None, 2.5]}),
        (object, "a"),
        (dict, {"a": 1}),
        (list, [1, "a"]),
        (JsonValue, {"a": [1]}),
        (dict[str, Any] | Cat, {"name": "a"}),
        (Open, Open(name="a", more=[1])),
        (Image, Image.from_bytes(b"\x89PNG\r\n\xff")),
        (list[Image | Document], [Document.from_url("https://example.com/a.pdf")]),
    ],
)
def test_json_data_and_media_come_back_equal(form, value):
    check_plain(form, value)


def test_values_that_json_has_no_words_for_come_back():
    plain = plain_of(tuple[float, bytes])
    assert plain.load(plain.dump((-math.inf, b"\xff"))) == (-math.inf, b"\xff")


def test_a_value_under_any_is_written_by_its_own_class():
    assert plain_of(Any).dump([Cat("a"), {Groan.LOUD}]) == b'[{"name":"a"},["LOUD"]]'
    assert b'"chosen":"LOUD"' in plain_of(Any).dump(Choice(Groan.LOUD, {Groan.LOUD: 1.0}, 1.0))
    for value in object(), print, {1: "a", "1": "b"}:
        with pytest.raises(DecodeError):
            plain_of(Any).dump([value])


def test_private_data_is_written_only_when_revealed():
    class Account(BaseModel):
        password: SecretStr
        note: str = Field(exclude=True)
        card: str

        @field_serializer("card")
        def last_digits(self, card):
            return card[-2:]

    @dataclass
    class Visit:
        account: Account
        token: Annotated[str, Field(exclude=True)]

    plain = plain_of(Visit)
    visit = Visit(Account(password="p", note="n", card="1234"), "t")
    assert plain.dump(visit) == b'{"account":{"password":"**********","card":"34"}}'
    assert plain.load(plain.dump(visit, reveal=True)) == visit
    assert plain_of(Cat).dumps_whole
    assert not plain_of(SecretStr).dumps_whole
    assert not plain_of(
        make_dataclass("Row", [("a", Annotated[int, Field(exclude=True)])])
    ).dumps_whole


def test_a_value_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(DecodeError, match="holds itself"):
        plain_of(Any).dump(loop)


def test_a_plain_class_has_no_plain_form():
    with pytest.raises(ContractError, match="plain class"):
        plain_of(list[type("Socket", (), {})])


def test_a_dump_lists_what_a_record_computes_and_still_loads():
    class Square(BaseModel):
        side: int

        @computed_field
        def area(self) -> int:
            return self.side**2

    plain = plain_of(Square)
    assert plain.dump(Square(side=2)) == b'{"side":2,"area":4}'
    assert plain.load(plain.dump(Square(side=2))) == Square(side=2)


def test_a_float_beside_a_decimal_is_still_json_data():
    plain = plain_of(tuple[Decimal, Any])
    assert plain.dump(plain.load("[1.10, 2.5]")) == b'["1.10",2.5]'
