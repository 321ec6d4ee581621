"""Chats, checks, examples and compaction in every view of a flow."""

import pytest

from agentic import Compact, Example, act, converse, describe, draft, judge, tool, yes_no
from agentic.errors import RuleBroken


def explain(query: str) -> str | None: ...
def send(query: str) -> None: ...
def look_up(name: str) -> str: ...


sql = draft(str, "Query", check=act(explain), examples=[Example("All", "select *")])
polite = judge(yes_no("Polite?")).map(lambda answer: None if answer.yes > 0.5 else "Be polite")
compact = Compact(100_000, by=draft(str, "Sum up"))
assistant = converse(str, "Help", tools=[tool(look_up)], check=polite, compact=compact)


def test_the_tree_shows_the_check_and_the_summariser_under_their_step():
    assert str(describe(assistant)).splitlines()[3:] == [
        "├─ check",
        '│  └─ judge  yes/no "Polite?"',
        "└─ compact over 100,000 tokens",
        '   └─ draft str  "Sum up"',
    ]
    assert str(describe(assistant)).startswith('converse str  "Help"\n')
    assert str(describe(sql)).startswith('draft str  "Query"  (1 example)\n└─ check\n')
    assert 'n3[["check"]]' in describe(assistant).mermaid()


def test_the_default_summarisers_prompt_is_spelt_out_only_in_documents():
    described = describe(converse(str, "Help", compact=Compact(1000)))
    assert str(described).splitlines()[1:] == [
        "└─ compact over 1,000 tokens",
        "   └─ draft str  (built-in summary prompt)",
    ]
    assert "older messages" not in described.mermaid() + described.dot()
    assert "older messages" in described.snapshot() and "older messages" in described.to_json()


def test_the_snapshot_has_each_example_as_the_model_reads_it():
    snapshot = describe(sql).snapshot()
    assert r'- input: "\"All\""' in snapshot and r'answer: "{\"value\":\"select *\"}"' in snapshot
    assert "is_chat: true" in describe(assistant).snapshot()


def test_the_calls_of_a_check_and_a_summariser_are_counted():
    calls = describe(assistant).calls()
    assert calls.fewest.at() == 2
    assert calls.most.at(turns=2, summaries=1, tries=1) == 2 + 2 * 3 + 1


def test_a_check_always_finishes_before_what_follows_but_not_before_a_tool():
    describe(sql >> act(send)).require("explain", before="send")
    agent = draft(str, "Query", tools=[tool(send)], check=act(explain))
    with pytest.raises(RuleBroken):
        describe(agent).require("explain", before="send")
