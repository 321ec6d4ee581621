"""What is committed before an act starts."""

import json
from typing import NamedTuple

from agentic.durable.journal.rows import History
from agentic.durable.steps import Entry, indices_in
from agentic.runtime.address import Indices


class Intent(NamedTuple):
    """The outcome of an `intent` entry, whose request is the mark of the act's input."""

    key: str
    indices: Indices
    tries: int
    """Counted so that every try writes something, and none starts on a full database."""

    @classmethod
    def of(cls, entry: Entry) -> "Intent":
        """The intent that `entry` holds."""
        key, indices, tries = json.loads(entry.outcome)
        return cls(key, indices_in(indices), tries)

    @property
    def text(self) -> str:
        """As it is stored."""
        return f'["{self.key}",{json.dumps(self.indices) if self.indices else "[]"},{self.tries}]'


def unfinished(history: History, stop: str) -> list[Entry]:
    """The intents of the acts that have no result, and whose `stop` says this (or nothing)."""
    entries = history.entries
    return [
        entry
        for (kind, address), entry in entries.items()
        if kind == "intent" and ("result", address) not in entries
        if getattr(entries.get(("stop", address)), "request", "") == stop
    ]


def stopped(act: Entry, how: str, reason: str = "") -> Entry:
    """The entry that says why the act of another entry has no result."""
    return act._replace(kind="stop", request=how, outcome=json.dumps(reason))
