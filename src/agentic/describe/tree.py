"""A description as a text tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from agentic._text import printable
from agentic.describe.parts import Part
from agentic.describe.wording import asking, line, only_glue, shown

_KEEPING = "  (keeping its input)"
_ASKING = "draft", "judge", "keep", "gate", "wait_for"


@dataclass(frozen=True)
class _Row:
    text: str
    below: Sequence[_Row] = ()


def render(root: Part) -> str:
    """The tree. The steps of the outermost chain stand at the margin."""
    is_chain = root.kind == "sequence" and not (root.name or root.note or root.label)
    lines: list[str] = []
    for row in _steps(root) if is_chain else [_row(root)]:
        _write(row, "", "", lines)
    return "\n".join(lines)


def _write(row: _Row, lead: str, margin: str, lines: list[str]) -> None:
    lines.append(lead + printable(row.text))
    for position, below in enumerate(row.below, 1):
        fork, bar = ("└─ ", "   ") if position == len(row.below) else ("├─ ", "│  ")
        _write(below, margin + fork, margin + bar, lines)


def _steps(part: Part) -> list[_Row]:
    return list(map(_row, shown(part))) or [_Row("pass")]


def _row(part: Part) -> _Row:
    match part.kind:
        case "sequence":
            row = _sequence(part)
            return _Row(f"{part.label} → {row.text}", row.below) if part.label else row
        case "together":
            return _together(part)
        case "judge" if len(part.questions) > 1:
            heading = f"{line(replace(part, questions=()))}  {len(part.questions)} questions"
            return _Row(heading, [_Row(asking(question)) for question in part.questions])
        case "tool" | "each" | "repeat_until" | "catch" | "retry" | "timeout":
            return _Row(line(part), _steps(part))
        case "loop" | "recursive" | "check" | "compact":
            return _Row(line(part), _steps(part))
        case "workflow":
            return _Row(line(part), [*map(_row, shown(part)), _Row(f"return {part.source}")])
        case "line":
            if not (steps := shown(part)):
                return _Row(line(part))
            if len(steps) == 1 and steps[0].name == part.value and steps[0].kind in _ASKING:
                steps = [replace(steps[0], name="")]  # The row has just said it.
            row = _sequence(Part("sequence", children=tuple(steps)))
            return _Row(f"{line(part)} → {row.text}", row.below)
        case "split" | "choose" | "route" | "or_else" | "draft":
            return _Row(line(part), list(map(_row, part.children)))
        case "judge" | "keep" | "gate" | "act" | "wait_for" | "arr" | "branch" | "wrap" | "recurse":
            return _Row(line(part))
        case _:
            assert_never(part.kind)


def _together(part: Part) -> _Row:
    working = [branch for branch in part.children if branch.children]
    if len(working) in (0, len(part.children)):
        return _Row(line(part), list(map(_row, part.children)))
    if len(working) > 1:
        return _Row(line(part) + _KEEPING, list(map(_row, working)))
    row = _sequence(replace(working[0], name=part.name, note=part.note))
    if row.text.endswith(_KEEPING):
        return _Row("together" + _KEEPING, [row])
    return _Row(row.text + _KEEPING, row.below)


def _sequence(part: Part) -> _Row:
    steps = shown(part)
    if not (part.name or part.note):
        rows = list(map(_row, steps)) or [_Row("pass")]
        return rows[0] if len(rows) == 1 else _Row(line(part), rows)
    if steps and only_glue(part):
        return _Row(line(replace(part, kind="arr")))
    if len(steps) == 1 and not (steps[0].name or steps[0].note):
        return _row(replace(steps[0], name=part.name, note=part.note))
    return _Row(line(part), _steps(part))
