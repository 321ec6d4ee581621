"""A file or a pipe as UTF-8 text."""

import re
from collections.abc import Iterable, Iterator
from io import TextIOWrapper
from typing import BinaryIO

from agentic.cli.tables.table import refusal

SAVE_AS_UTF8 = 'save the file as UTF-8 (in Excel, as "CSV UTF-8")'

UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or an archive: save the sheet as CSV UTF-8",
    rb"\x1f\x8b": "compressed: unpack it first",
    rb"PAR1\x15": "a Parquet file: export it as CSV or JSON Lines",
    rb"%PDF-|\x89PNG|\xff\xd8\xff": "a PDF or an image: give its folder as --input",
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|\0?[^\0]\0[^\0]\0": f"in UTF-16 or UTF-32: {SAVE_AS_UTF8}",
}


class TextFile:
    """Text with `\\n` for every kind of line end, and a lone surrogate for each bad byte."""

    def __init__(self, name: str, binary: BinaryIO) -> None:
        self.name: str = name
        self.is_pipe: bool = not binary.seekable()
        # A thread that waits on a buffered pipe holds a lock, which Python needs in order to exit.
        self.binary: BinaryIO = getattr(binary, "raw", binary) if self.is_pipe else binary
        self._start = 0 if self.is_pipe else binary.tell()

    def rewind(self) -> BinaryIO:
        """The bytes, from the start."""
        if not self.is_pipe:
            self.binary.seek(self._start)
        return self.binary

    def pieces(self, size: int = -1) -> Iterator[str]:
        """Each line, or with a `size`, pieces of that many characters."""
        text = TextIOWrapper(self.rewind(), "utf-8-sig", "surrogateescape")
        read = text.readline if size < 0 else text.read
        try:
            piece = read(size)
            self._refuse_other_formats(bytes_of(piece[:8]))
            while piece:
                yield piece
                piece = read(size)
        finally:
            if not text.closed:
                text.detach()  # Or it would close the file.

    def lines(self) -> Iterator[str]:
        """Each line. One that isn't UTF-8 is an error."""
        for number, line in enumerate(self.pieces(), 1):
            if not line.isascii() and UNDECODED.search(line):
                raise refusal(f"{self.name} is not in UTF-8, at line {number}: {SAVE_AS_UTF8}")
            yield line

    def _refuse_other_formats(self, start: bytes) -> None:
        """Name what the file is, if its `start` shows that it is no UTF-8 text."""
        for signature, what in _NOT_TEXT.items():
            if re.match(signature, start):
                raise refusal(f"{self.name} is {what}")


def noting(lines: Iterable[str], read: list[str]) -> Iterator[str]:
    """Each line, added to `read` first, since a CSV reader doesn't give a row's own text."""
    for line in lines:
        read.append(line)
        yield line


def bytes_of(text: str) -> bytes:
    """The bytes that `text` was read from."""
    return text.encode("utf-8", "surrogateescape")
