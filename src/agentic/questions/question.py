"""One question and its raw answer, as providers see them."""

from dataclasses import dataclass
from typing import Literal

JUDGE_ATTEMPTS = 3
"""The most requests for one judgement: an LLM's odds are sent back if they don't add up."""


@dataclass(frozen=True, slots=True)
class Question:
    """A question whose answer is a probability for each of its options."""

    kind: Literal["yes_no", "choice", "score"]
    text: str
    labels: tuple[str, ...]
    """`("yes", "no")`, a choice's options, or a score's levels from the lowest."""
    descriptions: tuple[str, ...]
    """One for each label, empty where there is none."""
    about: str = ""
    """What the options are options of: the docstring of their enum."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A model's answer to one question. What it leaves out is worked out from the rest."""

    probabilities: tuple[float, ...]
    """One for each label, in their order, adding up to about 1."""
    confidence: float | None = None
    chosen: int | None = None
    position: float | None = None
