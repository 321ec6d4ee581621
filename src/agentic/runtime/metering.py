"""Counting model calls, and holding a run to its limits on them."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TypeVar

from agentic.errors import BudgetSpent, FatalError, ProviderError, TooManyToolCalls
from agentic.flow.nodes import Draft, Judge, ModelStep
from agentic.runtime.address import Address
from agentic.runtime.cancellation import defer_cancel, wait_shielded
from agentic.runtime.follow_ups import FollowUpRefused, follow_up_gate, request_spends
from agentic.runtime.limits import Limits
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.models import Models
from agentic.runtime.prices import has_prices, price
from agentic.runtime.seam import AskedStep, Layer, Seam
from agentic.usage import Shares, Spend, Usage

Request = TypeVar("Request")
Reply = TypeVar("Reply", Turn, Verdict)

_NOTHING = Spend()
_writing = threading.Lock()  # Runs on several threads may share a ledger.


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
        self._calls = self._open = 0
        self._drained: asyncio.Event | None = None
        self._spent = _NOTHING
        # Adding up and pricing are skipped where nobody could see the sums.
        self._adds_up = any((ledger, limits.calls, limits.tokens, limits.cost, limits.seconds))
        self._prices = bool(limits.cost or (ledger and has_prices()))

    async def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Turn:
        turn = await self._call(self.inner.turn, step, conversation, at)
        # Here, no journal commits such a turn, so a resume asks the model again.
        if (most := self._limits.tool_calls_per_turn) and len(turn.calls) > most:
            raise TooManyToolCalls(
                f"the model made {len(turn.calls):,} tool calls in one turn, so none was run; "
                f"raise `Limits(tool_calls_per_turn={most})` if it needs so many"
            )
        return turn

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self._call(self.inner.answer, step, request, at)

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
        self,
        ask: Callable[[AskedStep, Request, Address], Awaitable[Reply]],
        step: AskedStep,
        request: Request,
        at: Address,
    ) -> Reply:
        # The slot covers one call and never a tool, so nested drafts can't deadlock on it.
        async with self._in_flight:
            if not self._adds_up:
                return await ask(step, request, at)
            if budget := self._spent_budget():
                await self._let_calls_finish()
                raise self.overspent(budget)
            try:
                reply = await self._counted(ask, step, request, at)
            except FollowUpRefused:
                if not (budget := self._spent_budget()):  # It was recorded under a lower limit.
                    raise
            else:
                # A recording answers all of a turn's requests at once, where a model is stopped.
                if not (reply.replayed and self._calls > (self._limits.calls or sys.maxsize)):
                    return reply
                budget = f"{self._limits.calls} calls"
            await self._let_calls_finish()
            raise self.overspent(budget)

    async def _counted(
        self,
        ask: Callable[[AskedStep, Request, Address], Awaitable[Reply]],
        step: AskedStep,
        request: Request,
        at: Address,
    ) -> Reply:
        answered: list[Usage] = []  # The requests that another has followed.

        def admit(used: Usage) -> str | None:
            so_far = sum(answered, used)
            cost = price(self._models.priced(step)[0], so_far) if self._limits.cost else None
            if budget := self._spent_budget(Spend(usage=so_far, cost=cost or Decimal(0))):
                return budget
            answered.append(used)
            self._calls += 1
            return None

        self._calls += 1
        self._open += 1
        gate = follow_up_gate.set(admit)
        try:
            reply = await ask(step, request, at)
        except BaseException as error:
            self._count_failure(step, at, error, answered)
            raise
        finally:
            follow_up_gate.reset(gate)
            self._open -= 1
            if self._drained and not self._open:
                self._drained.set()
        by = reply.by or self._models.asked(step)
        calls = self._count(at, by, reply.usage, reply.shares, replayed=reply.replayed)
        self._calls += max(calls - 1 - len(answered), 0)  # Those made elsewhere, or earlier.
        return reply

    def _spent_budget(self, pending: Spend | None = None) -> str | None:
        limits, spent = self._limits, self._spent + pending if pending else self._spent
        if limits.calls and self._calls >= limits.calls:
            return f"{limits.calls} calls"
        if limits.tokens and spent.usage.tokens >= limits.tokens:
            return f"{limits.tokens} tokens"
        if limits.cost and (spent.cost is None or spent.cost >= Decimal(str(limits.cost))):
            return f"${limits.cost}"
        return None

    async def _let_calls_finish(self) -> None:
        """They are paid for, so their answers belong in the ledger and the recording."""
        if self._drained:
            await self._drained.wait()
        elif self._open:  # The first refusal ends the run, so no timeout may take its place.
            self._drained = asyncio.Event()
            defer_cancel(await wait_shielded(self._drained, lambda: None))

    def _count_failure(
        self, step: ModelStep, at: Address, error: BaseException, answered: list[Usage]
    ) -> None:
        model = self._models.asked(step)
        if isinstance(error, ProviderError) and (error.usage or error.shares):
            calls = self._count(at, model, error.usage or Usage(), error.shares)
            self._calls += max(calls - 1 - len(answered), 0)
        elif not isinstance(error, FatalError):  # That is raised before any model is asked.
            for used in answered:
                self._count(at, model, used, ())
            self._add(at, model, Spend(calls=1))

    def _count(
        self, at: Address, model: ModelId, usage: Usage, shares: Shares, *, replayed: bool = False
    ) -> int:
        """Add up a reply's requests, and say how many calls they are."""
        calls = 0
        priced = self._prices and not replayed
        for who, spend in request_spends(model, usage, shares, priced=priced):
            calls += spend.calls
            if not replayed:
                self._add(at, who, spend)
        if replayed:
            self._add(at, model, Spend(calls=calls, replayed=calls))
        return calls

    def _add(self, at: Address, model: ModelId, spend: Spend) -> None:
        self._spent += spend
        if ledger := self._ledger:
            with _writing:
                ledger.total += spend
                for sums, key in (ledger.by_step, at.site.label), (ledger.by_model, str(model)):
                    sums[key] = sums.get(key, _NOTHING) + spend
