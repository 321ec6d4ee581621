"""Runs type checkers, and reads what they report."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
SUITE = ROOT / "tests" / "typecheck"
CONFIG = ROOT / "pyproject.toml"

_MARKS = re.compile(r" +# (type|pyright): ignore\[.*")
_NAMED = re.compile(r" *([a-z]\w*)(?::.*?)? = ")
_MYPY_ERROR = re.compile(r"^(.+?):(\d+): error: (.*?)(?:  \[([\w-]+)\])?$", re.MULTILINE)


class Error(NamedTuple):
    path: Path
    line: int
    message: str
    code: str = ""
    last_line: int = 0

    @property
    def case(self):
        return case_at(self.path.read_text(), self.line)


def case_at(source, line):
    """The name that a line assigns, or else that of the outermost function that it is part of."""
    if named := _NAMED.match(source.splitlines()[line - 1]):
        return named[1]
    return next((s.name for s in ast.parse(source).body if _is_function_at(s, line)), "")


def _is_function_at(statement, line):
    return (
        isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
        and statement.lineno - len(statement.decorator_list) <= line <= statement.end_lineno
    )


def run(module, *arguments, cwd=ROOT):
    """A checker's output. It exits with 1 if it finds errors, and with more if it breaks."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 or (done.returncode == 1 and done.stdout), done.stdout + done.stderr
    return done.stdout


def pyright(*paths, cwd=ROOT):
    report = json.loads(
        run("pyright", "--outputjson", "--pythonpath", sys.executable, *paths, cwd=cwd)
    )
    assert report["summary"]["filesAnalyzed"]
    return [
        Error(
            Path(found["file"]),
            found["range"]["start"]["line"] + 1,
            found["message"].replace("\N{NO-BREAK SPACE}", " "),
            found.get("rule", ""),
            found["range"]["end"]["line"] + 1,
        )
        for found in report["generalDiagnostics"]
    ]


def mypy(*arguments, cwd=ROOT):
    return mypy_errors(run("mypy", *arguments, cwd=cwd), cwd)


def mypy_errors(output, cwd):
    assert re.search(r"^(Success|Found \d+ error)", output, re.MULTILINE), output
    found = _MYPY_ERROR.findall(output)
    return [Error(cwd / path, int(line), message, code) for path, line, message, code in found]


def unmarked_copy(folder, *patterns):
    """A package in `folder` with these files of the suite, less the marks that hide its errors."""
    package = folder / "unmarked"
    package.mkdir(parents=True)
    for pattern in ("__init__.py", "domain.py", "wired_flows.py", "wired_workflows.py", *patterns):
        for source in SUITE.glob(pattern):
            (package / source.name).write_text(_MARKS.sub("", source.read_text()))
    return package


def cases(pattern):
    """The name and line of each mistake in these files of the suite. A `_name` is only a part."""
    return [
        (case_at(source, number), line)
        for source in (path.read_text() for path in sorted(SUITE.glob(pattern)))
        for number, line in enumerate(source.splitlines(), 1)
        if (_NAMED.match(line) and not line[0].isspace())
        or (_MARKS.search(line) and not line.startswith("_"))
    ]


def configure(folder, plugins=("agentic.mypy_plugin",)):
    """Set up `folder` as a user's project, with both checkers strict."""
    (folder / "pyproject.toml").write_text(
        f"[tool.mypy]\nstrict = true\nplugins = {json.dumps(plugins)}\n"
        '[tool.pyright]\ntypeCheckingMode = "strict"\n'
    )


def plugin_messages(errors):
    """The plugin's errors, written as in plugin_messages.txt."""
    ours = sorted(error for error in errors if error.code.startswith("agentic-"))
    return [f"{error.case}: {error.message} [{error.code}]" for error in ours]


def expected_messages(*patterns):
    """The lines of plugin_messages.txt for the cases in these files of the suite."""
    names = {name for pattern in patterns for name, _ in cases(pattern)}
    lines = (Path(__file__).parent / "plugin_messages.txt").read_text().splitlines()
    return [line for line in lines if line.partition(":")[0] in names]
