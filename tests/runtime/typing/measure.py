"""Prints the tables of docs/type-checking.md: `python -m tests.runtime.typing.measure`."""

import json
import os
import re
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.runtime.typing import checkers
from tests.runtime.typing.checkers import Error


def ty(folder):
    output = checkers.run(
        "ty", "check", "--python", sys.prefix, "--output-format", "concise", cwd=folder
    )
    found = re.findall(r"^(.+?):(\d+):\d+: error(.*)", output, re.MULTILINE)
    return [Error(folder / path, int(line), message) for path, line, message in found]


def pyrefly(folder):
    (folder / "pyrefly.toml").write_text(f"python-interpreter-path = {json.dumps(sys.executable)}")
    found = json.loads(checkers.run("pyrefly", "check", "--output-format", "json", cwd=folder))
    return [Error(folder / e["path"], e["line"], e["description"]) for e in found["errors"]]


def mypy(folder, *, plugin):
    checkers.configure(folder, ["agentic.mypy_plugin"] if plugin else [])
    return checkers.mypy(".", "--cache-dir", f".mypy_cache/{plugin}", cwd=folder)


def pyright(folder):
    checkers.configure(folder)
    return checkers.pyright(cwd=folder)


CHECKERS = {
    f"pyright {version('pyright')}": pyright,
    f"mypy {version('mypy')} with the plugin": partial(mypy, plugin=True),
    f"mypy {version('mypy')} alone": partial(mypy, plugin=False),
    f"ty {version('ty')}": ty,
    f"pyrefly {version('pyrefly')}": pyrefly,
}


def counts(folder):
    """How many mistakes each checker rejects, and how many correct lines."""
    package = checkers.unmarked_copy(folder, "*.py")
    (package / "wired_examples.py").unlink()  # It imports what the copy doesn't have.
    ordinary, beyond = (dict(checkers.cases(p)) for p in ("miswired_*.py", "beyond_types*.py"))
    rows = [
        (
            "Checker",
            f"Of {len(ordinary)} miswirings",
            f"Of {len(beyond)} beyond types",
            "False alarms",
        )
    ]
    for name, check in CHECKERS.items():
        errors = [error for error in check(folder) if error.path.is_relative_to(folder)]
        rejected = {(error.path, error.line): error.case for error in errors}.values()
        in_ordinary = sum(case in ordinary for case in rejected)
        in_beyond = sum(case in beyond for case in rejected)
        rows.append((name, in_ordinary, in_beyond, len(rejected) - in_ordinary - in_beyond))
    return table(rows)


def chain(steps):
    links = "".join("\n    >> draft(str, '').map(lambda s: len(s))" for _ in range(steps // 2 - 1))
    return f"from agentic import draft\nflow = (\n    draft(str, '').map(len){links}\n)\n"


def nested(depth):
    flow = "number"
    for _ in range(depth):
        flow = f"together(number, number >> {flow}).map(lambda pair: pair[1])"
    return f"from agentic import draft, together\nnumber = draft(int, '')\nflow = {flow}\n"


def function(lines):
    """A workflow whose lines are by turns a named join, a tuple and a pure function."""
    kinds = (
        "join(first=v0, last={}) >> draft(str, '')",
        "join(v0, {}).into(lambda a, b: a + b)",
        "{}.map(lambda s: s.upper())",
    )
    body = "".join(f"    v{n + 1} = {kinds[n % 3].format(f'v{n}')}\n" for n in range(lines))
    return (
        "from agentic import Value, draft, join, workflow\n@workflow\n"
        f"def flow(v0: Value[str]) -> Value[str]:\n{body}    return v{lines}\n"
    )


def timings(folder):
    """CPU seconds for one file, the least of three runs, with the library in mypy's cache."""
    flows = {"2 steps": chain(2), "200 steps": chain(200)}
    flows |= {f"{lines:,} lines": function(lines) for lines in (250, 500, 1000)}
    flows |= {f"Nested {depth} deep": nested(depth) for depth in (5, 20)}
    rows = [("Checker", *flows)]
    for name, check in CHECKERS.items():
        sources = list(flows.values())[:-1] if name.endswith("alone") else flows.values()
        least = [min(cpu_seconds(folder, check, s + "#" * n) for n in range(3)) for s in sources]
        rows.append((name, *(f"{t:.1f}" for t in least), *["not run"] * (len(flows) - len(least))))
    return table(rows)


def cpu_seconds(folder, check, source):
    (folder / "flow.py").write_text(source)
    before = os.times()
    assert check(folder) == []
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def table(rows):
    head, *body = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


if __name__ == "__main__":
    for make in counts, timings:
        with TemporaryDirectory() as temporary:
            print(make(Path(temporary).resolve()), end="\n\n", flush=True)
