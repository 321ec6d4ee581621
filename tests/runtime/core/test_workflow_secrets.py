"""What a declared type hides stays hidden through lines, joins, loops and recursion."""

from typing import Annotated

import pytest
from pydantic import Field, SecretStr
from typing_extensions import TypedDict

from agentic import (
    Agentic,
    Left,
    Right,
    Runtime,
    Value,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    join,
    loop,
    recursive,
    repeat_until,
    together,
    tool,
    workflow,
)
from agentic.testing import invented, respond, scripted, stand_in


class Login(TypedDict):
    user: str
    token: SecretStr
    pin: Annotated[str, Field(exclude=True)]


LOGIN = {"user": "ada", "token": "HUSH-token", "pin": "HUSH-pin"}
SHOWN = {"user": "ada", "token": "**********"}


def fetch(_: object) -> Login:
    return LOGIN


def bare_key(_: object) -> SecretStr:
    return "HUSH-key"


read, login = draft(str, "Read"), act(fetch)
has_login = identity(object).branch(lambda value: value == LOGIN)


@workflow
def stated_input(given: Value[Login]) -> Value[str]:
    return given >> read


@workflow
def stated_output(given: Value[object]) -> Value[Login]:
    return given.map(lambda _: LOGIN)


@recursive
def stated_recursion(again: Agentic[object, Login]) -> Agentic[object, Login]:
    return arr(lambda _: LOGIN)


def in_each(x):
    secret = x >> login
    return x.map(lambda _: [1]) >> each(workflow(lambda n: join(n=n, secret=secret) >> read))


def in_tool(x):
    secret = x >> login
    return x >> draft(str, "Use it", tools=[tool("get", "Get", str, workflow(lambda _: secret))])


FLOWS = {
    "a line": workflow(lambda x: x >> login >> read),
    "a tuple": workflow(lambda x: join(x, x >> login) >> read),
    "a record": workflow(lambda x: join(x=x, inner=join(it=x >> login)) >> read),
    "a lambda over a record": workflow(
        lambda x: join(it=x >> login).map(lambda d: d["it"]) >> read
    ),
    "the result": workflow(lambda x: join(it=x >> login)) >> read,
    "the input": login >> workflow(lambda x: join(it=x) >> read),
    "a stated input": arr(lambda _: LOGIN) >> stated_input,
    "a stated output": stated_output >> read,
    "an outer value in an each": workflow(in_each),
    "an outer value in a tool": workflow(in_tool),
    "a stand-in": stand_in(workflow(lambda x: x >> login >> read), {"fetch": lambda _: LOGIN}),
    "a later round": loop(has_login >> choose(login.map(Left), read.map(Right))),
    "the end of a loop": loop(login.branch(bool)) >> read,
    "a recursive call": recursive(lambda again: has_login >> choose(login >> again, read)),
    "a call in a tool": recursive(
        lambda again: (
            has_login
            >> choose(draft(str, "Hand on", tools=[tool("on", "On", str, login >> again)]), read)
        )
    ),
    "what a call gives": recursive(
        lambda again: (
            identity(object).branch(bool) >> choose(login, arr(lambda _: 0) >> again >> read)
        )
    ),
    "a stated recursion": stated_recursion >> read,
}


@pytest.mark.parametrize("flow", FLOWS.values(), ids=FLOWS)
async def test_no_model_reads_the_secret(flow):
    model = scripted({}, otherwise=invented())
    await Runtime(system_two=model).run(flow, "x")
    sent = repr(
        [(r.input.data, [t.results[0].content.data for t in r.history]) for r in model.requests]
    )
    assert "ada" in sent and "HUSH" not in sent


async def test_each_name_of_a_join_hides_only_what_its_own_type_says():
    @workflow
    def flow(x):
        plain = x.map(lambda _: {"pin": "a needle", "token": "a coin"})
        return join(login=x >> login, key=x >> act(bare_key), pin=x, plain=plain) >> read

    model, events = scripted([respond("ok")]), []
    await Runtime(system_two=model, observers=[events.append]).run(flow, "text")
    assert model.requests[0].input.data == {
        "login": SHOWN,
        "key": "**********",
        "pin": "text",
        "plain": {"pin": "a needle", "token": "a coin"},
    }
    assert "HUSH" not in repr(events)


wrap = workflow(lambda it: join(earlier=it))
MOVERS = {
    "a loop": lambda done: login >> loop(wrap.branch(done)) >> read,
    "a repeat": lambda done: login >> repeat_until(done, wrap) >> read,
    "tuples": lambda done: login >> repeat_until(done, together(identity(object), arr(id))) >> read,
    "calls": lambda done: (
        login >> recursive(lambda again: wrap.branch(done) >> choose(again, read))
    ),
    "results": lambda done: (
        recursive(lambda again: identity(object).branch(done) >> choose(again >> wrap, login))
        >> read
    ),
}


@pytest.mark.parametrize("rounds", [1, 3, 4, 5, 6, 20])
@pytest.mark.parametrize("build", MOVERS.values(), ids=MOVERS)
async def test_a_secret_that_each_round_wraps_once_more_stays_hidden(build, rounds):
    left = iter(range(rounds, -1, -1))
    model, events = scripted([respond("ok")]), []
    runtime = Runtime(system_two=model, observers=[events.append])
    await runtime.run(build(lambda _: not next(left)), "x")
    sent = repr(model.requests[0].input.data)
    assert "ada" in sent and "HUSH" not in sent + repr(events)


async def test_a_loop_that_leaves_a_secret_in_place_hides_nothing_else():
    body = workflow(lambda x: join(login=x >> login, pin=x.map(lambda _: "a needle")))
    model = scripted([respond("ok")])
    await Runtime(system_two=model).run(loop(body.branch(bool)) >> read, "x")
    assert model.requests[0].input.data == {"login": SHOWN, "pin": "a needle"}
