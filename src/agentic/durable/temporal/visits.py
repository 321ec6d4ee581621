"""One activity's step as its workflow sees it, and whether the history's was the same."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from agentic.durable.effects import Effect, visit
from agentic.durable.journal.replay import item_digest
from agentic.durable.steps import Entry, Mismatch, Step
from agentic.durable.temporal.versions import Matched
from agentic.flow.nodes import Act, WaitFor
from agentic.runtime.address import Address, Indices
from agentic.stored.same_data import is_same_data, mark_of, other_data


@dataclass
class Visit:
    """A model call, an act or a wait."""

    number: int
    """How many came before it in its workflow."""
    step: Step
    at: Address
    request: Any
    """A conversation, a judgement, a wait or an act's input."""
    brief: str = ""
    """What a draft that is past its first turn began with."""

    @property
    def data(self) -> object:
        """What an act or a wait is given."""
        return self.request.input if isinstance(self.step.node, WaitFor) else self.request

    def as_released(self, matched: Matched) -> Effect:
        """The visit as 0.1.0 knew it."""
        return visit(matched.version.steps, self.at, self.request)


def position_of(indices: Indices) -> str:
    """Which visit to a step it is, whatever branches and retries a deploy puts around the step."""
    return "/".join(f"{kind}:{n}" for kind, n in indices if kind not in ("attempt", "branch"))


class Facts(NamedTuple):
    """What an activity is told of its visit, and repeats in its result, for a replay to check."""

    step: str
    id: str
    """That of the step when the run began, if it had one."""
    type: str
    position: str
    data: str
    """A mark of an act's or a wait's input, or a digest of an item that a model is given."""
    question: str = ""

    @classmethod
    def of(cls, visit: Visit, matched: Matched) -> "Facts":
        """The facts of `visit` in today's flow."""
        node, at, place = visit.step.node, visit.at, visit.at.site.place
        is_exact = isinstance(node, Act | WaitFor)
        data = mark_of(visit.data) if is_exact else item_digest(visit.request, at)
        question = visit.step.identity if isinstance(node, WaitFor) else ""
        described = matched.version.described[place]
        kind = described.kind + (described.type if described.kind == "judge" else "")
        return cls(str(at), matched.old_id(place), kind, position_of(at.indices), data, question)


class Outcome(NamedTuple):
    """An activity's result."""

    kind: str
    """`result`, `asked`, `raised`, `unstored` or `cancelled`."""
    text: str
    facts: Any
    """`Facts`, or for a step that 0.1.0 scheduled its label and its digest."""
    key: str = ""
    """An act's idempotency key."""
    decoded: Any = None
    """For a turn's output or each of its calls, the stored value and why there is none."""
    brief: str = ""
    """That of a draft's first turn, if another follows."""
    model: Any = None
    """Who was asked, if the call failed."""


def outcome_in(data: Any) -> Outcome:
    """The result of an activity of any release."""
    if data.__class__ is list:
        entry = Entry(*data)
        return Outcome(entry.kind, entry.outcome, [entry.step, entry.request])
    return Outcome(**data)


class Checks:
    """Refuses the edits that would make a workflow's history mean something else."""

    def __init__(self, matched: Matched) -> None:
        self._matched = matched
        self._items: defaultdict[tuple[str, bool], set[str]] = defaultdict(set)
        """By step, the items that have changed: as they were, and as they are."""

    def check(self, visit: Visit, stored: Any, now: Facts | None = None) -> None:
        """Raise a `Mismatch` unless `visit` is the one that had the `stored` facts."""
        if len(stored) == 2:
            step, digest = stored
            visit.as_released(self._matched).check(digest, step)
            return
        then, now = Facts(*stored), now or Facts.of(visit, self._matched)
        if then == now:
            return
        if (then.id or now.id, then.type, then.position) != (now.id, now.type, now.position):
            raise Mismatch(visit.at, f"it had {then.step} here")
        if then.question != now.question:
            raise Mismatch(visit.at, f"it asked another question, as {then.step}")
        if isinstance(visit.step.node, Act | WaitFor):
            if not is_same_data(then.data, visit.data):
                raise Mismatch(visit.at, f"it has begun, and {other_data(then.data, visit.data)}")
        elif then.data != now.data:
            id = self._matched.ids[visit.at.site.place]
            were, are = self._items[id, False], self._items[id, True]
            if now.data in were or then.data in are:
                raise Mismatch(
                    visit.at, "its input was another item's, so replies would be swapped"
                )
            were.add(then.data)
            are.add(now.data)
