"""The Python blocks of the README and the manual run and type-check, and their links work."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from agentic import describe

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page, *, runnable=False):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return "\n\n".join(code for not_run, code in blocks if not (runnable and not_run))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_of(page, runnable=True)], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(script_of(page, runnable=True), encoding="utf-8")
    keyless = {k: v for k, v in os.environ.items() if not k.endswith(("_API_KEY", "_TOKEN"))}
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, env=keyless, check=True)


def test_every_pages_examples_pass_pyright_strict(tmp_path):
    for page in PAGES:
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
