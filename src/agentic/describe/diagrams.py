"""A graph in Mermaid's language and in Graphviz's, with all text kept as text."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from agentic._text import printable
from agentic.describe.graph import Box, Graph, Node, Shape

# Mermaid's default `maxEdges` and `maxTextSize`, which a diagram can't raise for itself.
MERMAID_EDGES = 500
MERMAID_CHARACTERS = 50_000

_MERMAID_SHAPES: dict[Shape, str] = {
    "end": "([%s])",
    "step": "[%s]",
    "decision": "{{%s}}",
    "tool": "[[%s]]",
    "junction": "((%s))",
}
_DOT_SHAPES: dict[Shape, str] = {
    "end": ", shape=oval",
    "step": "",
    "decision": ', style="diagonals,filled"',
    "tool": ", shape=component",
    "junction": ", shape=point",
}

# A label passes through Mermaid's preprocessor, its lexer, Markdown, KaTeX and HTML in turn.
_MERMAID_SYNTAX = re.compile(
    r"""
    ["\#$%&*:;<>@\\`{|}~]
    | (?<![^\W_])_ | _(?![^\W_])    # emphasis
    | (?<=\])[(\[] | (?<=www)\.     # a link
    | ^[-+=\[\d]                    # a list or a rule
    | (?<=direction)\s              # a statement, even inside quotes
    """,
    re.VERBOSE,
)
# Mermaid 11 acts on `\n`, `$$`, `fa:fa-` and its own placeholders even when they are escaped,
# unless a word joiner parts them.
_READ_AFTER_DECODING = re.compile(r"(?<=#92;)(?=n)|(?<=#36;)(?=#36;)|(?<=#58;)(?=fa-)|(?<=[ﬂ¶])")
_COLLAPSED_SPACE = re.compile(r"^ |(?<= ) ")

_DOT_WIDTH = 48
_DOT_STRING = 1000
"""Graphviz refuses a quoted string of over 16,384 bytes, so long ones are joined with `+`."""


def mermaid(graph: Graph) -> str:
    """`graph` as a Mermaid flowchart."""
    lines = ["flowchart TD", *_mermaid_items(graph.items, "  ")]
    for edge in graph.edges:
        wire = edge.wire
        label = wire.label and f"|{_mermaid_text([wire.label])}|"
        lines.append(f"  {wire.source} {'-.->' if wire.dashed else '-->'}{label} {edge.target}")
    return "\n".join(lines)


def dot(graph: Graph) -> str:
    """`graph` in the DOT language."""
    lines = [
        "digraph flow {",
        '  graph [fontname="Helvetica", style=rounded, color=gray60, labeljust=l, nodesep=0.5];',
        '  node [fontname="Helvetica", shape=box, style=filled, fillcolor=gray96, margin=0.15];',
        '  edge [fontname="Helvetica", fontsize=11];',
        *_dot_items(graph.items, "  "),
    ]
    for edge in graph.edges:
        wire = edge.wire
        looks = [f"label={_dot_text([wire.label])}"] if wire.label else []
        looks += [] if edge.ranks else ["constraint=false"]
        said = ", ".join([*looks, "style=dashed"] if wire.dashed else looks)
        lines.append(f"  {wire.source} -> {edge.target}{said and f' [{said}]'};")
    return "\n".join([*lines, "}"])


def _mermaid_items(items: Iterable[Node | Box], margin: str) -> Iterator[str]:
    for item in items:
        if isinstance(item, Node):
            yield margin + item.id + _MERMAID_SHAPES[item.shape] % _mermaid_text(item.lines)
        else:
            yield f"{margin}subgraph {item.id}[{_mermaid_text([item.title])}]"
            yield from _mermaid_items(item.inside, margin + "  ")
            yield f"{margin}end"


def _dot_items(items: Iterable[Node | Box], margin: str) -> Iterator[str]:
    for item in items:
        if isinstance(item, Node):
            yield f"{margin}{item.id} [label={_dot_text(item.lines)}{_DOT_SHAPES[item.shape]}];"
        else:
            yield f"{margin}subgraph cluster_{item.id} {{"
            yield f"{margin}  label={_dot_text([item.title])};"
            yield from _dot_items(item.inside, margin + "  ")
            yield f"{margin}}}"


def _mermaid_text(phrases: Sequence[str]) -> str:
    def entity(found: re.Match[str]) -> str:
        return "#quot;" if found[0] == '"' else f"#{ord(found[0])};"

    escaped = (_MERMAID_SYNTAX.sub(entity, line) for line in _lines(phrases))
    text = "<br/>".join(_COLLAPSED_SPACE.sub("#160;", line) for line in escaped)
    return f'"{_READ_AFTER_DECODING.sub("#8288;", text) or " "}"'


def _dot_text(phrases: Sequence[str]) -> str:
    text = "\n".join(
        textwrap.fill(line[start : start + _DOT_STRING], _DOT_WIDTH, break_on_hyphens=False)
        for line in _lines(phrases)
        for start in range(0, len(line) or 1, _DOT_STRING)  # `fill` is quadratic in a long word.
    )
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "&": "&amp;", "\n": r"\n"})
    pieces = (text[start : start + _DOT_STRING] for start in range(0, len(text) or 1, _DOT_STRING))
    return " + ".join(f'"{piece.translate(escapes)}"' for piece in pieces)


def _lines(phrases: Sequence[str]) -> list[str]:
    return [printable(line) for phrase in phrases for line in re.split(r"\r?\n", phrase)]
