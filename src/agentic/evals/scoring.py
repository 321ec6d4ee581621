"""From an output and its expected value to a score."""

from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any, TypeAlias, cast, get_args, get_origin

import numpy as np

from agentic.contracts import Left, Right, enumeration_of
from agentic.contracts.declared import UNKNOWN, Declared, declared, either, tuple_of
from agentic.errors import ConfigError, ContractError
from agentic.evals.judgements import decision, is_answer, options_of
from agentic.evals.snapshots import as_text, clipped, snapshot
from agentic.evals.trials import Attempted
from agentic.flow import Agentic, secrets
from agentic.flow.agentic import Erased
from agentic.flow.annotations import annotations_of, keep_local_types
from agentic.questions import Choice, Score, YesNo

AnyScore: TypeAlias = Callable[[Any, Any], float] | Erased | None

_SCORING = "(score)"
_NUMBERS: tuple[type, ...] = float, int, Real, Decimal, np.bool_
_SEQUENCES: set[type] = {tuple, list}
_SIDES: set[type] = {Left, Right}
_ROUNDING = 1e-6  # A cosine in single precision may pass 1 by about this much.
_MOST_LISTED = 5


class Scorer:
    """The `score=` of an evaluation."""

    def __init__(self, flow: Erased, score: AnyScore) -> None:
        self._function = None if isinstance(score, Agentic) else score
        self.flow: Erased | None = None
        known = [secrets.flow_output(flow)]
        if self._function is not None:
            keep_local_types(self._function)
            known += map(declared, annotations_of(self._function)[1:])
        elif score is not None:
            self.flow = cast(Erased, score).named(_SCORING)
            known.append((secrets.flow_input(self.flow) or UNKNOWN).part(tuple))
        hiding = [each for each in known if each.contents.hides or each.passed]
        self.hides: Declared = either(hiding) if hiding else UNKNOWN
        """What is known of the secrets in an output, and so in an expected value."""
        self.flow_takes: Declared | None = tuple_of([self.hides] * 2) if hiding else None

    def score(
        self, output: object, expected: object, graded: Attempted | None, example: int
    ) -> float | Left[Exception]:
        """The score of `output`. `graded` is what the scoring flow made of it, if there is one."""
        if graded is not None:
            return graded if isinstance(graded, Left) else _checked(graded.value, example)
        if self._function is None:
            return _equality(output, expected, example)
        try:
            score = self._function(output, expected)
        except Exception as error:
            vars(error).setdefault("__notes__", []).append(f"in step {_SCORING}")
            return Left(error)
        return _checked(score, example)


def label_type(gives: object) -> object:
    """The type of the right answers for a flow whose output has the type `gives`."""
    if gives is YesNo:
        return bool
    return get_args(gives)[0] if get_origin(gives) in (Choice, Score) else gives


def options_in(gives: object) -> Collection[object] | None:
    """All that such a flow can answer, if that is a list."""
    listed: Any = label_type(gives)
    if listed is bool:
        return True, False
    with suppress(ContractError):
        return None if listed is None else dict.fromkeys(enumeration_of(listed).values)
    return None


def check_option(expected: object, options: Collection[object], example: int) -> None:
    """Refuse a label that no output could equal, which would count as the flow's mistake."""
    with suppress(TypeError, ValueError):  # It can't be hashed, or compares as an array does.
        if expected in options:
            return
    listed = [_spelt(option) for option in options]
    listed[_MOST_LISTED:] = ["…"] if len(listed) > _MOST_LISTED else []
    raise ConfigError(
        f"example {example} expects {_spelt(expected)}, which the flow can't give: its options "
        f"are {', '.join(listed)}. Correct the example, or pass a `score=` that understands it"
    )


def _equality(output: Any, expected: Any, example: int) -> float:
    """1 if `output`, or the option that it chose, is the expected one."""
    if is_answer(output):
        check_option(expected, options_of(output), example)
        output = decision(output)[0]
    elif isinstance(output, Enum) and not isinstance(expected, Enum | None):
        check_option(expected, list(type(output)), example)
    elif type(output) in _SIDES and not (expected is None or type(expected) in _SIDES):
        raise ConfigError(
            f"example {example} expects {_spelt(expected)}, but the flow gives a `Left` or a "
            "`Right`. To measure a gate, evaluate `judge(question)`; otherwise pass a `score=`"
        )
    elif (right := _all_right(output, expected, example)) is not None:
        return float(right)
    try:
        return 1.0 if output == expected else 0.0
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"`==` can't say whether a {type(output).__name__} is the expected one: pass `score=`"
        ) from error


def _all_right(output: Any, expected: Any, example: int) -> bool | None:
    """Whether each is right, if `output` holds judgements, as `ask` or `each(judge(...))` gives."""
    if not ({type(output), type(expected)} <= _SEQUENCES and any(map(is_answer, output))):
        return None
    pairs = zip(output, expected, strict=True)
    return len(output) == len(expected) and all(_equality(a, b, example) for a, b in pairs)


def _checked(score: Any, example: int) -> float:
    """`score` as a float. Intervals rest on its bounds, and a failed row gets the lower."""
    is_number = issubclass(score.__class__, _NUMBERS)
    if is_number and -_ROUNDING <= (number := float(score)) <= 1 + _ROUNDING:
        return min(1.0, max(0.0, number))
    if is_number:
        said, fix = str(score), "scale it so that 0 is the worst and 1 the best"
    else:
        said = f"a {type(score).__name__}"
        fix = "add `.map(lambda answer: answer.yes)`" if isinstance(score, YesNo) else "return one"
    raise ConfigError(f"a score is a number from 0 to 1, but example {example} got {said}: {fix}")


def _spelt(value: object) -> str:
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if value is None or isinstance(value, bool):
        return str(value)
    return clipped(as_text(snapshot(value, UNKNOWN)), 60)
