"""Several runs through one store, and runs that fail."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

import pytest

from agentic import Left, Store, act, draft, each, identity, or_else, together, wait_for
from agentic.errors import ConfigError, RateLimited, Refused, ReplayMiss, StepTimeout, Unavailable
from agentic.testing import respond, scripted
from tests.runtime.recording.kit import after_delay, calls_in, counting, runtime

title = draft(str, "Invent a title")
blurb = draft(str, "Write a blurb")
book = title >> blurb
DOWN = Unavailable("overloaded")


def test_an_unknown_mode_is_refused(path):
    with pytest.raises(ConfigError, match="'replay_or_record', and not 'auto'"):
        Store(path, "auto")


async def test_a_frozen_exception_leaves_a_recorded_run_as_itself(path):
    @dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    async def fail(_):
        raise Frozen(1)

    with pytest.raises(Frozen):
        await runtime(path, "record").run(act(fail), None)


@pytest.mark.parametrize("held_up_by", ["a person", "a reader"])
async def test_a_call_that_a_failure_cut_off_is_no_miss_while_that_branch_is_held_up(
    path, held_up_by
):
    async def person(wait):
        return await asyncio.sleep(0.01, "yes")

    approve = wait_for(str, "Well?") if held_up_by == "a person" else draft(str, "Agree")
    flow = together(title.named("slow"), approve >> blurb.named("down")).catch(Unavailable)
    model = scripted({"slow": lambda _: asyncio.sleep(30), "down": [DOWN], str: [respond("yes")]})
    await runtime(path, "record", model, on_wait=person).run(flow, None)
    replaying = runtime(path, "replay", on_wait=person)
    if held_up_by == "a person":
        result = await replaying.run(flow, None)
    else:
        async with replaying.stream(flow, None) as events:
            result = [await asyncio.sleep(0.002, event) async for event in events][-1].value
    assert type(result.value) is Unavailable


async def test_record_replaces_the_old_recording_with_every_run_of_its_store(path):
    await runtime(path, "record", counting("old")).run(book, "stale")
    recording = runtime(path, "record", counting())
    recorded = [await recording.run(flow, "x") for flow in (title, blurb, title)]
    assert "old" not in path.read_text()
    replaying = runtime(path, "replay")
    assert [await replaying.run(flow, "x") for flow in (title, blurb, title)] == recorded
    assert await replaying.run(title, "x") == recorded[0]


async def test_replay_or_record_replays_an_earlier_run_of_its_own(path):
    both = runtime(path, "replay_or_record", counting())
    assert await both.run(book, "x") == await both.run(book, "x")
    assert len(calls_in(path)) == 2


async def test_equal_runs_at_once_replay_without_mixing(path):
    flow = together(after_delay >> title, identity(tuple).map(lambda _: "y") >> title) >> blurb

    def all_at_once(on, delays):
        return asyncio.gather(*(on.run(flow, ("x", delay)) for delay in delays))

    recorded = await all_at_once(runtime(path, "record", counting()), [0.02, 0.01, 0])
    assert await all_at_once(runtime(path, "replay"), [0, 0.01, 0.02]) == recorded


def test_threads_share_a_store(path):
    shared = runtime(path, "record", scripted(lambda c: respond(f"{c.input.data}!")))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: shared.run_sync(book, str(n)), range(20)))
    assert runtime(path, "replay").run_sync(each(book), ["3", "19"]) == ["3!!", "19!!"]
    assert len(calls_in(path)) == 40


async def test_a_store_notices_that_its_file_was_deleted_or_recorded_again(path):
    both, replaying = runtime(path, "replay_or_record", counting()), runtime(path, "replay")
    assert await both.run(title, "x") == await replaying.run(title, "x") == "n0"
    path.unlink()
    assert await both.run(title, "x") == await replaying.run(title, "x") == "n1"


async def test_a_failed_record_run_keeps_the_old_recording_and_what_it_paid_for(path):
    old = await runtime(path, "record", counting("old")).run(book, "x")
    failing = scripted([respond("new"), respond("paid"), DOWN])
    with pytest.raises(Unavailable):
        await runtime(path, "record", failing).run(book >> blurb, "x")
    assert await runtime(path, "replay").run(book, "x") == old
    assert await runtime(path, "replay").run(blurb, "new") == "paid"
    await runtime(path, "record", counting()).run(book, "x")
    assert len(calls_in(path)) == 2


async def test_the_old_recording_is_usable_at_every_moment_of_a_record_run(path):
    old = await runtime(path, "record", counting("old")).run(book, "x")

    async def replay_meanwhile(_):
        assert "n0" in path.read_text()
        return await runtime(path, "replay").run(book, "x")

    assert await runtime(path, "record", counting()).run(title >> act(replay_meanwhile), "x") == old


@pytest.mark.parametrize("failing", ["x", "y"])
async def test_one_failed_run_among_several_keeps_its_old_answers(path, failing):
    first = runtime(path, "record", counting("old"))
    expected = {topic: await first.run(book, topic) for topic in "xy"} | {
        "xy".replace(failing, ""): "fresh"
    }
    replies = {failing: respond("doomed"), "doomed": DOWN}
    second = runtime(
        path, "record", scripted(lambda c: replies.get(c.input.data, respond("fresh")))
    )
    for topic in "xy":
        await asyncio.gather(second.run(book, topic), return_exceptions=True)
    replaying = runtime(path, "replay")
    assert {topic: await replaying.run(book, topic) for topic in "xy"} == expected


async def test_commit_keeps_a_recording_of_a_run_that_is_meant_to_fail(path):
    await runtime(path, "record", counting()).run(title, "x")
    recording = runtime(path, "record", scripted([Refused("no")]))
    with pytest.raises(Refused):
        await recording.run(title, "x")
    recording.store.commit()
    with pytest.raises(Refused):
        await runtime(path, "replay").run(title, "x")
    assert len(calls_in(path)) == 1


class Throttled(RateLimited):
    def __init__(self, seconds):
        super().__init__(f"wait {seconds} s", provider="mine", status=429, request_id="r1")


async def test_a_handled_failure_replays_down_the_same_branch(path):
    flow = title.catch(Throttled)
    recorded = await runtime(path, "record", scripted([Throttled(3)])).run(flow, "x")
    replayed = await runtime(path, "replay").run(flow, "x")
    assert isinstance(replayed, Left)
    assert (type(replayed.value), str(replayed.value)) == (Throttled, str(recorded.value))
    assert replayed.value.status == 429


class Tier(Enum):
    FREE = 1


@dataclass(frozen=True)
class Quota:
    tier: Tier
    renews: datetime


async def test_a_subclass_of_an_error_keeps_its_data_and_not_its_credentials(path):
    error = Throttled(3)
    data = {"wait": 2.5, "span": (1, None), "quota": Quota(Tier.FREE, datetime(2030, 1, 2))}
    vars(error).update(data, headers={"X-Api-Key": "sk-hidden"}, lock=asyncio.Lock())
    await runtime(path, "record", scripted([error])).run(title.catch(Throttled), "x")
    replayed = await runtime(path, "replay").run(title.catch(Throttled), "x")
    assert {name: getattr(replayed.value, name) for name in data} == data
    assert "sk-hidden" not in path.read_text()


async def test_two_stores_on_one_file_share_answers_and_overwrite_none(path):
    first, second = (runtime(path, "replay_or_record", counting(name)) for name in "ab")
    await second.run(blurb, "opens the file")
    await first.run(blurb, "opens the file")
    recorded = await first.run(book, "x")
    assert await second.run(book, "x") == recorded
    meanwhile = act(lambda topic: first.run_sync(title, topic) and topic)
    assert await second.run(meanwhile >> title, "y") == "a2"


async def test_a_step_whose_failure_is_shown_to_a_model_can_be_renamed(path):
    def flow(name):
        return title.named(name).catch(Refused) >> blurb

    await runtime(path, "record", scripted([Refused("no"), respond("sorry")])).run(flow("a"), "x")
    assert await runtime(path, "replay").run(flow("b"), "x") == "sorry"


async def test_replay_or_record_asks_again_after_a_failure(path):
    flow = or_else(title, blurb)
    await runtime(path, "record", scripted([DOWN, respond("fallback")])).run(flow, "x")
    assert await runtime(path, "replay").run(flow, "x") == "fallback"
    assert await runtime(path, "replay_or_record", counting()).run(flow, "x") == "n0"
    assert await runtime(path, "replay").run(flow, "x") == "n0"


@pytest.mark.parametrize("mode", ["replay", "replay_or_record"])
async def test_a_retried_call_is_not_paid_for_again(path, mode):
    await runtime(path, "record", scripted([DOWN, respond("second")])).run(title.retry(2), "x")
    assert await runtime(path, mode, scripted([])).run(title.retry(2), "x") == "second"


async def hang_on_slow(conversation):
    if conversation.input.data == "slow" and conversation.brief.instruction == "Invent a title":
        await asyncio.Event().wait()
    return DOWN if conversation.input.data == "bad" else respond("fine")


async def test_a_call_cancelled_by_its_siblings_failure_is_no_miss(path):
    flow = each(after_delay >> title).catch(Unavailable)
    items = [("slow", 0), ("bad", 0.02)]
    await runtime(path, "record", scripted(hang_on_slow)).run(flow, items)
    assert isinstance(await runtime(path, "replay").run(flow, items), Left)


async def test_a_call_that_timed_out_replays_as_that_timeout(path):
    flow = or_else(title.catch(Exception).timeout(30).timeout(0.3), blurb, on=StepTimeout)
    assert await runtime(path, "record", scripted(hang_on_slow)).run(flow, "slow") == "fine"
    assert await runtime(path, "replay").run(flow, "slow") == "fine"
    with pytest.raises(ReplayMiss, match=r"timeout of 0\.3 s"):
        await runtime(path, "replay").run(title, "slow")
