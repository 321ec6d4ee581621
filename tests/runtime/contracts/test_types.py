from __future__ import annotations

import linecache
import pickle
import sys
from dataclasses import dataclass
from types import ModuleType, NoneType
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NewType, NotRequired, TypedDict

import pytest
from pydantic import Field
from typing_extensions import TypeAliasType

from agentic.contracts import (
    Either,
    Left,
    Options,
    Right,
    enumeration_of,
    shape_of,
    show,
    type_name,
    union_members,
)
from agentic.contracts.options import Enumeration
from agentic.errors import ContractError
from tests.runtime.contracts.samples import Cat, Dog, Groan, Joke, Priority, T, check_round_trips

if TYPE_CHECKING:
    from fractions import Fraction


class Twins(Options):
    ONE = "The same words"
    TWO = "The same words"

    def shout(self):
        return self.description.upper()


def test_options_with_equal_descriptions_stay_apart():
    assert [(each.value, each.description) for each in Twins] == [
        ("ONE", "The same words"),
        ("TWO", "The same words"),
    ]
    assert Twins("TWO") is Twins["TWO"] is pickle.loads(pickle.dumps(Twins.TWO)) is Twins.TWO
    assert Twins.ONE.shout() == "THE SAME WORDS"


def test_an_option_needs_a_description():
    with pytest.raises(ContractError, match=r"Size\.SMALL needs a description"):

        class Size(Options):
            SMALL = 1


def test_an_enumeration_has_the_words_of_its_type():
    assert enumeration_of(Groan) == Enumeration(
        tuple(Groan), ("MILD", "LOUD"), ("Barely a sound", "Everyone hears it"), Groan.__doc__
    )
    assert enumeration_of(Priority).descriptions == ("Can wait a week.", "")
    assert enumeration_of(Literal["a", Priority.HIGH]).labels == ("a", "HIGH")


@pytest.mark.parametrize(
    "form", [str, Literal[1, 2], Groan | None, Literal["LOUD", Groan.LOUD], ["a"]]
)
def test_only_distinct_labels_make_an_enumeration(form):
    with pytest.raises(ContractError):
        enumeration_of(form)


def test_a_type_is_named_as_it_is_written():
    form = dict[str, tuple[Annotated[Joke, 1], ...]] | Literal["a", Groan.LOUD] | None
    assert type_name(form) == "dict[str, tuple[Joke, ...]] | Literal['a', Groan.LOUD] | None"


def test_a_unions_members_are_found_through_every_wrapper():
    maybe = TypeAliasType("maybe", T | None, type_params=(T,))
    form = Annotated[maybe[Cat] | NewType("Id", int), 1] | Literal["a", "b"] | Cat
    assert union_members(form) == (Cat, NoneType, int, Literal["a", "b"])
    assert union_members(Either[Cat, Dog]) == (Left[Cat], Right[Dog])


def test_classes_in_a_function_find_each_other_under_postponed_annotations():
    class Place(NamedTuple):
        shelf: int

    class Stock(TypedDict):
        place: Place
        count: NotRequired[int]

    @dataclass
    class Item:
        stock: Stock
        """Where it is."""
        parts: list[Item]

    @dataclass
    class Crate(Item):
        weight: Annotated[int, Field(description="In grams.")]

    crate = Crate({"place": Place(1)}, [], 2)
    check_round_trips(Crate, crate)
    assert show(crate).glossary == {"Crate.stock": "Where it is.", "Crate.weight": "In grams."}


def test_a_name_kept_for_type_checkers_stops_a_schema_but_not_showing():
    @dataclass
    class Share:
        part: Fraction | None
        pin: Annotated[Fraction, Field(exclude=True)]

    with pytest.raises(ContractError, match="`Fraction`"):
        shape_of(Share)
    assert show(Share(1, 2)).data == {"type": "Share", "part": 1}


SOURCE = """
import dataclasses

@dataclasses.dataclass
class Pun:
    "A pun."
    text: str
    "Its words."
"""


@pytest.mark.parametrize("notebook", [False, True])
def test_a_class_with_no_file_keeps_what_words_can_be_found(monkeypatch, notebook):
    main = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    if notebook:
        monkeypatch.setitem(linecache.cache, "<cell>", (0, None, SOURCE.splitlines(True), "<cell>"))
    exec(SOURCE, vars(main))
    check_round_trips(main.Pun, main.Pun("a"))
    words = {"Pun": "A pun."} | ({"Pun.text": "Its words."} if notebook else {})
    assert show(main.Pun("a")).glossary == words
