"""The flow that an evaluation runs on each example, and what it notes on the way.

An example's repeats are the items of one run, because there a recording gives equal requests
answers of their own. The scoring flow is in that run too, so that one budget covers both.
"""

import math
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentic.contracts import Left, Right
from agentic.contracts.declared import UNKNOWN, Declared, list_of, tuple_of
from agentic.errors import BadKey, QuotaSpent
from agentic.evals.judgements import decision_text, is_answer
from agentic.evals.rows import StepOutput
from agentic.evals.snapshots import abridged, snapshot
from agentic.flow import Agentic, nodes, secrets
from agentic.flow.agentic import Erased, around
from agentic.flow.io_types import output_type
from agentic.runtime.address import Address
from agentic.runtime.events import Event, Judged, StepFailed, StepFinished, TurnFinished
from agentic.runtime.follow_ups import request_spends
from agentic.runtime.messages import Turn, Verdict
from agentic.runtime.metering import Ledger
from agentic.runtime.models import Models
from agentic.runtime.prices import has_prices
from agentic.usage import Spend

SCORING = "(score)"
"""The name around a scoring flow, by which its calls and its steps are told from the flow's."""

_IN_TURN = frozenset(("round", "attempt", "turn", "recursion"))


class _Seen(NamedTuple):
    at: Address
    text: str


@dataclass(slots=True, repr=False)
class Trial:
    """One run of the flow on one example."""

    expected: object
    result: Left[Exception] | Right[Any] | None = None
    score: Left[Exception] | Right[object] | None = None
    """What a scoring flow gave."""
    seen: list[_Seen] = field(default_factory=list[_Seen])

    def steps(self) -> tuple[StepOutput, ...]:
        """The named steps, each after those that it holds or needs."""
        if not self.seen:
            return ()
        order = sorted(self.seen, key=lambda s: ((*s.at.site.place, math.inf), s.at.indices))
        counts: Counter[str] = Counter()
        steps: dict[Address, StepOutput] = {}
        for at, text in order:
            steps[at] = StepOutput(at.names, counts[at.names[-1]], text)
            counts[at.names[-1]] += 1
        # The flow's order doesn't depend on timing, but only the clock's is right across rounds.
        loops = any(kind in _IN_TURN for at in steps for kind, _ in at.indices)
        return tuple(steps[each.at] for each in (self.seen if loops else order))


_current: ContextVar[Trial] = ContextVar("trial")


def trial_flow(flow: Erased, score: Erased | None, repeat: int, expected: Declared) -> Erased:
    """A flow from `(trial, input)`, or a list of those, that fills in each trial."""
    tried = nodes.Split(nodes.Arr(begin_trial), nodes.Catch((Exception,), flow.node))
    node: nodes.Node = nodes.Seq(tried, nodes.Arr(end_trial))
    if score is not None:
        scoring: nodes.Node = nodes.Noted(SCORING, "", score.node)
        if secrets.flow_output(flow).contents.hides and (gives := output_type(flow.node)):
            pair: Any = tuple  # A checker can't follow a type that is put together at run time.
            scoring = nodes.Seq(nodes.Pass(pair[gives, gives]), scoring)
        scoring = nodes.Seq(nodes.Catch((Exception,), scoring), nodes.Arr(note_score))
        node = nodes.Seq(node, nodes.Choose(nodes.Pass(), scoring))
    # The expected value comes out of the trial, so what its type hides goes in with that.
    takes = tuple_of([expected, secrets.flow_input(flow) or UNKNOWN])
    if repeat > 1:
        node, takes = nodes.Each(node), list_of(takes)
    whole: Agentic[Any, Any] = around(node, flow, *([] if score is None else [score]))
    whole.derived[secrets.taking] = takes
    return whole


def begin_trial(trial: object) -> None:
    assert isinstance(trial, Trial)
    _current.set(trial)


def end_trial(pair: Any) -> object:
    trial = _current.get()
    trial.result = result = pair[1]
    return Left(None) if isinstance(result, Left) else Right((result.value, trial.expected))


def note_score(score: Any) -> None:
    _current.get().score = score


class TrialObserver:
    """Notes the named steps of each trial, and what its replayed calls once cost."""

    def __init__(self, models: Models) -> None:
        self.halt: BaseException | None = None
        """An error that says nothing of the flow, even if the flow has handled it."""
        self._models = models
        self._replayed = Spend()

    def __call__(self, event: Event) -> None:
        if type(event) is StepFinished:
            if event.at.site.is_named and SCORING not in event.at.names:
                _current.get().seen.append(_Seen(event.at, _text_of(event)))
        elif type(event) is Judged:
            self._note_reply(event.at, event.verdict)
        elif type(event) is TurnFinished:
            self._note_reply(event.at, event.turn)
        elif type(event) is StepFailed:
            at, error = event.at, event.error
            if isinstance(error, BadKey | QuotaSpent):
                self.halt = self.halt or error
            if at.site.is_named and isinstance(error, Exception) and SCORING not in at.names:
                _current.get().seen.append(_Seen(at, f"raised {type(error).__name__}"))

    def flow_spend(self, ledger: Ledger) -> Spend:
        """What the flow alone would have used with no recording."""
        own = (spend for step, spend in ledger.by_step.items() if not step.startswith(SCORING))
        paid, saved = sum(own, Spend()), self._replayed
        return paid + Spend(usage=saved.usage, cost=saved.cost)

    def _note_reply(self, at: Address, reply: Turn | Verdict) -> None:
        step = at.site.node
        if reply.replayed and SCORING not in at.names and isinstance(step, nodes.ModelStep):
            model = reply.by or self._models.asked(step)
            for _, spend in request_spends(model, reply.usage, reply.shares, priced=has_prices()):
                self._replayed += spend


def _text_of(event: StepFinished) -> str:
    if is_answer(event.output):
        return decision_text(event.output, digits=6)
    return abridged(snapshot(event.output, event._type))  # pyright: ignore[reportPrivateUsage]
