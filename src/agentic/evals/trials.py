"""Running a flow on one example, and noting what its named steps gave.

An example's repeats are the items of one run, because there a recording gives equal requests
answers of their own.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from agentic.contracts import Left, Right
from agentic.contracts.declared import Declared, list_of
from agentic.errors import BadKey, FatalError, QuotaSpent
from agentic.evals.judgements import decision_text, is_answer
from agentic.evals.rows import StepOutput
from agentic.evals.snapshots import abridged, snapshot
from agentic.flow import nodes, secrets
from agentic.flow.agentic import Erased, around
from agentic.flow.traversal import distinct_nodes
from agentic.runtime.address import Address
from agentic.runtime.events import Event, Judged, StepFailed, StepFinished, TurnFinished
from agentic.runtime.failures import other_failures
from agentic.runtime.follow_ups import request_spends
from agentic.runtime.messages import Turn, Verdict
from agentic.runtime.metering import Ledger
from agentic.runtime.pool import Slot
from agentic.runtime.prices import has_prices
from agentic.runtime.row_runner import RowRunner
from agentic.runtime.runtime import Runtime
from agentic.usage import Spend

Attempted: TypeAlias = Left[Exception] | Right[Any]

_ACCOUNT_ERRORS = BadKey, QuotaSpent
_SEQUENTIAL = frozenset(("round", "attempt", "turn", "recursion"))


class _NamedOutput(NamedTuple):
    at: Address
    text: str


class Trials:
    """A flow, ready to be run `repeat` times on each example. `takes` hides its input's secrets."""

    def __init__(
        self, flow: Erased, takes: Declared | None, repeat: int, runtime: Runtime, runner: RowRunner
    ) -> None:
        self._repeats, self._models = repeat > 1, runtime.live.models
        # Events would double the cost of a plain step, so they are asked for only if needed.
        self._is_observed = runtime.store is not None or any(
            map(_needs_events, distinct_nodes(flow.node))
        )
        repeated = nodes.Each(nodes.Catch((Exception,), flow.node), "branch")
        whole = around(repeated if repeat > 1 else flow.node, flow)
        if takes:
            whole.derived[secrets.taking] = list_of(takes) if repeat > 1 else takes
        self._run = runner.prepare(whole)
        self._ledger = Ledger()
        self._replayed = Spend()

    @property
    def spend(self) -> Spend:
        """What the flow would have used with no recording."""
        return self._ledger.total + Spend(usage=self._replayed.usage, cost=self._replayed.cost)

    async def run(
        self, inputs: list[Any], slot: Slot
    ) -> tuple[Sequence[Attempted], list[list[_NamedOutput]]]:
        """How each run ended, and its named steps. An error that isn't the flow's is raised."""
        observer = _TrialObserver(self, len(inputs)) if self._is_observed else None
        watching = (observer,) if observer else ()
        results: Sequence[Attempted]
        try:
            if self._repeats:
                results = await self._run(inputs, slot, observers=watching, ledger=self._ledger)
            else:
                output = await self._run(inputs[0], slot, observers=watching, ledger=self._ledger)
                results = (Right(output),)
        except Exception as error:
            if self._repeats or isinstance(error, FatalError):
                raise
            results = (Left(error),)
        if observer and observer.account_error:
            raise observer.account_error
        for result in results:
            if isinstance(result, Left):
                for failure in result.value, *other_failures(result.value):
                    if isinstance(failure, _ACCOUNT_ERRORS):
                        raise failure
        return results, observer.seen if observer else []

    def item_of(self, at: Address) -> int:
        """Which repeat a step is in."""
        return at.indices[0][1] if self._repeats else 0

    def note_replay(self, at: Address, reply: Turn | Verdict) -> None:
        """Add what a replayed call cost when it was made."""
        if isinstance(step := at.site.node, nodes.ModelStep):
            model = reply.by or self._models.asked(step)
            for _, spend in request_spends(model, reply.usage, reply.shares, priced=has_prices()):
                self._replayed += spend


def in_order(seen: Sequence[_NamedOutput]) -> tuple[StepOutput, ...]:
    """The named steps of one run, each after those that it holds or needs."""
    if len(seen) == 1:  # As when only the whole flow has a name.
        return (StepOutput(seen[0].at.names, 0, seen[0].text),)
    order = sorted(seen, key=lambda step: ((*step.at.site.place, math.inf), step.at.indices))
    counts: Counter[str] = Counter()
    steps: dict[Address, StepOutput] = {}
    for at, text in order:
        steps[at] = StepOutput(at.names, counts[at.names[-1]], text)
        counts[at.names[-1]] += 1
    # Order by place doesn't depend on timing, but across rounds only order by time is right.
    loops = any(kind in _SEQUENTIAL for at in steps for kind, _ in at.indices)
    return tuple(steps[each.at] for each in (seen if loops else order))


class _TrialObserver:
    def __init__(self, trials: Trials, count: int) -> None:
        self._trials = trials
        self.seen: list[list[_NamedOutput]] = [[] for _ in range(count)]
        self.account_error: BaseException | None = None
        """An error that says nothing of the flow, even if the flow has handled it."""

    def __call__(self, event: Event) -> None:
        if type(event) is StepFinished:
            if event.at.site.is_named:
                self._note(event.at, _text_of(event))
        elif type(event) is Judged:
            if event.verdict.replayed:
                self._trials.note_replay(event.at, event.verdict)
        elif type(event) is TurnFinished:
            if event.turn.replayed:
                self._trials.note_replay(event.at, event.turn)
        elif type(event) is StepFailed:
            if isinstance(event.error, _ACCOUNT_ERRORS):
                self.account_error = self.account_error or event.error
            if event.at.site.is_named and isinstance(event.error, Exception):
                self._note(event.at, f"raised {type(event.error).__name__}")

    def _note(self, at: Address, text: str) -> None:
        self.seen[self._trials.item_of(at)].append(_NamedOutput(at, text))


def _text_of(event: StepFinished) -> str:
    if is_answer(event.output):
        return decision_text(event.output, digits=6)
    return abridged(snapshot(event.output, event._type))  # pyright: ignore[reportPrivateUsage]


def _needs_events(node: nodes.Node) -> bool:
    """Whether it has a name, as a tool has, or may handle an error."""
    is_guard = isinstance(node, nodes.Catch | nodes.Retry | nodes.OrElse)
    return (
        is_guard
        or isinstance(node, nodes.Noted)
        or (isinstance(node, nodes.Draft) and bool(node.bodies))
    )
