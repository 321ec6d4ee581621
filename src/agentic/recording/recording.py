"""A recording that is open, shared by every run of one store, on any thread."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from agentic.contracts import Json
from agentic.errors import DecodeError, RecordingError, ReplayMiss
from agentic.recording import edits, entries, lines
from agentic.recording.file import RecordingFile
from agentic.recording.index import Index
from agentic.recording.lines import Contents, RecordedCall
from agentic.recording.requests import SharedValue
from agentic.recording.rerecord import Order, Rerecording
from agentic.runtime.messages import Conversation, Judgement, Turn
from agentic.stored.replies import Reply

Mode: TypeAlias = Literal["record", "replay", "replay_or_record"]


class Recording:
    """Reads the file when it is made, and from then on keeps it and its index in step."""

    def __init__(self, path: Path, mode: Mode, advice: str) -> None:
        self.mode: Mode = mode
        self._advice = advice
        self._file = RecordingFile(path)
        self._rerecording = Rerecording(self._file) if mode == "record" else None
        self._index = Index(Contents() if self._rerecording else self._file.read())
        self._lock = threading.Lock()
        self._is_stale = False
        self._written: set[bytes] = set()

    @property
    def contents(self) -> Contents:
        """The calls that can be replayed."""
        return self._index.contents

    @property
    def has_cut_offs(self) -> bool:
        """Whether any branch is recorded as cut off."""
        return self._index.has_cut_offs

    @property
    def notes_cut_offs(self) -> bool:
        """Whether a call that was cut off would be recorded as such."""
        return self._index.notes_cut_offs

    def is_stale(self) -> bool:
        """Whether the file has been deleted, replaced or edited since it was read."""
        if self.mode == "replay_or_record":
            # Rereading whenever another process appends would take quadratic time.
            self.catch_up()
            return self._is_stale
        with self._lock:
            return self.mode == "replay" and self._file.stamp() != self._file.seen

    def catch_up(self) -> bool:
        """Take in what other stores have appended, and say whether there was anything."""
        with self._lock:
            added = None if self._is_stale else self._file.read_more()
            self._is_stale = added is None
            if not added:
                return False
            more = Contents(definitions=self.contents.definitions)
            try:
                lines.read_lines(added, self._file.path, more)
            except RecordingError:  # The next run reads the whole file, and reports any damage.
                self._is_stale = True
                return False
            for call in more.calls:
                if call.line not in self._written:
                    self._index.add(call)
            self._written.clear()
            return True

    def at(self, identity: tuple[str, str], place: str, run: int) -> Sequence[RecordedCall]:
        """The answers to a request that were given in this place, the fittest first."""
        with self._lock:
            return self._index.equals(*identity).at(place, run)

    def equals(self, identity: tuple[str, str]) -> Sequence[RecordedCall]:
        """The answers to a request, wherever they were given."""
        with self._lock:
            return self._index.equals(*identity).in_order

    def last_model(self, key: str, role: str | None) -> SharedValue:
        """Who stands in for a provider that the runtime lacks. The name is empty if nobody."""
        with self._lock:
            name = self._index.last_model(key, role)
        return SharedValue(name, self.contents.definitions.get(name))

    def reply(self, call: RecordedCall, message: Conversation | Judgement) -> Reply | float:
        """What `call` holds: a reply, or the seconds of the timeout that cut it off."""
        try:
            return entries.to_reply(call, self.contents.definitions[call.model], message)
        except DecodeError as error:
            raise self.damaged(call, str(error)) from None

    def damaged(self, call: RecordedCall, problem: str) -> RecordingError:
        """The error for a call that can't be used."""
        return lines.damaged(self._file.path, call.number, problem)

    def shows_rejection_of(self, call: RecordedCall, turn: Turn) -> bool:
        """Whether a later line proves that `turn`, as `call` has it now, was answered."""
        with self._lock:
            later = self._index.after.get(call.key, ())
        return any(edits.follows(line.read(), turn) for line in later)

    def miss(self, reason: str) -> ReplayMiss:
        """The error for a request with no answer."""
        path = self._file.path
        if self._file.seen is None:
            return ReplayMiss(f"there is no recording at {path}. {self._advice}")
        return ReplayMiss(f"{path} has no answer to this request. {reason}\n{self._advice}")

    def prepare(self) -> None:
        """Find out that the file can't be written before an answer is paid for."""
        with self._lock:
            if not self._file.is_writable():
                self._file.append((), {})

    def write(self, call: RecordedCall, definitions: Mapping[str, Json], order: Order) -> None:
        """Put a line on disk, and offer it to later runs."""
        with self._lock:
            if self._rerecording:
                self._rerecording.write(call, definitions, order)
            else:
                self._file.append([call.line], definitions)
                self._written.add(call.line)
                self.contents.definitions |= definitions
                self._index.add(call)

    def end(self, run: int, *, succeeded: bool) -> None:
        """Note how a run ended."""
        if self._rerecording:
            with self._lock:
                self._rerecording.end(run, succeeded=succeeded)

    def commit(self) -> None:
        """In `record` mode, drop the old recording however the runs ended."""
        if self._rerecording:
            with self._lock:
                self._rerecording.commit()
