"""The fewest and the most model calls that a flow makes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import assert_never

from agentic._text import printable
from agentic.describe import formula
from agentic.describe.formula import ONE, ZERO, Formula
from agentic.describe.parts import Part
from agentic.describe.wording import line
from agentic.questions.question import JUDGE_ATTEMPTS

_SHARED = {
    "tries": "requests of a draft with no tools: 1, and 1 more for each rejected or paused reply",
    "turns": "requests of a draft with tools: 1 a turn, and more if it pauses or is asked again",
    "tool_calls": "tool calls of one draft over all its turns; Limits.tool_calls_per_turn in each",
    "summaries": "summaries of one compacted draft: about 1 each time that it outgrows its size",
}

_COUNTED = {
    "each": ("n", "items"),
    "keep": ("n", "items"),
    "repeat_until": ("r", "rounds"),
    "loop": ("r", "rounds"),
    "recursive": ("c", "runs, the first and every recursive call,"),
}


@dataclass(frozen=True, repr=False)
class Calls:
    """Bounds on a run's model calls, of which each request but a retry is one.

    Give `fewest.at` the least that each variable can be, and `most.at` the greatest.
    """

    fewest: Formula
    """For a run that succeeds."""
    most: Formula
    """For any run in which each judgement goes to one judge. A `Cascade` may ask two."""
    variables: Mapping[str, str]
    """What each variable counts."""

    def __repr__(self) -> str:
        rows = {"fewest": str(self.fewest), "most": str(self.most), **self.variables}
        width = max(map(len, rows))
        return "\n".join(f"{name:{width}}  {printable(text)}" for name, text in rows.items())


def count(root: Part) -> Calls:
    """The bounds for `root`."""
    counter = _Counter()
    fewest, most = counter.bounds(root)
    shared = {name: meaning for name, meaning in _SHARED.items() if name in counter.shared}
    return Calls(fewest, most, counter.places | shared)


class _Counter:
    def __init__(self) -> None:
        self.places: dict[str, str] = {}
        self.shared: set[str] = set()
        self._used: Counter[str] = Counter()

    def bounds(self, part: Part) -> tuple[Formula, Formula]:
        caller = next((p for p in part.walk() if p.questions or p.kind == "draft"), None)
        if caller is None:
            return ZERO, ZERO
        times = self._variable(part, caller)
        inner = list(map(self.bounds, part.children))
        lows, highs = [low for low, _ in inner], [high for _, high in inner]
        fewest, most = formula.total(lows), formula.total(highs)
        match part.kind:
            case "judge" | "gate":
                return ONE, formula.scaled(JUDGE_ATTEMPTS, ONE)
            case "keep":
                items = formula.variable(times)
                return items, formula.scaled(JUDGE_ATTEMPTS, items)
            case "draft":
                return self._draft(part, inner)
            case "each" | "repeat_until" | "loop" | "recursive":
                return formula.repeated(times, fewest), formula.repeated(times, most)
            case "choose" | "route":
                return formula.extreme("min", lows), formula.extreme("max", highs)
            case "or_else":
                return formula.extreme("min", lows), most
            case "catch":
                return ZERO, most  # The body may fail before its first call.
            case "retry":
                return fewest, formula.scaled(part.attempts or 1, most)
            case "sequence" | "tool" | "timeout" | "together" | "split" | "workflow" | "line":
                return fewest, most
            case "check" | "compact":
                return fewest, most
            case "act" | "wait_for" | "arr" | "branch" | "wrap":
                return ZERO, ZERO
            case "recurse":  # The flow that it calls counts all of its own runs.
                return ZERO, ZERO
            case _:
                assert_never(part.kind)

    def _draft(self, part: Part, inner: list[tuple[Formula, Formula]]) -> tuple[Formula, Formula]:
        bodies = list(zip(part.children, inner, strict=True))
        tools = [high for body, (_, high) in bodies if body.kind == "tool"]
        turns = "turns" if tools else "tries"
        repeats = [("tool_calls", formula.extreme("max", tools or [ZERO]))]
        repeats += [
            (turns if body.kind == "check" else "summaries", high)
            for body, (_, high) in bodies
            if body.kind != "tool"
        ]
        self.shared |= {turns, *(times for times, most in repeats if most.terms)}
        fewest = [ONE, *(low for body, (low, _) in bodies if body.kind == "check")]
        most = [formula.variable(turns), *starmap(formula.repeated, repeats)]
        return formula.total(fewest), formula.total(most)

    def _variable(self, part: Part, caller: Part) -> str:
        if part.kind not in _COUNTED:
            return ""
        letter, unit = _COUNTED[part.kind]
        self._used[letter] += 1
        name = f"{letter}{self._used[letter]}"
        place = part.name or line(part)
        if not part.name and part is not caller:
            place += f" → {caller.name or line(caller)}"
        self.places[name] = f"{unit} of {place}"
        return name
