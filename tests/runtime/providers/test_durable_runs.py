"""What a durable run keeps of a real provider's turns."""

from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field

from agentic import Chat, Limits, converse, draft, errors, tool, wait_for
from agentic.durable import Durable
from agentic.providers import Anthropic, OpenAICompatible
from tests.runtime.providers.assistants import sent
from tests.runtime.providers.common import Book, is_it_good, name_a_book, on, runtime_of
from tests.runtime.providers.server import Call, Fault, Odds, Say


async def test_a_resumed_run_counts_each_request_of_an_earlier_turn(server, tmp_path):
    server.script.extend([Odds([[0.9, 0.9]]), Odds([[0.9, 0.1]]), Fault("bad_request")])
    flow, path = is_it_good >> name_a_book, tmp_path / "runs.db"
    for calls, error in (3, errors.BadRequest), (2, errors.BudgetSpent):
        async with runtime_of(on(server, Anthropic), limits=Limits(calls=calls)) as runtime:
            with pytest.raises(error):
                await Durable(flow, takes=str, runtime=runtime, path=path).start("r", "sand")
    assert len(server.requests) == 3


@pytest.mark.parametrize("make", [draft, converse])
async def test_a_resumed_step_with_a_cached_start_sends_what_was_signed(
    server, llm, make, tmp_path
):
    def lend(title: str) -> str:
        """Lend a book."""
        return title

    def runs(runtime):
        step = make(Book, "Mind the rules. " * 500, tools=[tool(lend, approve="Lend it?")])
        return Durable(step, takes=Chat, runtime=runtime, path=tmp_path / "runs.db")

    server.script.append(Call("lend", {"title": "Emma"}))
    async with runtime_of(on(server, llm)) as runtime:
        (wait,) = (await runs(runtime).start("r", Chat().say("Hi"))).waits
    async with runtime_of(on(server, llm)) as runtime:
        await runs(runtime).answer("r", wait.id, True)
    before, after = map(sent, server.requests[:2])
    assert after[: len(before)] == before and server.requests[1].results == ["Emma"]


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
