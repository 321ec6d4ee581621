"""Images and documents on their way into a request."""

from base64 import b64encode
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from agentic._text import printable
from agentic.contracts import Document, Image, Json, Media, Shown
from agentic.contracts.media import is_utf8_text
from agentic.errors import BadRequest
from agentic.providers.http.wire import Wire, encode, record

IMAGES_AND_PDF = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_ALIASES = {"image/jpg": "image/jpeg", "application/x-pdf": "application/pdf"}


def parts(
    prompt: str,
    media: Sequence[Media],
    text_type: str,
    part: Callable[[Media], Wire],
    takes: Collection[str] = IMAGES_AND_PDF,
) -> list[Wire]:
    """Each attachment under the number that `prompt` knows it by, and then `prompt`.

    `part` gets only text and the media types in `takes`, where `text/*` stands for text by URL.
    Any other is a `BadRequest`.
    """
    content: list[Wire] = []
    for number, medium in enumerate(media, 1):
        label = {"type": text_type, "text": f"Attachment {number}:"}
        content += label, part(_taken(medium, takes))
    return [*content, {"type": text_type, "text": prompt}] if prompt.strip() else content


def _taken(medium: Media, takes: Collection[str]) -> Media:
    """`medium` in the form in which the provider takes it."""
    kind = medium.media_type.lower()
    kind = _ALIASES.get(kind, kind)
    if kind in takes or (medium.url and (kind == "image/*" or _text_by_url(kind, takes))):
        if kind.startswith("image/"):
            return Image(media_type=kind, data=medium.data, url=medium.url)
        return replace(medium, media_type=kind)
    if text_of(medium) is not None:
        return Document(media_type="text/plain", data=medium.data)
    remedy = (
        "pass its bytes if it is text, or its real `media_type`" if medium.url else "convert it"
    )
    raise BadRequest(f"the provider can't read {medium!r}: {remedy}. Text, PDF, PNG and JPEG work")


def _text_by_url(kind: str, takes: Collection[str]) -> bool:
    return "text/*" in takes and _is_text_type(kind) and not kind.startswith("image/")


def _is_text_type(kind: str) -> bool:
    return kind.startswith("text/") or kind.endswith(("json", "xml", "yaml"))


def encoded(medium: Media) -> str:
    """Its bytes in base 64."""
    return b64encode(medium.data or b"").decode()


def link(medium: Media) -> str:
    """Its address, or its bytes as a data URL."""
    return medium.url or f"data:{medium.media_type};base64,{encoded(medium)}"


def file_name(document: Document) -> str:
    """Its name, with the suffix by which OpenAI knows a PDF."""
    bare = document.media_type == "application/pdf" and not document.name.lower().endswith(".pdf")
    return f"{document.name}.pdf" if bare else document.name


def text_of(medium: Media) -> str | None:
    """The content of an attachment that is text, by its type or else by its bytes."""
    kind = medium.media_type.lower()
    if medium.data is None or kind in IMAGES_AND_PDF:
        return None
    if not _is_text_type(kind):
        # Scripts, TOML, SQL and mail have types that don't say so.
        is_text = kind.startswith(("application/", "message/")) and is_utf8_text(medium.data)
        return medium.data.decode("utf-8-sig") if is_text else None
    try:
        return medium.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRequest(f"{medium!r} is not UTF-8 text: save it as that") from None


def quoted_text(medium: Media) -> str | None:
    """A text document as one line of JSON, for an API that would run it into the prompt."""
    content = text_of(medium)
    return None if content is None else quoted(content)


def quoted(text: str) -> str:
    """`text` as one line of JSON, which nothing in it can end."""
    return printable(encode(text).decode())


def renamed(shown: Shown, name: Callable[[Media], Json]) -> Json:
    """The data of `shown`, with each attachment's number replaced by its `name`."""

    def walk(data: Json) -> Json:
        match data:
            case {"type": "Image" | "Document", "attachment": int(number)} if (
                0 < number <= len(shown.media)
            ):
                return {**record(data), "attachment": name(shown.media[number - 1])}
            case dict():
                return {key: walk(value) for key, value in data.items()}
            case list():
                return [walk(item) for item in data]
            case _:
                return data

    return walk(shown.data) if shown.media else shown.data
