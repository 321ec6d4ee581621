"""Replies that someone has edited, and replies that the model got wrong."""

import pytest

from agentic import Limits, draft, each, identity, judge, tool, yes_no
from agentic.errors import OutputRejected, RecordingError
from agentic.runtime import ToolCall, Turn
from agentic.testing import always_yes, call_tool, raw, respond, scripted
from tests.runtime.recording.kit import as_released, runtime

guess = draft(int, "Guess", tools=[tool("echo", "Echo", int, identity(int))])
WRONG = respond(raw('{"value": "many"}'))

modes = pytest.mark.parametrize("mode", ["replay", "replay_or_record"])
ages = pytest.mark.parametrize("save", [lambda _: None, as_released], ids=["now", "released"])


def edit(path, old, new):
    before, found, after = path.read_text().rpartition(old)
    assert found
    path.write_text(before + new + after)


@modes
@ages
@pytest.mark.parametrize(
    ("old", "new", "line"),
    [(":77}", ":[]}", 5), (":41}", ":[]}", 4), ('"name": "echo", "arg', '"name": "eco", "arg', 4)],
    ids=["output", "arguments", "tool"],
)
async def test_a_reply_edited_so_that_it_does_not_fit_is_an_error(path, mode, save, old, new, line):
    await runtime(path, "record", scripted([call_tool("echo", 41), respond(77)])).run(guess, None)
    save(path)
    edit(path, old, new)
    edited, model = path.read_bytes(), scripted([respond(1)])
    with pytest.raises(RecordingError, match=f"line {line} is damaged"):
        await runtime(path, mode, model).run(guess.catch(Exception), None)
    assert (model.requests, path.read_bytes()) == ([], edited)


@modes
@ages
async def test_a_true_rejection_replays_and_so_does_a_valid_edit(path, mode, save):
    await runtime(path, "record", scripted([WRONG, respond(77)])).run(guess, None)
    save(path)
    edit(path, ":77}", ":78}")
    assert await runtime(path, mode, scripted([])).run(guess, None) == 78


@ages
async def test_a_new_tool_result_beside_a_true_rejection_is_no_edit(path, save):
    def flow(change):
        return draft(int, "Guess", tools=[tool("echo", "Echo", int, identity(int).map(change))])

    class Careless:
        async def turn(self, conversation):
            calls = ToolCall("a", "eco", "{}"), ToolCall("b", "echo", '{"value": 1}')
            return Turn('{"value": 5}') if conversation.history else Turn(calls=calls)

    await runtime(path, "record", Careless()).run(flow(str), None)
    save(path)
    assert await runtime(path, "replay_or_record", Careless()).run(flow(float), None) == 5


@modes
async def test_the_last_attempt_tells_an_edit_from_a_rejection(path, mode):
    flow, limits = each(guess.catch(OutputRejected)), Limits(rejections=1)
    await runtime(path, "record", scripted([WRONG, respond(77)]), limits=limits).run(flow, [0, 1])
    rejected, _ = await runtime(path, mode, limits=limits).run(flow, [0, 1])
    assert type(rejected.value) is OutputRejected
    edit(path, ":77}", ":[]}")
    with pytest.raises(RecordingError, match="line 5 is damaged"):
        await runtime(path, mode, limits=limits).run(flow, [0, 1])


@modes
async def test_odds_edited_so_that_they_do_not_add_up_are_an_error(path, mode):
    flow = judge(yes_no("Is it?"))
    await runtime(path, "record", system_one=always_yes(0.75)).run(flow, "x")
    edit(path, "0.75, 0.25", "0.1, 0.25")
    with pytest.raises(RecordingError, match="line 4 is damaged"):
        await runtime(path, mode).run(flow, "x")


@pytest.mark.parametrize("number", [78, 7800])
async def test_a_store_that_is_open_sees_an_edit(path, number):
    both = runtime(path, "replay_or_record", scripted([respond(77)]))
    await both.run(guess, None)
    path.write_text(path.read_text().replace(":77}", f":{number}}}") + "\n")
    assert await both.run(guess, None) == number
