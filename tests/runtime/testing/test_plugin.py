"""The pytest plugin, in a project of a user's."""

import os
import subprocess
import sys

TESTS = """
import os
import pytest
from agentic import Runtime, draft
from agentic.errors import Refused
from agentic.testing import respond, scripted

def run(recording, reply):
    model = scripted([reply] if "SAYS" in os.environ else [])
    return Runtime(system_two=model, store=recording).run_sync(draft(str, "Go"), None)

@pytest.mark.parametrize("word", ["a/b", "a:b", "A:b", "x" * 300])
def test_word(recording, word):
    assert run(recording, respond(word + os.environ.get("SAYS", ""))).startswith(word)

def test_refusal(recording):
    with pytest.raises(Refused):
        run(recording, Refused(os.environ.get("SAYS", "")))
"""


def run_pytest(folder, *flags, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "agentic", *flags]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True
    ).stdout


def test_each_test_has_its_own_recording_which_only_a_flag_writes(tmp_path):
    (tmp_path / "test_flows.py").write_text(TESTS)
    folder = tmp_path / "recordings" / "test_flows"

    def recorded():
        return "".join(path.read_text() for path in folder.iterdir())

    output = run_pytest(tmp_path, SAYS="first")
    assert "5 failed" in output
    assert "--agentic-record" in output
    assert not folder.exists()

    assert "5 passed" in run_pytest(tmp_path, "--agentic-record", SAYS="first")
    assert len({path.name.lower() for path in folder.iterdir()}) == recorded().count("first") == 5
    assert "5 passed" in run_pytest(tmp_path)

    assert "5 passed" in run_pytest(tmp_path, "--agentic-rerecord", SAYS="second")
    assert (recorded().count("first"), recorded().count("second")) == (0, 5)


def test_the_plugin_does_not_import_the_library_for_tests_that_do_not_use_it(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    assert 'pytest_agentic' in sys.modules and 'agentic' not in sys.modules\n"
    )
    assert "1 passed" in run_pytest(tmp_path)
