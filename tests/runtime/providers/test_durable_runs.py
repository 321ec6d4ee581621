"""What a durable run keeps of a real provider's turns."""

from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field

from agentic import Limits, draft, errors, wait_for
from agentic.durable import Durable
from agentic.providers import Anthropic, OpenAICompatible
from tests.runtime.providers.common import is_it_good, name_a_book, on, runtime_of
from tests.runtime.providers.server import Fault, Odds, Say


async def test_a_resumed_run_counts_each_request_of_an_earlier_turn(server, tmp_path):
    server.script.extend([Odds([[0.9, 0.9]]), Odds([[0.9, 0.1]]), Fault("bad_request")])
    flow, path = is_it_good >> name_a_book, tmp_path / "runs.db"
    for calls, error in (3, errors.BadRequest), (2, errors.BudgetSpent):
        async with runtime_of(on(server, Anthropic), limits=Limits(calls=calls)) as runtime:
            with pytest.raises(error):
                await Durable(flow, takes=str, runtime=runtime, path=path).start("r", "sand")
    assert len(server.requests) == 3


class Loan(BaseModel):
    title: str
    id: UUID = Field(default_factory=uuid4)


async def test_a_value_that_came_in_a_fence_is_made_once(server, tmp_path):
    server.script.append(Say('Here:\n```json\n{"title": "Emma"}\n```'))
    flow = draft(Loan, "Lend a book").alongside(wait_for(bool, "Lend it?"))
    async with runtime_of(on(server, OpenAICompatible)) as runtime:
        runs = Durable(flow, takes=str, runtime=runtime, path=tmp_path / "runs.db")
        (wait,) = (await runs.start("r", "a novel")).waits
        loan, _ = (await runs.answer("r", wait.id, True)).value
    assert (loan.title, str(loan.id)) == ("Emma", wait.input["id"])
    assert len(server.requests) == 1
