"""Writing a file so that no crash leaves a part of it."""

import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, *, locked: bool = False) -> Generator[BinaryIO]:
    """A new file that takes the place and the permissions of `path`, if the block succeeds.

    If the caller has `locked` the path, the temporary name is fixed, so crashes leave at most one.
    """
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    temporary = path.with_name(f".{path.name}.new" if locked else f".{os.urandom(8).hex()}.tmp")
    try:
        temporary.unlink(missing_ok=True)  # What a crash left may be read-only.
        with temporary.open("xb") as file:
            with suppress(FileNotFoundError):
                temporary.chmod(path.stat().st_mode & 0o7777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()
