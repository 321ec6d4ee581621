"""One driver for each run. The system holds the lock, so it ends the moment its process does.

A run's lock is one byte of an empty file, so any number of them take one descriptor. The system
counts such locks by process, and drops them all when it closes any descriptor of the file: hence
one table for the whole process.
"""

import errno
import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from agentic.errors import DurableError


class _LockFile(NamedTuple):
    descriptor: int
    held: set[int]


_files: dict[Path, _LockFile] = {}
_using = Lock()

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

    def _test(descriptor: int) -> None:
        _take(descriptor)
        _release(descriptor)

else:

    def _take(descriptor: int) -> None:
        os.lockf(descriptor, os.F_TLOCK, 1)

    def _release(descriptor: int) -> None:
        os.lockf(descriptor, os.F_ULOCK, 1)

    def _test(descriptor: int) -> None:
        os.lockf(descriptor, os.F_TEST, 1)

    def _reset_after_fork() -> None:
        """A child holds none of its parent's locks."""
        while _files:
            os.close(_files.popitem()[1].descriptor)
        _using.release()

    os.register_at_fork(
        before=_using.acquire,
        after_in_parent=_using.release,
        after_in_child=_reset_after_fork,
    )


def try_lock(path: Path, number: int, *, keep: bool = True) -> bool:
    """Whether the lock is free. If so it is taken, unless we don't `keep` it."""
    with _at_byte(path, number) as file:
        if number in file.held:
            return False
        try:
            (_take if keep else _test)(file.descriptor)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            return False
        if keep:
            file.held.add(number)
        return True


def unlock(path: Path, number: int) -> None:
    """Let go of a lock that `try_lock` took."""
    with _at_byte(path, number) as file:
        if number in file.held:
            file.held.remove(number)
            _release(file.descriptor)


@contextmanager
def _at_byte(path: Path, number: int) -> Generator[_LockFile]:
    with _using:
        try:
            if path not in _files:
                _files[path] = _LockFile(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), set())
            os.lseek(_files[path].descriptor, number, os.SEEK_SET)
            yield _files[path]
        except OSError as error:
            raise DurableError(f"can't lock the run in {path}: {error}") from error
        finally:
            if path in _files and not _files[path].held:
                os.close(_files.pop(path).descriptor)
