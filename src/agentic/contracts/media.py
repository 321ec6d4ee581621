"""Images and documents, which a model reads as native parts of its input."""

import mimetypes
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Self, TypeAlias
from urllib.parse import unquote, urlsplit

from agentic.errors import DecodeError

_MEDIA_TYPE = re.compile(r"[\w.+-]+/([\w.+-]+|\*)", re.ASCII)
_BINARY = re.compile(rb"\A%PDF-|[\x00-\x08\x0e-\x1a]")
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "application/pdf": rb"%PDF-",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class _Attachment:
    media_type: str
    data: bytes | None = None
    url: str | None = None

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if (self.data is None) == (self.url is None):
            raise DecodeError(f"{kind} needs either data or a URL, and not both")
        if self.url is None and not (type(self.data) is bytes and self.data):
            raise DecodeError(f"{kind} needs its data as bytes, and at least one")
        if self.url is not None and not re.match(r"https?://\S", self.url, re.IGNORECASE):
            raise DecodeError(f"{kind} needs an http or https URL; for a file, use `from_file`")
        if not _MEDIA_TYPE.fullmatch(self.media_type):
            raise DecodeError(
                f"{kind} needs a media type such as 'image/png' or 'text/plain', but has "
                f"{self.media_type[:60]!r}: pass `media_type=`"
            )

    def __repr__(self) -> str:
        # A URL's query or user part may hold a credential.
        source = urlsplit(self.url).hostname if self.url else f"{len(self.data or b''):,} bytes"
        return f"<{type(self).__name__} {self.media_type}, {source}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class Image(_Attachment):
    """A picture, anywhere in a step's input or a tool's output."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.media_type.startswith("image/"):
            raise DecodeError(f"{self.media_type} is no type of image: use `Document`")

    @classmethod
    def from_bytes(cls, data: bytes, *, media_type: str | None = None) -> Self:
        """An image in memory. PNG, JPEG, GIF and WebP need no `media_type`."""
        return cls(data=data, media_type=media_type or _guess(data, ""))

    @classmethod
    def from_file(cls, path: str | PathLike[str], *, media_type: str | None = None) -> Self:
        """An image read from a file, now."""
        data = Path(path).read_bytes()
        return cls(data=data, media_type=media_type or _guess(data, Path(path).name))

    @classmethod
    def from_url(cls, url: str, *, media_type: str | None = None) -> Self:
        """An image that the provider fetches."""
        guessed = _guess(b"", _file_name(url))
        guessed = guessed if guessed.startswith("image/") else "image/*"
        return cls(url=url, media_type=media_type or guessed)


@dataclass(frozen=True, kw_only=True, repr=False)
class Document(_Attachment):
    """A PDF or a text file, anywhere in a step's input or a tool's output."""

    name: str = "document"

    @classmethod
    def from_bytes(
        cls, data: bytes, *, media_type: str | None = None, name: str = "document"
    ) -> Self:
        """A document in memory. A PDF, UTF-8 text or a known suffix needs no `media_type`."""
        kind = media_type or _guess(data, name) or ("text/plain" if is_utf8_text(data) else "")
        return cls(data=data, media_type=kind, name=name)

    @classmethod
    def from_file(cls, path: str | PathLike[str], *, media_type: str | None = None) -> Self:
        """A document read from a file, now. The model sees the file's name but not its folder."""
        return cls.from_bytes(Path(path).read_bytes(), media_type=media_type, name=Path(path).name)

    @classmethod
    def from_url(cls, url: str, *, media_type: str | None = None) -> Self:
        """A document that the provider fetches: a PDF, unless its suffix says otherwise."""
        name = _file_name(url) or "document"
        return cls(
            url=url, media_type=media_type or _guess(b"", name) or "application/pdf", name=name
        )


Media: TypeAlias = Image | Document


def is_utf8_text(data: bytes) -> bool:
    """Whether `data` is text, going by its bytes alone."""
    if type(data) is not bytes or _BINARY.search(data):
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _guess(data: bytes, name: str) -> str:
    for media_type, signature in _SIGNATURES.items():
        if type(data) is bytes and re.match(signature, data, re.DOTALL):
            return media_type
    if name.lower().endswith(".md"):  # unknown to `mimetypes` before Python 3.12
        return "text/markdown"
    # The suffix alone, as a name with `:`, `#` or `?` in it would be read as a URL.
    guessed, compression = mimetypes.guess_type(f"file{PurePosixPath(name).suffix}")
    return "" if compression else guessed or ""


def _file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name
