"""Which step of a changed flow is which step of the flow that wrote a journal.

By name, then by unchanged identity, then by position where that is no guess. A guard follows the
steps inside it. A step that is left over matters only to a run that has got to it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from agentic.durable.journal.outline import OutlineStep, drafts_around

_Rule: TypeAlias = Literal["one each", "as many", "from the first"]
"""How many old and new steps may share a trait for them to be paired, in order."""


class _Candidate(NamedTuple):
    """A step that has no match yet, among those that have. Each number is an index in `old`."""

    step: OutlineStep
    gap: tuple[int, int]
    """Its nearest matched effects on either side, or -1."""
    holds: tuple[int, ...]
    """The matched effects inside a guard."""

    def named(self, name: str) -> Hashable:
        # Stored odds mean nothing for other options.
        return (name, self.step.kind == "judge" and self.step.type) if self.step.name else None


_Trait: TypeAlias = Callable[[_Candidate], Hashable]


class _Version:
    def __init__(self, steps: Sequence[OutlineStep]) -> None:
        self.steps = steps
        self.pairs: dict[int, int] = {}
        """For each matched step, its index in the old version."""
        self._drafts = drafts_around(steps)

    def groups(self, trait: _Trait, *, guards: bool) -> dict[Hashable, list[int]]:
        """The unmatched effects, or else guards, by their kind and `trait`."""
        order = range(len(self.steps))
        previous, following = self._neighbours(order), self._neighbours(order[::-1])
        found: defaultdict[Hashable, list[int]] = defaultdict(list)
        for index, step in enumerate(self.steps):
            if index not in self.pairs and guards != bool(step.identity):
                inside = range(index + 1, index + 1 + step.size) if guards else ()
                held = (self.pairs[i] for i in inside if i in self.pairs and self.steps[i].identity)
                gap = previous[index], following[index]
                if (shared := trait(_Candidate(step, gap, tuple(sorted(held))))) is not None:
                    found[step.kind, shared].append(index)
        return found

    def _neighbours(self, order: range) -> dict[int, int]:
        """A draft bounds the steps of its tools, and those are no neighbours of any outside."""
        nearest: dict[int, int] = {}
        last: dict[int, int] = {}
        for index in order:
            draft = self._drafts[index]
            nearest[index] = last.get(draft, self.pairs.get(draft, -1))
            if index in self.pairs and self.steps[index].identity:
                last[draft] = self.pairs[index]
        return nearest


def matches(old: Sequence[OutlineStep], new: Sequence[OutlineStep]) -> dict[int, int]:
    """For each step of `new` that `old` has too, its index there."""
    then, now = _Version(old), _Version(new)

    def pair(rule: _Rule, trait: _Trait, *, guards: bool = False) -> None:
        candidates = now.groups(trait, guards=guards)
        for shared, olds in then.groups(trait, guards=guards).items():
            news = candidates.get(shared, [])
            if rule == "from the first" or (
                len(olds) == len(news) and (rule == "as many" or len(olds) == 1)
            ):
                for old_index, new_index in zip(olds, news, strict=False):
                    then.pairs[old_index] = now.pairs[new_index] = old_index

    def pair_alike(what: Callable[[OutlineStep], str]) -> None:
        pair("one each", lambda s: what(s.step))
        pair("as many", lambda s: (what(s.step), s.step.exact_route))
        pair("as many", lambda s: (what(s.step), s.step.names) if s.step.names else None)
        pair("as many", lambda s: (what(s.step), s.step.route, s.gap))
        pair("as many", lambda s: (what(s.step), s.step.route))
        pair("as many", lambda s: (what(s.step), s.gap))

    pair("one each", lambda s: s.named(f"{s.step.names}/{s.step.name}"))
    pair("one each", lambda s: s.named(s.step.name))
    pair_alike(lambda step: step.identity)
    pair_alike(lambda step: step.gist)
    pair("as many", lambda s: s.step.gist)
    # The same step is repeated more or less often than it was. The first is still the first.
    pair("from the first", lambda s: (s.step.gist, s.step.route, s.gap[0]))
    pair("one each", lambda s: (s.step.type, s.gap))

    def pair_guards(what: Callable[[OutlineStep], str]) -> None:
        pair("as many", lambda s: (what(s.step), s.holds, not s.holds and s.gap), guards=True)
        pair("one each", lambda s: (what(s.step), s.holds[0]) if s.holds else None, guards=True)
        pair("one each", lambda s: (what(s.step), s.holds[-1]) if s.holds else None, guards=True)

    pair_guards(lambda guard: guard.type)
    pair_guards(lambda guard: guard.kind)
    pair("as many", lambda s: (s.step.exact_route, s.step.type, not s.holds), guards=True)
    return now.pairs
