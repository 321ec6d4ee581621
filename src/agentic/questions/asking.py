"""Questions as typed values, and how their answers are read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Generic, Literal, TypeVar, TypeVarTuple, get_args, get_origin, overload

from typing_extensions import TypeForm

from agentic._callables import check_pure, check_spread, check_text, pure_result
from agentic.contracts import enumeration_of, type_name
from agentic.errors import FlowError
from agentic.questions.answers import Choice, Option, Score, YesNo
from agentic.questions.question import Question, Reading

O = TypeVar("O", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
G = TypeVar("G")
H = TypeVar("H")
Ts = TypeVarTuple("Ts")


@dataclass(frozen=True, eq=False)
class Questions(Generic[O]):
    """One or more questions for `judge`, whose answers make an `O`."""

    asked: tuple[Question, ...]
    read: Callable[[Sequence[Reading]], O]
    gives: object = None
    """The type `O`, where it is known at run time."""

    def map(self, f: Callable[[O], B]) -> Questions[B]:
        """Pass the answer through a pure function."""
        check_pure(f, "`.map`")
        return self._then(f, f)

    def into(self: Questions[tuple[*Ts]], f: Callable[[*Ts], B]) -> Questions[B]:
        """Spread the answers of `ask` over a record or a function: `ask(a, b).into(Review)`."""
        check_spread(f, len(get_args(self.gives)) if get_origin(self.gives) is tuple else None)
        return self._then(lambda answers: f(*answers), f)

    def _then(self, step: Callable[[O], B], maker: object) -> Questions[B]:
        gives = maker if isinstance(maker, type) else None
        return Questions(self.asked, lambda readings: pure_result(step(self.read(readings))), gives)


def yes_no(question: str, *, yes: str = "", no: str = "") -> Questions[YesNo]:
    """Ask how likely the answer is to be yes.

    `yes` and `no` each describe an input that deserves that answer, which sharpens a small model.
    """
    check_text(question, "a question")
    check_text(yes, "`yes`")
    check_text(no, "`no`")
    asked = Question("yes_no", question, ("yes", "no"), (yes, no))
    return Questions((asked,), lambda readings: YesNo(_odds(readings[0])[0]), YesNo)


def choice(options: TypeForm[Option], question: str) -> Questions[Choice[Option]]:
    """Ask which member of an enum, or which string of a `Literal`, fits best."""
    asked, values = _over("choice", options, question)

    def read(readings: Sequence[Reading]) -> Choice[Option]:
        reading = readings[0]
        odds, even = _odds(reading), 1 / len(values)
        best = odds.index(max(odds)) if reading.chosen is None else reading.chosen
        confidence = _stated(reading.confidence, max(0.0, (odds[best] - even) / (1 - even)))
        return Choice(values[best], dict(zip(values, odds, strict=True)), confidence)

    return Questions((asked,), read, _applied(Choice, options))


def score(levels: TypeForm[Option], question: str) -> Questions[Score[Option]]:
    """Ask for a place on a scale, whose levels are an enum or a `Literal`, lowest first."""
    asked, values = _over("score", levels, question)
    count = len(values)
    even_spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count

    def read(readings: Sequence[Reading]) -> Score[Option]:
        reading = readings[0]
        odds = _odds(reading)
        best = odds.index(max(odds))
        spread = sum(p * abs(level - best) for level, p in enumerate(odds))
        return Score(
            _stated(reading.position, sum(level * p for level, p in enumerate(odds))),
            dict(zip(values, odds, strict=True)),
            _stated(reading.confidence, max(0.0, 1 - spread / even_spread)),
        )

    return Questions((asked,), read, _applied(Score, levels))


@overload
def ask(a: Questions[A], b: Questions[B], /) -> Questions[tuple[A, B]]: ...
@overload
def ask(a: Questions[A], b: Questions[B], c: Questions[C], /) -> Questions[tuple[A, B, C]]: ...
@overload
def ask(
    a: Questions[A], b: Questions[B], c: Questions[C], d: Questions[D], /
) -> Questions[tuple[A, B, C, D]]: ...
@overload
def ask(
    a: Questions[A], b: Questions[B], c: Questions[C], d: Questions[D], e: Questions[E], /
) -> Questions[tuple[A, B, C, D, E]]: ...
@overload
def ask(
    a: Questions[A],
    b: Questions[B],
    c: Questions[C],
    d: Questions[D],
    e: Questions[E],
    f: Questions[F],
    /,
) -> Questions[tuple[A, B, C, D, E, F]]: ...
@overload
def ask(
    a: Questions[A],
    b: Questions[B],
    c: Questions[C],
    d: Questions[D],
    e: Questions[E],
    f: Questions[F],
    g: Questions[G],
    /,
) -> Questions[tuple[A, B, C, D, E, F, G]]: ...
@overload
def ask(
    a: Questions[A],
    b: Questions[B],
    c: Questions[C],
    d: Questions[D],
    e: Questions[E],
    f: Questions[F],
    g: Questions[G],
    h: Questions[H],
    /,
) -> Questions[tuple[A, B, C, D, E, F, G, H]]: ...
def ask(*questions: Questions[Any]) -> Questions[Any]:
    """Send several questions as one request. Their answers come back as a tuple."""
    if len(questions) < 2:
        raise FlowError("`ask` joins two or more questions; pass a single one to `judge` as it is")
    for part in questions:
        check_questions(part, "`ask`")
    spans = list(pairwise(accumulate((len(part.asked) for part in questions), initial=0)))

    def read(readings: Sequence[Reading]) -> tuple[object, ...]:
        return tuple(q.read(readings[a:b]) for q, (a, b) in zip(questions, spans, strict=True))

    types = tuple(part.gives for part in questions)
    asked = tuple(question for part in questions for question in part.asked)
    return Questions(asked, read, None if None in types else _applied(tuple, types))


def check_questions(questions: object, user: str) -> None:
    """Refuse anything but the result of `yes_no`, `choice`, `score` or `ask`."""
    if not isinstance(questions, Questions):
        raise FlowError(
            f"{user} takes questions, but got {type(questions).__name__}: "
            'write `yes_no("...")`, `choice(Options, "...")` or `score(Options, "...")`'
        )


def _over(
    kind: Literal["choice", "score"], options: TypeForm[Option], text: str
) -> tuple[Question, tuple[Option, ...]]:
    check_text(text, "a question")
    listed = enumeration_of(options)
    if len(listed.values) < 2:
        raise FlowError(f"`{kind}` needs two or more options, and {type_name(options)} has fewer")
    return Question(kind, text, listed.labels, listed.descriptions, listed.about), listed.values


def _odds(reading: Reading) -> tuple[float, ...]:
    """A provider may say `1`, which a journal gives back as `1.0`. A resume must see the same."""
    return tuple(map(float, reading.probabilities))


def _stated(stated: float | None, derived: float) -> float:
    return derived if stated is None else float(stated)


def _applied(generic: Any, arguments: object) -> object:
    # A checker can't follow a type that is put together at run time.
    return generic[arguments]
