"""Rules about the source that no linter holds."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import agentic
from agentic.stored.class_names import LIBRARY_NAMES

ROOT = Path(agentic.__file__).parent
SOURCES = {path.relative_to(ROOT): path.read_text("utf-8") for path in ROOT.rglob("*.py")}
CLASSES = Counter(
    node.name
    for text in SOURCES.values()
    for node in ast.parse(text).body
    if isinstance(node, ast.ClassDef)
)


def test_no_two_classes_share_a_name():
    assert [name for name, count in CLASSES.items() if count > 1] == []


def test_pydantics_internals_are_used_in_one_package():
    private = re.compile(r"pydantic(_core)?\._\w|_use_prebuilt|__pydantic_(complete|decorators)__")
    users = {path.parts[0] for path, text in SOURCES.items() if private.search(text)}
    assert users == {"_pydantic"}


@pytest.mark.parametrize("name", LIBRARY_NAMES)
def test_each_stored_name_still_has_its_class(name):
    assert name.partition(":")[2] in CLASSES


def test_a_class_keeps_its_stored_name_when_its_module_moves():
    program = """if True:
        import sys
        from agentic import Limits
        from agentic.stored.class_names import find_class, name_of
        Limits.__module__ = "agentic.elsewhere"
        sys.modules["agentic.elsewhere"] = sys.modules.pop("agentic.runtime.limits")
        print(find_class("agentic.runtime.limits:Limits", object) is Limits, name_of(Limits))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "True agentic.runtime.limits:Limits\n", done.stderr
