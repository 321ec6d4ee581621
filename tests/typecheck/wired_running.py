"""Correct uses of the runtime, the providers and the stand-ins for tests."""

from typing import Literal, assert_type

from mcp import Client

from agentic import (
    Agentic,
    Contract,
    Description,
    Key,
    Ledger,
    Limits,
    Runtime,
    Store,
    Tool,
    Wait,
    act,
    describe,
    draft,
    each,
    identity,
    run,
)
from agentic.durable import Durable, Finished, Waiting
from agentic.durable.temporal import Temporal
from agentic.errors import Refused
from agentic.events import Done, Event
from agentic.integrations.mcp import flow_tool, mcp_tools
from agentic.integrations.otel import Tracing
from agentic.integrations.progress import Progress
from agentic.providers import Anthropic, Fallback, Jev, Local, OpenAI, OpenAICompatible
from agentic.testing import (
    always_yes,
    answers,
    call_tool,
    invented,
    raw,
    respond,
    scripted,
    stand_in,
)

from .domain import (
    DB,
    MAILER,
    BetterJoke,
    Db,
    Fossil,
    Joke,
    Mailer,
    Order,
    Pun,
    find_order,
    punchline,
)
from .wired_flows import convert, funny, joke, kid_friendly, line

pun = Pun("", "", "")

# Models
runtime = Runtime(system_one=Jev(), system_two=Anthropic())
Runtime(system_one=Anthropic(), system_two=OpenAI(), roles={"fast": Local(), "judge": Jev()})
Runtime(system_one=Local(), system_two=OpenAICompatible(model="m", base_url="http://localhost"))
Runtime(system_one=Fallback(Jev(), Anthropic()), system_two=Fallback(Anthropic(), OpenAI()))
either_job = Fallback(Anthropic(), OpenAI(), Local())
Runtime(system_one=either_job, system_two=either_job)
Runtime(
    system_one=always_yes(0.9),
    system_two=scripted([call_tool("t", 1), respond(raw("{}")), respond(pun)]),
)
Runtime(system_one=answers({funny: 0.9}), system_two=scripted({Joke: [respond(pun)]}))
scripted({"a": [respond("x")], "b": [call_tool("t", "x"), respond("y")]})
scripted({"a": [Refused("no"), respond("x")], Joke: [call_tool("t", 1) + call_tool("t", 2)]})
scripted({"a": [respond("x"), TimeoutError()], str: lambda asked: respond(asked.prompt)})
scripted({"a": (call_tool("t", 1), respond("x")), "b": []}, otherwise=invented())
scripted([Refused("no"), call_tool("t", 1), respond("x")])
scripted(lambda asked: respond("x") if asked.history else call_tool("t", 1))
scripted(respond(number) for number in range(3))
tool_then_answer = [call_tool("t", 1), respond("x")]
scripted(tool_then_answer)
scripted({"a": tool_then_answer, "b": [*tool_then_answer, Refused("no")]})
scripted([call_tool("t", 1)] * 3 + [respond("x")])
by_step = {"a": [respond("x")], "b": [call_tool("t", "x"), respond("y")]}
scripted(by_step)
answers({funny: [0.2, Refused("no"), True], "Which?": {"a": 0.5, "b": 0.5}, "step": "a"})
answers({funny: lambda question, shown: question.text in shown.text, "Sure?": Refused("no")})
answers(lambda question, shown: 0.9 if shown.data else {"yes": 0.5, "no": 0.5})
Runtime(roles={"fast": Local(), "*": Anthropic()})
Runtime(system_one=invented(1), system_two=invented(2))
assert_type(stand_in(kid_friendly, {"punchline": punchline}), Agentic[Joke, Joke])

# Settings and dependencies
Runtime(limits=Limits(turns=None, cost=0.5), store=Store("calls.jsonl", "replay"))
Runtime(observers=[Progress(), Tracing(), print], on_wait=lambda wait: assert_type(wait, Wait))
assert_type(runtime.provide(DB, Db()).provide(MAILER, Mailer()), Runtime)
assert_type(runtime.provide(Key(Joke), pun).replace(limits=Limits(calls=9)), Runtime)
assert_type(Key(list[str]), Key[list[str]])
assert_type(describe(kid_friendly), Description)

# Runs
assert_type(runtime.run_sync(joke, None), Joke)
assert_type(runtime.run_sync(joke, {"topic": ["penguins"], "lines": 2}), Joke)
assert_type(runtime.run_sync(line, pun, ledger=Ledger()), str)
assert_type(runtime.run_sync(each(convert), [pun]), list[BetterJoke])
assert_type(runtime.run_sync(identity(Literal["a", "b"]), "a"), Literal["a", "b"])
assert_type(runtime.run_sync(identity(Fossil), Fossil(site="Lyme")), Fossil)


async def serve() -> None:
    async with runtime as opened:
        assert_type(await opened.run(kid_friendly, pun), Joke)
        assert_type(await opened.run(each(line), [pun]), list[str])
        assert_type(await opened.run(act(find_order, using=DB), 7), Order | None)
    assert_type(await run(line, pun), str)
    async with runtime.stream(kid_friendly, pun) as events:
        async for event in events:
            assert_type(event, Event | Done[Joke])
            if isinstance(event, Done):
                assert_type(event.value, Joke)


# Durable runs
durable = Durable(line, takes=Joke, runtime=runtime, path="runs.db")
on_temporal = Temporal(line, takes=Joke, runtime=runtime, server="localhost:7233", queue="jokes")
assert_type(durable, Durable[Joke, str])
assert_type(on_temporal, Temporal[Joke, str])
from_topic = Durable(joke, takes=str, runtime=runtime, path="runs.db")


async def resume() -> None:
    assert_type(await durable.start("a", pun), Finished[str] | Waiting)
    assert_type(await from_topic.start("a", "penguins"), Finished[Joke] | Waiting)
    assert_type(await durable.answer("a", "wait", True), Finished[str] | Waiting)
    assert_type(await on_temporal.result("a"), str)


# MCP
flow_tool("joke", "Tell a joke", joke, runtime, takes=str)
flow_tool("line", "Take the punchline", line, runtime, takes=Joke, gives=str)
flow_tool("gentle", "Make a joke gentle", kid_friendly, runtime)


async def with_tools(client: Client) -> None:
    tools = await mcp_tools(client)
    assert_type(tools, list[Tool])
    assert_type(draft(Joke, "", tools=tools), Agentic[Contract, Joke])
