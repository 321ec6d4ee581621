"""Each recipe of the manual does its job, on scripted models and a real database."""

import sqlite3
import sys
from contextlib import closing
from types import ModuleType

import pytest

from agentic import Chat, Left, Right, Runtime
from agentic.testing import answers, call_tool, respond, scripted
from tests.runtime.test_docs import ROOT, script_of

PASSAGE = "Kettles have a two-year guarantee."


@pytest.fixture
def recipes(monkeypatch):
    monkeypatch.setitem(sys.modules, "recipes", module := ModuleType("recipes"))
    exec(script_of(ROOT / "docs" / "recipes.md"), vars(module))
    return module


@pytest.fixture
def run(recipes):
    async def run(flow, value, *replies, odds=lambda question, given: 0.0):
        model = scripted(list(replies))
        runtime = Runtime(system_one=answers(odds), system_two=model).provide(recipes.DB, db)
        result = await runtime.run(flow, value)
        model.assert_all_used()
        return result, model.requests

    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as db:
        db.execute("create virtual table handbook using fts5(text)")
        db.executemany("insert into handbook values (?)", [[PASSAGE], ["Pans are steel."]])
        db.execute("create table orders (id, total)")
        yield run


@pytest.mark.parametrize(("question", "found"), [('A "guarantee"? (NOT', [PASSAGE]), ("", [])])
async def test_retrieval_gives_the_model_what_the_question_finds(recipes, run, question, found):
    _, [request] = await run(recipes.answer, question, respond("Two years."))
    assert request.input.data == {"question": question, "passages": found}


async def test_a_query_that_writes_or_does_not_compile_goes_back(recipes, run):
    queries = "delete from orders", "select price from orders", "select total from orders;"
    query, requests = await run(recipes.write_sql, "Takings?", *map(respond, queries))
    assert query == queries[2] and "no such column: price" in requests[2].history[1].rejection


async def test_billing_gets_the_chat_only_when_triage_passes_it_on(recipes, run):
    chat = Chat().say("Refund me")
    kept, _ = await run(recipes.front_desk, chat, respond("No."))
    passed, requests = await run(recipes.front_desk, chat, respond(None), respond("Refunded."))
    assert (type(kept), type(passed), passed.value.value) == (Left, Right, "Refunded.")
    assert requests[1].opening[0] == chat.messages[0] and "bills" in requests[1].brief.instruction


async def test_the_guardrails_stop_a_request_and_an_answer(recipes, run):
    def odds(question, given):
        return float(given.data in ("My pan", "Have $5"))

    assert "only help" in (await run(recipes.guarded, "My tax", odds=odds))[0]
    replies = respond("Have $5"), respond("Sorry")
    assert (await run(recipes.guarded, "My pan", *replies, odds=odds))[0] == "Sorry"


async def test_the_majority_wins(recipes, run):
    votes = map(respond, ["safe", "unsafe", "unsafe", "safe", "unsafe"])
    assert (await run(recipes.majority, "rm -r ~", *votes))[0] == "unsafe"


async def test_the_planner_plans_again_from_each_result(recipes, run):
    answer, requests = await run(
        recipes.plan_and_execute,
        "How long?",
        respond(recipes.Plan(["Look it up", "Say it"], "")),
        call_tool("search", {"query": "guarantee"}),
        respond("Two years"),
        respond(recipes.Plan([], "Two years.")),
    )
    assert answer == "Two years." and PASSAGE in requests[2].history[0].results[0].text
    assert requests[3].input.data["done"] == [["Look it up", "Two years"]]
