"""What the wiring needs of a value, checked at run time for flows that no checker has seen."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from agentic.chat import Chat
from agentic.contracts import Left, Right
from agentic.contracts.showing import sendable_text
from agentic.errors import FlowError

# These take `Any` because a joint's type is erased, and they are what finds it again.


def expect_tuple(value: Any) -> tuple[object, ...]:
    """`value`, if `.into` can spread it."""
    if not _is(value, tuple):
        raise FlowError(f"`.into` needs a tuple, but got {_kind(value)}; use `.map` for one value")
    items: tuple[object, ...] = value
    return items


def expect_pair(value: Any) -> tuple[object, object]:
    """`value`, if it has two halves."""
    if not _is(value, tuple) or len(value) != 2:
        raise FlowError(f"needs a pair, but got {_kind(value)}; `together(f, g)` makes one")
    return value[0], value[1]


def expect_either(value: Any) -> tuple[int, object]:
    """0 for a `Left` or 1 for a `Right`, and what it holds."""
    if not _is(value, (Left, Right)):
        raise FlowError(
            f"needs a Left or a Right, but got {_kind(value)}; `.branch` and `.gate` make one"
        )
    return int(_is(value, Right)), value.value


def expect_items(value: Any) -> Sequence[object]:
    """The items of `value`, copied so that a step which changes the list can't derail `each`."""
    if _is(value, (str, bytes, Mapping)) or not _is(value, Iterable):
        raise FlowError(f"needs a list, but got {_kind(value)}")
    return tuple(value)


def expect_chat(value: Any) -> Chat:
    """`value`, if `converse` can answer it."""
    if not isinstance(value, Chat):
        way = "pass its `.chat`" if hasattr(value, "chat") else "`Chat().say(message)` makes one"
        raise FlowError(f"needs a Chat, but got {_kind(value)}; {way}")
    return value


def expect_complaint(value: Any) -> str | None:
    """What a check has against an output. No words at all are no complaint."""
    if not (value is None or isinstance(value, str)):
        raise FlowError(f"a check gives a complaint as a str, or None, but gave {_kind(value)}")
    return sendable_text(value) if value and value.strip() else None


def expect_summary(value: Any) -> str:
    """`value`, if it can stand for the messages that compaction removes."""
    if not (isinstance(value, str) and value.strip()):
        came = "an empty one" if isinstance(value, str) else _kind(value)
        raise FlowError(f"compaction needs a summary as a str, but got {came}")
    return value


def _is(value: object, kinds: type | tuple[type, ...]) -> bool:
    return isinstance(value, kinds)


def _kind(value: Any) -> str:
    return f"a tuple of {len(value)}" if _is(value, tuple) else type(value).__name__
