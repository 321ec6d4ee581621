"""The Python blocks of the README and the manual run and type-check, and their links work."""

import asyncio
import json
import os
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from agentic import Runtime, describe, errors, integrations
from agentic.providers import Anthropic, Jev
from tests.runtime.providers.common import VARIABLES
from tests.runtime.providers.server import Call, Server

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL, REQUESTS = ROOT / "docs/tutorial.md", ROOT / "docs/requests.md"
SCRIPTS = [page for page in PAGES if page != TUTORIAL]
"""The pages whose blocks make one program. The tutorial's make several files."""
BLOCK = re.compile(r"^(<!-- not run -->\n)?```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page, *, runnable=False):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return "\n\n".join(code for not_run, code in blocks if not (runnable and not_run))


def blocks_of(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)\n```$", text, re.MULTILINE | re.DOTALL)


def write_tutorial(folder):
    for block in blocks_of(TUTORIAL, "python"):
        name = block.partition("\n")[0].removeprefix("# ")
        with (folder / name).open("a", encoding="utf-8") as file:
            file.write(f"{block}\n\n")


@pytest.mark.parametrize(
    "page", [page for page in SCRIPTS if script_of(page, runnable=True)], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(script_of(page, runnable=True), encoding="utf-8")
    keyless = {k: v for k, v in os.environ.items() if not k.endswith(("_API_KEY", "_TOKEN"))}
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, env=keyless, check=True)


def test_every_pages_examples_pass_pyright_strict(tmp_path):
    write_tutorial(tmp_path)
    for page in SCRIPTS:
        name = f"{page.stem.replace('-', '_')}_page.py"
        (tmp_path / name).write_text(script_of(page), encoding="utf-8")
    (tmp_path / "pyrightconfig.json").write_text(
        '{"typeCheckingMode": "strict", "reportUnnecessaryTypeIgnoreComment": true}'
    )
    command = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    reached = set()
    for page in PAGES:
        prose = re.sub(
            r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL
        )
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {path}#{anchor}"
            if page == PAGES[0]:
                reached.add(target)
    assert reached >= set(PAGES[1:])


def test_the_readme_shows_its_flows_real_tree_and_diagram(tmp_path):
    (tmp_path / "readme.py").write_text(script_of(PAGES[0]), encoding="utf-8")
    description = describe(runpy.run_path(str(tmp_path / "readme.py"))["show"])
    readme = PAGES[0].read_text(encoding="utf-8")
    assert f"```text\n{description}\n```" in readme
    assert f"```mermaid\n{description.mermaid().strip()}\n```" in readme


def follow_tutorial(folder, prelude=""):
    """What its two programs print."""
    write_tutorial(folder)
    command = [sys.executable, "-X", "utf8", "-c", f"{prelude}\nimport play, measure"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_runs_on_stand_ins_and_its_tests_pass(tmp_path):
    prelude = """if True:
        import test_desk
        from agentic import providers, testing
        providers.Local = testing.invented
        tests = [test for name, test in vars(test_desk).items() if name.startswith("test_")]
        print(len([test() for test in tests]), "passed")
    """
    printed = follow_tutorial(tmp_path, prelude)
    [tree] = [block for block in blocks_of(TUTORIAL, "text") if "└─" in block]
    assert printed.startswith("2 passed")
    assert tree in printed
    assert "Verdict" in printed


@pytest.mark.local
def test_the_tutorial_shows_what_the_local_models_say(tmp_path):
    shown = "\n".join(blocks_of(TUTORIAL, "text"))
    assert follow_tutorial(tmp_path).strip() == shown


@pytest.fixture
def requests_page(tmp_path, monkeypatch, capsys):
    """The page's program, whose providers all reach a server on loopback."""
    for name in [*VARIABLES, *(name for name in os.environ if name.lower().endswith("_proxy"))]:
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "page.py").write_text(script_of(REQUESTS), encoding="utf-8")
    with Server() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "any")
        yield runpy.run_path(str(tmp_path / "page.py")), server
    assert server.violations == []


def test_the_requests_shown_are_those_that_a_server_gets(requests_page):
    page, server = requests_page
    first, added, decision = map(json.loads, blocks_of(REQUESTS, "json"))
    server.script.append(Call("find_repair", {"number": 58}))

    Runtime(system_two=Anthropic()).run_sync(page["answer"], page["email"])
    for judge in Jev(base_url=server.url, api_key="any"), Anthropic():
        Runtime(system_one=judge).run_sync(page["screen"], page["email"])

    *bodies, by_llm = [request.body for request in server.requests]
    bodies[1]["messages"][1]["content"][0]["signature"] = "…"
    assert bodies == [first, {**first, "messages": first["messages"] + added}, decision]
    assert blocks_of(REQUESTS, "text") == [it["messages"][0]["content"] for it in (first, by_llm)]


def test_both_ways_to_see_a_request_print_it(requests_page, capsys):
    page, server = requests_page
    observed = capsys.readouterr().out
    assert blocks_of(REQUESTS, "text")[0] in observed
    assert "is waiting for a chain." in observed

    asyncio.run(page["watch"]())
    assert json.loads(capsys.readouterr().out) == server.requests[0].body


def test_the_reference_has_every_integration_and_every_module_that_a_page_imports():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    imported = re.findall(r"^from (agentic[\w.]*) import", "\n".join(map(script_of, PAGES)), re.M)
    found = pkgutil.iter_modules(integrations.__path__, "agentic.integrations.")
    public = {*imported, *(module.name for module in found)}
    assert public <= set(re.findall(r"^\| `([\w.]+)` \|", reference, re.MULTILINE))


def test_every_error_is_exported_and_drawn_in_the_tree():
    classes = {name: it for name, it in vars(errors).items() if isinstance(it, type)}
    raised = {name for name, it in classes.items() if issubclass(it, errors.AgenticError)}
    assert raised <= set(errors.__all__)
    assert {"AgenticError", *re.findall(r"─ (\w+)", errors.__doc__)} == raised
