"""Random flows over every combinator, whose runs keep a log of what really happened."""

import asyncio
import json
import random
from typing import Annotated

from pydantic import Field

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
    route,
    split,
    together,
    tool,
    when,
    yes_no,
)
from agentic.runtime import Reading, ToolCall, Turn, Verdict

ITEMS = ROUNDS = range(3)
TURNS = 3
CALLS_A_TURN = 2


class Trouble(Exception):
    pass


class World:
    """One random flow from anything to anything, and the model and chance that it runs on."""

    def __init__(self, seed):
        self._shape = random.Random(seed)
        self.flow = self._flow(3)

    async def run(self, seed, *, items=ITEMS, rounds=ROUNDS):
        """Whether a run succeeded. It leaves its `calls` and `log` behind."""
        self._luck, self._items, self._rounds = random.Random(seed), items, rounds
        self.calls, self.log = 0, []
        runtime = Runtime(system_one=self, system_two=self, limits=Limits(turns=TURNS))
        try:
            await runtime.run(self.flow, 0)
        except Trouble:
            return False
        return True

    async def answer(self, request):
        self.calls += self._luck.choice((1, 3))  # An LLM may have its odds sent back twice.
        yes = self._luck.random()
        return Verdict((Reading((yes, 1 - yes)),))

    async def turn(self, conversation):
        self.calls += 1
        tools, is_last = conversation.brief.tools, len(conversation.history) == TURNS - 1
        if is_last or self._luck.random() < 0.5:
            return Turn(json.dumps({"value": 1}))
        if not tools or self._luck.random() < 0.2:
            return Turn(json.dumps({"value": 0}))
        chosen = self._luck.choices(tools, k=self._luck.randint(1, CALLS_A_TURN))
        calls = (ToolCall(str(i), t.name, '{"value": 1}') for i, t in enumerate(chosen))
        return Turn(calls=tuple(calls))

    def _act(self, name):
        async def work(value):
            self.log.append(f"{name} started")
            for _ in range(self._luck.randrange(3)):
                await asyncio.sleep(0)
            if self._luck.random() < 0.1:
                raise Trouble
            self.log.append(f"{name} finished")
            return 0

        return act(work).named(name)

    def _flow(self, depth):
        shape = self._shape
        leaves = [
            lambda: self._act("approval"),
            lambda: self._act("approval"),
            lambda: self._act("refund"),
            lambda: draft(Annotated[int, Field(ge=1)], "Go"),
            lambda: judge(yes_no("So?")),
        ]
        if depth == 0:
            return shape.choice(leaves)()

        def f():
            return self._flow(shape.randrange(depth))

        items = arr(lambda _: [0] * self._luck.choice(self._items))
        zero = arr(lambda _: 0)
        return (
            shape.choice(
                [
                    lambda: f() >> f(),
                    lambda: f() >> f() >> f(),
                    lambda: together(f(), f()),
                    lambda: together(f(), zero) >> split(f(), f()),
                    lambda: together(zero, f()).first(f()),
                    lambda: zero.branch(lambda _: self._luck.random() < 0.5) >> choose(f(), f()),
                    lambda: zero.gate(0.5, yes_no("So?")).left(f()),
                    lambda: (
                        arr(lambda _: self._luck.choice([0, ""]))
                        >> route(when(int) >> f(), when(str) >> f())
                    ),
                    lambda: items >> each(f()),
                    lambda: items >> each(f()) >> each(f()),
                    lambda: items >> each(f()) >> items >> each(f()),
                    lambda: items.keep(0.5, yes_no("So?")),
                    lambda: (
                        arr(lambda _: self._luck.choice(self._rounds))
                        >> repeat_until(
                            lambda n: n == 0, identity(int).alongside(f()).map(_one_less)
                        )
                    ),
                    lambda: f().catch(Trouble) >> zero,
                    lambda: f().catch(Trouble) >> choose(f(), f()),
                    lambda: f().retry(2, on=Trouble),
                    lambda: f().timeout(60),
                    lambda: or_else(f(), f(), on=Trouble),
                    lambda: draft(
                        Annotated[int, Field(ge=1)],
                        "Go",
                        tools=[tool(name, "", int, f() >> zero) for name in "ab"],
                    ),
                ]
            )()
            >> zero
        )


def _one_less(pair):
    return pair[0] - 1
