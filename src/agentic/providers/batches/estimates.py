"""What to reserve for a request, whose cost isn't known until its batch has ended."""

from dataclasses import dataclass
from functools import lru_cache

from agentic.runtime.messages import ModelId
from agentic.runtime.prices import has_prices, price
from agentic.usage import Spend, Usage

LONG_REPLY = 32_000
"""A `max_tokens` below this is reserved whole. So much for each would leave batches tiny."""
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

    def of(self, size: int, *, lean: bool = False) -> Spend:
        """For a request of `size` bytes. If `lean`, it goes by the replies so far alone."""
        per_byte, output = 2 * self.tokens_per_byte, 2 * self.longest
        if self.max_tokens < LONG_REPLY:
            per_byte, output = max(per_byte, 1), self.max_tokens
        elif not lean:
            # One reply in `replies + 1` can be expected to be longer than all before it.
            per_byte, output = per_byte or 1, output + self.max_tokens // (self.replies + 1)
        read = -(-int(size * per_byte) // _ROUNDING) * _ROUNDING
        return priced(self.model, Usage(read, min(output, self.max_tokens)))


@lru_cache(maxsize=1024)
def priced(model: ModelId, usage: Usage) -> Spend:
    """`usage` with its cost."""
    return Spend(usage=usage, cost=price(model, usage) if has_prices() else None)
