"""Random workflows whose lines use every feature. A line's options follow from its name."""

import asyncio
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from itertools import count
from operator import itemgetter
from random import Random
from typing import Annotated
from zlib import crc32

from pydantic import Field, SecretStr
from typing_extensions import TypedDict

from agentic import (
    Chat,
    Compact,
    Example,
    Image,
    Left,
    Right,
    Said,
    act,
    arr,
    choose,
    converse,
    draft,
    each,
    identity,
    judge,
    loop,
    or_else,
    recursive,
    together,
    tool,
    wait_for,
    yes_no,
)
from agentic.errors import (
    OutputRejected,
    Refused,
    StepTimeout,
    TooDeep,
    TooManyRounds,
    TooManyTurns,
)
from tests.runtime.core.random_functions import random_function, step_of, wired

SECRET = "hunter2-8841"
UNANSWERED = "Is anyone there?"
PICTURE = Image(data=b"\x89PNG\r\n\x1a\n" + bytes(20), media_type="image/png")
LEAVES = ["echo", "fail", "wait", "judge", "fickle", "text", "chat", "chat", "handoff", "revise"]
LEAVES += ["stall", "picture", "unanswered", "keep", "sync"]
NESTED = ["together", "catch", "retry", "or_else", "timeout", "agent", "checked", "summed"]
NESTED += ["delegate", "rescued", "talk"]


@dataclass
class Order:
    number: int
    token: SecretStr
    pin: Annotated[str, Field(exclude=True)]


class OrderDict(TypedDict):
    """Only its declared type says that this dict has something to hide."""

    number: int
    token: SecretStr
    pin: Annotated[str, Field(exclude=True)]


@dataclass
class Finding:
    value: int


class Trouble(Exception):
    pass


EXPECTED = (Trouble, Refused, OutputRejected, TooManyTurns, TooManyRounds, TooDeep, StepTimeout)


def spelled(value):
    """All of a value as plain data, with its classes and secrets."""
    match value:
        case SecretStr():
            return ["secret", value.get_secret_value()]
        case Chat():
            return ["chat", value.to_json()]
        case BaseException():
            return [type(value).__name__, str(value), spelled(getattr(value, "chat", None))]
        case dict():
            return {key: spelled(part) for key, part in value.items()}
        case list() | tuple():
            return [type(value).__name__, *map(spelled, value)]
        case _ if is_dataclass(value):
            return [type(value).__name__, *(spelled(getattr(value, f.name)) for f in fields(value))]
    return value


def mix(name, value):
    return crc32(f"{name}{spelled(value)}".encode())


def function_of(seed):
    lines, _ = random_function(
        Random(seed), acts_overlap=True, more=(LEAVES, NESTED), names=count(seed * 1000)
    )
    return lines[:5], len(lines[:5])


class Builder:
    """If `is_orderly`, no failure cuts off a step beside it, so timing can't change the outcome.

    `edits` is the chance by which a deploy makes harmless changes.
    """

    def __init__(self, effect, is_orderly, edits=None):
        self._effect, self._is_orderly, self._edits = effect, is_orderly, edits

    def flow(self, function):
        return wired(function, self._line)

    def _line(self, kind, name, inner):
        step = self._step(kind, name, inner)
        if self._edits and self._edits.random() < 0.3:
            step = self._edits.choice([arr(_same) >> step, step.map(_same)])
        if mix(name, "caught") % 3:
            return step
        return step.catch(EXPECTED) >> choose(identity(object), identity(object))

    def _step(self, kind, name, inner):
        chance, mixed = Random(name), arr(partial(mix, name))
        match kind:
            case "echo":
                return self._act(name, lambda value, _: value)
            case "fail":
                return self._act(name, _fail_at_times)
            case "stall":
                return act(_stall).named(name).timeout(0.001)
            case "unanswered":
                return wait_for(int, UNANSWERED).timeout(0.01)
            case "keep":
                return arr(lambda value: [value, 1]).keep(0.5, yes_no(name))
            case "sync":
                return self._sync_act(name)
            case "picture":
                return arr(lambda value: (value, PICTURE))
            case "wait":
                return wait_for(int, name)
            case "judge":
                return judge(yes_no(name))
            case "fickle":
                return self._alone(name, draft(int, name, model=chance.choice([None, "other"])))
            case "text":
                return self._writer(name, chance, is_chat=False)
            case "chat":
                return self._writer(name, chance, is_chat=True)
            case "handoff":
                first, second = (self._writer(name + n, chance, is_chat=True) for n in "ab")
                return first >> second
            case "revise":
                return self._alone(name, loop(draft(str, name).gate(0.4, yes_no(name))))
            case "talk":
                turn = self._writer(name, chance, is_chat=True).alongside(inner)
                sided = identity(tuple).first(turn).into(_next_round)
                return arr(lambda value: (value, 2)) >> loop(sided)
            case "each":
                items = arr(lambda value: [value, value, 1][mix(name, value) % 4 :])
                return items >> each(self._contained(inner))
            case "together":
                other = self._writer(name, chance, is_chat=chance.random() < 0.5)
                return together(self._contained(inner), self._contained(other))
            case "catch":
                return (inner >> self._act(name, _fail_at_times)).catch(EXPECTED)
            case "retry":
                return (inner >> self._act(name, _fail_at_times)).retry(2, on=EXPECTED)
            case "or_else":
                failing = inner >> self._act(name, _fail_at_times)
                return or_else(failing, self._writer(name, chance, is_chat=False), on=EXPECTED)
            case "timeout":
                return inner.timeout(86_400)
            case "agent":
                return self._writer(name, chance, body=inner)
            case "checked":
                return self._writer(name, chance, check=inner >> mixed.map(_complaint))
            case "summed":
                return self._writer(name, chance, summary=inner >> mixed.map(str))
            case "delegate":
                return recursive(
                    lambda again: self._writer(
                        name, Random(name), body=mixed.branch(_is_odd) >> choose(inner, again)
                    )
                )
            case "rescued":
                agent = self._writer(name, chance, body=inner).catch((TooManyTurns, OutputRejected))
                go_on = arr(lambda error: error.chat) >> converse(str, f"{name} again")
                return agent >> choose(go_on, identity(object))
        return step_of(kind, name, inner, self._effect, mix)

    def _act(self, name, result):
        async def do(value: object) -> tuple[object]:
            return (result(value, await self._effect(name, value)),)

        return act(do).named(name).map(itemgetter(0))

    def _sync_act(self, name):
        def do(value: object) -> int:
            return asyncio.run(self._effect(name, value))

        return act(do).named(name)

    def _alone(self, name, flow):
        """`flow` may fail. With an act before it, no line runs beside it."""
        return self._act(f"before_{name}", lambda it, _: it) >> flow if self._is_orderly else flow

    def _contained(self, flow):
        return flow.catch(EXPECTED) if self._is_orderly else flow

    def _writer(self, name, chance, *, is_chat=None, body=None, check=None, summary=None):
        is_chat = chance.random() < 0.5 if is_chat is None else is_chat
        output, tools = chance.choice([str, str, int, Finding]), []
        options = {"model": chance.choice([None, "other"]), "check": check}
        if summary or chance.random() < 0.5:
            tools.append(self._function_tool(name, chance))
        if body:
            guards = {"approve": chance.choice(["", "", f"May {name}?"])}
            guards["errors"] = chance.choice([(), EXPECTED])
            called = f"{'many' if guards['errors'] or not self._is_orderly else 'one'}_{name}"
            tools.append(tool(called, "Delegate", int, body, **guards))
        if not check and chance.random() < 0.3:
            number = chance.choice([arr(partial(mix, name)), judge(yes_no(name)).map(_percent)])
            options["check"] = number.map(_complaint)
        if summary or chance.random() < 0.3:
            options["compact"] = Compact(chance.choice([300, 600]), by=summary)
        if is_chat:
            step = arr(_asked) >> converse(output, name, tools=tools, **options)
        else:
            examples = [Example(n, output(n)) for n in range(chance.randrange(3))]
            step = draft(output, name, tools=tools, examples=examples, **options)
        return self._alone(name, step) if tools or options["check"] else step

    def _function_tool(self, name, chance):
        async def look_up(token: SecretStr, value: int, unit: str = "kg") -> str:
            """Look a number up."""
            made = await self._effect(f"tool_{name}", (token, value, unit))
            if made % 4 == 0:
                raise Trouble(f"{token.get_secret_value()} may not see {value}")
            return f"{made} {unit}. " * (made % 40 + 1)

        function = partial(look_up, SecretStr(SECRET))
        approve = chance.choice(["", f"May {name} look?"])
        return tool(function, name=f"many_look_{name}", errors=Trouble, approve=approve)


async def _stall(_: object) -> None:
    await asyncio.Event().wait()


def _same(value):
    return value


def _fail_at_times(value, made):
    if made % 3 == 0:
        raise Trouble(made)
    return value


def _asked(value):
    if isinstance(value, Said):
        chat, loaded = value.chat, Chat.from_json(value.chat.to_json())
        return [chat, chat.say("And then?"), loaded.say("So?")][mix("", chat) % 3]
    if isinstance(value, Chat):
        return value
    return Chat().say("Hello" if "'pin'" in repr(value) else value)  # `say` sees no declared type.


def _next_round(pair, left):
    return Left((pair[0], left - 1)) if left > 1 else Right(pair)


def _complaint(number):
    return None if number % 3 else f"Not {number}."


def _percent(odds):
    return round(odds.yes * 100)


def _is_odd(number):
    return number % 2 == 1
