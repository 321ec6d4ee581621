import json
import os
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field

from agentic import Options, act, choice, describe, draft, identity, judge, tool, wait_for, yes_no
from tests.runtime.describe.flows import Creature, everything, step, tidy


def record(name, about):
    return make_dataclass(name, [("field", Annotated[str, Field(description=about)])])


def returning(form):
    def fetch(value): ...

    fetch.__annotations__["return"] = form
    return act(fetch)


def options(description):
    class Kind(Options):
        ONE = description
        TWO = "Two"

    return Kind


CHANGES = {
    "instruction": lambda x: draft(str, x),
    "a later line": lambda x: draft(str, f"First\n{x}\nThird"),
    "output field": lambda x: draft(record("Out", x), "Go"),
    "input field": lambda x: identity(record("In", x)) >> draft(str, "Go"),
    "a step's result": lambda x: returning(list[record("In", x)]).keep(0.5, yes_no("So?")),
    "a kept input": lambda x: returning(record("In", x)).alongside(step("a")) >> draft(str, "Go"),
    "past a gate": lambda x: returning(record("In", x)).map(lambda r: r).gate(0, yes_no("So?")),
    "a namesake": lambda x: draft(record("Out", "Same"), "A") >> draft(record("Out", x), "B"),
    "question": lambda x: judge(yes_no(x)),
    "meaning of no": lambda x: judge(yes_no("So?", no=x)),
    "option": lambda x: judge(choice(options(x), "Which?")),
    "tool name": lambda x: draft(str, "Go", tools=[tool(x, "", str, step("a"))]),
    "tool description": lambda x: draft(str, "Go", tools=[tool("t", x, str, step("a"))]),
    "tool input": lambda x: draft(str, "Go", tools=[tool("t", "", record("In", x), step("a"))]),
    "tool result": lambda x: draft(
        str, "Go", tools=[tool("t", "", str, returning(record("R", x)))]
    ),
    "inside a tool": lambda x: draft(str, "Go", tools=[tool("t", "", str, draft(str, x))]),
    "role": lambda x: draft(str, "Go", model=x),
    "wait": lambda x: wait_for(bool, x),
}


@pytest.mark.parametrize("build", CHANGES.values(), ids=CHANGES)
def test_a_change_to_what_a_model_is_told_changes_that_line_alone(build):
    before, after = (describe(build(word)).snapshot() for word in ("apple", "grape"))
    assert "apple" in before
    assert before.replace("apple", "grape") == after


def test_a_snapshot_has_one_fact_a_line():
    flow = draft(Creature, "Invent one.\nKeep it short. ").gate(0.75, yes_no("Is it new?"))
    lines = describe(flow).snapshot().split("\n")
    assert lines[:16] == [
        "flow:",
        '  kind: "sequence"',
        "  children:",
        '    - kind: "draft"',
        "      text:",
        r'        "Invent one.\n"',
        '        "Keep it short. "',
        '      writes: "Creature"',
        '    - kind: "gate"',
        "      threshold: 0.75",
        "      questions:",
        '        - kind: "yes_no"',
        '          text: "Is it new?"',
        '      reads: ["Creature"]',
        "types:",
        "  Creature:",
    ]
    assert '        description: "What it is called."' in lines


def test_glue_changes_the_json_but_not_the_snapshot():
    plain = step("a") >> step("b")
    glued = step("a").map(tidy) >> step("b")
    assert describe(plain).snapshot() == describe(glued).snapshot()
    assert json.loads(describe(glued).to_json())["flow"]["children"] == [
        {"kind": "act", "function": "a"},
        {"kind": "arr", "function": "tidy"},
        {"kind": "act", "function": "b"},
    ]


def test_a_snapshot_holds_no_address():
    assert "0x" not in describe(draft(Annotated[str, AfterValidator(tidy)], "Go")).snapshot()


def test_every_view_is_the_same_in_another_process():
    views = "d.snapshot(), d.to_json(), d.mermaid(), d.dot(), str(d.calls())"
    code = (
        "from tests.runtime.describe.flows import everything; from agentic import describe;"
        f"d = describe(everything); print(ascii([{views}]))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        text=True,
    )
    assert printed.strip() == ascii(eval(f"[{views}]", {"d": describe(everything)}))


def test_json_keeps_any_text_and_is_safe_to_print():
    text = 'a "b" \\n \n \x9b \u202e \u2028 \ud800 é'
    written = describe(draft(Creature, text)).to_json()
    assert written.replace("\n", "").isprintable()
    document = json.loads(written)
    assert document["flow"] == {"kind": "draft", "text": text, "writes": "Creature"}
    assert document["types"]["Creature"]["description"] == "A prehistoric animal."
