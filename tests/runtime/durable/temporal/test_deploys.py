"""Edits that a run on Temporal takes, those that it refuses, and asking which beforehand."""

import asyncio
from contextlib import suppress
from dataclasses import make_dataclass
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field, field_validator

from agentic import (
    Runtime,
    act,
    arr,
    choose,
    draft,
    identity,
    repeat_until,
    together,
    tool,
    wait_for,
)
from agentic.durable import Finished
from agentic.durable.temporal import lookups
from agentic.errors import DurableError
from agentic.testing import call_tool, respond, scripted
from tests.runtime.durable.kit import Bank, approve, approve_all, eventually, pause
from tests.runtime.durable.test_temporal import ITEMS, rarely

pytestmark = pytest.mark.temporal


async def refusals(backend, flow, takes=int):
    """What CI hears of `flow`. It has no worker and no models."""
    runs = backend.client(flow, takes)
    await eventually(lambda: runs._listed(""))
    return {id: str(error) for id, error in (await runs.check()).items()}


def shop(version, booked):
    is_new = version > 1
    extra = [("note", str, "")] if is_new else []
    Booking = make_dataclass("Booking", [("seats", int), *extra])

    def book(booking: Booking) -> Booking:
        booked.append(booking.seats)
        return booking

    def reserve(booking: Booking) -> Booking:
        return book(booking)

    front = arr(abs) >> identity(int).map(int) if is_new else identity(int)
    greet = draft(str, "Greet them warmly" if is_new else "Greet them")
    other = identity(Booking).map(lambda b: b) if is_new else identity(Booking)
    books = act(reserve).timeout(60).retry(2) if is_new else act(book)
    seats = arr(Booking).branch(lambda booking: booking.seats > 0) >> choose(other, books)
    return front >> together(seats, greet).map(lambda pair: pair[0]) >> pause.map(lambda b: b.seats)


async def test_edits_that_keep_the_order_of_effects_strand_no_run(backend):
    booked, model = [], scripted(lambda _: respond("hello"))
    runtime = Runtime(system_two=model)
    waiting = await (await backend.open(shop(1, booked), int, runtime)).start("r", 2)
    assert await refusals(backend, shop(2, booked)) == {}
    runs = await backend.open(shop(2, booked), int, runtime)
    assert [wait.id for wait in await runs.waits("r")] == [waiting.waits[0].id]
    assert await runs.answer("r", waiting.waits[0].id, True) == Finished(2)
    assert (booked, len(model.requests)) == ([2], 1)


async def test_check_names_the_runs_that_would_be_refused_and_does_nothing(backend):
    bank = Bank()
    runs = await backend.open(bank.pay >> approve)
    await runs.start("small", 5)
    await runs.start("large", 500)
    await eventually(lambda: both_listed(runs))
    capped = await refusals(backend, arr(lambda n: min(n, 100)) >> bank.pay >> approve)
    assert list(capped) == ["large"] and "other data" in capped["large"]
    for flow in approve >> arr(int) >> bank.pay, bank.pay >> wait_for(bool, "Refund?"):
        assert sorted(await refusals(backend, flow)) == ["large", "small"]
    assert bank.paid == [5, 500]


async def test_a_refused_run_is_reported_and_keeps_no_other_from_being_listed(backend):
    bank = Bank()
    runs = await backend.open(bank.pay >> approve)
    small = await runs.start("small", 5)
    await runs.start("large", 500)
    runs = await backend.open(arr(lambda n: min(n, 100)) >> bank.pay >> approve)
    await eventually(lambda: both_listed(runs))
    assert [run.state for run in await runs.runs()] == ["waiting", "interrupted"]
    assert await runs.waits() == small.waits
    ((id, error),) = (await runs.recover()).items()
    assert id == "large" and "other data" in str(error)


async def test_a_timeout_that_a_deploy_adds_applies_from_the_next_round(backend):
    ask = wait_for(int, "Next?")
    (first,) = (await (await backend.open(repeat_until(bool, ask))).start("r", 0)).waits
    flow = repeat_until(bool, ask.timeout(3600))
    (second,) = (await (await backend.open(flow)).answer("r", first.id, 0)).waits
    assert second.deadline and not first.deadline
    assert await (await backend.open(arr(abs) >> flow)).answer("r", second.id, 7) == Finished(7)


async def test_a_finished_run_keeps_its_result_whatever_becomes_of_the_flow(backend):
    await (await backend.open(Bank().pay.map(lambda paid: paid.amount - 1))).start("r", 5)
    await backend.close()
    assert await backend.client(approve).start("r", 5) == Finished(4)


async def both_listed(runs):
    return len(await runs.runs()) == 2


async def test_children_go_on_after_an_edit_around_and_inside_their_each(backend):
    bank = Bank()
    waits = (await (await backend.open(rarely(approve), list[int])).start("r", ITEMS)).waits
    item = approve >> identity(bool).branch(bool) >> choose(arr(int) >> bank.pay, identity(bool))
    edited = arr(list) >> rarely(item).map(lambda results: results[1::250])
    assert await refusals(backend, edited, list[int]) == {}
    runs = await backend.open(edited, list[int])
    assert await runs.answer_many("r", {wait.id: True for wait in waits}) == Finished([True] * 3)


class Ticket(BaseModel):
    seat: int
    id: UUID = Field(default_factory=uuid4)

    @field_validator("seat")
    @classmethod
    def counted(cls, seat):
        validated.append(seat)
        return seat


validated = []


async def test_a_drafts_defaults_and_validators_run_once(backend):
    hold = tool("hold", "Hold a seat", Ticket, approve)
    model = scripted([call_tool("hold", {"seat": 1}), respond({"seat": 2})])
    flow, runtime = draft(Ticket, "Book", tools=[hold]) >> pause, Runtime(system_two=model)
    (first,) = (await (await backend.open(flow, int, runtime)).start("r", 0)).waits
    runs = await backend.open(flow, int, runtime)
    (second,) = (await runs.answer("r", first.id, True)).waits
    validated.clear()
    ticket = (await approve_all(await backend.open(flow, int, runtime), "r")).value
    assert (str(ticket.id), validated) == (second.input["id"], [])


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_half_done_draft_keeps_its_instruction_and_needs_its_tools(
    backend, monkeypatch, elsewhere
):
    if elsewhere:  # As when another worker holds the workflow.
        monkeypatch.setattr(lookups._in_memory, "get", lambda _: None)
    ask, add, cut = (tool(name, name, int, body) for name, body in TOOLS.items())
    model = scripted([call_tool("ask", 1), respond("done")])
    runtime = Runtime(system_two=model)

    def agent(words, *tools):
        return draft(str, words, tools=tools) >> pause

    (wait,) = (await (await backend.open(agent("Go", ask, add), int, runtime)).start("r", 0)).waits
    assert "its tool 'add' has gone" in (await refusals(backend, agent("Go", ask)))["r"]
    with pytest.raises(DurableError, match="its tool 'add' has gone"):
        await (await backend.open(agent("Go", ask), int, runtime)).resume("r")
    runs = await backend.open(agent("Go on", cut, ask, add), int, runtime)
    await runs.answer("r", wait.id, True)
    brief = model.requests[1].brief
    assert (brief.instruction, [tool.name for tool in brief.tools]) == ("Go", ["ask", "add"])
    runs = await backend.open(agent("Go", ask), int, runtime)  # It is done, and needs no `add`.
    assert await approve_all(runs, "r") == Finished("done")


TOOLS = {"ask": approve, "add": arr(lambda n: n + 1), "cut": arr(lambda n: n - 1)}


async def test_an_act_that_a_deploy_cuts_off_goes_on_only_with_the_same_data(backend):
    paid, begun = [], asyncio.Event()

    async def pay(amount: int) -> int:
        paid.append(amount)
        if len(paid) == 1:
            begun.set()
            await asyncio.Event().wait()
        return amount

    backend.takeover = 2
    starting = asyncio.create_task((await backend.open(act(pay))).start("r", 5))
    await begun.wait()
    starting.cancel()
    doubled = arr(lambda n: 2 * n) >> act(pay)
    assert "other data" in (await refusals(backend, doubled))["r"]
    with pytest.raises(DurableError, match="other data"):
        await (await backend.open(doubled)).resume("r")
    runs = await backend.open(arr(abs) >> act(pay))

    async def resumed():
        with suppress(DurableError):  # Until the server has offered the step again.
            return await runs.resume("r")

    assert await eventually(resumed) == Finished(5)
    assert paid == [5, 5]
