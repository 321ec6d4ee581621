import json
from itertools import permutations

import pytest

from agentic import Image, Ledger, Limits, Store, errors, events
from agentic.providers import Anthropic, Fallback, Jev, OpenAI
from tests.runtime.providers.common import (
    DUNE,
    LLMS,
    Book,
    agent,
    is_it_good,
    name_a_book,
    on,
    run_on,
    runtime_of,
)
from tests.runtime.providers.server import Call, Fault, Midway, Say, Stop
from tests.runtime.providers.watching import shown, stream_on, turns, until


def priced(server):
    settings = {"base_url": server.url, "api_key": "any", "retries": 0}
    return Fallback(Anthropic("claude-opus-5-6", **settings), OpenAI("gpt-4o-mini", **settings))


def chain(server, *kinds):
    return Fallback(*(on(server, kind, retries=0) for kind in kinds))


@pytest.mark.parametrize("fault", ["overloaded", "rate_limit", "quota", "overflow", "empty"])
async def test_the_next_provider_answers_and_is_named(server, fault):
    server.script += [Fault(fault), Say(DUNE)]
    seen = await stream_on(chain(server, Anthropic, OpenAI), name_a_book)
    assert seen[-1].value == Book(**DUNE)
    assert str(turns(seen)[0].by) == "openai:some-model"
    await until(lambda: server.open_connections == 0)


@pytest.mark.parametrize(
    ("reason", "error"), [("refused", errors.Refused), ("truncated", errors.Truncated)]
)
async def test_a_models_own_answer_is_not_passed_on(server, reason, error):
    server.script.append(Stop(reason))
    with pytest.raises(error):
        await run_on(chain(server, Anthropic, OpenAI))
    assert len(server.requests) == 1


async def test_when_all_fail_the_error_tells_of_each_and_of_the_bill(server):
    server.script += [Stop("schema_enforcement_failed"), Fault("quota")]
    with pytest.raises(errors.QuotaSpent) as caught:
        await run_on(chain(server, Anthropic, OpenAI))
    assert "SchemaFailed" in caught.value.__notes__[0]
    assert caught.value.usage.tokens == 120


@pytest.mark.parametrize("kinds", [*permutations(LLMS, 2), (Anthropic, Anthropic)])
async def test_a_newcomer_takes_over_a_tool_loop_and_no_tool_runs_twice(server, kinds):
    ran = []
    server.script += [Call("find", {"order_id": 1}), Fault("overloaded")]
    server.script += [Call("find", {"order_id": 2}), Say(DUNE)]
    assert await run_on(chain(server, *kinds), agent(ran)) == Book(**DUNE)
    handover, last = server.requests[2], server.requests[-1]
    assert ran == [1, 2]
    assert "order 1 is on the shelf" in handover.prompt and handover.results == []
    assert (last.api, last.prompt) == (handover.api, handover.prompt)
    assert last.results == ['"order 2 is on the shelf"']


async def test_a_conversation_can_go_back_to_the_first_provider(server):
    server.script += [Call("find", {"order_id": 1}), Fault("drop"), Say({"name": 1}), Fault("drop")]
    assert await run_on(chain(server, Anthropic, OpenAI), agent([])) == Book("invented")
    last = server.requests[-1]
    assert last.api == "messages" and "order 1" in last.prompt and "rejected" in last.prompt


async def test_attachments_keep_their_places_in_a_handover(server):
    given, found = (Image.from_bytes(data, media_type="image/png") for data in (b"one", b"two"))
    server.script += [Call("find", {"order_id": 1}), Fault("overloaded")]
    await run_on(chain(server, OpenAI, Anthropic), agent([], result=found), given)
    handover = server.requests[-1]
    assert '"result":{"type":"Image","attachment":2}' in handover.prompt
    assert handover.body["messages"][0]["content"][3]["source"]["data"] == "dHdv"


async def test_a_replayed_handover_stays_with_the_newcomer(server, tmp_path):
    model, path = chain(server, Anthropic, OpenAI), tmp_path / "calls.jsonl"
    server.script += [Fault("overloaded"), Call("find", {"order_id": 1})]
    await run_on(model, agent([]), store=Store(path, "record"))
    await run_on(model, agent([], result="gone"), store=Store(path, "replay_or_record"))
    assert (server.requests[3].api, server.requests[3].results) == ("responses", ['"gone"'])


async def test_the_first_providers_partial_output_is_void(server):
    server.script += [Midway("overloaded"), Say(DUNE)]
    assert shown(await stream_on(chain(server, Anthropic, OpenAI), name_a_book)) == json.dumps(DUNE)


async def test_judgements_fall_back_through_nested_chains(server):
    seen = []
    server.script += [Fault("overloaded")] * 2
    model = Fallback(on(server, Jev, retries=0), chain(server, OpenAI, Anthropic))
    await run_on(model, is_it_good, observers=[seen.append])
    (verdict,) = (event.verdict for event in seen if isinstance(event, events.Judged))
    assert verdict.by.provider == "anthropic"


def test_every_members_faults_are_found_before_the_run(server):
    model = Fallback(on(server, Anthropic), on(server, OpenAI, api_key=None), on(server, Jev))
    no_key, no_drafts = runtime_of(model).check(name_a_book)
    assert (
        "OPENAI_API_KEY" in no_key.problem and "Jev('some-model') can't draft" in no_drafts.problem
    )


@pytest.mark.parametrize("member", [OpenAI, "gpt-6-luna", None])
def test_only_providers_can_be_members(server, member):
    with pytest.raises(errors.ConfigError, match="takes providers"):
        Fallback(on(server, Anthropic), member)


@pytest.mark.parametrize("recorded", [False, True])
async def test_each_member_is_charged_for_its_own_tokens(server, tmp_path, recorded):
    apart, ledger, path = Ledger(), Ledger(), tmp_path / "calls.jsonl"
    server.script += [Say(), Fault("overloaded"), Say(), Stop("schema_enforcement_failed"), Say()]
    async with runtime_of(priced(server)) as runtime:
        await runtime.run(name_a_book >> name_a_book, "sand", ledger=apart)
        store = Store(path, "record") if recorded else None
        await runtime.replace(store=store).run(name_a_book, "sand", ledger=ledger)
    bills = [{m: (s.usage, s.cost) for m, s in each.by_model.items()} for each in (apart, ledger)]
    assert bills[0] == bills[1] and len(bills[0]) == 2
    assert (ledger.total.calls, ledger.total.cost) == (1, apart.total.cost)
    if recorded:
        assert await run_on(priced(server), store=Store(path, "replay")) == Book("invented")


async def test_an_outage_of_every_member_does_not_use_up_a_money_budget(server):
    server.script += [Fault("overloaded")] * 2 + [Say(DUNE)]
    flow = name_a_book.catch(errors.Unavailable) >> name_a_book
    assert await run_on(priced(server), flow, limits=Limits(cost=1)) == Book(**DUNE)
