"""Diagrams, as Graphviz and Mermaid themselves draw them. See .ci/setup/diagrams.sh."""

import json
import os
import random
import re
import shutil
import string
import subprocess
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from agentic import describe, draft, route, when
from agentic._text import printable
from examples.dino import dino_project
from tests.runtime.describe.flows import everything, step

pytestmark = pytest.mark.diagrams

HERE = Path(__file__).parent
MODULES = HERE.parents[2] / ".cache/mermaid/node_modules"
PIECES = [
    *("draft list[Book] (v2)", "end", "subgraph", "graph", "direction LR", "click n0 call f()"),
    *('say "hi"', "a\\nb \\N \\G \\l\\", "<b>bold</b> <br/>", "&amp; &#35; #quot; #35;"),
    *("*a* **b** _c_ __d__ snake_case", "`code`", "```", "~~gone~~", "# heading", "> quote"),
    *("- item", "+ item", "1. item", "2) item", "---", "===", "[a](b) ![a](b)", "[a]: b", "[x] y"),
    *("$$x^2$$", "fa:fa-user", "%% comment", "%%{init: {}}%%", "style n0 fill:#f00;", "a|b --> c"),
    *("www.example.com me@example.com https://example.com", "ﬂ°°35¶ß", "日本語 é 🦕", "{a}", "%s"),
    *("accTitle: x", "two\nlines", "  indented  twice", "\x1b[0m\u202e\t", "123", "_", "x" * 60),
]
chance = random.Random(0)
TEXTS = [
    *PIECES,
    *("".join(chance.choices([*PIECES, *string.punctuation * 2, " "], k=5)) for _ in range(60)),
]


def by_graphviz(descriptions):
    drawings = []
    for description in descriptions:
        source = description.dot().encode()
        done = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True)
        assert done.stderr == b""
        texts = {"node": [], "cluster": [], "edge": []}
        for group in ElementTree.fromstring(done.stdout).findall(".//{*}g"):
            lines = [text.text for text in group.findall("{*}text")]
            texts.get(group.get("class"), []).append("\n".join(lines))
        drawings.append(
            {
                "nodes": texts["node"],
                "boxes": texts["cluster"],
                "edges": len(texts["edge"]),
                "labels": list(filter(None, texts["edge"])),
            }
        )
    return drawings


def by_mermaid(package, folder, descriptions):
    shutil.copy(HERE / "mermaid.html", folder)
    shutil.copy(MODULES / package / "dist/mermaid.min.js", folder / "mermaid.js")
    sources = json.dumps([description.mermaid() for description in descriptions])
    (folder / "sources.js").write_text(f"const sources = {sources};")
    page = subprocess.run(
        [
            shutil.which("google-chrome") or "chromium",
            *("--headless", "--disable-gpu", "--no-first-run", "--disable-component-update"),
            *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            f"--user-data-dir={folder / 'profile'}",
            *("--virtual-time-budget=600000", "--dump-dom", (folder / "mermaid.html").as_uri()),
        ],
        capture_output=True,
        check=True,
        text=True,
    ).stdout
    drawings = json.loads(unquote(re.search(r"drawings=(%5B[^<]*)", page)[1]))
    assert [drawing["error"] for drawing in drawings if "error" in drawing] == []
    return drawings


@pytest.fixture(params=["graphviz", "mermaid", "mermaid11"])
def draw(request, tmp_path):
    tool = request.param
    return by_graphviz if tool == "graphviz" else partial(by_mermaid, tool, tmp_path)


def ink(text):
    """What `text` shows, wherever its lines are wrapped."""
    return "".join("".join(map(printable, text.split("\n"))).replace("\u2060", "").split())


def test_any_name_instruction_or_case_shows_as_typed(draw):
    def flow(text):
        cases = route(when(Literal[text]) >> step("a").named(text), when(int))
        return describe((draft(str, text) >> cases).named(text))

    flows = list(map(flow, TEXTS))
    for text, described, drawing in zip(TEXTS, flows, draw(flows), strict=True):
        case = described.children[1].children[0].label
        nodes = ["input", f'draft str "{text}"', "route", f"act {text}", "output"]
        assert sorted(map(ink, drawing["nodes"])) == sorted(map(ink, nodes))
        assert list(map(ink, drawing["boxes"])) == [ink(text)]
        assert sorted(map(ink, drawing["labels"])) == sorted([ink(case), "int"])


def test_every_kind_of_step_is_drawn(draw):
    poster, inbox = draw([describe(dino_project), describe(everything)])
    assert (len(poster["nodes"]), len(poster["boxes"]), poster["edges"]) == (9, 3, 12)
    assert inbox["edges"] == describe(everything).dot().count(" -> ")
    assert {"again", "done", "not yet", "no", "yes", "error", "None"} < set(inbox["labels"])


def test_a_prompt_of_many_pages_is_drawn_whole(draw):
    prompt = 'Say "é\\" again, and then say it once more. ' * 500
    [drawing] = draw([describe(draft(str, prompt))])
    assert ink(f'draft str "{prompt}"') in map(ink, drawing["nodes"])
