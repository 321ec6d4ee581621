"""The parts of an HTML page that needs no network and runs no script."""

from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from typing import TypeVar
from xml.etree.ElementTree import Element, tostring

from agentic.evals.snapshots import clipped

T = TypeVar("T")

MOST_ROWS, LONGEST_CELL = 200, 600
_MOST_OPEN = 10
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_PLACES = "Where", "First at"


def tag(name: str, /, *content: Element | str, **attributes: object) -> Element:
    """An element. Text only ever enters a page this way, so it is always escaped."""
    names = {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()}
    element = Element(
        name, {k: f"{v:.1f}" if isinstance(v, float) else str(v) for k, v in names.items()}
    )
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def page(title: str, *content: Element) -> str:
    """A whole page, with character references for all that isn't ASCII."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", content="width=device-width, initial-scale=1", name="viewport"),
        tag("title", title),
        tag("style", files("agentic.evals").joinpath("page.css").read_text("utf-8")),
    )
    body = tag("body", tag("main", tag("h1", title), *content))
    html = tostring(tag("html", head, body, lang="en"), "us-ascii", method="html")
    return f"<!doctype html>\n{html.decode()}\n"


def figure(name: str, value: str, detail: str, style: str = "") -> Element:
    """One of the large numbers at the top."""
    return tag("div", tag("dt", name), tag("dd", value, tag("small", detail), class_=style))


def section(title: str, about: str, *content: Element) -> Element:
    """A card with a heading and a line under it."""
    return tag("section", tag("h2", title), tag("p", about), *content)


def table(heads: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> Iterator[Element]:
    """A `folded` table, with its numbers to the right."""
    styles = [
        "number" if not isinstance(value, str) else "place" if head in _PLACES else ""
        for head, value in zip(heads, rows[0], strict=True)
    ]

    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return clipped(value, LONGEST_CELL)
        if isinstance(value, int):
            return f"{value:,}"
        return "" if value is None else f"{value:.2f}"

    def part_of(part: Sequence[Sequence[str | float | None]]) -> Element:
        lines = [tag("tr", *(tag("th", h, class_=s) for h, s in zip(heads, styles, strict=True)))]
        for row in part:
            cells = zip(row, styles, strict=True)
            lines.append(tag("tr", *(tag("td", cell(v), class_=s) for v, s in cells)))
        return tag("div", tag("table", *lines), class_="scroll")

    return folded(rows, part_of, _MOST_OPEN)


def folded(
    items: Sequence[T], show: Callable[[Sequence[T]], Element], most_open: int
) -> Iterator[Element]:
    """The first items, and then the rest folded away."""
    yield show(items[:most_open])
    if rest := items[most_open:MOST_ROWS]:
        yield tag("details", tag("summary", f"The next {len(rest)}"), show(rest))
