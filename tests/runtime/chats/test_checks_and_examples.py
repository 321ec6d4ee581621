"""`check=` and `examples=`."""

from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import Field, SecretStr

from agentic import (
    Chat,
    Example,
    Limits,
    Runtime,
    Value,
    act,
    arr,
    converse,
    draft,
    each,
    join,
    judge,
    workflow,
    yes_no,
)
from agentic.errors import FlowError, OutputRejected, PreflightError
from agentic.events import Rejected
from agentic.testing import answers, respond, scripted, stand_in


@dataclass
class Order:
    count: Annotated[int, Field(gt=0)]


@dataclass
class Login:
    password: SecretStr


async def must_select(query: str) -> str | None:
    return None if query.startswith("select") else "Only read."


sql = draft(str, "Write the query", check=act(must_select))


async def test_a_complaint_goes_back_in_the_same_conversation_as_a_rejection():
    model, events = scripted([respond("drop t"), respond("select 1")]), []
    assert await Runtime(system_two=model, observers=[events.append]).run(sql, "x") == "select 1"
    assert "Only read." in model.requests[1].history[0].rejection
    assert [event.reason for event in events if isinstance(event, Rejected)] == ["Only read."]
    runtime = Runtime(system_two=scripted(lambda _: respond("drop")), limits=Limits(rejections=2))
    with pytest.raises(OutputRejected, match=r"2 attempts.*Only read"):
        await runtime.run(sql, "x")


async def test_a_check_reads_the_steps_input_from_the_workflow_around_it():
    @workflow
    def cite(passage: Value[str]) -> Value[str]:
        @workflow
        def occurs(quote: Value[str]) -> Value[str | None]:
            return join(quote, passage).into(lambda q, p: None if q in p else f"Quote {p}")

        return passage >> draft(str, "Quote", check=occurs)

    model = scripted(lambda c: respond(c.history[0].rejection.split()[5] if c.history else "?"))
    assert await Runtime(system_two=model).run(each(cite), ["ab", "cd"]) == ["ab", "cd"]


async def test_a_check_may_ask_a_judge_which_preflight_then_needs():
    polite = judge(yes_no("Polite?")).map(lambda a: None if a.yes > 0.5 else "Be polite.")
    step, model = converse(str, "Help", check=polite), scripted([respond("No"), respond("Please")])
    with pytest.raises(PreflightError, match="check > judge"):
        await Runtime(system_two=model).run(step, Chat().say("Hi"))
    judging = answers(lambda _, reply: float(reply.data == "Please"))
    said = await Runtime(system_one=judging, system_two=model).run(step, Chat().say("Hi"))
    assert [message.text for message in said.chat.transcript] == ["Hi", "Please"]


async def test_a_checks_act_takes_a_stand_in():
    flow = stand_in(sql, {"must_select": lambda query: None})
    assert await Runtime(system_two=scripted([respond("drop")])).run(flow, "x") == "drop"


@pytest.mark.parametrize("verdict", [True, False, 0, []])
async def test_a_check_that_gives_no_text_is_never_taken_for_a_pass(verdict):
    step = draft(str, "Write", check=arr(lambda _: verdict))
    with pytest.raises(FlowError, match="a check gives a complaint as a str, or None"):
        await Runtime(system_two=scripted([respond("x")])).run(step, None)


def test_a_bare_function_is_no_check():
    with pytest.raises(FlowError, match="`check`"):
        draft(str, "Write", check=must_select)


async def test_examples_are_earlier_turns_and_the_same_for_every_input():
    step = draft(Order, "Count", examples=[Example("one", Order(1)), Example("two", Order(2))])
    model = scripted(lambda _: respond(Order(3)))
    await Runtime(system_two=model).run(step, "three")
    assert [(message.role, message.text) for message in model.requests[0].opening] == [
        ("user", 'Count\n\nInput:\n"one"'),
        ("assistant", '{"count":1}'),
        ("user", 'Input:\n"two"'),
        ("assistant", '{"count":2}'),
        ("user", 'Input:\n"three"'),
    ]


@pytest.mark.parametrize(
    ("output", "example", "problem"),
    [
        (Order, Example("a", "b"), "example 1 expects no valid Order"),
        (Order, Example("a", Login(SecretStr("x"))), "expects no valid Order"),
        (Order, Example("a", Order(0)), "greater than 0"),
        (Order, Example(object(), Order(1)), "an input that no model can read"),
        (Order, ("a", Order(1)), r"is a tuple: write `Example\(input, expected\)`"),
        (Login, Example("a", Login(SecretStr("hunter2"))), "expects a secret"),
    ],
)
def test_a_bad_example_is_refused_when_the_flow_is_built(output, example, problem):
    with pytest.raises(FlowError, match=problem):
        draft(output, "Write", examples=[example])
