"""What to reserve for a request, whose cost isn't known until its batch has ended.

A request is sent with the output that was reserved as its limit, so a wrong estimate passes no cap.
"""

from dataclasses import dataclass
from functools import lru_cache

from agentic.runtime.messages import ModelId
from agentic.runtime.prices import has_prices, price
from agentic.usage import Spend, Usage

LONG_REPLY = 32_000
"""The most that is reserved for a request which has no `max_tokens`."""
_FIRST_GUESS = 512  # For a cap that has no room for `max_tokens`, before any reply has come.
_LEAST_LIMIT = 16  # OpenAI takes none lower.
_ROUNDING = 32  # So that few estimates need a price of their own.


@dataclass(eq=False)
class StepEstimate:
    """Learns from one step's replies."""

    model: ModelId
    max_tokens: int
    replies: int = 0
    longest: int = 0
    tokens_per_byte: float = 0

    def learn(self, size: int, usage: Usage) -> None:
        """Note what a request of `size` bytes used."""
        self.replies += 1
        self.longest = max(self.longest, usage.output_tokens)
        self.tokens_per_byte = max(self.tokens_per_byte, usage.input_tokens / size)

    def of(self, size: int, least: int, *, lean: bool = False) -> Spend:
        """For a request of `size` bytes, with at `least` so many tokens of output. If `lean`, it
        goes by the replies so far alone."""
        output = 2 * self.longest if self.replies else _FIRST_GUESS
        if not lean:  # One reply in `replies + 1` can be expected to be longer than all before it.
            output += self.max_tokens // (self.replies + 1)
        if not self.is_lowered(output := max(output, least, _LEAST_LIMIT)):
            output = self.max_tokens
        read = -(-int(size * (2 * self.tokens_per_byte or 1)) // _ROUNDING) * _ROUNDING
        return priced(self.model, Usage(read, output))

    def is_lowered(self, tokens: int) -> bool:
        """Whether a limit of `tokens` is sent in place of `max_tokens`.

        Only one of half or less is, so a truncated reply's length shows which of the two it met.
        """
        return tokens <= self.max_tokens // 2


@lru_cache(maxsize=1024)
def priced(model: ModelId, usage: Usage) -> Spend:
    """`usage` with its cost."""
    return Spend(usage=usage, cost=price(model, usage) if has_prices() else None)
