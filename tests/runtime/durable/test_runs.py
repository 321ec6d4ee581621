"""What holds on every back end."""

import asyncio
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator

from agentic import (
    Left,
    Limits,
    Right,
    Runtime,
    Store,
    Usage,
    YesNo,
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
    yes_no,
)
from agentic.durable import Finished, Waiting, idempotency_key
from agentic.errors import (
    BudgetSpent,
    ConfigError,
    DecodeError,
    DurableError,
    PreflightError,
    RateLimited,
    StepTimeout,
)
from agentic.testing import always_yes, call_tool, respond, scripted
from tests.runtime.durable.kit import (
    Bank,
    OutOfStock,
    Receipt,
    approve,
    approve_all,
    eventually,
    pause,
)

DAY = 86_400


async def test_a_payment_before_a_wait_is_made_once(backend):
    bank = Bank()
    flow = bank.pay.alongside(approve)
    waiting = await (await backend.open(flow)).start("r", 5)
    (wait,) = waiting.waits
    assert (wait.run, wait.question, wait.expects) == ("r", "Approve?", "bool")
    assert wait.input == {"type": "Receipt", "amount": 5}

    runs = await backend.open(flow)
    assert await runs.resume("r") == waiting
    assert await runs.answer("r", wait.id, True) == Finished((Receipt(5), True))
    assert await runs.resume("r") == await runs.start("r", 5) == Finished((Receipt(5), True))
    assert bank.paid == [5]


async def test_approving_the_refund_of_5_leaves_that_of_500_waiting(backend):
    bank = Bank()
    runs = await backend.open(each(pause >> bank.pay), list[int])
    waits = {wait.input: wait for wait in (await runs.start("r", [500, 5])).waits}
    assert await runs.answer("r", waits[5].id, True) == Waiting((waits[500],))
    assert bank.paid == [5]
    assert await runs.answer("r", waits[500].id, True) == Finished([Receipt(500), Receipt(5)])


async def test_waits_hold_no_slot_so_later_items_and_other_branches_go_on(backend):
    bank = Bank()
    item = identity(int).branch(lambda n: n < 3) >> choose(bank.pay, approve)
    flow = together(each(item), arr(sum) >> bank.pay)
    runs = await backend.open(flow, list[int], Runtime(limits=Limits(concurrency=1)))
    waiting = await runs.start("r", [0, 1, 2, 3, 4])
    assert [wait.input for wait in waiting.waits] == [0, 1, 2]
    assert sorted(bank.paid) == [3, 4, 10]


async def test_a_tool_can_wait_and_no_model_call_is_repeated(backend):
    model = scripted([call_tool("ask", 7), respond("done")])
    judging = always_yes(0.75)
    ask = tool("ask", "Ask", int, together(wait_for(str, "Why?"), judge(yes_no("Odd?"))))
    flow, runtime = draft(str, "Go", tools=[ask]), Runtime(system_one=judging, system_two=model)
    await (await backend.open(flow, int, runtime)).start("r", 1)
    runs = await backend.open(flow, int, runtime)
    assert await approve_all(runs, "r", "because") == Finished("done")
    assert (len(model.requests), len(judging.requests)) == (2, 1)
    assert "because" in model.requests[1].history[0].results[0].text


async def test_each_round_of_a_loop_has_a_wait_of_its_own(backend):
    runs = await backend.open(repeat_until(lambda n: n > 2, wait_for(int, "Next?")))
    (first,) = (await runs.start("r", 0)).waits
    (second,) = (await runs.answer("r", first.id, 1)).waits
    assert await runs.answer("r", first.id, 1) == Waiting((second,))
    assert await runs.answer("r", second.id, 3) == Finished(3)


async def test_an_answer_is_validated_and_stands_once_given(backend):
    runs = await backend.open(wait_for(Receipt, "Which?"))
    (wait,) = (await runs.start("r", 1)).waits
    with pytest.raises(DecodeError, match="amount"):
        await runs.answer("r", wait.id, {"amount": "lots"})
    assert await runs.waits("r") == (wait,)
    assert await runs.answer("r", wait.id, {"amount": 2}) == Finished(Receipt(2))
    assert await runs.answer("r", wait.id, Receipt(2)) == Finished(Receipt(2))
    with pytest.raises(DurableError, match="different answer"):
        await runs.answer("r", wait.id, Receipt(3))


async def test_one_runs_wait_id_answers_no_other_run(backend):
    runs = await backend.open(approve)
    (small,), (large,) = (await runs.start("a", 5)).waits, (await runs.start("b", 500)).waits
    for wrong in small.id, "9-abc", "":
        with pytest.raises(DurableError, match="has no wait"):
            await runs.answer("b", wrong, True)
    assert await runs.waits("b") == (large,)


async def test_an_id_belongs_to_one_input_and_an_unknown_id_is_an_error(backend):
    runs = await backend.open(approve)
    for call in runs.resume("r"), runs.waits("r"), runs.answer("r", "0", True):
        with pytest.raises(DurableError, match="there is no run 'r'"):
            await call
    await runs.start("r", 5)
    with pytest.raises(DurableError, match="another input"):
        await runs.start("r", 6)
    with pytest.raises(DurableError, match="doesn't fit `takes=int`"):
        await runs.start("s", "six")
    with pytest.raises(DurableError, match="a run's id is a str"):
        await runs.start(7, 5)


async def test_runs_and_open_waits_are_listed(backend):
    def check(n: int) -> int:
        return 10 // n

    runs = await backend.open(act(check).branch(lambda n: n > 5) >> choose(identity(int), approve))
    assert await runs.runs() == () == await runs.waits()
    await runs.start("small", 5)
    waiting = await runs.start("large; 'é'", 1)
    with pytest.raises(ZeroDivisionError):
        await runs.start("zero", 0)

    async def listed():
        states = [(run.id, run.state) for run in await runs.runs()]
        return states == [("small", "finished"), ("large; 'é'", "waiting"), ("zero", "failed")]

    await eventually(listed)
    assert (await runs.runs())[2].error.startswith("ZeroDivisionError")
    assert await runs.waits() == waiting.waits


async def test_an_answer_is_taken_up_while_another_branch_is_still_working(backend):
    answered = asyncio.Event()

    async def slow(_: int) -> int:
        await answered.wait()
        return 1

    async def release(_: bool) -> int:
        answered.set()
        return 2

    runs = await backend.open(together(act(slow), approve >> act(release)))
    starting = asyncio.create_task(runs.start("r", 0))
    (wait,) = await eventually(runs.waits)
    assert await runs.answer("r", wait.id, True) in (Waiting(()), Finished((1, 2)))
    assert await starting == Finished((1, 2))


async def test_result_waits_for_someone_elses_answer(backend):
    runs = await backend.open(approve)
    await runs.start("r", 0)
    result = asyncio.create_task(runs.result("r"))
    await approve_all(runs, "r", False)
    assert await result is False


class Tier(Enum):
    GOLD = 1


class Account(BaseModel):
    token: SecretStr
    hidden: int = Field(exclude=True)
    balance: Decimal
    opened: datetime
    tiers: dict[Tier, frozenset[str]]
    pair: tuple[int, bytes]


ACCOUNT = Account(
    token=SecretStr("hunter2"),
    hidden=7,
    balance=Decimal("0.10"),
    opened=datetime(2026, 1, 2, tzinfo=UTC),
    tiers={Tier.GOLD: frozenset("abc")},
    pair=(1, b"\xff"),
)


async def test_values_come_back_equal_with_their_secrets_and_a_person_sees_none(backend):
    def fetch(_: int) -> Account:
        return ACCOUNT

    def use(pair: tuple[Account, bool]) -> Account:
        return pair[0]

    flow = act(fetch).alongside(arr(lambda account: account.token) >> approve) >> act(use)
    waiting = await (await backend.open(flow)).start("r", 0)
    assert "hunter2" not in repr(waiting)
    assert await approve_all(await backend.open(flow), "r") == Finished(ACCOUNT)


class Price(BaseModel):
    cents: int

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100


@dataclass
class Basket:
    prices: list[Price] = field(default_factory=list)


async def test_a_validator_that_changes_a_value_does_not_change_it_again(backend):
    def fill(_: int) -> Basket:
        return Basket([Price(cents=0), Price(cents=3)])

    runs = await backend.open(or_else(act(fill), identity(int)))
    assert await runs.start("r", 1) == Finished(fill(1))


async def test_acts_that_cant_be_stored_are_refused_by_name_before_the_run(backend):
    def lock(_: int) -> threading.Thread: ...

    inner = tool("t", "T", int, act(lambda n: n).named("untyped"))
    with pytest.raises(PreflightError, match=r"(?s)t > untyped.*act lock"):
        await backend.open(draft(int, "Go", tools=[inner]) >> act(lock))


async def test_a_handled_failure_keeps_its_branch_class_and_fields(backend):
    tries = []

    def reserve(n: int) -> int:
        tries.append(n)
        if len(tries) == 1:
            raise OutOfStock(Receipt(n), left=2)
        return n

    def explain(error: OutOfStock) -> str:
        return f"{type(error).__name__}: {error}, {error.item.amount}, {error.left}"

    flow = act(reserve).catch(Exception) >> pause >> choose(act(explain), arr(str))
    await (await backend.open(flow)).start("r", 9)
    outcome = await approve_all(await backend.open(flow), "r")
    assert outcome == Finished("OutOfStock: only 2 of Receipt(amount=9), 9, 2")
    assert tries == [9]


async def test_an_unhandled_failure_is_raised_as_itself_with_its_step(backend):
    def reserve(n: int) -> int:
        raise OutOfStock("pen", left=n)

    runs = await backend.open(each(act(reserve)), list[int])
    with pytest.raises(OutOfStock, match=r"in step act reserve \[item 0\]") as raised:
        await runs.start("r", [4])
    assert raised.value.left == 4


async def test_a_providers_and_pydantics_errors_can_be_caught(backend):
    def parse(_: int) -> Price:
        return Price(cents="x")

    model = scripted([RateLimited("slow down", status=429, usage=Usage(3))])
    flow = together(draft(str, "Go").catch(RateLimited), act(parse).catch(ValidationError)) >> pause
    runs = await backend.open(flow, int, Runtime(system_two=model))
    await runs.start("r", 0)
    limited, invalid = (await approve_all(runs, "r")).value
    assert (limited.value.status, limited.value.usage) == (429, Usage(3))
    assert invalid.value.errors()[0]["loc"] == ("cents",)


async def test_retries_are_the_flows_own_and_share_one_idempotency_key(backend):
    keys = []

    def flaky(_: int) -> int:
        keys.append(idempotency_key())
        raise ConnectionError

    flow = act(flaky).retry(3, delay=0.01).catch(ConnectionError) >> pause
    runs = await backend.open(flow)
    await runs.start("r", 0)
    assert isinstance((await approve_all(runs, "r")).value, Left)
    assert len(keys) == 3 and len(set(keys)) == 1


async def in_a_task(_: int) -> str:
    return idempotency_key()


def in_a_thread(_: int) -> str:
    return idempotency_key()


keyed = each(together(act(in_a_task), act(in_a_thread))).map(lambda pairs: sum(pairs, ()))


async def test_every_act_item_and_run_has_its_own_idempotency_key(backend):
    runs = await backend.open(keyed, list[int])
    first, second = await runs.start("a", [1, 1]), await runs.start("b", [1, 1])
    assert len({*first.value, *second.value}) == 8


async def test_a_plain_run_has_idempotency_keys_too():
    seen = []

    def flaky(order: list[int]) -> None:
        seen.append(idempotency_key())
        order.append(1)
        seen.append(idempotency_key())
        order.pop()
        raise ConnectionError

    runtime = Runtime()
    assert len({*await runtime.run(keyed, [1, 1]), *await runtime.run(keyed, [1, 1])}) == 8
    await runtime.run(act(flaky).retry(2).catch(ConnectionError), [])
    assert len(seen) == 4 and len(set(seen)) == 1
    with pytest.raises(ConfigError, match="inside one"):
        idempotency_key()


async def test_a_waits_deadline_stays_put_across_resumes(backend):
    flow = approve.timeout(3 * DAY).timeout(2 * DAY)
    (wait,) = (await (await backend.open(flow)).start("r", 0)).waits
    assert round((wait.deadline - datetime.now(UTC)).total_seconds() / DAY) == 2
    runs = await backend.open(flow)
    assert await runs.resume("r") == Waiting((wait,))
    assert await runs.answer("r", wait.id, True) == Finished(True)


async def test_a_wait_that_times_out_takes_the_fallback_and_no_answer(backend):
    flow = or_else(approve.timeout(0.3), wait_for(bool, "Escalated?"), on=StepTimeout)
    runs = await backend.open(flow)
    await runs.start("r", 0)

    async def escalated():
        return [w for w in (await runs.resume("r")).waits if w.question == "Escalated?"]

    await eventually(escalated)
    assert [wait.question for wait in await runs.waits("r")] == ["Escalated?"]
    assert await approve_all(runs, "r", False) == Finished(False)


async def test_a_wait_closes_when_the_body_around_it_fails(backend):
    def check(fails: bool) -> bool:
        raise OutOfStock("pen", left=0)

    body = together(wait_for(bool, "Left behind?"), approve >> act(check))
    runs = await backend.open(each(body.catch(OutOfStock)), list[int])
    waits = {(w.input, w.question): w for w in (await runs.start("r", list(range(11)))).waits}
    outcome = await runs.answer("r", waits[1, "Approve?"].id, True)
    assert {wait.input for wait in outcome.waits} == set(range(11)) - {1}
    with pytest.raises(DurableError, match="takes no answer any more"):
        await runs.answer("r", waits[1, "Left behind?"].id, True)


async def test_a_slow_payment_counts_despite_its_timeout_and_is_not_retried(backend):
    paid = []

    def pay(amount: int) -> int:
        paid.append(amount)
        threading.Event().wait(2.5 if backend.server else 0.3)
        return amount

    flow = act(pay).timeout(1.5 if backend.server else 0.15).retry(3) >> pause
    runs = await backend.open(flow)
    await runs.start("r", 5)
    assert await approve_all(runs, "r") == Finished(5)
    assert paid == [5]


async def test_a_timeout_cancels_an_async_act_and_is_remembered(backend):
    async def hang(_: int) -> int:
        await asyncio.Event().wait()

    flow = act(hang).timeout(0.2).catch(StepTimeout) >> pause
    await (await backend.open(flow)).start("r", 5)
    outcome = await approve_all(await backend.open(flow), "r")
    assert isinstance(outcome.value.value, StepTimeout)


async def test_budgets_span_resumes_and_count_failed_attempts(backend):
    def reject(_: str) -> str:
        raise OutOfStock("pen", left=0)

    model = scripted(lambda _: respond("x"))
    ask = draft(str, "Go")
    flow = ask >> (ask >> act(reject)).catch(OutOfStock) >> approve >> ask >> ask
    runtime = Runtime(system_two=model, limits=Limits(calls=3))
    await (await backend.open(flow, int, runtime)).start("r", 0)
    with pytest.raises(BudgetSpent, match="3 calls"):
        await approve_all(await backend.open(flow, int, runtime), "r")
    assert len(model.requests) == 3


async def test_calls_that_overshot_a_budget_together_still_replay(backend):
    together_now = asyncio.Barrier(3)

    async def reply(_):
        await together_now.wait()
        return respond("x", usage=Usage(100))

    runtime = Runtime(system_two=scripted(reply), limits=Limits(tokens=50))
    flow = each(draft(str, "Go")) >> pause
    await (await backend.open(flow, list[int], runtime)).start("r", [1, 2, 3])
    runs = await backend.open(flow, list[int], runtime)
    assert await approve_all(runs, "r") == Finished(["x"] * 3)


def flow_with(bank, *, scale=1, shown=0):
    paying = identity(int).map(lambda n: n * scale).branch(lambda n: n > 0)
    return (
        together(
            paying >> choose(bank.pay, bank.pay),
            draft(str, "Go"),
            judge(yes_no("Fine?")),
        ).map(lambda _: shown)
        >> approve.map(int)
        >> bank.pay
    )


@pytest.mark.parametrize(
    ("change", "step"),
    [
        ({"scale": 100}, "act _pay"),
        ({"shown": 500}, "wait_for"),
    ],
    ids=["an act's input", "a wait's input"],
)
async def test_a_changed_flow_is_refused_with_its_step_and_the_old_one_resumes(
    backend, change, step
):
    bank = Bank()
    runtime = Runtime(system_one=always_yes(), system_two=scripted(lambda _: respond("x")))
    await (await backend.open(flow_with(bank), int, runtime)).start("r", 5)
    changed = await backend.open(flow_with(bank, **change), int, runtime)
    with pytest.raises(DurableError, match="no longer matches") as refusal:
        await changed.resume("r")
    assert step in str(refusal.value)
    assert bank.paid == [5]
    runs = await backend.open(flow_with(bank), int, runtime)
    assert await approve_all(runs, "r") == Finished(Receipt(1))


async def test_steps_that_a_run_has_not_reached_may_change(backend):
    bank = Bank()
    await (await backend.open(bank.pay >> approve >> arr(str))).start("r", 5)
    runs = await backend.open(
        bank.pay >> approve >> judge(yes_no("Sure?")).catch(OSError),
        runtime=Runtime(system_one=always_yes()),
    )
    assert await approve_all(runs, "r") == Finished(Right(YesNo(1.0)))


@dataclass
class Ticket:
    notes: list[str]


async def test_an_act_that_changes_its_input_changes_no_key_and_no_other_step(backend):
    keys = []

    async def charge(ticket: Ticket) -> Ticket:
        ticket.notes.append("charging")
        keys.append(idempotency_key())
        if len(keys) == 1:
            raise ConnectionError("no reply")
        return ticket

    flow = identity(Ticket).alongside(act(charge).retry(2, delay=0)) >> pause
    runs = await backend.open(flow, Ticket)
    await runs.start("r", Ticket([]))
    assert await approve_all(runs, "r") == Finished((Ticket([]), Ticket(["charging"])))
    assert keys == [keys[0]] * 2


class Invoice(BaseModel):
    day: datetime

    @field_validator("day", mode="before")
    @classmethod
    def at_midnight(cls, day):
        return day.replace(hour=0)  # Stored, the day is text, and this raises a TypeError.


async def test_a_result_is_not_put_through_its_validators_a_second_time(backend):
    paid = []

    async def pay(amount: int) -> Invoice:
        paid.append(amount)
        return Invoice(day=datetime(2030, 1, 2, 3, tzinfo=UTC))

    runs = await backend.open(act(pay).retry(3, on=Exception, delay=0))
    assert (await runs.start("r", 5)).value.day == datetime(2030, 1, 2, tzinfo=UTC)
    assert paid == [5]


@pytest.mark.parametrize("id", [None, 7, "", "a\x00", "\ud800"])
async def test_an_id_that_no_run_could_have_is_explained_by_every_call(backend, id):
    runs = await backend.open(approve)
    await runs.start("7", 1)
    for call in runs.resume, runs.result, lambda id: runs.answer(id, "0", True):
        with pytest.raises(DurableError, match="a run's id is a str"):
            await call(id)


async def test_a_runtime_with_a_store_is_refused(backend, tmp_path):
    with pytest.raises(ConfigError, match="Store"):
        await backend.open(approve, runtime=Runtime(store=Store(tmp_path / "calls", "record")))


async def test_a_question_that_is_not_valid_unicode_is_asked_with_an_escape(backend):
    runs = await backend.open(wait_for(bool, "Send caf\udce9.txt?"))
    (wait,) = (await runs.start("r", 5)).waits
    assert wait.question == "Send caf\\udce9.txt?"
