"""`agentic run` on a file with given contents."""

import json
from pathlib import Path

from tests.runtime import cli_runner


def run(command, contents=None, name="in.csv", stdin=None):
    if contents is not None:
        Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    source = "-" if stdin is not None else name
    arguments = f"run desk:{command} --input {source}"
    return cli_runner.invoke(arguments, input=stdin, catch_exceptions=False)


def rows(*given, **named):
    return [json.loads(line) for line in run(*given, **named).stdout.splitlines()]


def outputs(*given, **named):
    result = run(*given, **named)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line)["output"] for line in result.stdout.splitlines()]


def refusal(*given, **named):
    result = run(*given, **named)
    assert result.exit_code != 0 and result.stdout == ""
    assert result.stderr.count("Error: ") == 1, result.stderr
    return result.stderr
