"""A cheap judge, and a careful one for what that isn't sure of."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from agentic.errors import ConfigError, ProviderError
from agentic.flow.briefs import Brief
from agentic.providers.members import check_member, close_all, joint_id, total
from agentic.questions import Question, Reading
from agentic.runtime.follow_ups import FOLLOW_UP, check_follow_up, named_shares
from agentic.runtime.messages import Judgement, ModelId, Verdict
from agentic.runtime.odds import check_verdict
from agentic.runtime.prices import itemised
from agentic.runtime.provider import (
    Need,
    Provider,
    SystemOne,
    candidates_of,
    faults_of,
    identify,
    is_test_double,
)
from agentic.usage import Shares, Usage


class Cascade(Provider):
    """Asks `cheap`, and then `careful` only the questions that `cheap` isn't sure of.

    ```python
    Runtime(system_one=Cascade(Learned().learn(topic, examples), Jev(), sure=0.9))
    ```

    The cheap answer stands if the probability of its likeliest option is `sure` or more. That is
    not its `confidence`. Over a yes-or-no question it covers the noes too, so `sure` must be over
    one half, and comes from `threshold(..., of="chosen")`.

    A question that `cheap` wasn't taught, or can't take, goes straight to `careful`. An error of
    either is raised: `Fallback` is for those. Each judge that is asked counts as a call, under its
    own name in `Ledger.by_model`.
    """

    def __init__(self, cheap: SystemOne, careful: SystemOne, *, sure: float) -> None:
        for member in cheap, careful:
            check_member(member, ["answer"], "Cascade takes two judges, such as `Jev()`")
        self._cheap, self._careful, self._sure = cheap, careful, _probability(sure)
        self.is_test_double: bool = is_test_double(cheap) and is_test_double(careful)

    def __repr__(self) -> str:
        return f"Cascade({self._cheap!r}, {self._careful!r}, sure={self._sure})"

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question, in at most one request to each judge."""
        taught = self._taught(request.questions)
        if not taught:
            return await _ask(self._careful, request)
        first = await _ask(self._cheap, replace(request, questions=taught))
        readings = zip(taught, first.readings, strict=True)
        kept = {asked: it for asked, it in readings if _likeliest(asked, it) >= self._sure}
        rest = tuple(question for question in request.questions if question not in kept)
        if not rest:
            return first
        spent: Shares = first.shares
        try:
            check_follow_up(spent)
            spent += named_shares(first.by or identify(self._cheap, taught), FOLLOW_UP)
            second = await _ask(self._careful, replace(request, questions=rest))
        except ProviderError as error:
            error.shares = spent + error.shares
            error.usage = total(error.shares)
            raise
        others = iter(second.readings)
        return Verdict(
            tuple(kept.get(question) or next(others) for question in request.questions),
            first.usage + second.usage,
            second.by,
            shares=spent + second.shares,
        )

    def identify(self, need: Need) -> ModelId:
        """Both judges, and `sure`."""
        return joint_id("cascade", (self._cheap, self._careful), need, self._sure)

    def candidates(self, need: Need) -> Sequence[ModelId]:
        """Everyone who might answer `need`, in the order in which they are asked."""
        taught = self._taught(need)
        cheap = candidates_of(self._cheap, taught) if taught else ()
        return [*cheap, *candidates_of(self._careful, need)]

    def faults(self, need: Need) -> Sequence[str]:
        """Both judges' faults, except for the questions that only `careful` will get."""
        taught = self._taught(need)
        found = [*faults_of(self._cheap, taught), *faults_of(self._careful, need)]
        if self._sure <= 0.5:
            found += (
                f"with `sure={self._sure:g}`, Cascade would keep every cheap answer to "
                f"{question.text!r}, as yes or no is always at least that likely: pass over one "
                'half, such as the value of `threshold(..., of="chosen")`'
                for question in taught
                if question.kind == "yes_no"
            )
        return found

    async def aclose(self) -> None:
        """Close both judges."""
        await close_all((self._cheap, self._careful))

    def _taught(self, need: Need) -> tuple[Question, ...]:
        if isinstance(need, Brief):
            return ()
        if not faults_of(self._cheap, need):
            return need
        # What it finds with no question at all, such as a missing key, is no question's fault.
        own = set(faults_of(self._cheap, ()))
        return tuple(it for it in need if own.issuperset(faults_of(self._cheap, (it,))))


async def _ask(judge: SystemOne, request: Judgement) -> Verdict:
    """The judge's verdict or error, with all of its usage in shares that name it."""
    try:
        verdict = await judge.answer(request)
        verdict = replace(verdict, by=(by := verdict.by or identify(judge, request.questions)))
        check_verdict(verdict, request)
    except ProviderError as error:
        by = candidates_of(judge, request.questions)[0]
        error.shares = itemised(by, error.usage or Usage(), error.shares)
        raise
    return replace(verdict, shares=itemised(by, verdict.usage, verdict.shares))


def _likeliest(question: Question, reading: Reading) -> float:
    odds = reading.probabilities
    # `YesNo` keeps only the yes, so a threshold was worked out from that.
    return max(odds[0], 1 - odds[0]) if question.kind == "yes_no" else max(odds)


def _probability(sure: object) -> float:
    if isinstance(sure, bool) or not isinstance(sure, Real) or not 0 <= float(sure) <= 1:
        raise ConfigError(
            "Cascade needs `sure` to be a number from 0 to 1, such as the `value` of a "
            f"threshold, but got {sure!r}"
        )
    return float(sure)
