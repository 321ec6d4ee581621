"""The pure functions that combinators are derived with. They are data, so `describe` reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

from agentic._callables import pure_result
from agentic.contracts import Left, Right
from agentic.flow.expect import expect_tuple
from agentic.questions import YesNo


@dataclass(frozen=True)
class Spread:
    """`.into`: a tuple's items become arguments."""

    function: Callable[..., object]

    def __call__(self, items: object) -> object:
        return self.function(*expect_tuple(items))


@dataclass(frozen=True)
class Branch:
    """`.branch`: `Right` if the test holds."""

    test: Callable[..., bool]

    def __call__(self, value: object) -> object:
        return Right(value) if pure_result(self.test(value)) else Left(value)


@dataclass(frozen=True)
class Gate:
    """The end of `.gate`: `Right` if the answer reaches the threshold."""

    kind: ClassVar[Literal["gate"]] = "gate"
    threshold: float

    def __call__(self, judged: tuple[object, YesNo]) -> object:
        value, answer = judged
        return Right(value) if answer.yes >= self.threshold else Left(value)


@dataclass(frozen=True)
class Keep:
    """The end of `.keep`: the items whose answers reach the threshold."""

    kind: ClassVar[Literal["keep"]] = "keep"
    threshold: float

    def __call__(self, judged: list[tuple[object, YesNo]]) -> object:
        return [value for value, answer in judged if answer.yes >= self.threshold]


def inner_function(function: object) -> object:
    """The user's own function inside an adapter, or else `function` itself."""
    match function:
        case Spread(inner) | Branch(inner):
            return inner
        case _:
            return function
