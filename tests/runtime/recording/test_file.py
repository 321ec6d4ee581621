"""The file: what it holds, and what it survives."""

import json
import logging
import subprocess
import sys
from dataclasses import dataclass

import pytest
from pydantic import SecretStr

from agentic import Image, Limits, Runtime, Store, draft, each, identity, judge, tool, yes_no
from agentic.errors import BadKey, RecordingError
from agentic.runtime import Turn
from agentic.testing import always_yes, call_tool, respond, scripted
from tests.runtime.recording.kit import Configured, after_delay, calls_in, counting, runtime

title = draft(str, "Invent a title").named("title")
titles = each(title)
TOPICS = ["café", "b", "c"]


@pytest.fixture
async def recorded(path):
    return await runtime(path, "record", counting()).run(titles, TOPICS)


async def test_a_line_reads_as_the_step_its_input_and_its_reply(path, recorded):
    header, _model, _task, first, *_ = path.read_text("utf-8").splitlines()
    assert json.loads(header) == {"agentic_recording": 1}
    assert first.startswith('{"step": "title", "at": "item:0/turn:0", "input": "café", "reply": ')


async def test_the_order_in_which_calls_finish_leaves_no_mark(path):
    flow, echo = each(after_delay >> title), scripted(lambda c: respond(c.input.data))
    await runtime(path, "record", echo).run(flow, [("a", 0), ("b", 0.01)])
    before = path.read_bytes()
    await runtime(path, "record", echo).run(flow, [("a", 0.01), ("b", 0)])
    assert path.read_bytes() == before


def sort_keys(data):
    lines = (json.dumps(json.loads(line), sort_keys=True) for line in data.splitlines())
    return "\n".join(lines).encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: b"\n" + data.replace(b"\n", b"  \n\n"),
        lambda data: data + data,
        sort_keys,
    ],
    ids=["crlf", "bom", "no-final-newline", "blank-lines", "joined", "reformatted"],
)
async def test_a_file_as_an_editor_saves_it_replays_and_can_be_added_to(path, recorded, save):
    path.write_bytes(save(path.read_bytes()))
    more = [*TOPICS, "d"]
    added = await runtime(path, "replay_or_record", counting("new")).run(titles, more)
    assert added == [*recorded, "new0"]
    assert await runtime(path, "replay").run(titles, more) == added


async def test_any_text_survives_and_none_breaks_a_line(path):
    text = "a\u2028b\x85c\r\n\x1b[31m\ufeff\ud83d"

    class Odd:
        async def turn(self, conversation):
            return Turn(json.dumps({"value": text[:-1]}, ensure_ascii=False), raw=text)

    await runtime(path, "record", Odd()).run(title, text)
    assert len(path.read_text("utf-8").splitlines()) == 4
    assert await runtime(path, "replay").run(title, text) == text[:-1]


async def test_a_file_torn_anywhere_loses_its_last_line_alone(path, recorded):
    whole = path.read_bytes()
    ends = [index for index, byte in enumerate(whole) if byte == ord("\n")]
    for cut in [*range(0, len(whole), 23), 1, *ends, whole.index("é".encode()) + 1]:
        path.write_bytes(whole[:cut] + b"\n" * (cut % 2))
        kept = sum(end <= cut for end in ends[3:])
        model = counting("new")
        result = await runtime(path, "replay_or_record", model).run(titles, TOPICS)
        assert (result[:kept], len(model.requests)) == (recorded[:kept], 3 - kept)
        assert await runtime(path, "replay").run(titles, TOPICS) == result


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line[:40],
        lambda line: b"<<<<<<< HEAD",
        lambda line: b"[]",
        lambda line: b"[" * 100_000,
        lambda line: line.replace(b'"b"', b'"\xff"'),
        lambda line: line.replace(b'"key"', b'"yek"'),
        lambda line: line.replace(b'"text"', b'"txet"'),
        lambda line: line.replace(b"scripted#", b"other#"),
    ],
)
async def test_damage_elsewhere_is_an_error_with_its_line_number(path, recorded, damage):
    lines = path.read_bytes().splitlines()
    lines[4] = damage(lines[4])
    path.write_bytes(b"\n".join(lines))
    with pytest.raises(RecordingError, match="line 5 is damaged"):
        await runtime(path, "replay").run(titles, TOPICS)


@pytest.mark.parametrize("ending", [b",}", b"},"])
async def test_a_badly_edited_last_line_is_not_taken_for_a_torn_one(path, recorded, ending):
    path.write_bytes(path.read_bytes().removesuffix(b"}\n") + ending)
    with pytest.raises(RecordingError, match="line 6 is damaged"):
        await runtime(path, "replay_or_record", counting()).run(titles, TOPICS)


async def test_an_edited_answer_replays_if_it_still_fits(path):
    flow = judge(yes_no("Is it?"))
    await runtime(path, "record", system_one=always_yes(0.75)).run(flow, "x")
    path.write_text(path.read_text().replace("0.75, 0.25", "0.5, 0.5"))
    assert (await runtime(path, "replay").run(flow, "x")).yes == 0.5
    path.write_text(path.read_text().replace("0.5, 0.5", "0.5"))
    with pytest.raises(RecordingError, match="line 4 is damaged"):
        await runtime(path, "replay").run(flow, "x")


@pytest.mark.parametrize("mode", ["record", "replay", "replay_or_record"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"subject": "Hello"}\n', "not a recording"),
        ("{ my notes", "not a recording"),
        ('{"agentic_recording": 2}\n', "format 2"),
    ],
)
async def test_another_kind_of_file_is_refused_and_left_alone(path, mode, content, message):
    path.write_text(content)
    with pytest.raises(RecordingError, match=message):
        await runtime(path, mode, counting()).run(title, "x")
    assert path.read_text() == content


async def test_a_path_that_cannot_be_written_fails_before_a_call_is_paid_for(path):
    path.write_text("")
    model = counting()
    with pytest.raises(RecordingError, match="can't be"):
        await runtime(path / "inside.jsonl", "record", model).run(title, "x")
    assert model.requests == []


async def test_missing_folders_are_made(tmp_path):
    await runtime(tmp_path / "a" / "b" / "c.jsonl", "record", counting()).run(title, "x")
    assert len(calls_in(tmp_path / "a" / "b" / "c.jsonl")) == 1


async def test_the_file_grows_linearly_with_a_tool_loop(path):
    flow = draft(str, "Go", tools=[tool("echo", "Echo", int, identity(int))])

    async def size(turns):
        model = scripted([*(call_tool("echo", n) for n in range(turns)), respond("done")])
        await runtime(path, "record", model, limits=Limits(turns=None)).run(flow, "x" * 500)
        assert await runtime(path, "replay", limits=Limits(turns=None)).run(flow, "x" * 500)
        return path.stat().st_size

    assert await size(200) < 10 * await size(20)


WRITER = """
import asyncio, sys
from agentic import Runtime, Store, draft, each
from agentic.testing import respond, scripted
path, mode, name = sys.argv[1:]

async def reply(conversation):
    if conversation.input.data == name + "0":
        print(flush=True)
        sys.stdin.readline()  # Until both processes have opened the file.
    await asyncio.sleep(0)
    return respond(conversation.input.data * 3000)

runtime = Runtime(system_two=scripted(reply), store=Store(path, mode))
runtime.run_sync(each(draft(str, "Invent a title")), [f"{name}{n}" for n in range(100)])
"""


@pytest.mark.parametrize("mode", ["record", "replay_or_record"])
def test_two_processes_record_to_one_file(path, mode):
    runtime(path, "record", counting()).run_sync(title, "old")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, mode, n], **pipes) for n in "ab"
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        assert writer.wait() == 0
        writer.stdout.close()
    topics = [f"{name}{n}" for name in "ab" for n in range(100)]
    assert runtime(path, "replay").run_sync(titles, topics) == [topic * 3000 for topic in topics]
    assert len(calls_in(path)) == 200 + (mode != "record")


async def test_no_credential_reaches_the_file_a_log_or_a_repr(path, caplog):
    @dataclass
    class Account:
        token: SecretStr
        photo: Image

    class Rejecting(Configured):
        async def turn(self, conversation):
            if conversation.input.data == "m":
                raise BadKey("rejected", status=401) from OSError(self.key)
            return await super().turn(conversation)

    caplog.set_level(logging.DEBUG)
    recording = Runtime(system_two=Rejecting(key="sk-hidden"), store=Store(path, "record"))
    account = Account(SecretStr("sk-hidden"), Image.from_url("https://127.0.0.1/a.png?sk-hidden"))
    with pytest.raises(BadKey):
        await recording.run(title >> title, account)
    assert len(calls_in(path)) == 2
    assert "sk-hidden" not in path.read_text() + caplog.text + repr(recording.store)
