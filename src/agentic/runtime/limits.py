"""What a run may not exceed."""

from dataclasses import dataclass, fields
from decimal import Decimal

from agentic.errors import ConfigError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits of each run. `None` lifts one.

    `calls`, `tokens`, `cost` and `seconds` are budgets: they cover the whole run, sub-agents
    included, and end it with `BudgetSpent`. No model call starts once one is spent. Those in
    flight finish first, except that `seconds` cancels them.
    """

    concurrency: int | None = 64
    """Items of one `each` at once, and model calls in flight in the run. 1 runs in order."""
    turns: int | None = 50
    """Turns of one draft."""
    tool_calls_per_turn: int | None = 256
    """Tool calls in one reply of a model. If it makes more, none of them runs."""
    rejections: int | None = 5
    """Outputs of one draft that fail their checks, in a row."""
    rounds: int | None = 100
    """Rounds of one loop that calls a model."""
    depth: int | None = 25
    """Calls of recursive flows to themselves, one inside another."""
    calls: int | None = None
    """Model calls in the run."""
    tokens: int | None = None
    """Input and output tokens together."""
    cost: Decimal | float | None = None
    """In US dollars. It needs the `prices` extra, and a known price for every model."""
    seconds: float | None = None
    """How long the run may take."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value: object = getattr(self, field.name)
            whole = field.name not in ("cost", "seconds")
            if value is not None and not (
                isinstance(value, int | float | Decimal)
                and (isinstance(value, int) or not whole)
                and value > 0
            ):
                number = "whole number" if whole else "number"
                raise ConfigError(
                    f"the limit `{field.name}` must be a positive {number}, or None for no limit, "
                    f"but is {value!r}"
                )
