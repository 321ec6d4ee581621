"""The flows of the stored runs. Runs refer to them, so leave them as they are."""

import asyncio
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from operator import rshift

from pydantic import TypeAdapter

from agentic import (
    Image,
    Left,
    Limits,
    Right,
    Runtime,
    Spend,
    Usage,
    YesNo,
    act,
    arr,
    ask,
    choice,
    choose,
    draft,
    each,
    errors,
    identity,
    judge,
    or_else,
    repeat_until,
    score,
    together,
    tool,
    wait_for,
    yes_no,
)
from agentic.contracts import show
from agentic.durable import idempotency_key
from agentic.runtime import ModelId, Reading, Verdict
from agentic.testing import answers, call_tool, raw, respond, scripted
from tests.runtime.contracts.samples import Groan, Joke
from tests.runtime.released.samples import SAMPLES

CENTURY = 100 * 365 * 86_400
USAGE = Usage(10, 5, 2, 1, 3)
PICTURE = Image.from_bytes(b"\x89PNG\r\n")
LIBRARY_VALUES = [
    Left(1),
    Right(YesNo(0.5)),
    Spend(2, 1, USAGE, Decimal("0.25")),
    Limits(turns=7),
    show([Joke("Why?", "Because."), PICTURE]),
    Verdict((Reading((0.25, 0.75)),), USAGE, ModelId("test", "small")),
    errors.Fault("step", "problem"),
]


class Declined(Exception):
    def __init__(self, evidence):
        super().__init__("the card was declined")
        self.evidence = evidence


@dataclass
class Order:
    name: str
    picture: Image


class Shop:
    """One flow with every kind of step, guard and stored value. `calls` lists its effects."""

    def __init__(self, *, is_open=True):
        self.calls, self.keys, self.is_open = [], {}, is_open
        self.runtime = Runtime(
            system_one=answers(self.odds),
            system_two=scripted(self.reply),
            limits=Limits(concurrency=2, rejections=2, calls=100),
        )
        agent = draft(Joke, "Joke", tools=[tool("count", "Count letters", str, act(self.count))])
        opinions = ask(yes_no("Fair?"), choice(Groan, "Which?"), score(Groan, "How loud?"))
        failures = together(
            draft(str, "Refuse").catch(errors.ProviderError),
            draft(int, "Garble").catch(errors.LimitError),
            act(self.decline).retry(2, delay=0.01).catch(Declined),
            act(self.dawdle).timeout(0.05).catch(TimeoutError),
            act(self.validate).catch(ValueError),
            or_else(act(self.decline), arr(lambda _: "fallback")),
        )
        line = together(act(self.count), wait_for(bool, "Pack it?"), act(self.count))
        self.flow = (
            act(self.take_order)
            >> together(
                identity(Order),
                agent.named("agent"),
                judge(opinions),
                failures,
                arr(lambda _: 0) >> repeat_until(lambda n: n == 2, act(self.add_one)),
                arr(lambda _: ["a", "bb", "ccc"]) >> each(line),
            )
            >> identity(tuple).alongside(wait_for(str, "Any note?").timeout(CENTURY))
            >> together(identity(tuple), act(self.ship))
        )

    def take_order(self, name: str) -> Order:
        self.calls.append("take_order")
        return Order(name, PICTURE)

    async def count(self, text: str) -> int:
        self.calls.append("count")
        return len(text)

    async def add_one(self, number: int) -> int:
        self.calls.append("add_one")
        return number + 1

    async def decline(self, _: Order) -> str:
        self.calls.append("decline")
        raise Declined(LIBRARY_VALUES)

    async def dawdle(self, _: Order) -> None:
        self.calls.append("dawdle")
        await asyncio.sleep(60)

    async def validate(self, order: Order) -> int:
        self.calls.append("validate")
        return TypeAdapter(int).validate_python(order.name)

    async def ship(self, gathered: tuple) -> str:
        self.calls.append("ship")
        self.keys[gathered[0][0].name] = idempotency_key()
        if not self.is_open:
            raise errors.Unavailable("The depot is shut.", status=503, usage=USAGE)
        return "shipped"

    def reply(self, conversation):
        self.calls.append("draft")
        match conversation.brief.instruction, len(conversation.history):
            case "Refuse", _:
                return errors.Refused("No.", provider="test", request_id="r1", usage=USAGE)
            case "Garble", _:
                return respond(raw("{"))
            case _, 0:
                return call_tool("count", "four", usage=USAGE) + call_tool("missing", 1)
            case _, 1:
                return respond(raw('{"setup": 1}'))
            case _:
                return respond(Joke("Why?", "Because."), usage=USAGE)

    def odds(self, question, shown):
        self.calls.append("judge")
        return 0.75 if question.kind == "yes_no" else {Groan.MILD: 0.25, Groan.LOUD: 0.75}


def check_shipped(result, name):
    ((order, joke, (fair, which, loud), failures, rounds, lines), note), shipped = result
    refused, garbled, declined, late, invalid, fallback = failures
    assert (order, joke, rounds) == (Order(name, PICTURE), Joke("Why?", "Because."), 2)
    assert (fair.yes, which.chosen, loud.position) == (0.75, Groan.LOUD, 0.75)
    assert type(refused.value) is errors.Refused
    assert (refused.value.request_id, refused.value.usage) == ("r1", USAGE)
    assert type(garbled.value) is errors.OutputRejected
    assert type(late.value) is errors.StepTimeout
    assert invalid.value.errors()[0]["type"] == "int_parsing"
    assert (type(declined.value), declined.value.evidence) == (Declined, LIBRARY_VALUES)
    assert lines == [(1, True, 1), (2, True, 2), (3, True, 3)]
    assert (fallback, note, shipped) == ("fallback", "gift", "shipped")


async def answer_all(runs, id):
    """Answer waits until the run has none."""
    while waits := await runs.waits(id):
        wait = waits[0]
        outcome = await runs.answer(id, wait.id, "gift" if wait.expects == "str" else True)
    return outcome


def copying(name):
    """A flow that has a model copy a sample, and a model that does."""
    form, value = SAMPLES[name]
    reply = respond(None if form is None else value)
    return draft(form, f"Copy {name}"), reply


def every_sample(names, calls):
    """An act makes each sample, a model copies it, and another act takes the copy."""

    def stage(name):
        form, value = SAMPLES[name]

        async def make(_):
            calls.append(name)
            return value

        async def take(_) -> None:
            calls.append(name)

        make.__annotations__ = {"return": form}
        return act(make) >> together(act(take), copying(name)[0] >> act(take))

    flow = reduce(rshift, map(stage, names)) >> wait_for(bool, "Done?")
    model = scripted(lambda c: copying(c.brief.instruction.removeprefix("Copy "))[1])
    return flow, Runtime(system_two=model)


def in_children(shop, *, calls=100):
    """On Temporal, so many steps in an `each` send its items to child workflows, even untaken."""
    untaken = reduce(rshift, [draft(str, "Unreached")] * 130)
    taken = together(act(shop.count), draft(Joke, "Joke"), wait_for(bool, "Pack it?"))
    flow = each(identity(str).branch(bool) >> choose(untaken, taken))
    model = scripted(lambda _: respond(Joke("Why?", "Because."), usage=USAGE))
    return flow, Runtime(system_two=model, limits=Limits(calls=calls))
