"""Every type that contracts accept works on every LLM, or is refused before any call."""

from __future__ import annotations

import json
from dataclasses import dataclass, make_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import jsonschema
import pytest
from pydantic import BaseModel, Field, HttpUrl

from agentic import Either, Left, arr, draft, errors, tool
from agentic.contracts import shape_of
from agentic.providers import Anthropic, OpenAI, OpenAICompatible
from tests.runtime.providers.common import Book, Urgency, on, run_on, runtime_of
from tests.runtime.providers.server import Call, Say


class Cash(BaseModel):
    how: Literal["cash"]


class Card(BaseModel):
    how: Literal["card"]
    last_digits: str = Field(pattern=r"^\d{4}$", description="From the front of the card")


class Size(IntEnum):
    SMALL = 1
    LARGE = 2


class Order(BaseModel):
    copies: dict[str, int]
    pages: tuple[int, str]
    payment: Annotated[Cash | Card, Field(discriminator="how")]
    urgency: Urgency = Field(description="As the customer sees it")
    note: str | None = None
    count: int = 1


class Keywords(BaseModel):
    """Its fields are named like the keywords that providers reject."""

    minimum: int
    format: str
    properties: list[str]
    default: Literal["2", 2, None]


@dataclass
class Section:
    heading: str
    parts: list[Section]


ORDER = Order(
    copies={"Dune": 2},
    pages=(7, "vii"),
    payment=Card(how="card", last_digits="1234"),
    urgency=Urgency.HIGH,
)
VALUES = [
    (Order, ORDER),
    (list[Order], [ORDER]),
    (Keywords, Keywords(minimum=1, format="a", properties=["b"], default="2")),
    (str, "plain"),
    (int | None, None),
    (Size, Size.LARGE),
    (set[date], {date(2027, 1, 2)}),
    (
        tuple[Decimal, UUID, timedelta, Path],
        (Decimal("1.10"), UUID(int=1), timedelta(1), Path("a")),
    ),
    (HttpUrl, HttpUrl("http://127.0.0.1/a")),
    (Either[str, Book], Left("none")),
    (Annotated[float, Field(gt=0, le=1, multiple_of=0.25)], 0.5),
    (Annotated[list[Annotated[str, Field(max_length=5000)]], Field(min_length=2)], ["a", "b"]),
    (Annotated[str, Field(pattern=r"\bcat\b")], "a cat"),
]


@pytest.mark.parametrize(("form", "value"), VALUES, ids=range(len(VALUES)))
async def test_a_type_comes_back_as_an_output_and_as_a_tools_input(server, llm, form, value):
    got, wire = [], shape_of(form).encode(value)
    server.script += [Call("keep", wire), Say(wire)]
    flow = draft(form, "Write it", tools=[tool("keep", "Keep it", form, arr(got.append))])
    assert await run_on(on(server, llm), flow) == value
    assert got == [value]
    jsonschema.validate(wire, server.requests[-1].schema)


async def test_descriptions_and_the_order_of_fields_survive(server, llm):
    server.script.append(Say(shape_of(Order).encode(ORDER)))
    await run_on(on(server, llm), draft(Order, "Write it"))
    schema = server.requests[0].schema
    assert list(schema["properties"]) == list(Order.model_fields)
    assert all(words in json.dumps(schema) for words in ("customer sees", "front of", "can wait"))


@pytest.mark.parametrize(
    ("form", "value", "words"),
    [
        (Annotated[int, Field(le=17)], 1, "17"),
        (Annotated[str, Field(pattern=r"\bcat\b")], "cat", "cat"),
        (HttpUrl, "http://127.0.0.1/", "a url"),
        (timedelta, "P1D", "duration"),
    ],
)
async def test_a_rule_that_is_trimmed_is_still_stated(server, llm, form, value, words):
    server.script.append(Say({"value": value}))
    await run_on(on(server, llm), draft(form, "Write it"))
    assert words in json.dumps(server.requests[0].schema).lower()


@pytest.mark.parametrize("llm", [OpenAI, OpenAICompatible])
async def test_a_recursive_type_works_where_it_is_taken(server, llm):
    server.script.append(Say({"heading": "a", "parts": [{"heading": "b", "parts": []}]}))
    outline = await run_on(on(server, llm), draft(Section, "Outline it"))
    assert outline == Section("a", [Section("b", [])])


def nested(levels):
    form = str
    for level in range(levels):
        form = make_dataclass(f"Level{level}", [("inner", form)])
    return form


def tools(count, takes=str):
    return [tool(f"tool{n}", "Do it", takes, arr(str)) for n in range(count)]


def optionals(count):
    return make_dataclass("Form", [(f"field{n}", int | None) for n in range(count)])


def codes(count, width=1):
    values = tuple(str(n).zfill(width) for n in range(count))
    return make_dataclass("Coded", [("code", Literal[values])])


@pytest.mark.parametrize(
    ("llm", "model", "flow", "words"),
    [
        (Anthropic, "claude-opus-5-6", draft(Section, "Go"), "recursive.*parts"),
        (Anthropic, "claude-opus-5-6", draft(str, "Go", tools=tools(1, Section)), "parts"),
        (Anthropic, "claude-opus-5-6", draft(str, "Go", tools=tools(257)), "256 strict tools"),
        (Anthropic, "claude-haiku-4-5-20251001", draft(str, "Go", tools=tools(21)), "20 strict"),
        (Anthropic, "us.anthropic.claude-fable-5-2", draft(optionals(17), "Go"), "Form.field16"),
        (OpenAI, "gpt-6-luna", draft(nested(11), "Go"), "10 levels.*Level10.inner"),
        (OpenAI, "gpt-6-luna", draft(codes(1001), "Go"), "1,000 enum values.*Coded.code"),
        (OpenAI, "gpt-6-luna", draft(codes(251, 60), "Go"), "15,000 characters.*Coded.code"),
        (OpenAI, "gpt-6-luna", draft(codes(200, 601), "Go"), "120,000 characters.*Coded"),
    ],
    ids=range(9),
)
async def test_what_a_provider_cannot_take_is_refused_before_any_call(
    server, llm, model, flow, words
):
    with pytest.raises(errors.PreflightError, match=words):
        await run_on(llm(model, base_url=server.url, api_key="any"), flow)
    assert server.requests == []


@pytest.mark.parametrize(
    ("llm", "model", "flow"),
    [
        (Anthropic, "claude-opus-5-6", draft(optionals(17), "Go", tools=tools(21))),
        (Anthropic, "claude-haiku-5-5", draft(optionals(16), "Go", tools=tools(20))),
        (OpenAI, "gpt-6-luna", draft(nested(10), "Go", tools=tools(1, codes(1000)))),
    ],
    ids=range(3),
)
def test_what_is_just_within_a_limit_passes(server, llm, model, flow):
    assert runtime_of(llm(model, base_url=server.url, api_key="any")).check(flow) == ()


@pytest.mark.parametrize("kind", [Anthropic, OpenAI, OpenAICompatible])
async def test_an_infinite_bound_is_not_sent(server, kind):
    server.script.append(Say({"value": 2.5}))
    positive = Annotated[float, Field(gt=0, lt=float("inf"))]
    assert await run_on(on(server, kind), draft(positive, "Weigh it"), "a cat") == 2.5
    assert "exclusiveMaximum" not in json.dumps(server.requests[0].body)
