"""What a wait may be about, and answers that come twice."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field, SecretStr

from agentic import Runtime, act, arr, wait_for
from agentic.durable import Finished
from agentic.errors import DecodeError, DurableError
from tests.runtime.durable.kit import Receipt, approve, approve_all, pause


@dataclass
class Invoice:
    cents: int
    pdf: bytes
    token: SecretStr


async def test_a_person_can_approve_a_record_that_holds_binary_data(backend):
    invoice = Invoice(5, b"%PDF\xff\xfe", SecretStr("hush"))

    def render(_: int) -> Invoice:
        return invoice

    runs = await backend.open(act(render) >> pause)
    (wait,) = (await runs.start("r", 0)).waits
    assert (wait.input["cents"], wait.input["pdf"]) == (5, "<6 bytes>")
    assert "hush" not in repr(wait)
    assert await approve_all(runs, "r") == Finished(invoice)


async def test_a_client_or_a_cycle_in_a_waits_input_is_a_placeholder(on_file):
    class Client:
        password = "hush"

    def tangle(n):
        items = [n, Client()]
        items += [items, items]
        return items

    runs = on_file(arr(tangle) >> approve)
    (wait,) = (await runs.start("r", 1)).waits
    assert wait.input == [1, "<Client>", "<list>", "<list>"]
    assert await approve_all(runs, "r") == Finished(True)


class Approval(BaseModel):
    cents: int
    notes: list[str] = Field(default_factory=list)
    at: datetime = Field(default_factory=datetime.now)


@dataclass
class Ticket:
    cents: int
    notes: list[str] = field(default_factory=list)
    id: UUID = field(default_factory=uuid4)


@pytest.mark.parametrize("form", [Approval, Ticket])
async def test_an_answer_may_come_twice_though_a_default_stamps_it(backend, form):
    runs, reply = await backend.open(wait_for(form, "How much?")), {"cents": 5, "notes": ["ok"]}
    (wait,) = (await runs.start("r", 0)).waits
    first = await runs.answer("r", wait.id, reply)
    assert await runs.answer("r", wait.id, reply) == first
    stamped = reply | {"at": "2020-01-01T00:00:00"} if form is Approval else reply | {"id": uuid4()}
    for other in reply | {"cents": 6}, {"cents": 5}, stamped:
        with pytest.raises(DurableError, match="different answer"):
            await runs.answer("r", wait.id, other)


async def test_an_answer_or_an_input_of_another_type_is_told_the_type(backend):
    flow = wait_for(Receipt, "How much?")
    runs = await backend.open(flow, Receipt)
    with pytest.raises(DurableError, match="of type dict, doesn't fit `takes=Receipt`"):
        await runs.start("r", {"amount": 1})
    (wait,) = (await runs.start("r", Receipt(1))).waits
    with pytest.raises(DecodeError, match="the answer is no Receipt"):
        await runs.answer("r", wait.id, True)
    with pytest.raises(DecodeError, match="what `on_wait` returned is no Receipt"):
        await Runtime(on_wait=lambda _: None).run(flow, None)
