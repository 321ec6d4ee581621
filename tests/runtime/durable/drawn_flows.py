"""Flows drawn from a seed, each in any number of versions that differ by harmless edits."""

import asyncio
from collections import Counter
from dataclasses import field, make_dataclass
from functools import cache
from random import Random
from uuid import UUID, uuid4

from agentic import (
    Limits,
    Runtime,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    judge,
    or_else,
    repeat_until,
    together,
    tool,
    wait_for,
    workflow,
    yes_no,
)
from agentic.durable import idempotency_key
from agentic.testing import answers, call_tool, raw, respond, scripted
from tests.runtime.durable.awkward_values import awkward, everything


class Odd(Exception):
    pass


class Gateway:
    """Pays once for each key, which must always come with the same order."""

    def __init__(self):
        self.orders, self.calls = {}, 0

    async def pay(self, order):
        sent = order.cents, order.reference
        assert self.orders.setdefault(idempotency_key(), sent) == sent
        await asyncio.sleep(0)
        self.calls += 1

    @property
    def payments(self):
        return Counter(cents for cents, _ in self.orders.values())


@cache
def awkward_for(number):
    return awkward(Random(number))


def reply_to(number):
    return (number * 7 + 3) % 1000


def runtime_for(concurrency):
    def reply(conversation):
        number = conversation.input.data
        match len(conversation.history):
            case 0:
                return call_tool("pay", number) + call_tool("pay", number)
            case 1:
                return respond(raw("{"))
            case _:
                return respond(raw(f'{{"cents": {number + 2}, "reference": null}}'))

    models = {"system_one": answers(lambda *_: 0.75), "system_two": scripted(reply)}
    return Runtime(**models, limits=Limits(concurrency=concurrency))


class Version:
    """The flow of `seed` after so many `deploys`."""

    def __init__(self, seed, deploys, gateway):
        self._shape, self._edits = Random(seed), Random(f"{seed}/{deploys}")
        self._deploys, self._steps = deploys, 0
        notes = [(f"note_{n}", str | None, None) for n in range(deploys)]
        fields = [("cents", int), ("reference", UUID, field(default_factory=uuid4))]
        words = {"__doc__": f"An order, as deploy {deploys} puts it."}
        self._order = make_dataclass("Order", fields + notes, namespace=words)
        self._drafted = make_dataclass("Drafted", fields, namespace=words)

        async def pay(order) -> tuple[int, object]:
            await gateway.pay(order)
            return order.cents, awkward_for(order.cents)

        self._pay = act(pay).map(self._checked)
        self.flow = self._flow(3).map(lambda number: (number, awkward_for(number)))

    def _checked(self, paid):
        assert everything(paid[1]) == everything(awkward_for(paid[0]))
        return (paid[0] * 5 + 1) % 1000

    def _payment(self):
        return arr(lambda cents: self._order(cents, UUID(int=0))) >> self._pay

    def _agent(self):
        self._steps += 1
        name, is_named = f"agent {self._steps}", self._shape.random() < 0.5
        tools = [tool("pay", f"Pay, as of deploy {self._deploys}", int, self._payment())]
        agent = draft(self._drafted, f"Be {name}{'!' * self._deploys * is_named}", tools=tools)
        return (agent.named(name) if is_named else agent) >> self._pay

    def _leaf(self):
        steps = [
            self._payment,
            self._payment,
            self._agent,
            lambda: wait_for(int, "Next?"),
            lambda: judge(yes_no("Fair?")).map(lambda odds: int(odds.yes * 100)),
        ]
        return self._shape.choice(steps)()

    def _flow(self, depth):
        flow = self._leaf() if depth == 0 else self._wiring(lambda: self._flow(depth - 1))
        edits = [
            lambda: arr(abs) >> flow,
            lambda: flow.map(int),
            lambda: flow.timeout(86_400),
            lambda: flow.retry(2, on=KeyError),
        ]
        return self._edits.choice(edits)() if self._edits.random() < 0.3 else flow

    def _wiring(self, inner):
        def total(flow):
            return flow.map(lambda parts: sum(parts) % 1000)

        def counted(body):
            return identity(tuple[int, int]).first(body).map(lambda pair: (pair[0], pair[1] + 1))

        def refuse_odd(n):
            if n % 2:
                raise Odd(n)
            return n

        def in_lines(first, second):
            return workflow(lambda number: number >> first >> second)

        def untaken():
            return self._edits.choice([arr(abs), self._payment(), wait_for(int, "Next?")])

        wirings = [
            lambda: inner() >> inner(),
            lambda: total(together(inner(), inner())),
            lambda: total(arr(lambda n: [n, n, n + 1][: n % 4]) >> each(inner())),
            lambda: identity(int).branch(lambda n: n % 3 == 0) >> choose(inner(), inner()),
            lambda: identity(int).branch(lambda n: n >= 0) >> choose(untaken(), inner()),
            lambda: or_else((inner() >> arr(refuse_odd)).retry(2, delay=0), inner(), on=Odd),
            lambda: in_lines(inner(), inner()),
            lambda: total(
                arr(lambda n: (n, 0)) >> repeat_until(lambda pair: pair[1] == 2, counted(inner()))
            ),
        ]
        return self._shape.choice(wirings)()
