"""Whether a model's numbers can be taken as probabilities."""

from collections.abc import Sequence

from agentic.errors import BadReply
from agentic.questions import Reading
from agentic.runtime.messages import Judgement, Verdict

ROUNDING = 0.005
"""How far off a probability with two decimals may be."""

_LEAST_SLACK = 0.02


def adds_up(odds: Sequence[float]) -> bool:
    """Whether `odds` add up to 1, but for rounding."""
    excess = sum(odds) - 1
    # Any number may have been rounded down, but a 0 was not rounded up.
    rounded = len(odds) if excess < 0 else sum(p > 0 for p in odds)
    return abs(excess) <= max(_LEAST_SLACK, ROUNDING * rounded) + 1e-9


def _is_sound(reading: Reading) -> bool:
    """Whether the probabilities add up, and all else that `reading` states is in its range."""
    last = len(reading.probabilities) - 1
    stated = (reading.confidence, 1), (reading.chosen, last), (reading.position, last)
    return adds_up(reading.probabilities) and all(
        number is None or 0 <= number <= most for number, most in stated
    )


def check_verdict(verdict: Verdict, request: Judgement) -> None:
    """Raise `BadReply` unless `verdict` has a sound reading for each question."""
    if not (verdict.fits(request) and all(map(_is_sound, verdict.readings))):
        raise BadReply(
            "expected a probability for each option of each question, adding up to 1, "
            f"but got {verdict.readings}",
            provider=str(verdict.by),
            usage=verdict.usage,
        )
