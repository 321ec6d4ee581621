"""A pydantic newer than any that we have tested is checked before it is trusted."""

import subprocess
import sys

import pytest

from agentic._pydantic import NEWEST_TESTED, VERSION

NEWER = "import agentic._pydantic as known; known.NEWEST_TESTED = (2, 0)"
USE = "from agentic import draft; draft(int, ''); print('accepted')"
BREAKAGES = {
    "keep secrets hidden": "import pydantic.functional_serializers as s\n"
    "s.field_serializer = lambda *_: lambda f: f",
    "tell unions apart": "import pydantic; pydantic.BaseModel.__eq__ = lambda *_: False",
}


def python(*lines):
    return subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)


def test_the_installed_pydantic_passes_the_check():
    assert python(NEWER, USE).stdout == "accepted\n"


@pytest.mark.parametrize("promise", BREAKAGES)
def test_one_that_breaks_a_promise_is_refused_with_the_way_out(promise):
    done = python(NEWER, BREAKAGES[promise], USE)
    assert done.stdout == ""
    assert "ConfigError" in done.stderr and "pip install" in done.stderr
    assert promise in done.stderr


def test_a_tested_version_pays_for_no_check():
    done = python(USE, "import sys; print('agentic.contracts.self_check' in sys.modules)")
    assert done.stdout.split() == ["accepted", str(VERSION > NEWEST_TESTED)]
