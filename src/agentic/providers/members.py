"""What the providers that are made of other providers do alike."""

from collections.abc import Iterable
from contextlib import AsyncExitStack

from agentic.errors import ConfigError
from agentic.runtime.messages import ModelId
from agentic.runtime.provider import Model, Need, Provider, identify
from agentic.usage import Shares, Usage


def check_member(member: object, methods: Iterable[str], wanted: str) -> None:
    """Refuse what has none of `methods`. `wanted` says what is taken."""
    if isinstance(member, type) or not any(hasattr(member, method) for method in methods):
        came = "a class" if isinstance(member, type) else type(member).__name__
        raise ConfigError(f"{wanted}, but got {came}")


def joint_id(name: str, members: Iterable[Model], need: Need, *own: object) -> ModelId:
    """All the members in their order, and then the settings of the whole."""
    ids = [identify(member, need) for member in members]
    settings = ", ".join([*(each.settings or "{}" for each in ids), *map(str, own)])
    return ModelId(name, ",".join(map(str, ids)), f"[{settings}]")


async def close_all(members: Iterable[Model]) -> None:
    """Close every member, even if one fails to."""
    async with AsyncExitStack() as stack:
        for member in members:
            if isinstance(member, Provider):
                stack.push_async_callback(member.aclose)


def total(shares: Shares) -> Usage:
    """What the shares add up to."""
    return sum((usage for _, usage in shares), Usage())
