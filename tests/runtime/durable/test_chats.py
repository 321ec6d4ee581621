"""Chats, checks, examples and compaction, across restarts and deploys."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field, replace
from random import Random
from uuid import UUID, uuid4

import pytest

from agentic import (
    Chat,
    Compact,
    Example,
    Image,
    Limits,
    Runtime,
    Said,
    act,
    arr,
    choose,
    converse,
    draft,
    identity,
    repeat_until,
    tool,
    wait_for,
)
from agentic.durable import Finished
from agentic.errors import DurableError, TooManyTurns
from agentic.testing import call_tool, raw, respond, scripted
from tests.runtime.durable.conftest import Backend

PNG = Image.from_bytes(b"\x89PNG\r\n\x1a\n")
confirm = tool("confirm", "Ask a person", str, wait_for(str, "Well?"))


class Signing:
    """A script whose turns have signed parts, as Claude's do."""

    def __init__(self, reply):
        self.script = scripted(reply)

    async def turn(self, conversation):
        signed = {"role": "assistant", "content": [{"type": "thinking", "signature": uuid4().hex}]}
        return replace(await self.script.turn(conversation), raw=[signed], binding="b")


def confirm_then_answer(conversation):
    return respond("Done") if conversation.history else call_tool("confirm", "?", saying="Wait.")


def shout(text: str) -> str:
    return text.upper()


async def answer_all(restarted, outcome, answer="yes"):
    while not isinstance(outcome, Finished):
        outcome = await (await restarted()).answer("r", outcome.waits[0].id, answer)
    return outcome.value


async def test_a_chat_goes_through_a_run_whole(backend):
    model, seen = Signing(confirm_then_answer), []
    agent = converse(str, "Help", tools=[confirm])

    def note(said: Said[str]) -> Chat:
        seen.append(said.chat)
        return said.chat.say("Again")

    def restarted():
        return backend.open(agent >> act(note) >> agent, Chat, Runtime(system_two=model))

    said = await answer_all(restarted, await (await restarted()).start("r", Chat().say("Hi", PNG)))
    assert len(model.script.requests) == 4 and len(seen) == 1
    assert [m.text for m in said.chat.transcript] == [
        "Hi",
        "Wait.",
        "Done",
        "Again",
        "Wait.",
        "Done",
    ]
    assert model.script.requests[-1].opening == seen[0].say("Again").messages
    assert said.chat.messages[0].media == (PNG,) and said.chat.to_json().count("signature") == 4
    assert await (await restarted()).resume("r") == Finished(said)


@dataclass
class Quote:
    text: str
    id: UUID = field(default_factory=uuid4)


async def test_a_checks_complaint_and_the_value_that_it_saw_survive_restarts(backend):
    checked = []

    def remember(quote: Quote) -> Quote:
        checked.append(quote)
        return quote

    model = scripted(lambda c: respond(raw(f'{{"text": "try {len(c.history)}", "id": null}}')))
    check = act(remember) >> wait_for(str | None, "Any complaint?")
    flow = draft(Quote, "Quote", check=check).alongside(wait_for(bool, "Publish?"))

    def restarted():
        return backend.open(flow, int, Runtime(system_two=model))

    outcome = await (await restarted()).start("r", 0)
    for answer in "Too short", None, True:
        outcome = await (await restarted()).answer("r", outcome.waits[0].id, answer)
    assert [quote.text for quote in checked] == ["try 0", "try 1"]
    assert outcome == Finished((checked[1], True))
    assert "Too short" in model.requests[1].history[0].rejection and len(model.requests) == 2


async def test_compaction_is_paid_for_once(backend):
    turns = iter(range(8))

    def reply(conversation):
        if "compact" in conversation.names:
            return respond("So far, yes.")
        return (
            respond(conversation.opening[1].text) if next(turns) == 7 else call_tool("confirm", "")
        )

    def restarted():
        agent = draft(str, "Go", tools=[confirm], compact=Compact(over=600))
        return backend.open(agent, int, Runtime(system_two=model))

    model = scripted(reply)
    outcome = await (await restarted()).start("r", 0)
    assert await answer_all(restarted, outcome, "y" * 400) == "So far, yes."
    summaries = [request.input.text for request in model.requests if "compact" in request.names]
    assert len(model.requests) == 8 + len(summaries) and 0 < len(summaries) < 5


async def test_a_half_done_draft_keeps_the_examples_that_it_began_with(backend):
    def restarted(answer="old"):
        flow = draft(str, "Go", tools=[confirm], examples=[Example(PNG, answer)])
        return backend.open(flow, int, Runtime(system_two=model))

    model = scripted(confirm_then_answer)
    outcome = await (await restarted()).start("r", 0)
    assert await answer_all(lambda: restarted("new"), outcome) == "Done"
    assert model.requests[0].opening == model.requests[1].opening


async def test_a_handled_error_still_has_its_chat_after_a_restart(backend):
    agent = converse(str, "Help", tools=[tool("echo", "Echo", str, identity(str))])
    recover = identity(TooManyTurns).alongside(wait_for(str, "Well?")).map(lambda p: p[0].chat)
    flow = agent.catch(TooManyTurns) >> choose(recover, arr(lambda said: said.chat))

    def restarted():
        model = scripted(lambda _: call_tool("echo", "x"))
        return backend.open(flow, Chat, Runtime(system_two=model, limits=Limits(turns=2)))

    chat = await answer_all(restarted, await (await restarted()).start("r", Chat().say("Hi")))
    assert [message.role for message in chat.messages] == ["user", "assistant", "tool"]


@pytest.mark.parametrize("make", [draft, converse])
@pytest.mark.parametrize(("before", "after"), [(None, "No"), ("", "No"), ("", None)])
async def test_a_finished_step_stays_finished_whatever_its_check_and_tools_become(
    on_file, make, before, after
):
    def version(complaint, tools):
        check = None if complaint is None else arr(lambda _: complaint)
        flow = make(str, "Help", tools=tools, check=check).alongside(wait_for(bool, "Send?"))
        return on_file(flow, Chat, Runtime(system_two=model))

    model = scripted([call_tool("echo", "x"), respond("Done")])
    first = version(before, [tool("echo", "Echo", str, act(shout))])
    [wait] = (await first.start("r", Chat().say("Hi"))).waits
    result, _ = (await version(after, []).answer("r", wait.id, True)).value
    assert getattr(result, "value", result) == "Done"


async def test_the_journal_of_a_long_chat_grows_with_its_length(on_file, tmp_path):
    turn = converse(str, "Help").map(lambda said: said.chat.say("More " * 200))
    flow = repeat_until(lambda chat: len(chat.messages) > 160, turn).map(lambda _: None)
    runs = on_file(flow, Chat, Runtime(system_two=scripted(lambda _: respond("Word " * 200))))
    await runs.start("r", Chat())
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        assert sum(map(len, database.iterdump())) < 1_000_000


def noise(characters):
    """Text that compresses to about half."""
    return Random(characters).randbytes(characters // 2).hex()


@pytest.mark.parametrize(
    ("page", "fits"), [("word " * 300_000, True), (noise(1_500_000), False)], ids=["prose", "noise"]
)
async def test_an_error_with_a_very_long_chat_reaches_the_caller(backend, page, fits):
    agent = draft(str, "Read", tools=[tool("read", "Read", int, arr(lambda _: page))])
    model = scripted(lambda _: call_tool("read", 1))
    runs = await backend.open(agent, int, Runtime(system_two=model, limits=Limits(turns=4)))
    with pytest.raises(TooManyTurns, match="no result in 4 turns") as caught:
        await asyncio.wait_for(runs.start("r", 0), 30)
    if fits or not backend.server:
        assert [page in m.text for m in caught.value.chat.messages[2::2]] == [True] * 3
    else:
        with pytest.raises(DurableError, match=r"`TooManyTurns\.chat` can't be stored"):
            caught.value.chat.say("Go on")


async def test_an_act_that_raises_a_very_large_error_runs_once(backend):
    tries = []

    def fail(_: int) -> None:
        tries.append(1)
        raise ValueError("Too much: " + noise(5_000_000))

    runs = await backend.open(act(fail))
    with pytest.raises(ValueError, match="Too much"):
        await asyncio.wait_for(runs.start("r", 0), 30)
    assert tries == [1]


@pytest.mark.parametrize("make", [draft, converse])
@pytest.mark.parametrize("after", [arr(lambda _: None), None], ids=["looser", "gone"])
async def test_a_complaint_stands_in_a_half_done_step_whose_check_changes(on_file, make, after):
    def version(check):
        flow = make(str, "Help", tools=[confirm], check=check)
        return on_file(flow, Chat, Runtime(system_two=model))

    model = scripted([respond("Rude"), call_tool("confirm", "?"), respond("Polite")])
    [wait] = (await version(arr(lambda _: "Be polite")).start("r", Chat().say("Hi"))).waits
    result = (await version(after).answer("r", wait.id, "yes")).value
    assert getattr(result, "value", result) == "Polite"
    assert "Be polite" in model.requests[-1].history[0].rejection


@pytest.mark.temporal
async def test_temporal_refuses_a_check_that_changes_its_mind_and_loses_nothing(
    temporal_server, tmp_path
):
    def version(complaint):
        flow = draft(str, "Help", tools=[confirm], check=arr(lambda s: complaint * (s == "Rude")))
        return backend.open(flow, int, Runtime(system_two=model))

    backend = Backend(tmp_path, temporal_server)
    model = scripted([respond("Rude"), call_tool("confirm", "?"), respond("Polite")])
    try:
        [wait] = (await (await version("Be polite")).start("r", 0)).waits
        with pytest.raises(DurableError, match="the code that started the run"):
            await asyncio.wait_for((await version("")).answer("r", wait.id, "yes"), 20)
        assert await (await version("Be polite")).answer("r", wait.id, "yes") == Finished("Polite")
    finally:
        await backend.close()
