"""What model calls consumed, counted one way for every provider."""

from dataclasses import astuple, dataclass
from decimal import Decimal
from operator import sub
from typing import TypeAlias


# No slots: one that a run stored before a field was added reads that field's default.
@dataclass(frozen=True)
class Usage:
    """The tokens and searches of one model call, or the sum of several."""

    input_tokens: int = 0
    """Every token read, those from and for the prompt cache included."""
    output_tokens: int = 0
    """Every token written, reasoning included."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """Those of `cache_write_tokens` that are kept for an hour, which costs more."""
    web_searches: int = 0
    """By the provider's own tool, which has a fee for each."""
    file_searches: int = 0
    reported_cost: float = 0.0
    """In US dollars, where replies state it, as OpenRouter's do. `Spend.cost` covers every call."""

    @property
    def tokens(self) -> int:
        """Input and output together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            self.cache_write_1h_tokens + other.cache_write_1h_tokens,
            self.web_searches + other.web_searches,
            self.file_searches + other.file_searches,
            self.reported_cost + other.reported_cost,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, astuple(self), astuple(other)))


NO_USAGE: Usage = Usage()
"""The default, which a sum can skip. A replayed call has it."""

Shares: TypeAlias = tuple[tuple[str, Usage], ...]
"""One call's usage in parts that are priced apart. The last of them ended the call.

Each is named `provider:model`, and then, as JSON, the host or the rate if that decides its price.
"""


@dataclass(frozen=True, slots=True)
class Spend:
    """What a run, a step or a model has used."""

    calls: int = 0
    replayed: int = 0
    """How many of the calls a recording answered. They add no tokens and no cost."""
    usage: Usage = NO_USAGE
    cost: Decimal | None = Decimal(0)
    """In US dollars, or `None` if the price of any call is unknown."""

    def __add__(self, other: "Spend") -> "Spend":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        usage = self.usage if other.usage is NO_USAGE else self.usage + other.usage
        return Spend(self.calls + other.calls, self.replayed + other.replayed, usage, cost)

    def __str__(self) -> str:
        cost = "" if self.cost is None else f", ${self.cost:.4f}"
        return f"{self.calls} call{'s' * (self.calls != 1)}, {self.usage.tokens} tokens{cost}"
