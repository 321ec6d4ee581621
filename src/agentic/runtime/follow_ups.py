"""The further requests that one turn or one judgement may take. Each counts as a call.

Each leaves an empty share in the reply, so that one which was stored counts the same.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from itertools import takewhile

from agentic.errors import Truncated
from agentic.runtime.messages import ModelId
from agentic.runtime.prices import share_name, spends
from agentic.usage import Shares, Spend, Usage

_FOLLOW_UP = "follow-up"
_MARK = f'"request": "{_FOLLOW_UP}"'
FOLLOW_UP: Shares = ((_FOLLOW_UP, Usage()),)
"""Goes between the shares of two requests."""


class FollowUpRefused(Truncated):
    """A budget left no room for a turn's next request. The run sees `BudgetSpent`.

    As a provider's error it is recorded with what the turn has cost, and no fallback takes it.
    """


follow_up_gate: ContextVar[Callable[[Shares], str | None] | None] = ContextVar(
    "follow_up_gate", default=None
)
"""Takes the shares of the request that has ended. It counts the next, or names a spent budget."""


def check_follow_up(so_far: Shares) -> None:
    """Have one more request counted, after those whose named shares these are, or raise."""
    last = tuple(takewhile(lambda share: _MARK not in share[0], reversed(so_far)))[::-1]
    if (gate := follow_up_gate.get()) and (budget := gate(last)):
        raise FollowUpRefused(f"the budget of {budget} left no room for the turn's next request")


def named_shares(model: ModelId, shares: Shares) -> Shares:
    """The shares that `model` has left without a name, and its `FOLLOW_UP`s, as its own."""
    names = {"": share_name(model), _FOLLOW_UP: share_name(model, request=_FOLLOW_UP)}
    return tuple((names.get(name, name), used) for name, used in shares)


def request_spends(
    model: ModelId, usage: Usage, shares: Shares, *, priced: bool
) -> Iterator[tuple[ModelId, Spend]]:
    """As `spends`, with a call for each follow-up."""
    for who, spend in spends(model, usage, shares, priced=priced):
        yield who, Spend(calls=1) if _MARK in who.settings else spend
