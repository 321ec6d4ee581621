"""The pytest plugin of `agentic`: the `recording` fixture, and the flags that record it.

Every pytest run loads this, so it stands outside the library and imports it only on use.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agentic import Store

_STORE = pytest.StashKey["Store"]()
_LONGEST_NAME = 80


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentic")
    for flag, mode, effect in (
        ("--agentic-record", "replay_or_record", "add the model calls that recordings lack"),
        ("--agentic-rerecord", "record", "ask the models anew, and replace the recordings"),
    ):
        group.addoption(flag, action="store_const", const=mode, dest="agentic_mode", help=effect)


@pytest.fixture
def recording(request: pytest.FixtureRequest) -> Iterator[Store]:
    """This test's own `Store`, in `recordings/` beside its file. Without a flag it only replays."""
    from agentic import Store
    from agentic.recording.file import lock_path

    test: pytest.Item = attrgetter("node")(request)  # pytest leaves `node` without a type.
    store = Store(_path_of(test), request.config.getoption("agentic_mode") or "replay")
    store.advice = "To record it, run pytest with --agentic-record."
    test.stash[_STORE] = store
    yield store
    del test.stash[_STORE]
    if store.mode != "replay":
        lock_path(store.path).unlink(missing_ok=True)  # No other process writes this test's file.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    # A test that passes has its new recording, even if it expects its run to fail.
    if call.when == "call" and call.excinfo is None and _STORE in item.stash:
        item.stash[_STORE].commit()


def _path_of(test: pytest.Item) -> Path:
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, test.name])
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:_LONGEST_NAME].rstrip("-.")
    if safe.lower() != name:  # Two names must not meet, even where a file system ignores case.
        safe += f"-{sha256(name.encode()).hexdigest()[:8]}"
    return test.path.parent / "recordings" / test.path.stem / f"{safe}.jsonl"
