"""A user's examples, checked, as texts with a probability for each option."""

import json
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from math import fsum
from numbers import Real
from typing import Any, TypeAlias, cast, get_args, get_origin

from agentic.contracts import Shown, enumeration_of, show
from agentic.contracts.showing import preview
from agentic.errors import ConfigError, ContractError
from agentic.flow.example import Example
from agentic.providers.local.statements import premise
from agentic.questions import Choice, Questions, Score, YesNo
from agentic.runtime.odds import adds_up

Labelled: TypeAlias = dict[str, list[float]]
"""Each distinct text, in sorted order, and how many of its examples each option has."""

ONLY_TEXT = "holds an image or a document, and `Learned` reads only text"


def text_of(shown: Shown) -> str:
    """What is embedded for an input, when learning and when answering."""
    return premise(shown.data)


def labelled(question: Questions[object], examples: Iterable[object]) -> Labelled:
    """Read `examples`, or say which of them can't be learned from, and why."""
    options = _options(question)
    answers: dict[str, list[Sequence[float]]] = {}
    for index, example in enumerate(examples):
        try:
            if not isinstance(example, Example):
                raise ValueError(f"it is {preview(example)}: write `Example(input, expected)`")
            example = cast(Example[object, object], example)
            shown = show(example.input)
            if shown.media:
                raise ValueError(f"its input {ONLY_TEXT}")
            answers.setdefault(text_of(shown), []).append(_odds(example.expected, options))
        except (ValueError, ContractError) as error:
            raise ConfigError(f"can't learn from the example at index {index}: {error}") from None
    if len(answers) < 2:
        raise ConfigError(f"`learn` needs two or more different inputs, but got {len(answers)}")
    counts = {text: list(map(fsum, zip(*answers[text], strict=True))) for text in sorted(answers)}
    columns = zip(question.asked[0].labels, zip(*counts.values(), strict=True), strict=True)
    if missing := [label for label, column in columns if not any(column)]:
        raise ConfigError(
            f"no example has the answer {' or '.join(map(repr, missing))}, so it could never be "
            "given: add examples of every option"
        )
    return counts


def digest_of(*parts: object) -> str:
    """A name for plain data that is the same on every machine."""
    return sha256(json.dumps(parts).encode()).hexdigest()


def _options(question: Questions[object]) -> dict[object, int]:
    """The place of each value that an example may expect."""
    if question.gives is YesNo:
        return {True: 0, False: 1}
    if get_origin(question.gives) not in (Choice, Score):
        raise ConfigError(
            "`learn` takes one `yes_no`, `choice` or `score`, before any `ask` or `.map`: teach "
            "each by itself, and a flow can still ask them together"
        )
    values: Sequence[object] = enumeration_of(get_args(question.gives)[0]).values
    return {value: place for place, value in enumerate(values)}


def _odds(expected: Any, options: Mapping[object, int]) -> list[float]:
    """An answer as a probability for each option. `expected` is whatever the user gave."""
    stated: Mapping[object, float]
    try:
        if isinstance(expected, YesNo):
            stated = {True: expected.yes, False: 1 - expected.yes}
        elif isinstance(expected, Choice | Score):
            stated = cast(Choice[Any], expected).probabilities
        else:
            stated = {expected: 1}
        places = {options[option]: odds for option, odds in stated.items()}
    except (KeyError, TypeError):
        listed = ", ".join(map(repr, list(options)[:8])) + ", ..." * (len(options) > 8)
        raise ValueError(
            f"it expects {expected!r:.200}, which is neither an option ({listed}) nor another "
            "judge's answer to this question"
        ) from None
    odds = [places.get(place, 0) for place in range(len(options))]
    if not (all(isinstance(cast(object, p), Real) and 0 <= p <= 1 for p in odds) and adds_up(odds)):
        raise ValueError(f"the probabilities of {expected!r:.200} must be 0 to 1, and add up to 1")
    total = fsum(odds)
    return [float(p) / total for p in odds]
