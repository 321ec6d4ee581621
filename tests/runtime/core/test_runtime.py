"""Preflight, dependencies, roles, usage and budgets."""

import asyncio
import subprocess
import sys
from dataclasses import fields, replace
from decimal import Decimal

import pytest

from agentic import (
    Key,
    Ledger,
    Limits,
    Runtime,
    Usage,
    act,
    choose,
    draft,
    each,
    identity,
    judge,
    other_failures,
    together,
    tool,
    wait_for,
    yes_no,
)
from agentic.errors import (
    BudgetSpent,
    ConfigError,
    DecodeError,
    MissingExtra,
    PreflightError,
    Truncated,
    needs_extra,
)
from agentic.runtime import ModelId, Provider, Turn
from agentic.runtime.messages import answered_by
from agentic.testing import always_yes, call_tool, respond, scripted

USER = Key(str, "user")


async def greet(user: str, greeting: str) -> str:
    await asyncio.sleep(0)
    return f"{greeting} {user}"


class Priced(Provider):
    """Writes 100 tokens for every 1,000 that it reads."""

    def __init__(self, model="claude-opus-5-6"):
        self.model, self.calls, self.closed = model, 0, 0

    def identify(self, need):
        return ModelId("anthropic", self.model)

    async def turn(self, conversation):
        self.calls += 1
        await asyncio.sleep(0)
        return Turn('{"value": "x"}', usage=Usage(1000, 100))

    async def aclose(self):
        self.closed += 1


async def test_preflight_finds_every_fault_before_any_step_runs():
    log = []
    vet = tool("vet", "", str, judge(yes_no("Sound?")) >> act(greet, using=USER))
    untaken = draft(str, "", tools=[vet]).named("agent") >> wait_for(bool, "Send?")
    flow = act(log.append).branch(lambda _: True) >> choose(untaken, identity(None))
    with pytest.raises(PreflightError) as caught:
        await Runtime().run(flow, None)
    assert log == []
    assert caught.value.faults == Runtime().check(flow)
    assert [(fault.step, fault.problem.split(":")[0]) for fault in caught.value.faults] == [
        ("agent", "no provider for drafts"),
        ('agent > vet > judge "Sound?"', "no provider for judgements"),
        ("agent > vet > act greet", "Key(user) is not provided"),
        ('wait_for "Send?"', "nobody can answer a wait"),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda: {"system_two": always_yes()}, "can't write drafts"),
        (lambda: {"system_one": scripted([])}, "can't answer judgements"),
        (lambda: {"system_two": Priced}, r"write `Priced\(\)`"),
        (lambda: {"roles": {"fast": "haiku"}}, "role 'fast'"),
        (lambda: {"observers": [greet]}, "plain function"),
        (lambda: {"observers": print}, "list of plain functions"),
        (lambda: {"store": "calls.jsonl"}, "`store` takes a Store, but got str"),
        (lambda: {"limits": {"turns": 3}}, "`limits` takes a Limits, but got dict"),
        (lambda: {"on_wait": True}, "`on_wait` takes a function"),
        (lambda: {"limits": Limits(turns=0)}, "positive whole number"),
        (lambda: {"limits": Limits(concurrency=1.5)}, "whole number"),
        (lambda: {"limits": Limits(cost=float("nan"))}, "positive number"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(settings, message):
    with pytest.raises(ConfigError, match=message):
        Runtime(**settings())


async def test_observers_may_come_from_a_generator():
    events = []
    await Runtime(observers=(o for o in [events.append])).run(identity(int), 1)
    assert events


def test_a_step_is_titled_by_what_it_does_in_any_script():
    flow = draft(str, "请" * 60).keep(0.7, yes_no("Sound?")).gate(0.9, yes_no("Safe?"))
    assert Runtime().check(flow)[0].step == f'draft str "{"请" * 49}…"'
    events = []
    runtime = Runtime(system_one=always_yes(), observers=[events.append])
    runtime.run_sync(identity(list[int]).keep(0.7, yes_no("")).gate(0.9, yes_no("")), [1])
    assert {"keep 0.7", "gate 0.9"} <= {event.at.site.title for event in events}


async def test_dependencies_never_cross_between_runs_or_back_to_the_shared_runtime():
    shared, flow = Runtime(), each(act(greet, using=USER))
    runs = (shared.provide(USER, str(n)).run(flow, ["hi", "bye"]) for n in range(50))
    assert await asyncio.gather(*runs) == [[f"hi {n}", f"bye {n}"] for n in range(50)]
    assert len(shared.check(flow)) == 1


async def test_a_dependency_reaches_a_sub_agents_tool():
    inner = draft(str, "", tools=[tool("greet", "", str, act(greet, using=USER))])
    flow = draft(str, "", tools=[tool("delegate", "", str, inner)])
    model = scripted([call_tool("delegate", ""), call_tool("greet", "hi"), *[respond("")] * 2])
    await Runtime(system_two=model).provide(USER, "you").run(flow, None)
    assert model.requests[2].history[0].results[0].text == '"hi you"'


async def test_a_role_picks_its_model_and_a_scripted_runtime_needs_none():
    flow = together(draft(str, "", model="fast"), draft(str, ""))
    fast, default = scripted(lambda _: respond("fast")), scripted(lambda _: respond("default"))
    runtime = Runtime(system_two=default, roles={"fast": fast})
    assert await runtime.run(flow, None) == ("fast", "default")
    assert await Runtime(system_two=default).run(flow, None) == ("default", "default")


@pytest.mark.parametrize(
    "body", [act(greet, using=USER), judge(yes_no("Sound?")), wait_for(bool, "Send?")]
)
def test_a_tool_of_one_step_has_its_fault_listed_once(body):
    flow = draft(str, "", tools=[tool("only", "", str, body)])
    assert len(Runtime(system_two=scripted([])).check(flow)) == 1


def test_a_misspelt_or_unfit_role_is_a_fault():
    runtime = Runtime(system_two=scripted([]), roles={"fast": always_yes()})
    faults = runtime.check(draft(str, "", model="fsat") >> draft(str, "", model="fast"))
    assert "no model has the role 'fsat'" in faults[0].problem
    assert "can't write drafts" in faults[1].problem


async def test_a_ledger_adds_up_by_run_step_and_model():
    flow = each(draft(str, "").named("a")) >> draft(str, "", model="cheap").named("b")
    runtime = Runtime(system_two=Priced(), roles={"cheap": Priced("claude-sonnet-5-6")})
    await runtime.run(flow, [1, 2], ledger=(ledger := Ledger()))
    assert (ledger.total.calls, ledger.total.usage) == (3, Usage(3000, 300))
    assert {step: spend.calls for step, spend in ledger.by_step.items()} == {"a": 2, "b": 1}
    assert {model: spend.cost for model, spend in ledger.by_model.items()} == {
        "anthropic:claude-opus-5-6": Decimal("0.012"),
        "anthropic:claude-sonnet-5-6": Decimal("0.003"),
    }


async def test_a_call_that_failed_but_was_billed_is_counted_and_an_unknown_price_is_not_zero():
    runtime = Runtime(system_two=scripted([Truncated("cut", usage=Usage(5, 9))]))
    with pytest.raises(Truncated):
        await runtime.run(draft(str, ""), None, ledger=(ledger := Ledger()))
    assert (ledger.total.usage.tokens, ledger.total.cost) == (14, None)


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({"calls": 3}, "3 calls is spent, after 3 calls, 3300 tokens"),
        ({"tokens": 3000}, "3000 tokens is spent, after 3 calls, 3300 tokens"),
        ({"cost": 0.018}, r"\$0.018 is spent, after 3 calls, 3300 tokens, \$0.0180"),
    ],
)
async def test_a_spent_budget_starts_no_more_calls_and_says_what_was_spent(budget, message):
    model = Priced()
    runtime = Runtime(system_two=model, limits=Limits(concurrency=1, **budget))
    for _ in range(2):  # Each run has the whole budget.
        with pytest.raises(BudgetSpent, match=message):
            await runtime.run(each(draft(str, "")), [0] * 9)
    assert model.calls == 6


async def test_calls_that_start_together_cannot_overshoot_a_budget_of_calls():
    model = Priced()
    with pytest.raises(BudgetSpent):
        await Runtime(system_two=model, limits=Limits(calls=5)).run(each(draft(str, "")), [0] * 50)
    assert model.calls == 5


async def test_calls_in_flight_finish_before_a_spent_budget_ends_the_run():
    runtime, ledger = Runtime(system_two=Priced(), limits=Limits(calls=5)), Ledger()
    with pytest.raises(BudgetSpent, match="after 5 calls, 5500 tokens") as caught:
        await runtime.run(each(draft(str, "")), [0] * 50, ledger=ledger)
    assert ledger.total.usage.tokens == 5500
    assert other_failures(caught.value) == ()


async def test_a_timeout_cannot_hide_a_spent_budget():
    slow = scripted(lambda _: asyncio.sleep(0.05, respond("")))
    flow = together(draft(str, ""), draft(str, "").timeout(0.01).catch(TimeoutError))
    with pytest.raises(BudgetSpent):
        await Runtime(system_two=slow, limits=Limits(calls=1)).run(flow, None)


async def test_a_call_that_was_cut_off_is_counted():
    runtime, ledger = Runtime(system_two=scripted(lambda _: asyncio.sleep(30))), Ledger()
    with pytest.raises(TimeoutError):
        await runtime.run(draft(str, "").timeout(0.01).retry(2), None, ledger=ledger)
    assert ledger.total.calls == 2


@pytest.mark.parametrize(
    ("model", "usage"),
    [
        (ModelId("openai-compatible", "gpt-4o"), Usage(1000, 100)),
        (ModelId("anthropic", "claude-opus-5-6"), Usage(10, 1, cache_read_tokens=20)),
    ],
)
async def test_a_price_is_not_guessed_from_a_like_name_or_from_impossible_usage(model, usage):
    class Server:
        async def turn(self, conversation):
            return Turn('{"value": "x"}', usage=usage, by=model)

    assert await Runtime(system_two=Server()).run(draft(str, ""), 0, ledger=(ledger := Ledger()))
    assert (ledger.total.usage, ledger.total.cost) == (usage, None)


async def test_a_budget_covers_sub_agents():
    flow = draft(str, "", tools=[tool("delegate", "", str, draft(str, ""))])
    model = scripted([call_tool("delegate", ""), respond("inner"), respond("outer")])
    with pytest.raises(BudgetSpent):
        await Runtime(system_two=model, limits=Limits(calls=2)).run(flow, None)


async def test_a_time_budget_ends_the_run_through_any_handler():
    runtime = Runtime(limits=Limits(seconds=0.01))
    with pytest.raises(BudgetSpent, match=r"0\.01 s"):
        await runtime.run(act(asyncio.sleep).catch(Exception), 30)


async def test_a_money_budget_on_a_model_with_no_price_is_refused():
    flow, runtime = draft(str, ""), Runtime(system_two=Priced("home-made"))
    await runtime.run(flow, None)
    with pytest.raises(PreflightError, match="price of anthropic:home-made is unknown"):
        await runtime.replace(limits=Limits(cost=1)).run(flow, None)


@pytest.mark.parametrize("handler", [lambda wait: 3, lambda wait: asyncio.sleep(0, 3)])
async def test_a_handler_answers_a_wait(handler):
    assert await Runtime(on_wait=handler).run(wait_for(int, "How many?"), None) == 3


async def test_a_handlers_answer_is_validated():
    with pytest.raises(DecodeError, match="How many"):
        await Runtime(on_wait=lambda wait: "lots").run(wait_for(int, "How many?"), None)


def test_run_sync_closes_each_provider_once_and_can_run_again():
    model = Priced()
    runtime = Runtime(system_two=model, roles={"same": model})
    assert [runtime.run_sync(draft(str, ""), None) for _ in range(2)] == ["x", "x"]
    assert model.closed == 2


def test_a_missing_extra_says_how_to_install_it():
    with pytest.raises(MissingExtra, match=r'pip install "\.\[local\]"'), needs_extra("local"):
        __import__("a_package_that_is_not_there")


def test_importing_the_library_loads_nothing_heavier_than_pydantic():
    script = "from agentic import *; import sys; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = {"httpx", "aiohttp", "anthropic", "openai", "torch", "click", "genai_prices", "mcp"}
    assert "pydantic" in loaded and not loaded & heavy


def test_describe_is_the_function_whatever_was_imported_first():
    script = "import agentic.testing; from agentic import describe; assert callable(describe)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_turn_keeps_every_field_when_the_runtime_notes_who_answered():
    turn = Turn(**{field.name: field.name for field in fields(Turn)} | {"by": None})
    assert answered_by(turn, ModelId("own")) == replace(turn, by=ModelId("own"))
