"""What calls cost, from the price list that `genai-prices` ships with."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from importlib.util import find_spec

from agentic.errors import needs_extra
from agentic.runtime.messages import ModelId
from agentic.usage import Shares, Spend, Usage


def price(model: ModelId, usage: Usage) -> Decimal | None:
    """The cost in US dollars, or `None` if the list doesn't have the model."""
    if model.provider == "local":
        return Decimal(0)
    with needs_extra("prices"):
        import genai_prices
    with suppress(LookupError, ValueError):  # A server may report counts that can't be.
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        found = genai_prices.calc_price(tokens, model.model, provider_id=model.provider)
        # The list takes any name with `openai` in it for OpenAI, whoever runs the server.
        if found.provider.id == model.provider:
            return found.total_price
    return None


def spends(
    model: ModelId, usage: Usage, shares: Shares, *, priced: bool
) -> Iterator[tuple[ModelId, Spend]]:
    """What one call spent on each model that it went to. It counts as a call of the last."""
    parts = [(ModelId(*name.split(":", 1)), part) for name, part in shares] or [(model, usage)]
    for number, (who, part) in enumerate(parts, 1):
        yield who, Spend(int(number == len(parts)), 0, part, price(who, part) if priced else None)


@cache
def has_prices() -> bool:
    """Whether the `prices` extra is installed."""
    return find_spec("genai_prices") is not None
