"""Counting model calls, and holding a run to its limits on them."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TypeVar, cast

from agentic.errors import BudgetSpent, ProviderError
from agentic.runtime.address import Address
from agentic.runtime.limits import Limits
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.models import Models, ModelStep
from agentic.runtime.prices import has_prices, spends
from agentic.runtime.seam import Layer, Seam
from agentic.usage import Shares, Spend, Usage

Request = TypeVar("Request")
Reply = TypeVar("Reply", Turn, Verdict)

_NOTHING = Spend()


@dataclass
class Ledger:
    """Adds up the model calls of every run that it is passed to, failed runs included.

    ```python
    ledger = Ledger()
    await runtime.run(flow, x, ledger=ledger)
    print(ledger.total, ledger.by_step, ledger.by_model)
    ```
    """

    total: Spend = _NOTHING
    by_step: dict[str, Spend] = field(default_factory=dict[str, Spend])
    """By the step's label, such as `inbox > reply`."""
    by_model: dict[str, Spend] = field(default_factory=dict[str, Spend])
    """By `provider:model`."""


class Metered(Layer):
    """The seam of one run. Only a journal goes around it, so a replayed call is never refused."""

    def __init__(self, inner: Seam, models: Models, limits: Limits, ledger: Ledger | None) -> None:
        super().__init__(inner)
        self._models, self._limits, self._ledger = models, limits, ledger
        self._in_flight = asyncio.Semaphore(limits.concurrency or sys.maxsize)
        self._calls = 0
        self._spent = _NOTHING
        # Adding up and pricing are skipped where nobody could see the sums.
        self._adds_up = any((ledger, limits.calls, limits.tokens, limits.cost, limits.seconds))
        self._prices = bool(limits.cost or (ledger and has_prices()))

    def turn(self, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        return self._call(self.inner.turn, conversation, at)

    def answer(self, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self._call(self.inner.answer, request, at)

    @property
    def spent(self) -> Spend:
        """What counts against the budgets, the calls in flight included."""
        return replace(self._spent, calls=self._calls)

    def carry(self, spend: Spend) -> None:
        """Count what the run has spent before a resume, or on another machine."""
        self._calls += spend.calls
        self._spent += spend

    def overspent(self, budget: str) -> BudgetSpent:
        """The error for `budget`."""
        return BudgetSpent(budget, self.spent)

    async def _call(
        self, ask: Callable[[Request, Address], Awaitable[Reply]], request: Request, at: Address
    ) -> Reply:
        # The slot covers one call and never a tool, so nested drafts can't deadlock on it.
        async with self._in_flight:
            if not self._adds_up:
                return await ask(request, at)
            self._check_budgets()
            self._calls += 1
            try:
                reply = await ask(request, at)
            except ProviderError as error:
                self._count(at, None, error.usage or Usage(), error.shares)
                raise
            self._count(at, reply.by, None if reply.replayed else reply.usage, reply.shares)
            return reply

    def _check_budgets(self) -> None:
        limits, spent = self._limits, self._spent
        if limits.calls and self._calls >= limits.calls:
            raise self.overspent(f"{limits.calls} calls")
        if limits.tokens and spent.usage.tokens >= limits.tokens:
            raise self.overspent(f"{limits.tokens} tokens")
        if limits.cost and (spent.cost is None or spent.cost >= Decimal(str(limits.cost))):
            raise self.overspent(f"${limits.cost}")

    def _count(
        self, at: Address, model: ModelId | None, usage: Usage | None, shares: Shares
    ) -> None:
        # Only a model step gets here.
        model = model or self._models.asked(cast(ModelStep, at.site.node))
        if usage is None:
            self._add(at, model, Spend(calls=1, replayed=1))
        else:
            for who, spend in spends(model, usage, shares, priced=self._prices):
                self._add(at, who, spend)

    def _add(self, at: Address, model: ModelId, spend: Spend) -> None:
        self._spent += spend
        if ledger := self._ledger:
            ledger.total += spend
            for sums, key in (ledger.by_step, at.site.label), (ledger.by_model, str(model)):
                sums[key] = sums.get(key, _NOTHING) + spend
