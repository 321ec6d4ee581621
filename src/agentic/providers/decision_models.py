"""What the APIs of decision models have in common: settings, limits and numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field

from agentic.flow.briefs import Brief
from agentic.providers.http.endpoint import Endpoint
from agentic.providers.http.failures import refusal
from agentic.providers.http.settings import HttpSettings
from agentic.providers.http.wire import Wire
from agentic.questions import Question, Reading
from agentic.runtime.messages import ModelId
from agentic.runtime.odds import ROUNDING, adds_up
from agentic.runtime.provider import Need, Provider
from agentic.usage import Usage

_MOST_OPTIONS = {"yes_no": 2, "choice": 255, "score": 10}


@dataclass(frozen=True, eq=False, repr=False)
class DecisionProvider(HttpSettings, Provider):
    """A decision model behind an HTTP API. A subclass makes its endpoint, and answers."""

    _: KW_ONLY
    timeout: float = 60
    """Seconds to wait for a reply."""
    _endpoint: Endpoint = field(init=False)

    def identify(self, need: Need) -> ModelId:
        """The model, and every setting that can change its answers."""
        return self._endpoint.identity

    def faults(self, need: Need) -> Sequence[str]:
        """A missing key, and whatever in `need` is past the provider's limits."""
        return self._endpoint.faults(self._limits(need))

    async def aclose(self) -> None:
        """Close this event loop's connections, once the calls on them have ended."""
        await self._endpoint.aclose()

    def _limits(self, need: Need) -> Iterator[str]:
        """Each way in which a step asks too much, as a sentence without its subject."""
        if isinstance(need, Brief):
            yield "only answers questions, and a draft needs an LLM, such as `Anthropic()`"
            return
        for question in need:
            if len(question.labels) > (most := _MOST_OPTIONS[question.kind]):
                yield (
                    f"takes {most} options in a {question.kind}, but {question.text!r} has "
                    f"{len(question.labels)}: have fewer, or ask in two stages"
                )


def instructions(question: Question) -> str:
    """The question, and what its options are options of."""
    return f"{question.text}\n\n{question.about}" if question.about else question.text


def check_answered(question: Question, answer: Wire, usage: Usage) -> None:
    """Fail the judgement if one answer is a refusal, as no number could stand for that."""
    if answer.get("type") == "refusal":
        raise refusal(f"it gave no answer to {question.text!r}", usage)


def yes_reading(probability: object) -> Reading:
    """The answer to a yes-or-no question."""
    yes = _number(probability)
    return Reading((yes, 1 - yes))


def options_reading(question: Question, answer: Wire, stated: Iterable[object]) -> Reading:
    """The answer to a choice or a score, whose options have the `stated` probabilities."""
    labels, odds = question.labels, tuple(map(_number, stated))
    if not adds_up(odds):
        raise ValueError(f"the probabilities for {question.text!r} add up to {sum(odds):g}")
    confidence = None if answer.get("confidence") is None else _number(answer["confidence"])
    if question.kind == "choice":
        return Reading(odds, confidence, chosen=labels.index(answer["choice"]))
    return Reading(odds, confidence, position=_number(answer["score"], len(labels) - 1))


def _number(value: object, most: int = 1) -> float:
    slack = ROUNDING * most
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 0 <= value <= most + slack
    ):
        raise ValueError(f"expected a number from 0 to {most}, but got {value!r}")
    return float(min(value, most))
