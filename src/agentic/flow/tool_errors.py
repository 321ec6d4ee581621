"""What a model reads of an exception in a tool, with the function's secrets masked."""

import gc
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any
from urllib.parse import quote, quote_plus

from agentic.contracts import show
from agentic.contracts.faults import MASK, SECRETS

# Masking shorter text would garble a message, and hide little.
_SHORTEST_SECRET = 4
_SHORTEST_BOUND = 8
# A client or a pool reaches most of the heap, so the search for secrets is bounded.
_DEEPEST = 6
_WIDEST = 1_000
_MOST_OBJECTS = 10_000


class ToolFailed(Exception):
    """Ends one call of a tool. The model reads the message, and the draft goes on."""


def error_text(error: Exception) -> str:
    """The class and the message of `error`."""
    if isinstance(error, ToolFailed):
        return str(error)
    shown: Any = show(error).data
    message = shown.get("message", shown.get("value"))  # It may have its own contract.
    return f"{type(error).__name__}: {message}".removesuffix(": ")


def masked(text: str, bound: Iterable[object], holders: Iterable[object]) -> str:
    """`text` without the strings among `bound`, or the secrets that `holders` hold."""
    hidden = {value for value in bound if isinstance(value, str) and len(value) >= _SHORTEST_BOUND}
    hidden |= {secret for secret in _secrets(holders) if len(secret) >= _SHORTEST_SECRET}
    spellings = {spelling for value in hidden for spelling in _spellings(value)}
    for spelling in sorted(spellings, key=lambda each: (-len(each), each)):
        text = text.replace(spelling, MASK)
    return text


def _spellings(value: str) -> tuple[str, ...]:
    """As it is, in a repr, and in a URL."""
    data = value.encode(errors="replace")
    return value, repr(value)[1:-1], quote(data), quote(data, safe=""), quote_plus(data)


def _secrets(holders: Iterable[object]) -> Iterator[str]:
    """The text of each secret in `holders` or in their attributes and items, nearest first."""
    queue: list[tuple[Any, int]] = [(holder, 0) for holder in holders]
    seen: set[int] = set()
    for value, depth in queue:
        cls: type[object] = value.__class__
        if issubclass(cls, SECRETS):
            secret = value.get_secret_value()
            yield secret.decode(errors="replace") if isinstance(secret, bytes) else str(secret)
        elif depth < _DEEPEST and len(queue) < _MOST_OBJECTS and id(value) not in seen:
            seen.add(id(value))
            queue += [(part, depth + 1) for part in _parts(value)[:_WIDEST] if gc.is_tracked(part)]


def _parts(value: object) -> list[object]:
    if isinstance(value, FunctionType):  # Not its globals, which are the whole program.
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    return [] if isinstance(value, type | ModuleType) else gc.get_referents(value)
