"""What a call is billed for, beyond its usual counts."""

from decimal import Decimal

import httpx
import pytest

from agentic import Ledger, Limits, errors
from agentic.providers import Anthropic, Fallback, OpenAI, OpenAICompatible
from tests.runtime.providers.canned import (
    canned,
    chat,
    claude,
    gpt,
    ledger_of,
    message,
    stream,
    text,
)
from tests.runtime.providers.common import name_a_book, runtime_of

genai_prices = pytest.importorskip("genai_prices")

SONNET, OPUS, GPT = "claude-sonnet-4-5", "claude-opus-5-6", "gpt-5"
TOKENS = {"input_tokens": 1000, "output_tokens": 100}
CHAT_TOKENS = {"prompt_tokens": 1000, "completion_tokens": 100}
BUDGET = Limits(cost=5)


def listed(seller, model, rates=None, **counts):
    usage = genai_prices.Usage(**TOKENS | counts)
    return genai_prices.calc_price(
        usage, model, provider_id=seller, price_context=rates
    ).total_price


async def cost_on(kind, reply, **settings):
    return (await ledger_of(canned(kind, reply, **settings)[0], limits=BUDGET)).total.cost


async def test_claudes_searches_and_long_cache_writes_have_their_prices():
    usage = {
        "input_tokens": 400,
        "output_tokens": 100,
        "cache_creation_input_tokens": 600,
        "cache_creation": {"ephemeral_1h_input_tokens": 500},
        "server_tool_use": {"web_search_requests": 3},
    }
    assert await cost_on(Anthropic, claude(text(), usage=usage), model=OPUS) == listed(
        "anthropic", OPUS, cache_write_tokens=600, cache_write_1h_tokens=500, web_searches=3
    )


async def test_compaction_and_an_advisor_are_counted_each_at_its_models_price():
    kinds = [
        {"type": "compaction"},
        {"type": "advisor_message", "model": OPUS},
        {"type": "message"},
    ]
    usage = {**TOKENS, "iterations": [kind | TOKENS for kind in kinds]}
    ledger = await ledger_of(canned(Anthropic, claude(text(), usage=usage), model=SONNET)[0])
    assert (ledger.total.calls, ledger.total.usage.tokens) == (1, 3300)
    assert {name: spend.cost for name, spend in ledger.by_model.items()} == {
        f"anthropic:{SONNET}": 2 * listed("anthropic", SONNET),
        f"anthropic:{OPUS}": listed("anthropic", OPUS),
    }


async def test_the_requests_of_a_paused_turn_do_not_add_up_to_the_rate_for_long_prompts():
    usage = {**TOKENS, "input_tokens": 150_000}
    replies = claude(text("Wait."), stop="pause_turn", usage=usage), claude(text(), usage=usage)
    ledger = await ledger_of(canned(Anthropic, *replies, model=SONNET)[0])
    assert ledger.total.cost == 2 * listed("anthropic", SONNET, input_tokens=150_000)


async def test_openais_searches_are_counted_from_its_items():
    web = [{"type": "web_search_call", "action": {"type": a}} for a in ("search", "open_page")]
    reply = gpt(*web, {"type": "file_search_call"}, message(), usage=TOKENS)
    expected = listed("openai", GPT, web_searches=1, storage_searches=1)
    assert await cost_on(OpenAI, reply, model=GPT) == expected > listed("openai", GPT)


async def test_the_rate_that_a_reply_names_is_the_one_charged():
    fast = await cost_on(Anthropic, claude(text(), usage={**TOKENS, "speed": "fast"}), model=OPUS)
    flex = await cost_on(OpenAI, gpt(message(), usage=TOKENS, service_tier="flex"), model=GPT)
    assert fast == listed("anthropic", OPUS, {"speed": "fast"}) > listed("anthropic", OPUS)
    assert flex == listed("openai", GPT, {"service_tier": "flex"}) < listed("openai", GPT)


@pytest.mark.parametrize("model", ["global.anthropic.claude-sonnet-4-6", f"us.anthropic.{OPUS}"])
async def test_a_bedrock_id_has_bedrocks_price(model):
    assert await cost_on(Anthropic, claude(text(), usage=TOKENS), model=model) == listed(
        "aws", model
    )


async def test_a_compatible_service_is_priced_by_its_host_even_where_it_fails_and_is_billed():
    groq = {"model": "openai/gpt-oss-120b", "base_url": "https://api.groq.com/openai/v1"}
    price = listed("groq", groq["model"])
    assert await cost_on(OpenAICompatible, chat(usage=CHAT_TOKENS), **groq) == price
    broken = httpx.Response(200, json={"error": {"code": 400}, "usage": CHAT_TOKENS})
    first, _ = canned(OpenAICompatible, broken, **groq)
    second, _ = canned(OpenAI, gpt(message(), usage=TOKENS), model=GPT)
    ledger = await ledger_of(Fallback(first, second), limits=BUDGET)
    assert ledger.total.cost == price + listed("openai", GPT)


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0.0123}, "0.0123"),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, "0.3"),
    ],
)
async def test_openrouter_is_priced_by_its_reply_for_a_model_that_no_list_has(stated, cost):
    reply, url = chat(usage=CHAT_TOKENS | stated), "https://openrouter.ai/api/v1"
    assert await cost_on(OpenAICompatible, reply, base_url=url) == Decimal(cost)


async def test_a_cost_that_a_gateway_states_in_a_response_comes_before_the_list():
    reply = gpt(message(), usage={**TOKENS, "cost": 0.5})
    assert await cost_on(OpenAI, reply, model=GPT) == Decimal("0.5")


async def test_a_server_of_ones_own_does_not_borrow_the_price_of_its_models_name():
    with pytest.raises(errors.PreflightError, match="price of openai-compatible:gpt-5 is unknown"):
        await cost_on(OpenAICompatible, chat(), model=GPT)


DEEPSEEK, FLASH = "https://api.deepseek.com", "deepseek-v4-flash"


async def test_an_alias_has_the_price_of_the_model_that_answered_and_keeps_its_name():
    reply = chat(usage=CHAT_TOKENS, model=FLASH)
    model, _ = canned(OpenAICompatible, reply, model="deepseek-reasoner", base_url=DEEPSEEK)
    spend = (await ledger_of(model)).by_model["openai-compatible:deepseek-reasoner"]
    assert spend.calls == 1
    assert spend.cost == listed("deepseek", FLASH) != listed("deepseek", "deepseek-reasoner")


async def test_a_stream_and_a_reply_that_is_cut_off_name_their_model_too():
    choice = {"delta": {"content": "{"}, "finish_reason": "length"}
    reply = stream({"model": FLASH, "choices": [choice], "usage": CHAT_TOKENS})
    model, _ = canned(OpenAICompatible, reply, model="deepseek-reasoner", base_url=DEEPSEEK)
    ledger = Ledger()
    with pytest.raises(errors.Truncated):
        async with runtime_of(model).stream(name_a_book, "sand", ledger=ledger) as events:
            _ = [event async for event in events]
    assert (ledger.total.calls, ledger.total.cost) == (1, listed("deepseek", FLASH))


async def test_a_model_that_the_list_lacks_has_the_price_of_the_one_asked_for():
    reply = gpt(message(), usage=TOKENS, model="house-blend")
    gateway = "https://gateway.example.com/v1"
    assert await cost_on(OpenAI, reply, model=GPT, base_url=gateway) == listed("openai", GPT)


async def test_a_free_route_is_not_priced_as_the_model_behind_it():
    reply, url = chat(usage=CHAT_TOKENS, model="openai/gpt-5"), "https://openrouter.ai/api/v1"
    assert await cost_on(OpenAICompatible, reply, model="openai/gpt-5:free", base_url=url) == 0


@pytest.mark.parametrize(
    ("kind", "reply"),
    [(OpenAI, gpt(message(), usage=TOKENS)), (Anthropic, claude(text(), usage=TOKENS))],
)
async def test_another_host_sets_the_price_and_is_no_part_of_a_recordings_key(kind, reply):
    assert await cost_on(kind, reply, model=FLASH, base_url=DEEPSEEK) == listed("deepseek", FLASH)
    assert kind(FLASH, base_url=DEEPSEEK).identify(()) == kind(FLASH).identify(())


async def test_a_reply_that_is_cut_off_is_charged_at_its_rate():
    fast = claude(text(), stop="max_tokens", usage={**TOKENS, "speed": "fast"})
    flex = gpt(status="incomplete", usage=TOKENS, service_tier="flex")
    flow = name_a_book.catch(errors.Truncated)
    on_claude = await ledger_of(canned(Anthropic, fast, model=OPUS)[0], flow)
    on_gpt = await ledger_of(canned(OpenAI, flex, model=GPT)[0], flow)
    assert on_claude.total.cost == listed("anthropic", OPUS, {"speed": "fast"})
    assert on_gpt.total.cost == listed("openai", GPT, {"service_tier": "flex"})


async def test_members_that_fail_at_another_host_leave_the_cost_known():
    down, _ = canned(OpenAI, httpx.Response(400), model=FLASH, base_url=DEEPSEEK)
    ledger = await ledger_of(Fallback(down, down), name_a_book.catch(errors.BadRequest))
    assert (ledger.total.calls, ledger.total.cost) == (1, 0)
