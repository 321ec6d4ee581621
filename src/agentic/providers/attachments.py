"""Images and documents on their way into a request."""

from base64 import b64encode
from collections.abc import Callable, Sequence

from agentic._text import printable
from agentic.contracts import Document, Json, Media, Shown
from agentic.errors import BadRequest
from agentic.providers.http.wire import Wire, encode, record


def parts(
    prompt: str, media: Sequence[Media], text_type: str, part: Callable[[Media], Wire]
) -> list[Wire]:
    """Each attachment under the number that `prompt` knows it by, and then `prompt`."""
    content: list[Wire] = []
    for number, medium in enumerate(media, 1):
        content += {"type": text_type, "text": f"Attachment {number}:"}, part(medium)
    return [*content, {"type": text_type, "text": prompt}]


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
    """The content of a document that is text."""
    kind = medium.media_type
    if medium.data is None or not (
        kind.startswith("text/") or kind.endswith(("json", "xml", "yaml"))
    ):
        return None
    try:
        return medium.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRequest(f"{medium!r} is not UTF-8 text: save it as that") from None


def quoted_text(medium: Media) -> str | None:
    """A text document as one line of JSON, for an API that would run it into the prompt."""
    content = text_of(medium)
    return None if content is None else printable(encode(content).decode())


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
