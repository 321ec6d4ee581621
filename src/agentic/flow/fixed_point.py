"""Types that cover every round of a loop, or every call of a recursive flow."""

from collections.abc import Callable, Hashable, Sequence

from agentic.contracts.declared import UNKNOWN, Declared, DeclaredMember, either

_MOST_ROUNDS = 3  # A secret that still moves after so many may go on moving for ever.
_MOST_LEVELS = 50


def fixed_point(
    types: Sequence[Declared], one_round: Callable[..., Sequence[Declared]]
) -> Sequence[Declared]:
    """`types`, with all that `one_round(*types)` adds to them however often it runs."""
    outlines, rounds = _Outlines(), 0
    while True:
        before, types = types, one_round(*types)
        pairs = list(zip(before, types, strict=True))
        if any(old.contents != new.contents for old, new in pairs):
            continue
        if all(outlines.of(old) == outlines.of(new) for old, new in pairs):
            return types
        if (rounds := rounds + 1) == _MOST_ROUNDS:
            return one_round(*map(_widened, types))


def _widened(known: Declared) -> Declared:
    """`known`, with its TypedDicts allowed for at any depth."""
    dicts = known.contents.dicts
    return either([known, UNKNOWN.after(dicts)]) if dicts else known


class _Outlines:
    """Numbers for types, which are equal if their secrets are in the same places."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._cases: dict[DeclaredMember, int] = {}

    def of(self, known: Declared, level: int = 0) -> int:
        if not known.contents.hides:
            return -1
        cases = frozenset(self._of_case(case, level) for case in known.cases)
        return self._number((cases, known.passed))

    def _of_case(self, case: DeclaredMember, level: int) -> int:
        if case not in self._cases:
            self._cases[case] = self._number(case)  # It stands for itself where a type recurs.
            if level < _MOST_LEVELS:
                inner = tuple(self.of(part, level + 1) for part in case.inner)
                # By name, since each walk makes a new class for a `join`.
                self._cases[case] = self._number((case.cls.__name__, tuple(case.parts), inner))
        return self._cases[case]

    def _number(self, outline: Hashable) -> int:
        return self._numbers.setdefault(outline, len(self._numbers))
