"""A secret that only a declared type tells stays hidden, whatever the wiring."""

import json
import sqlite3
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar

import pytest
from pydantic import (
    BaseModel,
    Field,
    PlainSerializer,
    RootModel,
    Secret,
    SecretStr,
    computed_field,
    model_serializer,
)
from typing_extensions import TypedDict

from agentic import (
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    or_else,
    repeat_until,
    route,
    split,
    together,
    tool,
    wait_for,
    when,
    yes_no,
)
from agentic.cli.values import FlowTypes
from agentic.contracts import Codec, plain_of, show
from agentic.durable import Durable
from agentic.errors import ContractError
from agentic.integrations.mcp import flow_tool
from agentic.testing import always_yes, call_tool, respond, scripted, stand_in

T = TypeVar("T")


class Card(TypedDict):
    holder: str
    number: SecretStr
    cvv: Annotated[str, Field(exclude=True)]


class Public(TypedDict):
    holder: str


class Glossary(TypedDict):
    cvv: str


@dataclass
class Parcel:
    inside: Any


@dataclass(frozen=True, slots=True)
class Box(Generic[T]):
    inside: T


class Loose(BaseModel, extra="allow"):
    pass


class Chain(TypedDict):
    key: NotRequired[SecretStr]
    rest: list["Chain"]


CARD = {"holder": "Ada", "number": "HUSH-number", "cvv": "HUSH-cvv"}
SHOWN = {"holder": "Ada", "number": "**********"}


def giving(form, value):
    def give(_):
        return value

    give.__annotations__["return"] = form
    return act(give)


def passing(form, function=lambda value: value):
    def hand_on(value):
        return function(value)

    hand_on.__annotations__["return"] = form
    return arr(hand_on)


def quoted(_: object) -> "tuple[Card, OnlyForCheckers]":  # noqa: F821
    return CARD, 1


def with_extra(extra: int, _: object) -> Card:
    return CARD


class Loader:
    async def __call__(self, _: object) -> Card:
        return CARD


card, cards, unknown = giving(Card, CARD), giving(list[Card], [CARD]), arr(lambda _: 1)
same, sure = arr(lambda value: value), yes_no("Fine?")

WIRINGS = {
    "act": card,
    "partial": act(partial(with_extra, 1)),
    "callable": act(Loader()),
    "quoted": arr(quoted),
    "identity": arr(lambda _: CARD) >> identity(Card),
    "wider identity": card >> identity(Mapping[str, object]),
    "together": together(unknown, card),
    "alongside": card.alongside(unknown),
    "each": cards >> each(same),
    "each of a sequence": giving(Sequence[Card], (CARD,)) >> each(identity(object)),
    "keep": cards.keep(0.5, sure),
    "gate": card.gate(0.5, sure),
    "branch": card.branch(bool),
    "choose": card.branch(bool) >> choose(unknown, identity(object)),
    "right": card.branch(bool).right(same),
    "route": giving(Card | int, CARD) >> route(when(int) >> unknown, when(dict)),
    "catch": card.catch(ValueError),
    "retry": card.retry(2).timeout(60),
    "or_else": or_else(arr(lambda _: 1 / 0), card),
    "repeat_until": repeat_until(bool, card),
    "first": together(card, unknown).first(same),
    "second": together(card, unknown).second(same),
    "split": together(unknown, card) >> split(same, same),
    "into": together(card, unknown).into(lambda one, other: {"both": [one, other]}),
    "into a record": card.alongside(unknown).into(lambda one, _: Parcel(one)),
    "named": card.named("inner").named("outer"),
    "a copy": card.map(lambda held: {**held, "more": 1}),
    "its items": card.map(lambda held: held.items()),
    "a model's extras": card.map(lambda held: Loose(more=held)),
    "a plain dict": card >> passing(dict[str, str]),
    "an object": card >> passing(object),
    "a supertype": card >> passing(Public),
    "a record's open field": card >> passing(Parcel, Parcel),
    "a generic record": giving(Box[Card], Box(CARD)),
    "out of a record": giving(Box[Card], Box(CARD)).map(lambda box: box.inside),
    "a union": giving(Glossary | Card | None, CARD),
}


async def sent(flow):
    drafts, judge = scripted([respond("ok")]), always_yes()
    runtime = Runtime(system_one=judge, system_two=drafts)
    await runtime.run(flow >> draft(str, "Read"), None)
    return drafts.requests[0].input, judge.requests


@pytest.mark.parametrize("name", WIRINGS)
async def test_the_declared_type_follows_the_value(name):
    shown, judged = await sent(WIRINGS[name])
    assert "Ada" in shown.text
    assert "HUSH" not in shown.text + repr(judged)
    assert CARD["cvv"] == "HUSH-cvv"


async def test_a_key_of_the_same_name_is_shown_where_another_type_declares_it():
    words = {"cvv": "three digits"}
    shown, _ = await sent(together(card, giving(Glossary, words), giving(dict, words)))
    assert shown.data == [SHOWN, words, words]
    assert (await sent(giving(Card | Glossary, words)))[0].data == words
    assert (await sent(card >> giving(Glossary, words)))[0].data == words
    assert (await sent(card >> giving(str, "") >> arr(lambda _: words)))[0].data == words


async def test_a_tag_tells_look_alikes_apart():
    class Open(TypedDict):
        kind: Literal["open"]
        text: str

    class Sealed(TypedDict):
        kind: Literal["sealed"]
        text: SecretStr

    letters = [{"kind": "open", "text": "hi"}, {"kind": "sealed", "text": "HUSH"}]
    shown, _ = await sent(giving(list[Open | Sealed], letters))
    assert [letter["text"] for letter in shown.data] == ["hi", "**********"]


async def test_steps_get_the_whole_value():
    assert await Runtime().run(card.map(lambda held: held["cvv"]), None) == "HUSH-cvv"


async def test_a_tools_input_type_and_result_are_followed():
    tools = [tool("load", "Load", str, card), tool("echo", "Echo", Card, same)]
    given = CARD | {"number": SecretStr("x")}
    model = scripted([call_tool("load", ""), call_tool("echo", given), respond("ok")])
    await Runtime(system_two=model).run(draft(str, "Go", tools=tools), None)
    assert [e.results[0].content.data for e in model.requests[-1].history] == [SHOWN, SHOWN]


async def test_a_wait_shows_no_secret_and_its_handler_has_the_whole_input():
    waits = []
    runtime = Runtime(on_wait=lambda wait: waits.append(wait) or True)
    await runtime.run(card >> wait_for(bool, "Charge it?"), None)
    assert (waits[0].input, waits[0].shown.data) == (CARD, SHOWN)
    assert "HUSH" not in repr(waits)


async def test_a_durable_runs_input_type_is_followed(tmp_path):
    runs = Durable(wait_for(bool, "OK?"), takes=Card, runtime=Runtime(), path=tmp_path / "runs.db")
    outcome = await runs.start("one", CARD | {"number": SecretStr("HUSH")})
    assert outcome.waits[0].input == SHOWN


async def test_the_command_line_and_mcp_print_no_secret():
    flow = together(card, unknown)
    assert FlowTypes(flow, None, None).dump((CARD, 1)) == [SHOWN, 1]
    served = flow_tool("card", "Get", card >> passing(dict[str, str]), Runtime(), takes=None)
    assert (await served.fn({})).structured_content == SHOWN


async def test_a_typed_dict_that_holds_itself_is_followed_to_the_end():
    chain = {"rest": [{"rest": [{"key": "HUSH", "rest": []}]}]}
    assert "HUSH" not in (await sent(giving(Chain, chain)))[0].text
    chain["rest"].append(chain)
    with pytest.raises(ContractError, match="holds itself"):
        await sent(giving(Chain, chain))


async def test_a_typed_dicts_serializer_applies_once():
    class Phone(TypedDict):
        number: Annotated[str, PlainSerializer(lambda number: f"x{number[-2:]}{len(number)}")]

    value = {"number": "555123"}
    assert (await sent(giving(Phone, value).map(dict) >> identity(Phone)))[0].data == {
        "number": "x236"
    }
    assert plain_of(Phone).dump(value) == b'{"number":"x236"}'


async def test_a_database_row_that_is_declared_as_a_typed_dict_is_hidden():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    row = database.execute("select 'Ada' as holder, 'HUSH' as number, 'HUSH' as cvv").fetchone()
    database.close()
    assert (await sent(giving(Card, row)))[0].data == SHOWN


class Rewritten(BaseModel):
    card: Card

    @model_serializer
    def flat(self):
        return {"held": self.card, "digits": len(self.card["cvv"])}


class Computed(BaseModel):
    @computed_field
    @property
    def card(self) -> Card:
        return CARD


class Coded:
    @classmethod
    def __contract__(cls):
        return Codec(Card, lambda _: cls(), lambda _: CARD)


@dataclass
class Numbered:
    pin: Secret[int]


@pytest.mark.parametrize(
    "value",
    [
        Rewritten.model_construct(card=CARD),
        Computed(),
        Coded(),
        RootModel[list[Card]].model_construct([CARD]),
        Numbered(7351),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_class_hides_the_same_in_prompts_and_files(value):
    for text in show(value).text, plain_of(type(value)).dump(value).decode():
        assert "**********" in text
        assert "HUSH" not in text and "7351" not in text


def test_a_redacted_member_of_a_union_keeps_its_tag():
    assert json.loads(plain_of(Public | Card).dump(CARD)) == {"type": "Card", **SHOWN}


def test_a_root_models_serializer_applies_in_prompts_and_files():
    pins = RootModel[list[Annotated[str, PlainSerializer(lambda pin: pin[-1])]]](["1234"])
    assert show(pins).data["value"] == json.loads(plain_of(type(pins)).dump(pins)) == ["4"]


class Early(BaseModel):
    later: "Annotated[Later, Field(exclude=True)]"
    card: "Card"


class Later(BaseModel):
    word: str


class Page(BaseModel, Generic[T]):
    item: T


async def test_a_model_that_names_a_later_one_hides_its_fields():
    def make(_: object) -> Early:
        return Early(later=Later(word="HUSH"), card=CARD)

    assert (await sent(act(make)))[0].data == {"type": "Early", "card": SHOWN}


async def test_a_generic_models_declared_argument_counts():
    assert (await sent(giving(Page[Card], Page(item=CARD))))[0].data["item"] == SHOWN


async def test_a_quoted_field_of_a_base_in_another_module_is_hidden(monkeypatch):
    module = ModuleType("vault")
    module.Sealed = Annotated[str, Field(exclude=True)]
    monkeypatch.setitem(sys.modules, "vault", module)
    exec(
        "class Base(TypedDict): code: 'Sealed'", vars(module) | {"TypedDict": TypedDict}, base := {}
    )

    class Door(base["Base"]):
        name: str

    assert (await sent(giving(Door, {"code": "HUSH", "name": "front"})))[0].data == {
        "name": "front"
    }


def flow_of_local_types():
    class BankCard(TypedDict):
        holder: str
        pin: Annotated[str, Field(exclude=True)]

    class Wallet(TypedDict):
        cards: "list[BankCard]"

    def find(name: str) -> "Wallet":
        return {"cards": [{"holder": name, "pin": "pin-4821"}]}

    return act(find) >> draft(str, "Greet the holder")


async def test_a_type_that_is_local_to_a_function_which_has_returned_still_hides():
    model = scripted([respond("Hello")])
    await Runtime(system_two=model).run(flow_of_local_types(), "Ann")
    assert model.requests[0].input.data == {"cards": [{"holder": "Ann"}]}


async def test_a_stand_in_hides_what_the_act_that_it_replaces_would():
    model = scripted([respond("Hello")])
    wallet = {"cards": [{"holder": "Bo", "pin": "pin-4821"}]}
    await Runtime(system_two=model).run(
        stand_in(flow_of_local_types(), {"find": lambda _: wallet}), ""
    )
    assert model.requests[0].input.data == {"cards": [{"holder": "Bo"}]}
