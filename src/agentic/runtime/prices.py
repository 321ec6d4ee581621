"""What calls cost: what a reply states, or else the price list that `genai-prices` ships with."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import product

from agentic.errors import needs_extra
from agentic.runtime.messages import ModelId
from agentic.usage import Shares, Spend, Usage

_BEDROCK_ID = re.compile(r"(?:^|[./])(?:anthropic|openai)\.")
_DATE = re.compile(r"-[0-9]{4}-?[0-9]{2}-?[0-9]{2}$")
_RATES = ("service_tier", "speed", "processing")


def price(model: ModelId, usage: Usage) -> Decimal | None:
    """The cost in US dollars, or `None` if neither the reply nor the list gives one."""
    if usage.reported_cost:
        return Decimal(f"{usage.reported_cost:.12g}")
    if model.provider in ("local", "learned", "invented"):
        return Decimal(0)
    terms = _terms(model.settings)
    listed = _listed(model, usage, terms)
    # OpenRouter states the cost of each reply, so it needs no price beforehand.
    if listed is None and terms.get("host") == "openrouter.ai":
        return Decimal(0) if not usage.tokens or model.model.endswith(":free") else None
    if listed and terms.get("processing") == "batch" and _lacks_batch_rate(model):
        return listed / 2
    return listed


def spends(
    model: ModelId, usage: Usage, shares: Shares, *, priced: bool
) -> Iterator[tuple[ModelId, Spend]]:
    """What one call spent on each model that it went to. It counts as a call of the last."""
    parts = [(model, usage)]
    if shares:
        parts = [(_named(name), part) for name, part in itemised(model, usage, shares)]
    for number, (who, part) in enumerate(parts, 1):
        yield who, Spend(int(number == len(parts)), 0, part, price(who, part) if priced else None)


def itemised(model: ModelId, usage: Usage, shares: Shares) -> Shares:
    """All of `usage` in shares. What `shares` leave out is `model`'s."""
    rest = usage - sum((part for _, part in shares), Usage())
    return ((share_name(model), rest), *shares) if rest.tokens > 0 or not shares else shares


def share_name(model: ModelId, **rates: str) -> str:
    """`provider:model`, followed by whatever else decides its price."""
    terms = {**_terms(model.settings), **rates}
    return f"{model} {json.dumps(terms)}" if terms else str(model)


def sold_at(model: ModelId, host: str) -> ModelId:
    """`model` as it is priced at `host`. It is no key for a recording."""
    return _named(share_name(model, host=host)) if host else model


def at_batch_rate(model: ModelId) -> ModelId:
    """`model` as it is priced in a batch. It is no key for a recording."""
    return _named(share_name(model, processing="batch"))


def is_batch_rate(model: ModelId) -> bool:
    """Whether `model` comes from `at_batch_rate`."""
    return _terms(model.settings).get("processing") == "batch"


def batch_shares(model: ModelId, usage: Usage, shares: Shares) -> Shares:
    """All of `usage` in shares, each at the batch rate."""
    parts = itemised(model, usage, shares)
    return tuple((share_name(at_batch_rate(_named(name))), part) for name, part in parts)


def billed_shares(
    model: ModelId, usage: Usage, shares: Shares, host: str, answered_by: object
) -> Shares:
    """One request's `shares`, with what `model` doesn't say: its host, and what an alias was."""
    terms = {"host": host} if host else {}
    # Several shares name their own models. A part of the name asked for says less than all of it.
    if (
        isinstance(answered_by, str)
        and len(shares) < 2
        and _DATE.sub("", answered_by) not in model.model
    ):
        terms["answered_by"] = answered_by
    if not terms:
        return shares
    parts = itemised(model, usage, shares)
    return tuple((share_name(_named(name), **terms), part) for name, part in parts)


@cache
def has_prices() -> bool:
    """Whether the `prices` extra is installed."""
    return find_spec("genai_prices") is not None


def _named(share: str) -> ModelId:
    name, brace, terms = share.partition(' {"')
    return replace(ModelId(*name.split(":", 1)), settings=brace.lstrip() + terms)


@lru_cache(maxsize=256)
def _terms(settings: str) -> Mapping[str, str]:
    """The settings that decide a price. A provider of the user's own may have any text here."""
    with suppress(ValueError, AttributeError):
        found = {name: json.loads(settings).get(name) for name in ("host", "answered_by", *_RATES)}
        return {name: value for name, value in found.items() if isinstance(value, str)}
    return {}


@lru_cache(maxsize=256)
def _lacks_batch_rate(model: ModelId) -> bool:
    usage, terms = Usage(1000, 1000), _terms(model.settings)
    usual = {name: value for name, value in terms.items() if name != "processing"}
    return _listed(model, usage, terms) == _listed(model, usage, usual)


def _listed(model: ModelId, usage: Usage, terms: Mapping[str, str]) -> Decimal | None:
    if not (model.model or terms):  # No list has such a stand-in, and loading one takes a while.
        return None
    with needs_extra("prices"):
        import genai_prices
    rates = {name: terms[name] for name in _RATES if name in terms}
    extras = {
        "cache_write_1h_tokens": usage.cache_write_1h_tokens,
        "web_searches": usage.web_searches,
        "storage_searches": usage.file_searches,
    }
    for seller, name in _listings(model, terms):
        with suppress(LookupError, ValueError):  # A server may report counts that can't be.
            counts = genai_prices.Usage(
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cache_read_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                **{kind: number for kind, number in extras.items() if number},
            )
            if seller.startswith("https://"):
                return genai_prices.calc_price(
                    counts, name, provider_api_url=seller, price_context=rates
                ).total_price
            found = genai_prices.calc_price(counts, name, provider_id=seller, price_context=rates)
            # The list takes any name with `openai` in it for OpenAI, whoever runs the server.
            if found.provider.id == seller:
                return found.total_price
    return None


def _listings(model: ModelId, terms: Mapping[str, str]) -> Iterable[tuple[str, str]]:
    """Where the list may have the price, the best first: a seller or its address, and a model."""
    host = terms.get("host", "")
    if host.endswith(".api.aws") or (
        model.provider in ("anthropic", "openai") and _BEDROCK_ID.search(model.model)
    ):
        return [("aws", model.model)]  # Its id names the region, and a reply's doesn't.
    sellers = [f"https://{host}/", model.provider] if host else [model.provider]
    return product(sellers, filter(None, (terms.get("answered_by"), model.model)))
