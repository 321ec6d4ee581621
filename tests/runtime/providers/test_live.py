"""The hosted services. `pytest -m live` calls each one whose key is set, which costs money."""

import os
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from pydantic import Field

from agentic import ask, choice, draft, errors, judge, score, yes_no
from agentic.providers import Anthropic, Jev, OpenAI
from tests.runtime.providers.common import Urgency, agent, run_on
from tests.runtime.providers.watching import shown, stream_on, turns

pytestmark = pytest.mark.live


def hosted(*kinds):
    def case(kind):
        names = kind.service.key_variables
        unset = not any(os.environ.get(name) for name in names)
        return pytest.param(kind, marks=pytest.mark.skipif(unset, reason=f"{names[0]} is not set"))

    return pytest.mark.parametrize("kind", [case(kind) for kind in kinds])


@dataclass
class Stock:
    copies: dict[str, int]
    shelf: Annotated[int, Field(ge=1, le=9)]
    note: str | None


@hosted(Anthropic, OpenAI)
async def test_a_structured_draft(kind):
    stock = await run_on(kind(), draft(Stock, "Extract it"), "Shelf 4 has 2 copies of Dune.")
    assert (stock.copies, stock.shelf) == ({"Dune": 2}, 4)


@hosted(Anthropic, OpenAI)
@pytest.mark.parametrize("streamed", [False, True])
async def test_a_tool_loop(kind, streamed):
    ran = []
    flow = agent(ran, result="The book is Middlemarch.")
    if streamed:
        seen = await stream_on(kind(), flow, "Order 7")
        assert shown(seen) == turns(seen)[-1].text and turns(seen)[-1].usage.output_tokens
    book = seen[-1].value if streamed else await run_on(kind(), flow, "Order 7")
    assert (book.title, ran) == ("Middlemarch", [7])


@hosted(Anthropic, OpenAI, Jev)
async def test_a_judgement(kind):
    team = choice(Literal["sales", "billing"], "Which team should answer?")
    flow = judge(ask(yes_no("Is it a complaint?"), team, score(Urgency, "How urgent is it?")))
    complaint, team, urgency = await run_on(kind(), flow, "You charged me twice! Fix it now.")
    assert complaint.yes > 0.5 and team.chosen == "billing" and urgency.position > 0.5


@hosted(Anthropic, OpenAI, Jev)
async def test_a_wrong_key(kind):
    with pytest.raises(errors.BadKey):
        await run_on(kind(api_key="not-a-real-key"))
