"""Steps that something cut off while they were recorded."""

import asyncio
import json
import threading
from contextlib import suppress

import pytest

from agentic import Limits, Usage, act, draft, each, or_else, together, wait_for
from agentic.errors import BudgetSpent, Refused, ReplayMiss, StepTimeout
from agentic.events import TurnFinished
from agentic.testing import respond, scripted
from tests.runtime.recording.kit import after_delay, as_released, calls_in, counting, runtime

title = draft(str, "Invent a title")
blurb = draft(str, "Write a blurb")


async def for_ever(_):
    await asyncio.Event().wait()


async def by_input(conversation):
    said = conversation.input.data
    if said == "slow":
        await for_ever(None)
    return Refused("no") if said == "bad" else respond(f"{said}!", usage=Usage(40, 10))


def failing(error, seconds=0.02):
    async def fail(_):
        await asyncio.sleep(seconds)
        raise error

    return act(fail)


class Till:
    """A payment that hangs before it is made, until the till is open."""

    def __init__(self):
        self.is_open, self.paid = False, []

    async def pay(self, item):
        if not self.is_open:
            await for_ever(None)
        self.paid.append(item)


@pytest.mark.parametrize("save", [lambda _: None, as_released], ids=["now", "released"])
async def test_a_call_that_a_sibling_cut_off_replays_or_is_a_miss(path, save):
    def flow(sibling):
        return blurb.map(lambda _: "slow") >> together(title, sibling).catch(KeyError)

    await runtime(path, "record", scripted(by_input)).run(flow(failing(KeyError())), "x")
    save(path)
    replayed = await runtime(path, "replay").run(flow(failing(KeyError(), 0.05)), "x")
    assert type(replayed.value) is KeyError
    with pytest.raises(ReplayMiss):
        await runtime(path, "replay").run(flow(act(len)), "x")


async def test_a_miss_is_not_held_up_by_a_sibling_that_never_ends(path):
    await runtime(path, "record", counting()).run(title, "x")
    with pytest.raises(ReplayMiss, match="differs in"):
        await runtime(path, "replay").run(together(act(for_ever), title), "y")


async def test_a_blocked_call_does_not_trip_a_timeout_that_it_never_reached(path):
    def flow(seconds, sibling):
        return together(title.timeout(seconds).catch(StepTimeout), sibling).catch(KeyError)

    await runtime(path, "record", scripted(by_input)).run(flow(30, failing(KeyError())), "slow")
    slow_success = act(lambda _: asyncio.sleep(0.05))
    with pytest.raises(ReplayMiss, match="another branch's failure, which hasn't come again"):
        await runtime(path, "replay").run(flow(0.01, slow_success), "slow")


async def test_a_call_that_was_cut_off_takes_no_equal_calls_answer(path):
    flow = each(after_delay >> title >> failing(KeyError(), 0)).catch(KeyError)
    replies = iter([for_ever, lambda _: respond("only")])
    await runtime(path, "record", scripted(lambda c: next(replies)(c))).run(
        flow, [("x", 0), ("x", 0.01)]
    )
    replayed = await runtime(path, "replay").run(flow, [("x", 0), ("x", 0.01)])
    assert "item 1" in replayed.value.__notes__[0]


async def test_items_that_never_started_do_not_start_in_a_replay(path):
    seen = []

    async def note(item):
        seen.append(item)
        return item

    flow = each(act(note) >> title >> failing(KeyError())).catch(KeyError)
    items, limits = ["slow", "slow", "x", "a", "b"], Limits(concurrency=3)
    await runtime(path, "record", scripted(by_input), limits=limits).run(flow, items)
    await runtime(path, "replay", limits=limits).run(flow, items)
    assert seen == items[:3] * 2


async def test_calls_cut_off_in_every_slot_leave_room_for_the_one_that_failed(path):
    flow = together(each(title), act(lambda _: "bad") >> blurb).catch(Refused)
    limits = Limits(concurrency=3)
    await runtime(path, "record", scripted(by_input), limits=limits).run(flow, ["slow"] * 2)
    replayed = await runtime(path, "replay", limits=limits).run(flow, ["slow"] * 2)
    assert type(replayed.value) is Refused


@pytest.mark.parametrize(
    "guard",
    [
        lambda flow: flow.timeout(0.03).catch(StepTimeout),
        lambda flow: together(flow, failing(KeyError())).catch(KeyError),
        lambda flow: (flow.timeout(0.03).catch(StepTimeout) >> blurb).timeout(0.03).catch(OSError),
    ],
    ids=["timeout", "sibling", "equal timeouts"],
)
async def test_an_act_that_was_cut_off_after_a_call_is_cut_off_again(path, guard):
    till = Till()
    flow = guard(title >> act(till.pay))
    recorded = await runtime(path, "record", counting()).run(flow, "x")
    till.is_open = True
    assert repr(await runtime(path, "replay").run(flow, "x")) == repr(recorded)
    assert till.paid == []


async def test_the_act_after_a_thread_that_outlasted_its_timeout_stays_undone(path):
    till, quick = Till(), threading.Event()
    till.is_open = True
    flow = (title >> act(lambda _: quick.wait(0.06)) >> act(till.pay)).timeout(0.03)
    for mode in "record", "replay":
        with pytest.raises(StepTimeout):
            await runtime(path, mode, counting()).run(flow, "x")
        quick.set()
    assert till.paid == []


async def test_a_timeout_with_no_call_inside_stays_real(path):
    till = Till()
    flow = title >> act(till.pay).timeout(0.02).catch(StepTimeout)
    await runtime(path, "record", counting()).run(flow, "x")
    till.is_open = True
    await runtime(path, "replay").run(flow, "x")
    assert till.paid == ["n0"]


async def test_a_replay_follows_the_run_that_got_past_a_cut_off(path):
    till = Till()
    flow = (title >> act(till.pay) >> blurb).timeout(0.1).catch(StepTimeout)
    await runtime(path, "record", counting()).run(flow, "x")
    till.is_open = True
    finished = await runtime(path, "replay_or_record", counting("new")).run(flow, "x")
    assert await runtime(path, "replay").run(flow, "x") == finished
    assert finished.value == "new0"


async def test_each_run_of_a_store_keeps_its_own_ending(path):
    flow = or_else(title.timeout(0.03), title, on=StepTimeout)
    replies = iter([for_ever, lambda _: respond("second try"), lambda _: respond("in time")])
    recording = runtime(path, "record", scripted(lambda c: next(replies)(c)))
    for on in recording, runtime(path, "replay"):
        assert [await on.run(flow, "x"), await on.run(flow, "x")] == ["second try", "in time"]


@pytest.mark.parametrize("is_thread", [False, True])
async def test_of_two_branches_that_fail_the_same_one_comes_first(path, is_thread):
    quick = threading.Event()

    def in_thread(_):
        quick.wait(0.1)
        raise ValueError

    async def on_loop(_):
        await asyncio.sleep(0 if quick.is_set() else 30)
        raise ValueError

    flow = together(title >> act(in_thread if is_thread else on_loop), failing(KeyError()))
    for mode in "record", "replay":
        with pytest.raises(KeyError):
            await runtime(path, mode, counting()).run(flow, "x")
        quick.set()


@pytest.mark.parametrize(
    ("limits", "items"),
    [
        (Limits(calls=3), "abcd"),
        (Limits(tokens=120, concurrency=2), "abcd"),
        (Limits(seconds=0.05), ["a", "slow"]),
    ],
    ids=["calls", "tokens", "seconds"],
)
async def test_a_spent_budget_replays_and_is_a_miss_once_it_is_lifted(path, limits, items):
    flow = each(title >> blurb)
    for mode in "record", "replay":
        with pytest.raises(BudgetSpent):
            await runtime(path, mode, scripted(by_input), limits=limits).run(flow, list(items))
    with pytest.raises(ReplayMiss, match="cut off by the budget"):
        await runtime(path, "replay").run(flow, list(items))


async def test_a_run_that_its_caller_timed_out_ends_as_a_timeout_and_a_miss(path):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(runtime(path, "record", scripted(by_input)).run(title, "slow"), 0.03)
    with pytest.raises(TimeoutError, match="was cancelled") as caught:
        await runtime(path, "replay").run(title, "slow")
    assert isinstance(caught.value, ReplayMiss)


async def test_a_reader_may_leave_where_it_left_and_gets_a_miss_if_it_stays(path):
    async def read(on, leaves):
        async with on.stream(each(title), ["slow", "x"]) as events:
            async for event in events:
                await asyncio.sleep(0.001)
                if leaves and isinstance(event, TurnFinished):
                    return event.turn.text
        return None

    seen = await read(runtime(path, "record", scripted(by_input)), leaves=True)
    assert await read(runtime(path, "replay"), leaves=True) == seen
    with pytest.raises(ReplayMiss, match="reader left"):
        await read(runtime(path, "replay"), leaves=False)


async def test_a_wait_that_was_cut_off_leads_no_further_in_a_replay(path):
    till = Till()
    till.is_open = True
    flow = (title >> wait_for(str, "Well?") >> act(till.pay)).timeout(0.03).catch(StepTimeout)
    await runtime(path, "record", counting(), on_wait=for_ever).run(flow, "x")
    replayed = await runtime(path, "replay", on_wait=lambda _: "yes").run(flow, "x")
    assert (type(replayed.value), till.paid) == (StepTimeout, [])


async def test_a_timeout_as_the_first_release_recorded_it_replays(path):
    flow = title.timeout(30).catch(StepTimeout)
    with suppress(Refused):
        await runtime(path, "record", scripted(by_input)).run(flow, "bad")
    as_released(path)
    was, timed_out = calls_in(path)[0]["reply"], {"error": "StepTimeout", "seconds": 30}
    path.write_text(path.read_text().replace(json.dumps(was), json.dumps(timed_out)))
    assert type((await runtime(path, "replay").run(flow, "bad")).value) is StepTimeout


@pytest.mark.parametrize("shape", ["together", "each", "nested"])
async def test_acts_that_ended_before_a_siblings_failure_end_in_the_replay_too(tmp_path, shape):
    saved, both_saved = [], asyncio.Event()

    async def save(text):
        await asyncio.sleep(0.01)
        saved.append(text)
        if len(saved) == 2:
            both_saved.set()

    async def model(conversation):
        if conversation.input.data == "bad":
            await both_saved.wait()
        return await by_input(conversation)

    flow, value = {
        "together": (together(act(save) >> act(save), title), "bad"),
        "each": (each(title >> act(save)), ["a", "bad", "slow", "b"]),
        "nested": (each(each(title >> act(save))), [["bad", "slow"], ["a", "b"]]),
    }[shape]
    path = tmp_path / "calls.jsonl"
    for mode in "record", "replay":
        saved.clear()
        result = await runtime(path, mode, scripted(model)).run(flow.catch(Refused), value)
        assert isinstance(result.value, Refused) and len(saved) == 2
