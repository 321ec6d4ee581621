"""A System One that follows a script."""

import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from enum import Enum
from typing import Any, TypeAlias, cast

from agentic.contracts import Shown
from agentic.contracts.options import label_of
from agentic.errors import ScriptError
from agentic.questions import Question, Questions, Reading
from agentic.runtime.messages import Judgement, ModelId, Verdict
from agentic.runtime.odds import adds_up
from agentic.runtime.provider import Need, Provider
from agentic.testing.drafts import SCRIPTED

Answer: TypeAlias = float | str | Enum | Mapping[Any, float] | Exception
"""The probability of yes, the option that is certain, each option's probability, or a failure."""

Answerer: TypeAlias = Callable[[Question, Shown], Answer | Awaitable[Answer]]
_Script: TypeAlias = Answer | deque[Answer] | Answerer


class Answers(Provider):
    """A model for judgements that says what it is told to. Make one with `answers`."""

    is_test_double: bool = True

    def __init__(self, scripts: Mapping[object, _Script], for_all: Answerer | None) -> None:
        self.requests: list[Judgement] = []
        """Every request so far, in the order in which they came."""
        self._scripts, self._for_all = scripts, for_all

    def identify(self, need: Need) -> ModelId:
        """The same for every script, as recordings and ledgers name it."""
        return SCRIPTED

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer each question from the script."""
        self.requests.append(request)
        readings: list[Reading] = []
        for question in request.questions:
            answer: object = self._script_for(question, request.names)
            if callable(answer):
                answer = answer(question, request.input)
                if not isinstance(answer, float | dict) and inspect.isawaitable(answer):
                    answer = await answer
            readings.append(Reading(_probabilities(answer, question)))
        return Verdict(tuple(readings))

    def assert_all_used(self) -> None:
        """Fail if an answer in one of the script's lists was never asked for."""
        unused = [
            f"{len(script)} for {key.text if isinstance(key, Question) else key!r}"
            for key, script in self._scripts.items()
            if not callable(script) and isinstance(script, deque) and script
        ]
        if unused:
            raise ScriptError(f"the script has unused answers: {'; '.join(unused)}")

    def _script_for(self, question: Question, names: tuple[str, ...]) -> Answer | Answerer:
        if self._for_all:
            return self._for_all
        for key in (question, question.text, *reversed(names)):
            if (script := self._scripts.get(key)) is None:
                continue
            if callable(script) or not isinstance(script, deque):
                return script
            if not script:
                raise ScriptError(f"the script has no answer left to {question.text!r}")
            return script.popleft()
        raise ScriptError(f"the script has no answer to {question.text!r}")

    def __repr__(self) -> str:
        return "answers(…)"


def answers(script: Mapping[Any, Answer | list[Any] | Answerer] | Answerer) -> Answers:
    """A model for judgements, whose answers are a function, or a dict with one for each question.

    A key is a question, its text, or a step's name. A list is used up in order.

    ```python
    answers({funny: [0.2, 0.9], "How loud is the groan?": Groan.LOUD})
    answers(lambda question, shown: "refund" in shown.text)
    ```
    """
    if callable(script):
        return Answers({}, script)
    return Answers({_key(key): _loaded(answer) for key, answer in script.items()}, None)


def always_yes(probability: float = 1.0) -> Answers:
    """A model that gives yes, and the first option of a choice or a score, this probability."""
    _check_probability(probability)

    def answer(question: Question, _: Shown) -> Answer:
        first, *others = question.labels
        return {first: probability, **dict.fromkeys(others, (1 - probability) / len(others))}

    return Answers({}, answer)


def _loaded(script: Answer | list[Any] | Answerer) -> _Script:
    return script if callable(script) or not isinstance(script, list) else deque(script)


def _key(key: object) -> object:
    if isinstance(key, str):
        return key
    asked = key.asked if isinstance(key, Questions) else ()
    if len(asked) != 1:
        raise ScriptError(f"a key is one question, its text or a step's name, not {key!r:.200}")
    return asked[0]


def _probabilities(answer: object, question: Question) -> tuple[float, ...]:
    odds: Mapping[object, float]
    if isinstance(answer, Exception):
        raise answer
    if isinstance(answer, Mapping):
        odds = cast(Mapping[object, float], answer)
    elif question.kind == "yes_no" and isinstance(answer, int | float):
        odds = {"yes": answer, "no": 1 - answer}
    else:
        odds = {answer: 1.0}
    by_label = dict.fromkeys(question.labels, 0.0)
    for option, probability in odds.items():
        _check_probability(probability)
        label = label_of(option) if isinstance(option, Enum) else str(option)
        if label not in by_label:
            raise ScriptError(
                f"the options of {question.text!r} are {', '.join(question.labels)}, "
                f"but the script has {option!r}"
            )
        by_label[label] = float(probability)
    if not adds_up(stated := list(odds.values())):
        total = sum(stated)
        raise ScriptError(f"the probabilities for {question.text!r} add up to {total:g}, not 1")
    return tuple(by_label.values())


def _check_probability(probability: float) -> None:
    if not 0 <= probability <= 1:
        raise ScriptError(f"a probability is from 0 to 1, but the script has {probability!r}")
