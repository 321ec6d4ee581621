"""What to call the values of a workflow, whose names in Python no placeholder can learn."""

import re
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from agentic.describe.parts import Part
from agentic.describe.wording import shown
from agentic.flow import nodes
from agentic.flow.scoping import joins_in
from agentic.flow.variables import Variable

_MOST_FOLDED = 16
"""A join of more than this, nested ones counted, keeps its own row, so that views stay linear."""
_AROUND = "each", "loop", "repeat_until", "retry", "timeout"


class Source(NamedTuple):
    """How a line that reads a value spells it."""

    text: str
    size: int = 1


class ValueNames:
    """Gives each value a name that no other in sight has."""

    def __init__(self) -> None:
        self.names: dict[Variable, str] = {}
        self.sources: dict[Variable, Source] = {}
        self._keys: dict[Variable, str] = {}
        self._taken: dict[str, None] = {}
        self._numbers: Counter[str] = Counter()
        self.nesting: int = 0

    @contextmanager
    def inside(self, flow: nodes.Workflow | nodes.Recursive) -> Generator[None]:
        """Name the values of `flow`. Afterwards, their names are free again."""
        if not self.nesting:
            self._keys.clear()
            for line in joins_in(flow):
                for key, variable in zip(line.keys, line.reads, strict=True):
                    self._keys.setdefault(variable, key)
        taken, numbers = len(self._taken), self._numbers
        self._numbers = Counter()
        self.nesting += 1
        yield
        self.nesting -= 1
        self._numbers = numbers
        while len(self._taken) > taken:
            self._taken.popitem()

    def give(self, variable: Variable, wanted: str) -> str:
        """Call `variable` by the name `wanted`, with a number if that is taken."""
        name = wanted
        while name in self._taken:
            self._numbers[wanted] += 1
            name = f"{wanted}_{self._numbers[wanted] + 1}"
        self._taken[name] = None
        self.names[variable], self.sources[variable] = name, Source(name)
        return name

    def of_line(self, line: nodes.Line, steps: Part, *, is_glue: bool) -> tuple[str, str, bool]:
        """The name of the line's result, what the line reads, and whether views leave it out."""
        source = self._source(line)
        if is_glue and source.size <= _MOST_FOLDED:
            name = self.give(line.gives, "glue")
            self.sources[line.gives] = source
            return name, source.text, True
        wanted = self._keys.get(line.gives) or _suggested(shown(steps))
        return self.give(line.gives, wanted), source.text, False

    def _source(self, line: nodes.Line) -> Source:
        read = [self.sources[variable] for variable in line.reads]
        if not line.is_join:
            return read[0]
        size, texts = 1 + sum(source.size for source in read), [source.text for source in read]
        if not line.keys:
            return Source(f"({', '.join(texts)})", size)
        pairs = zip(line.keys, texts, strict=True)
        fields = (key if key == text else f"{key}: {text}" for key, text in pairs)
        return Source(f"{{{', '.join(fields)}}}", size)


def _suggested(steps: Sequence[Part]) -> str:
    """A word for the result of `steps`."""
    if not steps:
        return "joined"
    last = next(
        (step for step in reversed(steps) if step.kind not in ("gate", "branch")), steps[-1]
    )
    if last.kind in _AROUND and not last.name and (inner := shown(last)):
        return _suggested(inner) + ("_list" if last.kind == "each" else "")
    written = last.writes.name if last.writes else ""
    said = last.name or last.function or written
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", said[:40]))
    return "_".join(words).lower() or last.kind
