"""Which edits of a flow a stored run outlives, and which are refused."""

import asyncio
from dataclasses import dataclass, field, make_dataclass
from itertools import count
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator

from agentic import (
    Limits,
    Runtime,
    act,
    arr,
    choice,
    choose,
    draft,
    each,
    judge,
    or_else,
    recursive,
    together,
    tool,
    wait_for,
    yes_no,
)
from agentic.durable import Finished, Waiting, idempotency_key
from agentic.errors import BudgetSpent, DurableError, Unavailable
from agentic.testing import always_yes, call_tool, raw, respond, scripted
from tests.runtime.durable.kit import (
    Bank,
    Receipt,
    approve,
    approve_all,
    crash,
    on_journals,
    pause,
    skip_ahead,
)

pytestmark = on_journals


def echoing():
    model = scripted(lambda asked: respond(asked.brief.instruction))
    return Runtime(system_one=always_yes(), system_two=model)


def say(words):
    return draft(str, words)


async def after_deploy(backend, old, new, runtime=None, takes=int, value=5):
    """Leave a run of `old` waiting at its end, and finish it on `new`."""
    await (await backend.open(old >> pause, takes, runtime or echoing())).start("r", value)
    runs = await backend.open(
        new >> pause, takes, Runtime(system_one=always_yes(0), system_two=scripted([]))
    )
    refused = await runs.check()
    try:
        outcome = await approve_all(runs, "r")
    except DurableError:
        assert "no longer matches" in str(refused["r"])
        raise
    assert refused == {}
    return outcome.value


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (say("a") >> say("b"), say("a") >> say("B")),
        (say("a").named("x") >> say("b").named("y"), say("A").named("x") >> say("B").named("y")),
        (say("a").retry(2).named("x") >> say("b"), say("A").retry(3).named("x") >> say("B")),
        (say("a").named("x") >> say("b"), say("a").named("z") >> say("b").named("x2")),
        (say("a") >> say("b"), arr(str) >> say("a").map(str.upper) >> say("b").timeout(9).retry(2)),
        (together(say("a"), say("b")).map(max), together(arr(str), say("b"), say("a")).map(max)),
        (judge(yes_no("Ok?")) >> say("b"), judge(yes_no("Okay?")) >> say("b")),
    ],
    ids=["position", "names", "guarded name", "renamed", "pure steps", "reordered", "a question"],
)
async def test_what_a_model_has_said_stays_said(backend, old, new):
    assert await after_deploy(backend, old, new) == "b"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (say("a") >> say("b"), say("A") >> say("B")),
        (say("a"), say("A") >> say("B")),
        (say("a") >> say("b"), say("b")),
        (say("b"), say("new").named("n") >> say("b")),
        (say("a"), draft(int, "a")),
        (judge(yes_no("Ok?")).named("j"), judge(choice(Literal["no", "yes"], "Ok?")).named("j")),
    ],
    ids=["two edits", "split", "removed", "put in front", "another type", "other options"],
)
async def test_a_guess_is_refused(backend, old, new):
    with pytest.raises(DurableError, match="no longer matches"):
        await after_deploy(backend, old, new)


async def test_a_renamed_function_is_known_by_its_position(backend):
    def settle(amount: int) -> Receipt:
        raise AssertionError("it is done")

    assert await after_deploy(backend, Bank().pay, act(settle)) == Receipt(5)


async def test_a_pure_step_whose_failure_is_handled_may_come_and_go(backend):
    guarded = or_else(arr(lambda n: n // 0), arr(abs), on=ZeroDivisionError) >> say("a")
    assert await after_deploy(backend, say("a"), guarded) == "a"
    await (await backend.open(guarded)).forget("r")
    assert await after_deploy(backend, guarded, say("a")) == "a"


async def test_replies_are_not_swapped_between_items(backend):
    with pytest.raises(DurableError, match="another item's"):
        await after_deploy(
            backend, each(say("a")), arr(sorted) >> each(say("a")), None, list[int], [2, 1]
        )


async def test_a_wait_that_would_ask_another_question_is_refused(backend):
    (wait,) = (await (await backend.open(approve.named("boss"))).start("r", 5)).waits
    runs = await backend.open(wait_for(bool, "Reject?").named("boss"))
    for call in runs.resume("r"), runs.answer("r", wait.id, True):
        with pytest.raises(DurableError, match="no longer matches"):
            await call
    assert await runs.waits() == (wait,)


def paying(keys, extra, untaken=None):
    order = make_dataclass("Order", [("cents", int), *extra])

    async def pay(_: object) -> int:
        keys.append(idempotency_key())
        if len(keys) == 1:
            raise asyncio.CancelledError
        return 1

    return arr(order).branch(bool) >> choose(act(pay) if untaken else arr(id), act(pay))


async def test_a_begun_act_keeps_its_key_past_a_new_field_and_an_edit_elsewhere(backend):
    keys = []
    await crash((await backend.open(paying(keys, []))).start("r", 5))
    added = [("note", str | None, None), ("tags", list, field(default_factory=list))]
    assert await (await backend.open(paying(keys, added, True))).resume("r") == Finished(1)
    assert keys == [keys[0]] * 2


async def test_a_begun_act_is_refused_a_new_field_that_is_not_constant(backend):
    keys = []
    await crash((await backend.open(paying(keys, []))).start("r", 5))
    runs = await backend.open(paying(keys, [("id", UUID, field(default_factory=uuid4))]))
    with pytest.raises(DurableError, match="other data"):
        await runs.resume("r")
    assert len(keys) == 1


async def test_a_failed_act_takes_other_data_and_another_key_only_when_asked(backend):
    keys = []

    def pay(cents: int) -> int:
        keys.append(idempotency_key())
        return 10 // cents

    with pytest.raises(ZeroDivisionError):
        await (await backend.open(act(pay))).start("r", 0)
    mended = await backend.open(arr(lambda cents: cents + 1) >> act(pay))
    with pytest.raises(DurableError, match="try_again"):
        await mended.resume("r")
    assert await mended.try_again("r") == Finished(10)
    assert len(set(keys)) == len(keys) == 2


async def test_a_finished_run_keeps_its_result_whatever_becomes_of_the_flow(backend):
    await (await backend.open(Bank().pay.map(lambda paid: paid.amount - 1))).start("r", 5)
    runs = await backend.open(say("Something else"), int, echoing())
    assert await runs.start("r", 5) == Finished(4) and await runs.check() == {}


async def test_a_result_with_no_stored_form_is_made_again_by_the_pure_tail(backend):
    bank = Bank()
    flow = bank.pay.map(lambda paid: lambda: paid.amount)
    await (await backend.open(flow)).start("r", 5)
    assert (await (await backend.open(flow)).result("r"))() == 5
    with pytest.raises(DurableError, match="finished without this step"):
        await (await backend.open(flow >> approve)).resume("r")
    assert bank.paid == [5]


def agent(words, *names):
    return draft(str, words, tools=[tool(name, f"{words} {name}", int, approve) for name in names])


async def test_a_half_done_draft_goes_on_under_its_instruction_and_tools(backend):
    model = scripted([call_tool("ask", 1) + call_tool("new", 1), Unavailable("503"), respond("x")])
    runtime = Runtime(system_two=model)
    await (await backend.open(agent("Old", "ask", "spare"), int, runtime)).start("r", 5)
    with pytest.raises(DurableError, match="its tool 'spare' has gone"):
        await (await backend.open(agent("Old", "ask"), int, runtime)).resume("r")
    with pytest.raises(Unavailable):
        await approve_all(
            await backend.open(agent("New", "new", "spare", "ask"), int, runtime), "r"
        )
    runs = await backend.open(agent("Newer", "spare", "ask"), int, runtime)
    assert await runs.resume("r") == Finished("x")
    briefs = {
        (asked.brief.instruction, *(offered.description for offered in asked.brief.tools))
        for asked in model.requests
    }
    assert briefs == {("Old", "Old ask", "Old spare")}


async def test_a_finished_draft_needs_no_tool_and_still_counts_against_the_budget(backend):
    model = scripted([call_tool("ask", 1), respond("x")])
    runtime = Runtime(system_two=model, limits=Limits(calls=2))
    runs = await backend.open(agent("Old", "ask") >> pause, int, runtime)
    await runs.start("r", 5)
    await approve_all(runs, "r")
    for _ in range(2):
        runs = await backend.open(agent("New") >> pause >> draft(int, "More"), int, runtime)
        assert isinstance(await runs.resume("r"), Waiting)
    with pytest.raises(BudgetSpent):
        await approve_all(runs, "r")


async def test_a_drafts_defaults_and_validators_run_once(backend):
    numbers, checks = count(), []

    def only_the_third(cents):
        checks.append(cents)
        if len(checks) != 3:
            raise ValueError("not now")
        return cents

    @dataclass
    class Query:
        number: int = field(default_factory=lambda: next(numbers))

    @dataclass
    class Refund:
        cents: Annotated[int, AfterValidator(only_the_third)]
        number: int = field(default_factory=lambda: next(numbers))

    refund = respond(raw('{"cents": 5, "number": null}'))
    model = scripted([refund, refund, call_tool("ask", raw('{"number": null}')), refund])
    flow = draft(Refund, "Go", tools=[tool("ask", "Ask", Query, approve)]) >> pause
    runs = await backend.open(flow, int, Runtime(system_two=model))
    (asked,) = (await runs.start("r", 5)).waits
    (drafted,) = (await runs.answer("r", asked.id, True)).waits
    assert (await runs.answer("r", drafted.id, True)).value.number == drafted.input["number"]
    assert len(checks) == 3


async def test_a_drafted_value_with_no_stored_form_is_decoded_again(backend):
    opaque = Annotated[int, AfterValidator(lambda number: lambda: number)]
    flow = draft(opaque, "Go").alongside(arr(id).map(bool) >> approve)
    runs = await backend.open(flow, int, Runtime(system_two=scripted([respond(7)])))
    await runs.start("r", 5)
    assert (await approve_all(runs, "r")).value[0]() == 7


async def test_a_timeout_may_be_put_around_an_open_wait_or_taken_away(backend, monkeypatch):
    await (await backend.open(approve)).start("r", 5)
    (timed,) = (await (await backend.open(approve.timeout(1000))).resume("r")).waits
    assert (await (await backend.open(arr(abs) >> approve.timeout(9))).resume("r")).waits == (
        timed,
    )
    runs = await backend.open(approve)
    await runs.resume("r")
    skip_ahead(monkeypatch, 2000)
    assert timed.deadline and await runs.answer("r", timed.id, True) == Finished(True)


async def test_a_recursive_agent_and_its_waits_outlive_a_deploy(backend):
    def flow(words):
        def body(itself):
            tools = [
                tool("split", "Split", int, itself.timeout(1000)),
                tool("ask", "Ask", int, approve),
            ]
            return draft(str, words, tools=tools)

        return recursive(body) >> pause

    def reply(asked):
        if asked.history:
            return respond("done")
        size = asked.input.data
        return call_tool("split", size - 1) + call_tool("split", 0) if size else call_tool("ask", 0)

    runtime = Runtime(system_two=scripted(reply))
    waiting = await (await backend.open(flow("Old"), int, runtime)).start("r", 2)
    assert len(waiting.waits) == 3 and all(wait.deadline for wait in waiting.waits)
    await approve_all(await backend.open(flow("New"), int, runtime), "r")
    assert await approve_all(await backend.open(flow("Newer"), int, runtime), "r") == Finished(
        "done"
    )
    assert len(runtime.system_two.requests) == 10


@pytest.mark.parametrize(
    ("order", "change"),
    [
        (
            make_dataclass("Purchase", ["cents", ("vat", int, 0)]),
            "with `Purchase` and without `Order`",
        ),
        (make_dataclass("Order", ["cents"]), "without `Order.vat`"),
        (make_dataclass("Order", ["cents", ("vat", int, 1)]), "with other values"),
    ],
)
async def test_a_refusal_of_other_data_says_what_differs(backend, order, change):
    def asking(record):
        return arr(record) >> approve

    old = make_dataclass("Order", ["cents", ("vat", int, 0)])
    await (await backend.open(asking(old))).start("r", 5)
    refused = await (await backend.open(asking(order))).check()
    assert f"other data, {change}. " in str(refused["r"])


async def test_a_refusal_names_the_new_effect_that_comes_before_a_done_one(backend):
    async def audit(amount: int) -> int:
        return amount

    flow = Bank().pay >> approve
    await (await backend.open(flow)).start("r", 5)
    refused = await (await backend.open(act(audit) >> flow)).check()
    assert "no longer gets to it before the new step act audit" in str(refused["r"])
