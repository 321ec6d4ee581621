import time

import pytest

from agentic import Runtime, act, arr, draft, each, tool
from agentic.durable import Finished
from agentic.errors import TooManyToolCalls
from agentic.testing import call_tool, respond, scripted
from tests.runtime.durable.kit import Bank


async def test_a_slow_payment_is_made_once_however_much_pure_work_follows(backend):
    payments = []

    def pay(count: int) -> list[int]:
        payments.append(count)
        time.sleep(2)
        return [-1] * count

    runs = await backend.open((act(pay) >> each(arr(abs))).timeout(1).retry(3))
    assert await runs.start("r", 1000) == Finished([1] * 1000)
    assert payments == [1000]


async def test_a_turn_with_too_many_tool_calls_runs_none(backend):
    bank, flood = Bank(), sum([call_tool("pay", 5)] * 256, call_tool("pay", 5))
    agent = draft(str, "Refund", tools=[tool("pay", "Pay", int, bank.pay)])
    runs = await backend.open(agent, runtime=Runtime(system_two=scripted([flood, respond("")])))
    with pytest.raises(TooManyToolCalls):
        await runs.start("r", 1)
    assert bank.paid == []
