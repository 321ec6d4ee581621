"""The rule that one step always finishes before another starts."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal

from agentic.describe.text import printable
from agentic.describe.wording import is_glue, line
from agentic.errors import FlowError, RuleBroken

if TYPE_CHECKING:
    from agentic.describe.description import Description


@dataclass(frozen=True, eq=False, repr=False)
class _Way:
    """A way to get here on which the required step has not finished. `None` is no such way."""

    last: str
    before: _Way | None = None
    closed: Literal["item", "right", ""] = ""
    """Where this way can't go next: into an item of this list, or to this Either's right."""

    def path(self) -> list[str]:
        steps: list[str] = []
        way: _Way | None = self
        while way:
            steps.append(printable(way.last))
            way = way.before
        return steps[::-1]


def require(root: Description, step: str, before: str) -> None:
    """Raise `RuleBroken` if any run could start `before` with no `step` finished."""
    known = {name for part in root.walk() for name in (part.name, part.function) if name}
    for name in step, before:
        if name not in known:
            close = "".join(f", or write {other!r}" for other in get_close_matches(name, known, 1))
            raise FlowError(f"the flow has no step {name!r}: name one with `.named(...)`{close}")
    _Search(step, before).after(root, _Way("input"))


@dataclass(frozen=True)
class _Search:
    step: str
    target: str

    def after(self, part: Description, way: _Way | None) -> _Way | None:
        """A way out of `part` on which the step has still not finished."""
        if way is None:
            return None
        if self._is_target(part):
            raise RuleBroken(self.step, self.target, _Way(line(part), way).path())
        onward = self._through(part, way)
        return None if self.step in (part.name, part.function) else onward

    def _through(self, part: Description, way: _Way) -> _Way | None:
        here = _Way(line(part), way)
        match part.kind:
            case "sequence" | "retry" | "timeout":
                said = part.label or (part.name and line(part))
                return self._chain(part, _Way(said, way, way.closed) if said else way)
            case "tool":
                return self._chain(part, here)
            case "draft":
                for tool in part.children:  # The model may call any of them first, or none.
                    self.after(tool, here)
                return here
            case "together" | "split":  # Branches start at once, and all of them finish.
                ends = [self.after(branch, here) for branch in part.children]
                return None if None in ends else here
            case "choose" | "route" | "or_else":
                closed = way.closed if part.kind == "choose" else ""
                taken = [b for b in part.children if not (closed == b.label == "right")]
                ends = [self.after(branch, here) for branch in taken]
                return next((_Way(end.last, end.before) for end in ends if end), None)
            case "each":
                if way.closed != "item" and self._chain(part, here):
                    return here
                return _Way(f"{here.last}, with an empty list", way, "item")
            case "keep":
                return _Way(here.last, way, "item") if way.closed == "item" else here
            case "repeat_until":
                ends_open = self._chain(part, here)
                return here if ends_open else _Way(f"{here.last}, with no rounds", way)
            case "catch":
                if self._chain(part, here):
                    return here
                return _Way(f"{here.last}, with a failure", way, "right")
            case _:
                return _Way(way.last, way.before) if is_glue(part) else here

    def _chain(self, part: Description, way: _Way | None) -> _Way | None:
        for child in part.children:
            way = self.after(child, way)
        return way

    def _is_target(self, part: Description) -> bool:
        if self.target not in (part.name, part.function):
            return False
        # A tool is often named after the step in it that does the work, and that step is meant.
        inside = (inner for child in part.children for inner in child.walk())
        return part.kind != "tool" or not any(self.target in (p.name, p.function) for p in inside)
