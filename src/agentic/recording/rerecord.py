"""What `record` mode does to a file: it keeps the old recording until a new one is whole."""

from collections.abc import Mapping
from typing import TypeAlias

from agentic.contracts import Json
from agentic.recording import lines
from agentic.recording.file import RecordingFile
from agentic.recording.lines import Contents, RecordedCall, Slot
from agentic.runtime.address import Indices

Order: TypeAlias = tuple[int, tuple[int, ...], Indices]
"""A call's run, place in the flow and indices, none of which depends on timing."""


class Rerecording:
    """The runs of one store in `record` mode.

    Answers are appended as they arrive, as spares beside the old ones. The first run to succeed
    drops the old ones. If any run fails, those that no finished run has replaced come back.
    """

    def __init__(self, file: RecordingFile) -> None:
        self._file = file
        self._old = file.read()
        self._old_by_key: dict[str, list[RecordedCall]] = {}
        for call in self._old.calls:
            self._old_by_key.setdefault(call.key, []).append(call)
        self._written: list[tuple[Order, RecordedCall]] = []
        self._definitions: dict[str, Json] = {}
        self._open_runs: dict[int, list[Slot]] = {}
        self._finished: set[Slot] = set()
        self._at_risk: set[str] = set()
        self._replaced = self._restored = self._failed = False

    def write(self, call: RecordedCall, definitions: Mapping[str, Json], order: Order) -> None:
        """Put an answer on disk."""
        spare = bool(self._old.calls) and not self._replaced
        self._file.append([lines.as_spare(call.line) if spare else call.line], definitions)
        self._open_runs.setdefault(call.run, []).append(call.slot)
        if self._old.calls or not self._replaced:  # Otherwise the file is never rewritten.
            self._written.append((order, call))
            self._definitions |= definitions

    def end(self, run: int, *, succeeded: bool) -> None:
        """Note how a run ended."""
        slots = self._open_runs.pop(run, [])
        if succeeded:
            self._finished.update(slots if self._old.calls else ())
            if slots and not self._replaced:
                self._drop_old()
        else:
            self._failed = True
            self._at_risk.update(key for key, *_ in slots)
        if self._replaced and self._failed:
            self._restore()

    def commit(self) -> None:
        """Drop the old recording, however the runs ended."""
        if self._written and (self._restored or not self._replaced):
            self._drop_old()
        self._old, self._old_by_key, self._at_risk = Contents(), {}, set()

    def _drop_old(self) -> None:
        ours = [call for _, call in sorted(self._written, key=lambda entry: entry[0])]

        def change(now: Contents) -> tuple[dict[str, Json], list[bytes]]:
            # What another process has written meanwhile stays, and so does its new recording.
            old = {call.line for call in self._old.calls}
            is_there = self._restored or old <= {call.line for call in now.calls}
            gone = old if is_there else set[bytes]()
            gone |= {line for call in ours for line in (call.line, lines.as_spare(call.line))}
            theirs = [call for call in now.calls if call.line not in gone]
            used = _used(theirs + ours, now.definitions | self._definitions)
            return used, [call.line for call in theirs + ours]

        self._file.replace(change)
        self._replaced = True

    def _restore(self) -> None:
        keys = self._at_risk if self._restored else self._old_by_key
        old = (call for key in keys for call in self._old_by_key.get(key, ()))
        back = [call for call in old if call.slot not in self._finished]
        ended = {run for *_, run in self._finished}  # An old cut-off would stop such a run short.
        if back := [call for call in back if call.model or call.run not in ended]:
            self._file.append([call.line for call in back], _used(back, self._old.definitions))
        self._restored, self._at_risk = True, set()


def _used(calls: list[RecordedCall], definitions: Mapping[str, Json]) -> dict[str, Json]:
    """The definitions that `calls` refer to, in the order in which they do."""
    used: dict[str, Json] = {}
    for line in map(RecordedCall.read, calls):
        glossaries = (part.get("glossary", "") for part in (line, *line.get("results", ())))
        names = (line.get("model", ""), line.get("task", ""), *glossaries)
        used |= {name: definitions[name] for name in names if name in definitions}
    return used
