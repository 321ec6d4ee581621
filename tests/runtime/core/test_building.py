import dataclasses
import gc
import math
import operator
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import partial, reduce
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from agentic import (
    AgenticError,
    Key,
    Left,
    Right,
    Runtime,
    act,
    arr,
    ask,
    choice,
    choose,
    describe,
    draft,
    each,
    identity,
    judge,
    repeat_until,
    route,
    split,
    together,
    tool,
    when,
    yes_no,
)
from agentic.errors import BudgetSpent, FlowError
from agentic.flow.io_types import input_type, output_type


class Plain:
    pass


@dataclass
class Holder:
    inner: Plain


class Pair(BaseModel):
    a: int
    b: int


class Coin(Enum):
    HEADS = 1
    TAILS = 2


class Colour(StrEnum):
    RED = "red"


async def fetch(url: str) -> bytes:
    return b""


class AsyncCallable:
    async def __call__(self, value):
        return value


def length(text: str) -> int:
    return len(text)


step, funny = identity(int), yes_no("Funny?")
search = tool("search", "", str, step)

MISTAKES = [
    (lambda: step >> len, r"`>>` takes a flow.*`arr\(len\)`"),
    (lambda: len >> step, r"`arr\(len\)`"),
    (lambda: step >> funny, r"judge\(\.\.\.\)"),
    (lambda: each("x"), "`each` takes a flow, but got str"),
    (lambda: together([step, step]), "two or more"),
    (lambda: split(step, 3), "`split` takes a flow"),
    (lambda: step & step, "together"),
    (lambda: step | step, "choose"),
    (lambda: step * step, "split"),
    (lambda: arr(fetch), r"async: use `act\(fetch\)`"),
    (lambda: arr(partial(fetch)), r"act\(fetch\)"),
    (lambda: step.map(AsyncCallable()), "async"),
    (lambda: step.branch(fetch), "async"),
    (lambda: repeat_until(fetch, step), "async"),
    (lambda: step.map(step), "join flows with `>>`"),
    (lambda: step.into(Pair), r"lambda a, b: Pair\(a=a, b=b\)"),
    (lambda: draft(list[Holder], ""), "inner"),
    (lambda: draft("Joke", ""), "Joke"),
    (lambda: step.gate(90, funny), "from 0 to 1"),
    (lambda: step.keep(-0.1, funny), "from 0 to 1"),
    (lambda: step.keep(math.nan, funny), "from 0 to 1"),
    (lambda: step.keep(0.5, choice(Coin, "")), "yes_no"),
    (lambda: judge("Funny?"), "yes_no"),
    (lambda: draft(str, "", model=Plain()), r"name of a role.*got Plain.*roles="),
    (lambda: judge(funny, model=Plain()), "name of a role"),
    (lambda: step.keep(0.5, funny, model=Plain()), "name of a role"),
    (lambda: step.gate(0.5, funny, model=Plain()), "name of a role"),
    (lambda: yes_no("Funny?", yes=True), "`yes` must be a str"),
    (lambda: ask(funny), "two or more"),
    (lambda: choice(Literal["only"], ""), "two or more options"),
    (lambda: draft(str, "", tools=[search, search]), "2 tools are named 'search'"),
    (lambda: draft(str, "", tools=[step]), r"tool\(name"),
    (lambda: tool("look up", "", str, step), "letters, digits"),
    (lambda: act(len, using=Plain), r"Key\(Db\)"),
    (lambda: step.retry(0), "1 or more"),
    (lambda: step.timeout(0), "positive"),
    (lambda: step.catch(KeyboardInterrupt), "subclass of Exception"),
    (lambda: step.catch(BudgetSpent), "always ends a run"),
    (lambda: route(step, step), r"when\(SomeType\)"),
    (lambda: route(when(int), when(int | str)), "can't tell"),
    (lambda: route(when(list[int]), when(list[str])), "can't tell"),
    (lambda: route(when(list[int]), when(Sequence[str])), "can't tell"),
    (lambda: route(when(Literal["a"]), when(Literal["b", "a"])), "can't tell"),
    (lambda: route(when(Literal[Coin.HEADS, Coin.TAILS]), when(Coin)), "never be reached"),
    (lambda: route(when(bool), when(Literal[True, False])), "never be reached"),
    (lambda: reduce(lambda f, _: f.named("x"), range(200), step), "nest 100 deep"),
    (lambda: reduce(lambda f, _: f >> f, range(40), step), "1,000,000 steps"),
]


@pytest.mark.parametrize(("build", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_a_mistake_is_refused_at_construction_with_its_fix(build, message):
    with pytest.raises(AgenticError, match=message):
        build()


@pytest.mark.parametrize(
    ("flow", "value", "message"),
    [
        (split(step, step), (1, 2, 3), "split: needs a pair, but got a tuple of 3"),
        (choose(step, step), 1, "choose: needs a Left or a Right, but got int"),
        (each(step), "text", "each: needs a list, but got str"),
        (step.into(max), 1, "needs a tuple, but got int"),
        (route(when(int), when(str)), None, "no case takes this NoneType; the cases are int, str"),
    ],
)
def test_a_miswiring_that_no_checker_saw_is_named_at_run_time(flow, value, message):
    with pytest.raises(FlowError, match=message):
        Runtime().run_sync(flow, value)


@pytest.mark.parametrize(
    ("cases", "value", "picked"),
    [
        ((int, bool), True, 1),
        ((bool, int), 1, 1),
        ((float, str), 1, 0),
        ((object, float), 1, 1),
        ((Exception, LookupError, object), KeyError(), 1),
        ((str, Literal["a"]), "a", 1),
        ((Literal[1], Literal[True]), True, 1),
        ((Coin, Literal[Coin.TAILS]), Coin.TAILS, 1),
        ((str, Colour), Colour.RED, 1),
        ((int, None), None, 1),
        ((Left[int], Right[int]), Right(1), 1),
        ((Annotated[int, "n"] | None, list[str]), [], 1),
        ((Sequence[int], int), (1,), 0),
        ((Sequence[int], str), "text", 1),
    ],
)
def test_route_picks_the_most_specific_case(cases, value, picked):
    flow = route(*(when(case) >> arr(lambda _, i=i: i) for i, case in enumerate(cases)))
    assert Runtime().run_sync(flow, value) == picked


def test_repeat_until_checks_before_each_round():
    flow = repeat_until(lambda n: n >= 500, arr(lambda n: n + 1))
    assert [Runtime().run_sync(flow, n) for n in (0, 700)] == [500, 700]


@pytest.mark.parametrize("join", [operator.rshift, lambda chain, link: link >> chain])
def test_a_chain_of_ten_thousand_steps_builds_runs_and_describes(join):
    flow = reduce(join, [arr(lambda n: n + 1).named("add")] * 10_000)
    assert Runtime().run_sync(flow, 0) == 10_000
    assert len(str(describe(flow)).splitlines()) == 10_000


@pytest.mark.parametrize("wrap", [lambda f: f.retry(2), lambda f: together(f, step).into(max)])
def test_the_deepest_flow_allowed_runs_and_describes(wrap):
    flow = reduce(lambda f, _: wrap(f), range(99), act(abs))
    assert Runtime(observers=[lambda event: None]).run_sync(flow, -1) == 1
    assert describe(flow).mermaid()


def test_a_flow_is_immutable_and_is_freed_after_it_has_run():
    flow, runtime = arr(abs) >> arr(abs), Runtime()
    with pytest.raises(dataclasses.FrozenInstanceError):
        flow.node = None
    runtime.run_sync(flow, 1)
    alive = weakref.ref(flow)
    del flow
    gc.collect()
    assert alive() is None


def with_db(db: Plain, order: int) -> "list[str]":
    return []


@pytest.mark.parametrize(
    ("flow", "takes", "gives"),
    [
        (act(fetch), str, bytes),
        (act(with_db, using=Key(Plain)), int, list[str]),
        (each(arr(length)).retry(2), list[str], list[int]),
        (together(draft(Coin, ""), arr(length)), str, tuple[Coin, int]),
        (draft(list[Coin], "").keep(0.5, funny), None, list[Coin]),
        (step.gate(0.5, funny).left(draft(str, "")), int, Left[str] | Right[int]),
        (route(when(str) >> arr(length), when(None)), str | None, int | None),
        (step.map(lambda n: n), int, None),
    ],
)
def test_a_flows_ends_are_read_from_its_steps(flow, takes, gives):
    assert (input_type(flow.node), output_type(flow.node)) == (takes, gives)
