"""A user's module for the tests of jobs, which is copied into an empty folder as `desk.py`."""

import asyncio
import os
import signal
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

from agentic import Agentic, Limits, Runtime, Usage, act, draft, tool
from agentic.errors import BadKey
from agentic.runtime import ModelId, Provider, Turn
from agentic.testing import call_tool, respond, scripted


@dataclass
class Ticket:
    body: str


@dataclass
class Reply:
    text: str


class Clerk(Provider):
    """Each call costs a cent. A ticket's text can make it slow, or fail."""

    def identify(self, need):
        return ModelId("local", "clerk")

    async def turn(self, conversation):
        asked = str(conversation.input.data)
        if "slow" in asked:
            print("thinking", flush=True)
            while not Path("go").exists():  # noqa: ASYNC110, ASYNC240
                await asyncio.sleep(0.01)
        if "locked" in asked and not Path("go").exists():  # noqa: ASYNC240
            raise BadKey("no")
        await asyncio.sleep(0)
        usage = Usage(input_tokens=90, output_tokens=10, reported_cost=0.01)
        return Turn(text='{"text": "=1+1"}', usage=usage)


async def log(ticket: Ticket) -> Ticket:
    if not Path("go").exists():  # noqa: ASYNC240
        if ticket.body == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if ticket.body == "bad":
            raise LookupError("no such customer")
    with open("acts", "a") as acts:  # noqa: ASYNC230
        print(ticket.body, file=acts)
    return ticket


answer = draft(Reply, "Answer this")
once: Agentic[Ticket, Reply] = act(log) >> answer
twice = once >> draft(Reply, "Make it shorter")

clerk = Runtime(system_two=Clerk())
unpriced = Runtime(system_two=scripted([]))
thrifty = clerk.replace(limits=Limits(calls=1))


async def count(number: int) -> int:
    """Count a number."""
    return number


counting: Agentic[Ticket, Reply] = draft(Reply, "Count these", tools=[tool(count)])


def eager() -> Runtime:
    calls = reduce(add, [call_tool("count", {"number": n}) for n in range(300)])
    model = scripted([calls, respond(Reply("done"))])
    return Runtime(system_two=model, limits=Limits(tool_calls_per_turn=None))
