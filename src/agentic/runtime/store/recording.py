"""A recording that is open, shared by every run of one store, on any thread."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from agentic.contracts import Json
from agentic.errors import DecodeError, ReplayMiss
from agentic.runtime.messages import Conversation, Judgement
from agentic.runtime.serial import Reply
from agentic.runtime.store import entries, lines
from agentic.runtime.store.entries import Asked
from agentic.runtime.store.file import RecordingFile
from agentic.runtime.store.index import Index
from agentic.runtime.store.lines import Call, Contents
from agentic.runtime.store.requests import Named
from agentic.runtime.store.takes import Take

Mode: TypeAlias = Literal["record", "replay", "replay_or_record"]


class Recording:
    """Reads the file when it is made, and from then on keeps it and its index in step."""

    def __init__(self, path: Path, mode: Mode, advice: str) -> None:
        self.mode: Mode = mode
        self._advice = advice
        self._file = RecordingFile(path)
        self._take = Take(self._file) if mode == "record" else None
        self._index = Index(Contents() if self._take else self._file.read())
        self._lock = threading.Lock()

    @property
    def contents(self) -> Contents:
        """The calls that can be replayed."""
        return self._index.contents

    def is_stale(self) -> bool:
        """Whether the file has been deleted, replaced or edited since it was read."""
        with self._lock:
            seen, now = self._file.seen, self._file.stamp()
        if self.mode == "replay_or_record" and seen and now and now.inode == seen.inode:
            # Rereading whenever another process appends would take quadratic time.
            return now != seen and now.size <= seen.size
        return self.mode != "record" and now != seen

    def at(self, asked: Asked) -> Sequence[Call]:
        """The answers to this request that were given in this place, the fittest first."""
        with self._lock:
            return self._index.equals(*asked.identity).at(asked.place, asked.run)

    def equals(self, asked: Asked) -> Sequence[Call]:
        """The answers to this request, wherever they were given."""
        with self._lock:
            return self._index.equals(*asked.identity).in_order

    def last_model(self, key: str, role: str | None) -> Named:
        """Who stands in for a provider that the runtime lacks. The name is empty if nobody."""
        with self._lock:
            name = self._index.last_model(key, role)
        return Named(name, self.contents.definitions.get(name))

    def reply(self, call: Call, message: Conversation | Judgement) -> Reply | float:
        """What `call` holds: a reply, or the seconds of the timeout that cut it off."""
        try:
            return entries.to_reply(call, self.contents.definitions[call.model], message)
        except DecodeError as error:
            raise lines.damaged(self._file.path, call.number, str(error)) from None

    def miss(self, reason: str) -> ReplayMiss:
        """The error for a request with no answer."""
        path = self._file.path
        if self._file.seen is None:
            return ReplayMiss(f"there is no recording at {path}. {self._advice}")
        return ReplayMiss(f"{path} has no answer to this request. {reason}\n{self._advice}")

    def prepare(self) -> None:
        """Find out that the file can't be written before an answer is paid for."""
        with self._lock:
            self._file.append((), {})

    def write(self, asked: Asked, reply: Mapping[str, Json]) -> Call:
        """Put an answer on disk, and offer it to later runs."""
        call, definitions = entries.to_call(asked, reply), asked.definitions
        with self._lock:
            if self._take:
                order = asked.run, asked.at.site.place, asked.at.indices
                self._take.write(call, definitions, order)
            else:
                self._file.append([call.line], definitions)
                self.contents.definitions |= definitions
                self._index.add(call)
        return call

    def end(self, run: int, *, succeeded: bool) -> None:
        """Note how a run ended."""
        if self._take:
            with self._lock:
                self._take.end(run, succeeded=succeeded)

    def commit(self) -> None:
        """In `record` mode, drop the old recording however the runs ended."""
        if self._take:
            with self._lock:
                self._take.commit()
