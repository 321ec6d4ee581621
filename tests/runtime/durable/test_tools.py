"""A function as a tool, with approval and errors, across restarts."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import partial

from pydantic import Field, SecretStr

from agentic import Runtime, draft, tool
from agentic.durable import Finished, idempotency_key
from agentic.testing import call_tool, respond, scripted


@dataclass
class Account:
    iban: str


async def test_approvals_failures_and_text_survive_a_restart_before_each_answer(backend):
    paid = []

    def pay(key: SecretStr, to: Account, euros: Decimal, on: date = date(2030, 1, 2)) -> "str":
        paid.append((to, euros, on, idempotency_key()))
        if euros > 100:
            raise ValueError(f"too much for {key.get_secret_value()}")
        return f'Paid "{to.iban}"'

    def model(conversation):
        if (turn := len(conversation.history)) == 3:
            return respond([earlier.results[0].text for earlier in conversation.history])
        return call_tool("pay", {"to": Account("NL1"), "euros": Decimal((5, 500, 6)[turn])})

    def restarted():
        offered = tool(partial(pay, SecretStr("hunter2")), approve="Pay?", errors=ValueError)
        flow = draft(list[str], "Settle up", tools=[offered])
        return backend.open(flow, int, Runtime(system_two=scripted(model)))

    outcome = await (await restarted()).start("r", 0)
    shown = {"to": {"type": "Account", "iban": "NL1"}, "euros": "5", "on": "2030-01-02"}
    assert [(wait.question, wait.input) for wait in outcome.waits] == [("Pay?", shown)]
    for answer in True, True, False:
        outcome = await (await restarted()).answer("r", outcome.waits[0].id, answer)

    declined = "A person declined this call, so it was not run."
    assert outcome == Finished(['Paid "NL1"', "ValueError: too much for **********", declined])
    assert [call[:3] for call in paid] == [(Account("NL1"), n, date(2030, 1, 2)) for n in (5, 500)]
    assert len({call[3] for call in paid}) == 2
    assert not any(b"hunter2" in file.read_bytes() for file in backend.path.parent.glob("runs.db*"))


async def test_a_call_under_way_goes_on_when_its_function_gains_a_parameter_with_a_default(backend):
    def old(euros: int) -> str:
        return f"paid {euros}"

    def new(euros: int, urgent: bool = False, memo: str = Field("none")) -> str:
        return f"paid {euros}, {urgent}, {memo}"

    def model(conversation):
        if len(conversation.history) == 2:
            return respond([earlier.results[0].text for earlier in conversation.history])
        return call_tool("pay", {"euros": 5 + len(conversation.history)})

    def deployed(pay):
        flow = draft(list[str], "Settle up", tools=[tool(pay, name="pay", approve="Pay?")])
        return backend.open(flow, int, Runtime(system_two=scripted(model)))

    runs = await deployed(old)
    first = await runs.start("r", 0)
    second = await runs.answer("r", first.waits[0].id, True)

    runs = await deployed(new)
    assert await runs.check() == {}
    outcome = await runs.answer("r", second.waits[0].id, True)
    assert outcome == Finished(["paid 5", "paid 6, False, none"])
