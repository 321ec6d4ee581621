import json

import pytest

from agentic import Chat, Example, Image, Ledger, converse, draft, each, errors
from agentic.providers import Anthropic, OpenAI, OpenAICompatible
from agentic.runtime import ToolCall, Turn
from tests.runtime.providers.assistants import find, poet, sent
from tests.runtime.providers.common import KEY, Book, on, run_on, runtime_of
from tests.runtime.providers.dialects.wording import plain
from tests.runtime.providers.server import Call, Fault

RULES = "Mind every one of these rules. " * 1200
LONG = [
    draft(Book, RULES),
    draft(Book, "Name it", examples=[Example("sand", Book(RULES))]),
    draft(
        Book, "Name it", examples=[Example(f"{n} {RULES[:900]}", Book("Emma")) for n in range(40)]
    ),
]


def new(server, kind, name="gpt-6-luna", **settings):
    server.window = 100_000
    return kind(name, base_url=server.url, api_key=KEY, retries=0, **settings)


def picture(number):
    return Image.from_bytes(b"dots %d" % number, media_type="image/png")


@pytest.mark.parametrize("kind", [Anthropic, OpenAI])
@pytest.mark.parametrize("item", [str, picture])
@pytest.mark.parametrize("step", LONG)
async def test_a_long_fixed_start_is_written_once_and_read_by_the_rest(server, kind, item, step):
    server.latency, ledger = 0.02, Ledger()
    async with runtime_of(new(server, kind)) as runtime:
        await runtime.run(each(step), [item(n) for n in range(16)], ledger=ledger)
    usage = ledger.total.usage
    assert usage.cache_read_tokens > 15 * 9000 and usage.cache_write_tokens < 2 * 9000
    assert server.counts["most_in_flight"] > 1


@pytest.mark.parametrize("kind", [Anthropic, OpenAI])
async def test_a_long_system_prompt_is_written_once_too(server, kind):
    server.latency, ledger = 0.02, Ledger()
    async with runtime_of(new(server, kind, system=RULES)) as runtime:
        await runtime.run(each(draft(Book, "Name it")), list("abcd"), ledger=ledger)
    assert ledger.total.usage.cache_read_tokens > 3 * 9000


async def test_the_others_go_on_when_the_first_call_fails(server):
    server.script.append(Fault("bad_request"))
    flow = each(LONG[0].catch(errors.BadRequest))
    assert len(await run_on(new(server, Anthropic), flow, list("abc"))) == len(server.requests) == 3


async def test_the_model_reads_the_same_text_with_the_instruction_first(server, llm):
    await run_on(new(server, llm), LONG[0], "sand")
    await run_on(new(server, llm), LONG[0], picture(1))
    assert server.requests[0].prompt.startswith(f'{RULES}\n\nInput:\n"sand"')
    assert sent(server.requests[1])[0]["content"][0]["text"].startswith(RULES)


async def test_a_chat_without_tools_reads_its_last_turn_from_the_cache(server, llm):
    chat = Chat().say(RULES)
    for _ in range(3):
        chat = (await run_on(new(server, llm), poet, chat)).chat.say("More")
    first, second, third = (request.tokens for request in server.requests)
    assert (second[1], third[1]) == (first[0], second[0])


@pytest.mark.parametrize("kind", [Anthropic, OpenAI])
async def test_new_chats_share_a_long_instruction(server, kind):
    for words in "Hello", "Good day":
        await run_on(new(server, kind), converse(str, RULES), Chat().say(words))
    assert server.requests[1].tokens[1] > 9000


@pytest.mark.parametrize(
    ("kind", "name", "extra", "step"),
    [
        (Anthropic, "claude-opus-5-6", {}, draft(Book, RULES[:2000])),
        (Anthropic, "claude-opus-5-6", {"cache_control": None}, LONG[0]),
        (OpenAI, "gpt-6-luna", {}, draft(Book, RULES[:4000])),
        (OpenAI, "gpt-6-luna", {"prompt_cache_options": None}, LONG[0]),
        (OpenAI, "gpt-4o-mini", {}, LONG[0]),
        (OpenAI, "gpt-35-turbo", {}, LONG[0]),
        (OpenAICompatible, "qwen3", {}, LONG[0]),
    ],
)
async def test_nothing_is_marked_that_is_short_unwanted_or_refused(server, kind, name, extra, step):
    await run_on(new(server, kind, name, extra_body=extra), step)
    (request,) = server.requests
    assert "cache" not in str(request.body) and isinstance(sent(request)[0]["content"], str)


async def test_every_breakpoint_lasts_as_long_as_the_one_that_was_asked_for(server):
    model = new(server, Anthropic, system=RULES, extra_body={"cache_control": {"ttl": "1h"}})
    await run_on(model, draft(Book, RULES, tools=[find]))
    assert json.dumps(server.requests[0].body).count('{"type": "ephemeral", "ttl": "1h"}') == 3


async def test_a_tool_loop_keeps_the_form_that_it_began_in(server):
    class BegunByTheFirstRelease:
        async def turn(self, conversation):
            if conversation.history:
                return await on(server, Anthropic).turn(conversation)
            call = {"type": "tool_use", "id": "a", "name": "find", "input": {"order_id": 1}}
            raw = [{"role": "assistant", "content": [call]}]
            return Turn(calls=(ToolCall("a", "find", '{"order_id": 1}'),), raw=raw)

    for model in BegunByTheFirstRelease(), on(server, Anthropic):
        server.script.append(Call("find", {"order_id": 2}))
        await run_on(model, draft(Book, RULES, tools=[find]))
    starts = [sent(request)[0]["content"] for request in server.requests]
    assert list(map(type, starts)) == [str, str, list, list] and len(set(map(plain, starts))) == 1
