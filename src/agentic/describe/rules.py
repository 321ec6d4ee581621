"""The rule that one step always finishes before another starts."""

from __future__ import annotations

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal, assert_never

from agentic._text import printable
from agentic.describe.parts import Part
from agentic.describe.wording import is_glue, line
from agentic.errors import FlowError, RuleBroken


@dataclass(frozen=True, eq=False, repr=False)
class _Path:
    """A path to here on which the required step has not finished. `None` is no such path."""

    last: str
    before: _Path | None = None
    closed: Literal["item", "right", ""] = ""
    """Where this path can't go next: into an item of this list, or to this Either's right."""

    def steps_so_far(self) -> list[str]:
        steps: list[str] = []
        path: _Path | None = self
        while path:
            steps.append(printable(path.last))
            path = path.before
        return steps[::-1]


def require(root: Part, step: str, before: str) -> None:
    """Raise `RuleBroken` if any run could start `before` with no `step` finished."""
    known = {name for part in root.walk() for name in (part.name, part.function) if name}
    for name in step, before:
        if name not in known:
            close = "".join(f", or write {other!r}" for other in get_close_matches(name, known, 1))
            raise FlowError(f"the flow has no step {name!r}: name one with `.named(...)`{close}")
    _Search(step, before).after(root, _Path("input"))


@dataclass(frozen=True)
class _Search:
    step: str
    target: str
    always_finish: set[str] = field(default_factory=set[str])
    """The recursive flows around here that are taken to finish the step in every call."""

    def after(self, part: Part, path: _Path | None) -> _Path | None:
        """A path out of `part` on which the step has still not finished."""
        if path is None:
            return None
        if self._is_target(part):
            raise RuleBroken(self.step, self.target, _Path(line(part), path).steps_so_far())
        onward = self._through(part, path)
        return None if self.step in (part.name, part.function) else onward

    def _through(self, part: Part, path: _Path) -> _Path | None:
        here = _Path(line(part), path)
        match part.kind:
            case "sequence" | "retry" | "timeout":
                said = part.label or (part.name and line(part))
                return self._chain(part, _Path(said, path, path.closed) if said else path)
            case "tool" | "check" | "compact":
                return self._chain(part, here)
            case "draft":
                # The model may call any tool first, or none, but no output skips the check.
                outs = {inner.kind: self.after(inner, here) for inner in part.children}
                return here if outs.get("check", here) else None
            case "together" | "split":  # Branches start at once, and all of them finish.
                ends = [self.after(branch, here) for branch in part.children]
                return None if None in ends else here
            case "choose" | "route" | "or_else":
                closed = path.closed if part.kind == "choose" else ""
                taken = [b for b in part.children if not (closed == b.label == "right")]
                ends = [self.after(branch, here) for branch in taken]
                return next((_Path(end.last, end.before) for end in ends if end), None)
            case "each":
                if path.closed != "item" and self._chain(part, here):
                    return here
                return _Path(f"{here.last}, with an empty list", path, "item")
            case "keep":
                return _Path(here.last, path, "item") if path.closed == "item" else here
            case "repeat_until":
                ends_open = self._chain(part, here)
                return here if ends_open else _Path(f"{here.last}, with no rounds", path)
            case "loop":
                end = self._chain(part, here)
                return _Path(end.last, end.before) if end and end.closed != "right" else None
            case "workflow":
                return self._lines(part, _Path(here.last, path, path.closed))
            case "line":
                return self._chain(part, path)
            case "recursive":
                # By induction: if it finishes the step whenever its calls do, then it always does.
                self.always_finish.add(part.value)
                end = self._chain(part, here)
                self.always_finish.remove(part.value)
                return end and self._chain(part, here)
            case "recurse":  # What it starts has been searched from the first, earlier call.
                return None if part.value in self.always_finish else here
            case "catch":
                if self._chain(part, here):
                    return here
                return _Path(f"{here.last}, with a failure", path, "right")
            case "judge" | "gate" | "act" | "wait_for" | "arr" | "branch" | "wrap":
                return _Path(path.last, path.before) if is_glue(part) else here
            case _:
                assert_never(part.kind)

    def _chain(self, part: Part, path: _Path | None) -> _Path | None:
        for child in part.children:
            path = self.after(child, path)
        return path

    def _lines(self, flow: Part, start: _Path) -> _Path | None:
        """A line comes after those that it reads. A barrier comes after, and before, all others."""
        entered = _Path(start.last, start.before)
        paths: dict[str, _Path | None] = {flow.value: start}
        has_finished = False
        for each in flow.children:
            if has_finished and each.is_barrier:
                return None
            fed = [paths.get(name, entered) for name in (*each.inputs, *each.captures)]
            path = None if None in fed else fed[0]
            if path and (len(each.inputs) > 1 or each.keys):
                path = _Path(path.last, path.before)
            paths[each.value] = path = self.after(each, path)
            if path is None and each.is_barrier:
                return None
            has_finished = has_finished or path is None
        return None if has_finished else paths.get(flow.inputs[0], entered)

    def _is_target(self, part: Part) -> bool:
        if self.target not in (part.name, part.function):
            return False
        # A tool is often named after the step in it that does the work, and that step is meant.
        inside = (inner for child in part.children for inner in child.walk())
        return part.kind not in ("tool", "workflow") or not any(
            self.target in (p.name, p.function) for p in inside
        )
