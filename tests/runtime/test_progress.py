"""`Progress`, as a person at a terminal and a reader of a log see it."""

import asyncio
import io
import re
from typing import Literal

import pytest

from agentic import Runtime, act, ask, choice, draft, each, judge, together, tool, wait_for, yes_no
from agentic.integrations.progress import Progress
from agentic.testing import always_yes, call_tool, raw, respond, scripted


class Terminal(io.StringIO):
    def isatty(self):
        return True


def lines(text):
    """Each line without its clock, which it must have."""
    return [" ".join(re.fullmatch(r" *\d+\.\ds  (.*)", it)[1].split()) for it in text.splitlines()]


async def watch(flow, value, file=None, **models):
    file = file or io.StringIO()
    await Runtime(observers=[Progress(file)], **models).run(flow, value)
    return file.getvalue()


def fail(message):
    raise ValueError(message)


async def test_a_draft_shows_its_tools_and_its_rejections_in_order():
    flow = draft(int, "Count", tools=[tool("size", "Measure", str, act(len))]).named("count")
    model = scripted([call_tool("size", "abc"), respond(raw("{}")), respond(3)])
    shown = lines(await watch(flow, None, system_two=model))
    assert [line.split()[0] for line in shown] == [
        "drafting",
        "tool",
        "done",
        "rejected",
        "drafted",
    ]
    assert shown[0] == "drafting count"
    assert re.fullmatch(r'tool count \[turn 0, call 0\]: size \{"value": ?"abc"\}', shown[1])


async def test_a_judgement_shows_each_answer_and_its_item():
    flow = judge(ask(yes_no("Is it?"), choice(Literal["red", "blue"], "Which?"))).named("sort")
    assert lines(await watch(each(flow), ["a", "b"], system_one=always_yes(0.25))) == [
        "judged sort [item 0]: no 75%, blue 75%",
        "judged sort [item 1]: no 75%, blue 75%",
    ]


async def test_a_wait_shows_when_it_begins_and_ends():
    shown = await watch(wait_for(bool, "Go on?").named("approval"), None, on_wait=lambda _: True)
    assert lines(shown) == ["waiting approval", "answered approval"]


async def test_a_failure_shows_once_and_its_sibling_as_cancelled():
    flow = together(act(lambda _: asyncio.sleep(60)).named("slow"), act(fail).named("bad"))
    shown = await watch(flow.named("both").catch(ValueError), "no stock")
    assert lines(shown) == ["failed both > bad: ValueError: no stock", "cancelled both > slow"]


async def test_it_writes_to_stderr_and_keeps_inputs_and_outputs_to_itself(capsys):
    flow = draft(str, "Write") >> act(str.upper)
    model = scripted([respond("private reply")])
    await Runtime(system_two=model, observers=[Progress()]).run(flow, "private mail")
    out, err = capsys.readouterr()
    assert out == "" and len(lines(err)) == 3 and "private" not in err.lower()


@pytest.mark.parametrize("text", ["\x1b[2J", "a\rb", "a\nb", "\x9b2J", "\u202eb", "\ud800"])
async def test_nobodys_text_can_steer_a_terminal_or_forge_a_line(text):
    (line,) = lines(await watch(act(fail).named(text).catch(ValueError), text))
    assert line.isprintable()


async def test_a_long_detail_is_shortened():
    assert len(await watch(act(fail).catch(ValueError), "x" * 10**6)) < 300


async def test_a_terminal_gets_colour_unless_it_is_switched_off(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[32mdone" in await watch(act(str), 1, Terminal())
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in await watch(act(str), 1, Terminal())
