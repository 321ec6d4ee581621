"""format_1.jsonl was recorded from scripted models, and must replay, as it is, in every release.

A request is found by a hash of its schemas and its input as a model sees them, so a change to
either breaks users' recordings, and this test.
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, SecretStr

from agentic import (
    Image,
    Options,
    Runtime,
    Store,
    arr,
    ask,
    choice,
    draft,
    each,
    judge,
    together,
    tool,
    yes_no,
)
from agentic.errors import Refused

RECORDING = Path(__file__).with_name("format_1.jsonl")


class Shelf(Options):
    """Where a book goes."""

    NOVELS = "Made-up stories"
    MAPS = "Atlases and charts"


@dataclass
class Cash:
    amount: Decimal


@dataclass
class Card:
    amount: Decimal


class Sale(BaseModel):
    """One sale."""

    paid: Cash | Card
    copies: dict[str, Annotated[int, Field(ge=1)]]
    """How many of each title."""
    pages: tuple[int, str]
    day: date | None = None


SALE = Sale(paid=Card(Decimal("1.50")), copies={"Atlas": 2}, pages=(3, "iv"))
INPUT = (
    SALE,
    {"b", "a"},
    SecretStr("hidden"),
    Shelf.MAPS,
    Image.from_url("https://example.com/a.png"),
)

flow = together(
    draft(Sale, "Copy the sale", tools=[tool("count", "Count letters", str, arr(len))]),
    judge(ask(yes_no("Paid?", yes="It is paid."), choice(Shelf, "Which shelf?"))),
    draft(int, "Guess the code").catch(Refused),
    arr(lambda _: [None, None]) >> each(draft(str, "Invent a title")),
)


async def test_a_recording_in_format_1_replays():
    runtime = Runtime(store=Store(RECORDING, "replay"))
    sale, (paid, shelf), refusal, titles = await runtime.run(flow, INPUT)
    assert (sale, paid.yes, shelf.chosen, titles) == (SALE, 0.75, Shelf.NOVELS, ["One", "Two"])
    assert refusal.value.message == "No."
