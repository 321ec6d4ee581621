"""A recording on disk, which several processes may write to at once."""

import os
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from agentic._files import replacing
from agentic.contracts import Json
from agentic.errors import RecordingError
from agentic.recording import lines
from agentic.recording.lines import Contents

if TYPE_CHECKING:
    from filelock import BaseFileLock

if sys.platform != "win32":
    import fcntl

_LOCK_SECONDS = 60
_TAIL = 64
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Stamp(NamedTuple):
    """Tells whether a file has changed."""

    inode: int
    size: int
    modified: int


class _Extent(NamedTuple):
    """The whole lines at the start of a file."""

    size: int = 0
    lines: int = 0
    tail: bytes = b""
    """Their last bytes, which an edit that changes the size would move."""

    def plus(self, data: bytes) -> "_Extent":
        whole = data[: data.rfind(b"\n") + 1]
        tail = (self.tail + whole[-_TAIL:])[-_TAIL:]
        return _Extent(self.size + len(whole), self.lines + whole.count(b"\n"), tail)


class RecordingFile:
    """Reads, appends to and replaces one file. It holds nothing open in between."""

    def __init__(self, path: Path) -> None:
        self.path: Path = path
        self.seen: Stamp | None = None
        """The file as it was last read or written here, or `None` if there was none."""
        self._name, self._lock_path = str(path), str(lock_path(path))
        self._defined: set[str] = set()
        self._ends_cleanly = False
        self._known = _Extent()

    def stamp(self) -> Stamp | None:
        """The file as it is now."""
        try:
            status = os.stat(self._name)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._error("read", error) from error
        return Stamp(status.st_ino, status.st_size, status.st_mtime_ns)

    def is_writable(self) -> bool:
        """Whether the last write here went through, and nothing is known to stop the next."""
        return self._ends_cleanly and os.access(self._name, os.W_OK)

    def read(self) -> Contents:
        """All that the file holds. It takes no lock, so a read-only folder will do."""
        stamp = self.stamp()
        with self._reporting("read"):
            data = self.path.read_bytes() if stamp else b""
        contents = lines.parse(data, self.path)
        self.seen, self._defined, self._ends_cleanly = stamp, set(contents.definitions), False
        self._known = _Extent().plus(data)
        return contents

    def read_more(self) -> list[tuple[int, bytes]] | None:
        """The numbered lines that others have appended, or `None` if more than that has changed."""
        known, stamp = self._known, self.stamp()
        if stamp is None or (self.seen and stamp.inode != self.seen.inode):
            return [] if stamp == self.seen else None
        if stamp == self.seen and stamp.size == known.size:
            return []
        with self._reporting("read"), self.path.open("rb") as file:
            file.seek(known.size - len(known.tail))
            if file.read(len(known.tail)) != known.tail:
                return None
            data = file.read()
        if stamp != self.seen:
            if known.size and not data.strip():  # It was saved with nothing added, so edited.
                return None
            self.seen, self._ends_cleanly = stamp, False
        self._known = known.plus(data)
        added = enumerate(data.removeprefix(BOM_UTF8).split(b"\n")[:-1], known.lines + 1)
        return [(number, text) for number, line in added if (text := line.strip())]

    def append(self, calls: Sequence[bytes], definitions: Mapping[str, Json]) -> None:
        """Add `calls`, after those of their `definitions` that the file may lack."""
        with self._locked():
            if self.stamp() != self.seen:
                self._defined, self._ends_cleanly = set(), False
            new = {name: it for name, it in definitions.items() if name not in self._defined}
            data = _joined(new, calls)
            if not self._ends_cleanly:
                with self.path.open("a+b") as repaired:
                    data = _repair_end(repaired) + data
            self._ends_cleanly = False  # Until the whole write is known to have gone through.
            file, written = os.open(self._name, _APPENDING, 0o666), 0
            try:
                while written < len(data):
                    written += os.write(file, data[written:])
            finally:
                os.close(file)
            stamp = self.stamp()
            if stamp and stamp.size - len(data) == self._known.size:
                self._known = self._known.plus(data)
            self._defined.update(new)
            self.seen, self._ends_cleanly = stamp, True

    def replace(self, change: Callable[[Contents], tuple[Mapping[str, Json], list[bytes]]]) -> None:
        """Swap the file, in one step, for the definitions and calls that `change` makes of it."""
        with self._locked():
            definitions, calls = change(self.read())
            with replacing(self.path, locked=True) as file:
                file.write(lines.HEADER + b"\n" + _joined(definitions, calls))
            self.seen, self._defined, self._ends_cleanly = self.stamp(), set(definitions), True

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock  # Only recording pays for the import.

        return FileLock(self._lock_path, timeout=_LOCK_SECONDS)

    @contextmanager
    def _locked(self) -> Generator[None]:
        try:
            if (held := _lock_if_free(self._lock_path)) is not None:
                try:
                    yield
                finally:
                    _unlock(held)
            else:
                with self._lock.acquire(poll_interval=0.002):  # It makes the folder, too.
                    yield
        except OSError as error:
            raise self._error("written", error) from error

    @contextmanager
    def _reporting(self, action: str) -> Generator[None]:
        try:
            yield
        except OSError as error:
            raise self._error(action, error) from error

    def _error(self, action: str, cause: OSError) -> RecordingError:
        return RecordingError(f"the recording {self.path} can't be {action}: {cause}")


def lock_path(path: Path) -> Path:
    """The empty, hidden file on which the writers of `path` take turns."""
    return path.with_name(f".{path.name}.lock")


def _lock_if_free(path: str) -> int | None:
    """Take the lock that `filelock` would, if that is simple: its way costs 0.3 ms a line."""
    if sys.platform != "win32":
        descriptor = None
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink:  # Or its last holder has deleted it.
                return descriptor
        if descriptor is not None:
            os.close(descriptor)
    return None


def _unlock(descriptor: int) -> None:
    if sys.platform != "win32":
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A child that was forked meanwhile has it open too.
    os.close(descriptor)


def _joined(definitions: Mapping[str, Json], calls: Iterable[bytes]) -> bytes:
    return b"\n".join([*starmap(lines.definition, definitions.items()), *calls, b""])


def _repair_end(file: BinaryIO) -> bytes:
    """Cut off a torn last line, and return what has to come before a new one."""
    size, span = file.seek(0, os.SEEK_END), 4096
    while True:
        start = file.seek(max(0, size - span))
        tail = file.read()
        text = tail.rstrip()
        begins = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if begins or not start:
            break
        span *= 8
    last = text[begins:].removeprefix(BOM_UTF8).strip()
    torn = lines.is_torn(last)
    if not last or (torn and lines.HEADER.startswith(last) and start + begins < len(lines.HEADER)):
        file.truncate(0)
        return lines.HEADER + b"\n"
    if torn:
        file.truncate(start + begins)
    return b"" if torn or tail.endswith(b"\n") else b"\n"
