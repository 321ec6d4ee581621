"""`Local` on its real default models."""

import ast
import asyncio
import importlib
import inspect
import json
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, Field

from agentic import (
    Chat,
    Document,
    Example,
    Image,
    Message,
    Options,
    Runtime,
    act,
    ask,
    choice,
    converse,
    draft,
    each,
    events,
    judge,
    score,
    tool,
    yes_no,
)
from agentic.errors import BadRequest, ConfigError, ContextOverflow, Truncated
from agentic.providers import Local

pytestmark = pytest.mark.local

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
ramble = draft(str, "Write a story of two thousand words")
capital = draft(str, "Name the capital city of this country, in one word")
polite = judge(yes_no("Is it polite?"))


@dataclass
class Purchase:
    item: str
    count: Annotated[int, Field(ge=1, le=99)]
    paid_by: Literal["cash", "card"]


class Heat(Options):
    COLD = "It is cold."
    MILD = "It is mild."
    HOT = "It is hot."


def on(local=None, **settings):
    local = local or Local()
    return Runtime(system_one=local, system_two=local, **settings)


def model_threads():
    return [thread for thread in threading.enumerate() if "agentic-local" in thread.name]


async def tokens_read(flow, value):
    seen = []
    await on(observers=[seen.append]).run(flow, value)
    replies = [e.verdict for e in seen if isinstance(e, events.Judged)]
    replies += [e.turn for e in seen if isinstance(e, events.TurnFinished)]
    return replies[0].usage.input_tokens


async def test_a_draft_fills_a_record_from_its_input_and_streams_it():
    flow = draft(Purchase, "Note down this purchase")
    async with on().stream(flow, "I bought 3 lamps and paid by card.") as stream:
        seen = [event async for event in stream]
    purchase = seen[-1].value
    assert ("lamp" in purchase.item.lower(), purchase.count, purchase.paid_by) == (True, 3, "card")
    (turn,) = [event.turn for event in seen if isinstance(event, events.TurnFinished)]
    deltas = [event.delta for event in seen if isinstance(event, events.PartialOutput)]
    assert len(deltas) > 3 and "".join(deltas) == turn.text
    assert turn.usage.input_tokens > turn.usage.output_tokens >= len(deltas)


async def test_characters_that_take_several_tokens_arrive_whole():
    assert await on().run(draft(Literal["🦕 龘 é"], "Say it"), None) == "🦕 龘 é"


async def test_a_pattern_that_no_grammar_can_hold_is_left_to_the_checks():
    word = Annotated[str, Field(pattern=r"\bParis\b")]
    assert "Paris" in await on().run(draft(word, "Name the capital of France"), None)


async def test_an_infinite_bound_is_left_out_of_the_grammar():
    number = Annotated[float, Field(ge=1, lt=float("inf"))]
    assert await on().run(draft(number, "How many legs has a cat?"), None) >= 1


async def test_a_draft_calls_its_tool_and_answers_from_the_result():
    asked = []

    def count_stock(item: str) -> int:
        asked.append(item)
        return 7319

    stock = tool("count_stock", "Count how many of an item are in stock", str, act(count_stock))
    assert await on().run(draft(int, "How many lamps are in stock?", tools=[stock]), None) == 7319
    assert len(asked) == 1 and "lamp" in asked[0].lower()


async def test_a_chat_streams_calls_a_tool_and_reads_only_what_is_new():
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        return "It is 37 degrees Celsius."

    assistant = converse(str, "Be brief.", tools=[tool(get_weather)])
    said = await on().run(assistant, Chat().say("What is the weather in Oslo?"))
    assert "37" in said.value and said.chat.messages[1].calls[0].name == "get_weather"
    async with on().stream(assistant, said.chat.say("Thank you!")) as stream:
        seen = [event async for event in stream]
    deltas = [event.text for event in seen if isinstance(event, events.TextDelta)]
    usage = next(event.turn.usage for event in seen if isinstance(event, events.TurnFinished))
    assert len(deltas) > 1 and "".join(deltas) == seen[-1].value.value
    assert usage.input_tokens - usage.cache_read_tokens < 20


async def test_a_chat_reads_a_text_document_and_goes_on_past_an_earlier_image():
    note = Document.from_bytes(b"The door code is 7319.", media_type="text/plain")
    earlier = [Message("user", media=(Image.from_bytes(PNG),)), Message("assistant", "A door.")]
    chat = Chat.from_messages(earlier).say("What is the door code?", note)
    assert "7319" in (await on().run(converse(str, "Be brief."), chat)).value


async def test_examples_show_the_model_what_to_write():
    examples = [Example("cat", "cat_v2"), Example("sun", "sun_v2")]
    assert await on().run(draft(str, "Rename it", examples=examples), "dog") == "dog_v2"


async def test_the_model_reads_its_rejected_output_and_the_reason():
    complaints = ["that is not the one, " * 10]

    def complain_once(city):
        if complaints:
            raise ValueError(complaints.pop())
        return city

    seen = []
    flow = draft(Annotated[str, AfterValidator(complain_once)], "Name a city")
    await on(observers=[seen.append]).run(flow, None)
    first, second = (e.turn.usage for e in seen if isinstance(e, events.TurnFinished))
    assert second.input_tokens > first.tokens + 60


async def test_drafts_made_at_once_keep_their_own_answers():
    cities = await on().run(each(capital), ["France", "Japan"])
    assert "Paris" in cities[0] and "Tokyo" in cities[1]
    assert not model_threads()


def test_event_loops_in_several_threads_share_a_model():
    odds = {}

    def ask_about(text):
        odds[text] = on().run_sync(judge(yes_no("Is it about an animal?")), text).yes

    threads = [threading.Thread(target=ask_about, args=[t]) for t in ("A cat purrs", "Tax is due")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert odds["A cat purrs"] > 0.5 > odds["Tax is due"]


async def test_each_kind_of_question_is_answered_from_a_record():
    questions = ask(
        choice(Literal["weather", "cooking", "finance"], "What is it about?"),
        score(Heat, "How warm is it?"),
        yes_no("Is it sunny?", yes="The sun is shining."),
        yes_no("Is it winter?", yes="It is winter.", no="It is summer."),
        yes_no("Is it dry?", no="It is snowing."),
    )
    report = {"season": "summer", "forecast": ["Blazing sun all day", "A heat wave, and no rain"]}
    about, heat, sunny, winter, dry = await on().run(judge(questions), report)
    assert about.chosen == "weather" and heat.position > 1.5
    assert min(sunny.yes, dry.yes) > 0.5 > winter.yes


async def test_a_statement_that_the_text_leaves_open_gets_even_odds():
    overdue = judge(yes_no("Is it late?", yes="The invoice is overdue."))
    answer = await on().run(overdue, "Please pay invoice 12 to Acme.")
    assert answer.yes == pytest.approx(0.5, abs=0.1)


async def test_a_reply_that_is_cut_off_is_an_error_that_reports_its_tokens():
    with pytest.raises(Truncated, match="raise `max_tokens`") as caught:
        await on(Local(max_tokens=8)).run(ramble, None)
    assert caught.value.usage.output_tokens >= 8


@pytest.mark.parametrize(("flow", "words"), [(capital, 40_000), (polite, 1100), (polite, 10**7)])
async def test_input_longer_than_the_model_reads_is_an_error(flow, words):
    with pytest.raises(ContextOverflow, match="the model reads"):
        await on().run(flow, "word " * words)


@pytest.mark.parametrize("flow", [capital, polite])
async def test_an_image_is_refused(flow):
    with pytest.raises(BadRequest, match="only text"):
        await on().run(flow, Image.from_bytes(PNG))


@pytest.mark.parametrize(
    ("flow", "control"),
    [
        (draft(Literal["ok"], "Say ok"), "<|end_of_text|>"),
        (draft(Literal["ok"], "Say ok"), "<tool_call>"),
        (polite, "</s>"),
    ],
)
async def test_the_spelling_of_a_control_token_is_read_as_text(flow, control):
    # As a control token, each would count as one.
    assert await tokens_read(flow, "a" + control * 5) >= await tokens_read(flow, "a") + 10


async def test_leaving_a_stream_stops_the_model_and_the_calls_waiting_for_it():
    endless = draft(Annotated[list[str], Field(min_length=5000)], "List words")
    async with asyncio.timeout(300):  # Writing them all would take hours.
        async with on(Local(max_tokens=30_000)).stream(each(endless), [1, 2, 3]) as stream:
            async for event in stream:
                if isinstance(event, events.PartialOutput):
                    break
    assert not model_threads()
    assert "Paris" in await on().run(capital, "France")


async def test_a_temperature_makes_equal_requests_differ():
    number = draft(Annotated[int, Field(ge=100, le=999)], "Pick a number")
    assert len(set(await on(Local(temperature=5)).run(each(number), [None] * 4))) > 1


async def test_a_model_loads_from_a_folder_and_only_once(tmp_path):
    from huggingface_hub import hf_hub_download

    expected = await on().run(polite, "Thank you kindly")
    cached = Path(hf_hub_download("facebook/bart-large-mnli", "config.json")).parent
    for file in cached.iterdir():
        (tmp_path / file.name).symlink_to(file)
    assert await on(Local(judge=tmp_path)).run(polite, "Thank you kindly") == expected
    (tmp_path / "model.safetensors").unlink()
    assert await on(Local(judge=str(tmp_path))).run(polite, "Thank you kindly") == expected


async def test_a_model_of_the_wrong_kind_is_refused_with_the_reason(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ConfigError, match="entailment"):
        await on(Local(judge=tmp_path)).run(polite, "Hello")
    with pytest.raises(ConfigError, match="no chat template"):
        await on(Local("facebook/bart-large-mnli")).run(capital, "France")


async def test_another_chat_model_drafts_and_refuses_tools_that_it_would_ignore():
    runtime = on(Local("HuggingFaceTB/SmolLM2-135M-Instruct"))
    assert 1 <= await runtime.run(draft(Annotated[int, Field(ge=1, le=6)], "Roll a die"), None) <= 6
    with pytest.raises(BadRequest, match="the step has tools"):
        await runtime.run(draft(str, "Echo", tools=[tool("echo", "Echo", str, act(str))]), None)


STUBS = Path(__file__).parents[2] / "stubs"


@pytest.mark.parametrize("stub", sorted(STUBS.rglob("*.pyi")), ids=lambda p: str(p.parts[-2:]))
def test_the_stubs_name_only_what_the_packages_have(stub):
    name = ".".join(stub.relative_to(STUBS).with_suffix("").parts).removesuffix(".__init__")
    assert list(missing(ast.parse(stub.read_text()), importlib.import_module(name))) == []


def missing(declared, real):
    for node in declared.body:
        if not isinstance(node, ast.ClassDef | ast.FunctionDef):
            continue
        if "type_check_only" in map(ast.unparse, node.decorator_list):
            continue
        if not hasattr(real, node.name):
            yield node.name
        elif isinstance(node, ast.ClassDef):
            yield from missing(node, getattr(real, node.name))
        elif inspect.isfunction(function := getattr(real, node.name)):
            named = {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}
            yield from named - set(inspect.signature(function).parameters)
