"""pyright and mypy give the verdicts that tests/typecheck/ and the manual say they do."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

import pytest

import agentic
from tests.runtime.typing import checkers, measure
from tests.runtime.typing.checkers import ROOT, SUITE

MANUAL = ROOT / "docs" / "type-checking.md"
MISTAKES = "miswired_*.py", "beyond_types*.py"
SHOWN = re.compile(r"<!-- miswired -->\n```py\n(.*?)```\n.*?```text\n(.*?)\n```", re.DOTALL)


@pytest.fixture(scope="module")
def runs():
    """Both checkers, side by side. mypy also reads a copy in which no error is marked."""
    # mypy's cache repeats errors with the paths that they first had, so the copy never moves.
    cache, folder = ROOT / ".mypy_cache" / "suite", ROOT / ".mypy_cache" / "suite-copy"
    shutil.rmtree(folder, ignore_errors=True)
    copy = checkers.unmarked_copy(folder, *MISTAKES)
    with ThreadPoolExecutor() as pool:
        yield {
            "pyright": pool.submit(checkers.pyright, SUITE),
            "mypy": pool.submit(checkers.mypy, "--cache-dir", cache, SUITE, copy),
        }


@pytest.fixture
def mypy_errors(runs):
    return runs["mypy"].result()


def test_pyright_gives_every_marked_error_and_no_other(runs):
    assert runs["pyright"].result() == []


def test_mypy_gives_every_marked_error_and_no_other(mypy_errors):
    assert [error for error in mypy_errors if "unmarked" not in error.path.parts] == []


def test_the_plugin_gives_its_exact_messages(mypy_errors):
    assert checkers.plugin_messages(mypy_errors) == checkers.expected_messages(*MISTAKES)


def test_the_library_builds_every_flow_that_the_checkers_accept():
    wired = import_module("tests.typecheck.wired_flows")
    assert isinstance(wired.declared_route, agentic.Agentic)


def test_the_library_builds_every_workflow_that_the_checkers_accept():
    wired = import_module("tests.typecheck.wired_workflows")
    assert isinstance(wired.count_nodes, agentic.Agentic)


def test_every_miswiring_is_marked_for_both_checkers():
    miswirings = checkers.cases("miswired_*.py")
    assert len(dict(miswirings)) == len(miswirings) >= 100
    for _, line in miswirings:
        assert re.search(r"# type: ignore\[.+\]  # pyright: ignore\[.+\]$", line)
    for _, line in checkers.cases("beyond_types*.py"):
        assert "# type: ignore[" in line


def test_every_function_and_method_that_builds_a_flow_has_a_miswiring():
    text = "\n".join(line for _, line in checkers.cases("miswired_*.py"))
    functions = [
        name for name in agentic.flow.__all__ + agentic.questions.__all__ if name.islower()
    ]
    methods = [f".{name}" for name in vars(agentic.Agentic) if not name.startswith("_")]
    fields = {f".{name}" for name in agentic.Agentic.__dataclass_fields__}
    assert [
        name for name in functions + methods if f"{name}(" not in text and name not in fields
    ] == []


def test_every_example_is_pinned():
    pinned = (SUITE / "wired_examples.py").read_text()
    sources = (path for path in (ROOT / "examples").rglob("*.py") if " >> " in path.read_text())
    assert [
        path for path in sources if not re.search(rf"assert_type\(\s*{path.stem}\.", pinned)
    ] == []


def test_the_miswired_flows_in_the_docs_get_the_messages_shown(tmp_path):
    pages = (ROOT / "README.md", MANUAL)
    shown = [block for page in pages for block in SHOWN.findall(page.read_text())]
    assert shown
    checkers.configure(tmp_path)
    for number, (source, _) in enumerate(shown):
        (tmp_path / f"flow{number}.py").write_text(source)
    errors = checkers.pyright(cwd=tmp_path)
    for number, (_, message) in enumerate(shown):
        assert message in [error.message for error in errors if error.path.stem == f"flow{number}"]


def test_the_manual_quotes_the_plugin_exactly():
    quoted = re.findall(r"^\| (?:`agentic-\w+` )?\| (.+) \|$", MANUAL.read_text(), re.MULTILINE)
    messages = "\n".join(checkers.expected_messages(*MISTAKES))
    assert quoted
    assert [message for message in quoted if f": {message} [" not in messages] == []


@pytest.mark.slow
def test_pyright_underlines_a_chain_as_far_as_the_step_that_does_not_fit(tmp_path):
    checkers.configure(tmp_path)
    (tmp_path / "flow.py").write_text(
        "from agentic import draft, identity\n"
        "flow = (\n"
        "    draft(int, '')\n"
        "    >> identity(int)\n"
        "    >> identity(str)\n"
        "    >> draft(int, '')\n"
        ")\n"
    )
    errors = checkers.pyright(cwd=tmp_path)
    assert [(e.line, e.last_line) for e in errors if e.code == "reportOperatorIssue"] == [(3, 5)]


@pytest.mark.slow
@pytest.mark.parametrize("check", [measure.pyright, partial(measure.mypy, plugin=True)])
def test_a_fault_in_a_long_workflow_is_an_error_on_its_own_line(tmp_path, check):
    lines = measure.function(500).splitlines()
    lines.insert(400, "    _ = v7 >> identity(int)")
    (tmp_path / "flow.py").write_text("\n".join(["from agentic import identity", *lines]))
    assert {error.line for error in check(tmp_path)} == {402}


@pytest.mark.slow
def test_the_manual_has_the_counts_that_the_checkers_give(tmp_path):
    assert measure.counts(tmp_path) in MANUAL.read_text()
