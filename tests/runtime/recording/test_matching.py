"""Which request gets which recorded answer."""

import asyncio
import os
import subprocess
import sys
from collections import Counter
from dataclasses import make_dataclass
from random import Random
from typing import Annotated

import pytest
from pydantic import Field

from agentic import Image, Ledger, Usage, act, draft, each, identity, judge, together, tool, yes_no
from agentic.errors import PreflightError, ReplayMiss
from agentic.events import PartialOutput, TurnFinished
from agentic.runtime import ModelId, ToolCall, Turn
from agentic.testing import always_yes, answers, call_tool, raw, respond, scripted
from tests.runtime.recording.kit import Configured, after_delay, calls_in, counting, runtime

title = draft(str, "Invent a title for this book").named("title")
titles = each(after_delay >> title)


def delayed(*seconds):
    return [("same", delay / 100) for delay in seconds]


async def test_replay_needs_no_provider_and_costs_nothing(path):
    flow = title.alongside(judge(yes_no("Is it good?")))
    model = scripted([respond("Dune", usage=Usage(5, 7))])
    recorded = await runtime(path, "record", model, system_one=always_yes(0.8)).run(flow, "sand")
    ledger = Ledger()
    assert await runtime(path, "replay").run(flow, "sand", ledger=ledger) == recorded
    assert (ledger.total.replayed, ledger.total.usage.tokens) == (2, 0)
    assert list(ledger.by_model) == ["scripted"]


async def test_acts_and_tool_bodies_run_again_in_a_replay(path):
    ran = []
    note = act(lambda text: ran.append(text) or text)
    flow = draft(str, "Go", tools=[tool("note", "Note it", str, note)]) >> note
    await runtime(path, "record", scripted([call_tool("note", "a"), respond("b")])).run(flow, None)
    await runtime(path, "replay").run(flow, None)
    assert ran == ["a", "b", "a", "b"]


@pytest.mark.parametrize("mode", ["record", "replay_or_record"])
async def test_equal_requests_keep_their_places_whatever_the_timing(path, mode):
    recorded = await runtime(path, mode, counting()).run(titles, delayed(0, 1, 2))
    assert len(set(recorded)) == 3
    assert await runtime(path, "replay").run(titles, delayed(2, 1, 0)) == recorded


async def test_equal_requests_in_a_row_keep_their_order(path):
    again = title.map(lambda _: "same")
    flow = again >> again >> title
    assert await runtime(path, "record", counting()).run(flow, "same") == "n2"
    assert await runtime(path, "replay").run(flow, "same") == "n2"


@pytest.mark.parametrize("seed", range(12))
async def test_a_changed_list_pays_only_for_more_equal_requests_and_then_stays_put(path, seed):
    random, model, known = Random(seed), counting(), set()

    def timed(topics):
        return [(topic, random.randrange(3) / 1000) for topic in topics]

    most = Counter()
    for _ in range(4):
        topics = random.choices("ab", k=random.randint(1, 6))
        most |= Counter(topics)
        result = await runtime(path, "replay_or_record", model).run(titles, timed(topics))
        assert len(set(result)) == len(topics)
        for mode in "replay", "replay_or_record":
            assert await runtime(path, mode, model).run(titles, timed(topics)) == result
        known.update(result)
        assert len(model.requests) == most.total()
    assert set(await runtime(path, "replay").run(titles, timed(most.elements()))) == known


async def test_a_moved_call_is_answered_while_a_new_one_is_still_in_flight(path):
    await runtime(path, "record", counting()).run(each(title), ["old"])
    order = []

    async def slowly(_):
        for _ in range(100):
            await asyncio.sleep(0)
        return respond("new")

    async def note(text):
        order.append(text)

    both = runtime(path, "replay_or_record", scripted(slowly))
    await both.run(each(title >> act(note)), ["fresh", "old"])
    assert order == ["n0", "new"]


async def test_answers_follow_their_inputs_when_a_list_shifts(path):
    await runtime(path, "record", counting()).run(each(title), ["a", "b", "b"])
    model = counting("new")
    result = await runtime(path, "replay_or_record", model).run(each(title), ["z", "a", "b", "b"])
    assert result == ["new0", "n0", "n2", "n1"]
    assert len(model.requests) == 1


async def test_an_equal_request_put_before_others_is_paid_for_once(path):
    pair = together(title, title)
    await runtime(path, "record", counting()).run(pair, "x")
    longer = title.alongside(identity(str).map(lambda _: "x") >> pair)
    model = counting("new")
    result = await runtime(path, "replay_or_record", model).run(longer, "x")
    assert len(model.requests) == 1
    assert await runtime(path, "replay").run(longer, "x") == result


async def test_a_call_that_moved_does_not_wait_for_ever_on_a_branch_that_waits_for_it(path):
    await runtime(path, "record", counting()).run(title, "x")
    drafted = asyncio.Event()

    async def announce(text):
        drafted.set()
        return text

    async def listen(_):
        return await drafted.wait()

    flow = together(act(listen), title >> act(announce)).timeout(2)
    assert await runtime(path, "replay").run(flow, "x") == (True, "n0")


async def test_renaming_inserting_and_a_new_threshold_send_only_what_changed(path):
    def flow(name, threshold):
        kept = identity(list[str]).keep(threshold, yes_no("Is it long?"))
        return kept >> each(draft(str, "Shorten it").named(name))

    judging = answers(lambda _, shown: len(shown.data) / 10)
    texts = ["x" * 9, "x" * 5]
    await runtime(path, "record", counting(), system_one=judging).run(flow("a", 0.8), texts)
    model, judging = counting("new"), answers({})
    changed = identity(list[str]).map(list) >> flow("b", 0.4).named("outer")
    again = runtime(path, "replay_or_record", model, system_one=judging)
    assert await again.run(changed, texts) == ["n0", "new0"]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("change", "shown"),
    [({"effort": "high"}, "high"), ({"system": "Be rude"}, "Be rude"), ({"model": "m2"}, "m2")],
)
async def test_a_changed_setting_or_model_misses(path, change, shown):
    settings = {"effort": "low", "system": "Be kind"}
    await runtime(path, "record", Configured(**settings)).run(title, "x")
    with pytest.raises(ReplayMiss, match=f'now: +"{shown}"'):
        await runtime(path, "replay", Configured(**settings | change)).run(title, "x")


@pytest.mark.parametrize("key", ["sk-second", None])
@pytest.mark.parametrize("mode", ["replay", "replay_or_record"])
async def test_a_changed_or_missing_key_hits(path, mode, key):
    await runtime(path, "record", Configured()).run(title, "x")
    assert await runtime(path, mode, Configured(key=key)).run(title, "x") == "m"
    assert len(calls_in(path)) == 1


async def test_replay_or_record_asks_for_the_key_at_its_first_miss(path):
    await runtime(path, "record", Configured()).run(title, "x")
    with pytest.raises(PreflightError, match="no key"):
        await runtime(path, "replay_or_record", Configured(key=None)).run(title, "y")


async def test_with_no_provider_each_role_replays_its_own_model(path):
    flow = draft(str, "Go", model="fast").alongside(
        identity(str).map(lambda _: None) >> draft(str, "Go", model="smart")
    )
    roles = {"fast": Configured("small"), "smart": Configured("large")}
    await runtime(path, "record", roles=roles).run(flow, None)
    assert await runtime(path, "replay").run(flow, None) == ("small", "large")


def book(about):
    return make_dataclass("Book", [("title", Annotated[str, Field(description=about)])])


@pytest.mark.parametrize(
    "build",
    [
        lambda about: (draft(Annotated[str, Field(description=about)], "Go"), None),
        lambda about: (draft(str, "Go"), book(about)("Dune")),
        lambda about: (draft(str, "Go", tools=[tool("t", about, str, identity(str))]), None),
        lambda about: (draft(str, "Go", tools=[tool("t", "T", book(about), title)]), None),
        lambda about: (judge(yes_no("Is it?", yes=about)), None),
    ],
    ids=["output", "input", "tool", "arguments", "question"],
)
async def test_a_changed_description_misses_and_is_shown(path, build):
    await runtime(path, "record", counting(), system_one=always_yes()).run(*build("Short"))
    await runtime(path, "replay").run(*build("Short"))
    with pytest.raises(ReplayMiss, match=r'recorded: "Short"\n +now: +"Long"'):
        await runtime(path, "replay").run(*build("Long"))


async def test_a_miss_names_the_step_and_shows_the_word_that_changed(path):
    flow = together(draft(str, "Summarise"), each(title))
    await runtime(path, "record", counting()).run(flow, ["a", "b"])
    changed = each(draft(str, "Invent a title for this film").named("naming"))
    with pytest.raises(ReplayMiss) as miss:
        await runtime(path, "replay").run(changed, ["b"])
    assert str(miss.value).startswith("naming [item 0]: ")
    assert str(miss.value).splitlines()[1:4] == [
        "  instruction",
        '    recorded: "Invent a title for this book"',
        '    now:      "Invent a title for this film"',
    ]
    assert "input" not in str(miss.value).splitlines()[4]


async def test_a_miss_shows_the_tool_result_that_changed(path):
    def flow(now):
        return draft(str, "Go", tools=[tool("clock", "The time", str, act(lambda _: now))])

    model = scripted([call_tool("clock", ""), respond("late")])
    await runtime(path, "record", model).run(flow("23:00"), None)
    with pytest.raises(ReplayMiss, match=r'results\[0\].output\n.*"23:00"\n.*"23:01"'):
        await runtime(path, "replay").run(flow("23:01"), None)


async def test_a_miss_says_when_the_answers_are_used_up_or_there_is_no_file(path):
    with pytest.raises(ReplayMiss, match="there is no recording at"):
        await runtime(path, "replay").run(title, "x")
    assert not list(path.parent.iterdir())
    await runtime(path, "record", counting()).run(title, "x")
    with pytest.raises(ReplayMiss, match="used every answer"):
        await runtime(path, "replay").run(each(title), ["x", "x"])


async def test_media_count_by_content_and_stay_out_of_the_file(path):
    def image(fill):
        return Image.from_bytes(b"\x89PNG\r\n" + fill * 100_000)

    await runtime(path, "record", counting()).run(title, image(b"a"))
    assert path.stat().st_size < 2000
    assert await runtime(path, "replay").run(title, image(b"a")) == "n0"
    with pytest.raises(ReplayMiss, match="media"):
        await runtime(path, "replay").run(title, image(b"b"))


async def test_a_signed_thinking_block_goes_back_unchanged_after_a_replayed_turn(path):
    blocks = [{"type": "thinking", "thinking": "", "signature": "c2ln"}, {"type": "tool_use"}]
    first = Turn(calls=(ToolCall("t1", "look", '{"value": "x"}'),), raw=blocks)
    seen = []

    class Thinker:
        async def turn(self, conversation):
            seen.extend(exchange.turn for exchange in conversation.history)
            return Turn('{"value": "done"}') if conversation.history else first

    for found in "old", "new":
        look = tool("look", "Look", str, act(lambda _, found=found: found))
        flow = draft(str, "Go", tools=[look])
        await runtime(path, "replay_or_record", Thinker()).run(flow, None)
    live, replayed = seen
    assert (live.replayed, replayed.replayed) == (False, True)
    assert repr(replayed.raw) == repr(blocks)
    assert (replayed.calls, replayed.by) == (first.calls, live.by)


async def test_a_rejected_output_and_who_answered_are_replayed(path):
    class Fallback:
        async def turn(self, conversation):
            return Turn('{"value": 2}' if conversation.history else "{", by=ModelId("spare", "s"))

    await runtime(path, "record", Fallback()).run(draft(int, "Go"), None)
    events = []
    assert await runtime(path, "replay", observers=[events.append]).run(draft(int, "Go"), None) == 2
    turns = [event.turn for event in events if isinstance(event, TurnFinished)]
    assert [(turn.text, str(turn.by)) for turn in turns] == [
        ("{", "spare:s"),
        ('{"value": 2}', "spare:s"),
    ]


async def test_a_stream_replays_what_a_run_recorded(path):
    await runtime(path, "record", scripted([respond(raw('{"value": "Dune"}'))])).run(title, "x")
    async with runtime(path, "replay").stream(title, "x") as stream:
        events = [event async for event in stream]
    assert "".join(e.delta for e in events if isinstance(e, PartialOutput)) == '{"value": "Dune"}'


async def test_a_reader_that_leaves_records_no_partial_answer(path):
    model = scripted([respond("long " * 2000)])
    async with runtime(path, "record", model).stream(title, "x") as stream:
        async for event in stream:
            if isinstance(event, PartialOutput):
                break
    assert calls_in(path) == []


def test_a_recording_replays_under_another_hash_seed(path):
    script = f"""
import sys
from agentic import Runtime, Store, draft
from agentic.testing import respond, scripted
runtime = Runtime(system_two=scripted([respond("ok")]), store=Store({str(path)!r}, sys.argv[1]))
runtime.run_sync(draft(str, "Go"), set("abcdefgh"))
"""
    for seed, mode in ("1", "record"), ("2", "replay"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, mode], env=environment, check=True)
