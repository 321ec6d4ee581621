"""The answers that a judgement gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

Option = TypeVar("Option", bound=Enum | str)


@dataclass(frozen=True)
class YesNo:
    """The answer to a yes-or-no question."""

    yes: float
    """The probability of yes, from 0 to 1."""


@dataclass(frozen=True)
class Choice(Generic[Option]):
    """One option picked from several."""

    chosen: Option
    """The likeliest option."""
    probabilities: Mapping[Option, float]
    confidence: float
    """0 if every option is as likely as the next, 1 if one is certain."""


@dataclass(frozen=True)
class Score(Generic[Option]):
    """A place on a scale of levels."""

    position: float
    """The expected level, counting the lowest as 0. It usually falls between two levels."""
    probabilities: Mapping[Option, float]
    confidence: float
    """0 if the levels are evenly likely or worse, 1 if one is certain."""
