"""Counting model calls, and holding a run to its limits on them."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import TypeVar

from agentic.errors import BudgetSpent, FatalError, ProviderError, TooManyToolCalls
from agentic.flow.nodes import Draft, Judge, ModelStep
from agentic.runtime.address import Address
from agentic.runtime.batching import BatchJob, batch_call
from agentic.runtime.cancellation import defer_cancel, wait_shielded
from agentic.runtime.follow_ups import FollowUpRefused, follow_up_gate, request_spends
from agentic.runtime.limits import Limits
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.models import Models
from agentic.runtime.prices import has_prices, spends
from agentic.runtime.seam import AskedStep, Layer, Seam
from agentic.usage import Shares, Spend, Usage

Request = TypeVar("Request")
Reply = TypeVar("Reply", Turn, Verdict)

_NOTHING, _NO_COST = Spend(), Decimal(0)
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


class Budget:
    """What has been spent against some `Limits`, by one run or by all the rows of a job."""

    def __init__(self, limits: Limits, ledger: Ledger | None) -> None:
        self.limits: Limits = limits
        self.ledger: Ledger | None = ledger
        self.calls: int = 0
        self.open: int = 0
        """The calls in flight."""
        self.ended: Spend = _NOTHING
        """What the other calls have used."""
        self.has_refused: bool = False
        self.counts_replays: bool = True
        self.batches: BatchJob | None = None
        """Those that the rows of a job share, if a provider has any."""
        self._drained: asyncio.Event | None = None
        self._reservations: dict[object, Spend] = {}
        self._reserved_tokens, self._reserved_cost = 0, _NO_COST

    @cached_property
    def in_flight(self) -> asyncio.Semaphore:
        """Holds model calls to `Limits.concurrency`. A run with no model never makes it."""
        return asyncio.Semaphore(self.limits.concurrency or sys.maxsize)

    @property
    def spent(self) -> Spend:
        """What counts against the limits, the calls in flight included."""
        return replace(self.ended, calls=self.calls)

    def reached(self, pending: Spend | None = None) -> str | None:
        """The limit that leaves no room for another call, if any does."""
        limits, spent = self.limits, self.ended + pending if pending else self.ended
        if limits.calls and self.calls >= limits.calls:
            return f"{limits.calls} calls"
        if limits.tokens and spent.usage.tokens >= limits.tokens:
            return f"{limits.tokens} tokens"
        if limits.cost and (spent.cost is None or spent.cost >= Decimal(str(limits.cost))):
            return f"${limits.cost}"
        return None

    def overspent(self, limit: str) -> BudgetSpent:
        """The error for `limit`."""
        self.has_refused = True
        return BudgetSpent(limit, self.spent)

    @property
    def has_reservations(self) -> bool:
        """Whether requests in a batch have yet to show what they cost."""
        return bool(self._reservations)

    def reserve(self, holder: object, estimate: Spend | None) -> None:
        """Book `estimate` for `holder`, or with `None` give back what it had booked."""
        if old := self._reservations.pop(holder, None):
            self._reserved_tokens -= old.usage.tokens
            self._reserved_cost -= old.cost or 0
        if estimate:
            self._reservations[holder] = estimate
            self._reserved_tokens += estimate.usage.tokens
            self._reserved_cost += estimate.cost or 0

    def passed_by(self, estimate: Spend) -> str | None:
        """The limit that has no room for `estimate` beside the reservations, if any has none."""
        limits, ended = self.limits, self.ended
        tokens = ended.usage.tokens + self._reserved_tokens + estimate.usage.tokens
        if limits.tokens and tokens > limits.tokens:
            return f"{limits.tokens} tokens"
        cost = (ended.cost or 0) + self._reserved_cost + (estimate.cost or 0)
        return f"${limits.cost}" if limits.cost and cost > Decimal(str(limits.cost)) else None

    def no_room_for(self, estimate: Spend) -> BudgetSpent:
        """The error for a request that a limit would be `passed_by`."""
        self.has_refused = True
        error = BudgetSpent(self.passed_by(estimate) or "", self.ended)
        error.args = (
            f"{error.args[0]}: what is left doesn't cover the {estimate.usage.tokens:,} tokens "
            "that the next request in a batch might use",
        )
        return error

    def end_call(self) -> None:
        """A call is no longer in flight."""
        self.open -= 1
        if self._drained and not self.open:
            self._drained.set()

    async def refusal(self, limit: str) -> BudgetSpent:
        """The error, once the calls in flight are counted and recorded: they are paid for."""
        self.has_refused = True
        if call := batch_call.get():
            call.is_unsent = True
        async with call.idle() if call and self.open else nullcontext():  # Or none would be sent.
            if self._drained:
                await self._drained.wait()
            elif self.open:  # The first refusal ends the run, so no timeout may take its place.
                self._drained = asyncio.Event()
                defer_cancel(await wait_shielded(self._drained, lambda: None))
        return self.overspent(limit)


class Metered(Layer):
    """The seam of one run. Only a journal goes around it, so a replayed call is never refused."""

    def __init__(
        self, inner: Seam, models: Models, limits: Limits | Budget, ledger: Ledger | None
    ) -> None:
        super().__init__(inner)
        self._budget = budget = limits if isinstance(limits, Budget) else Budget(limits, None)
        self._models, self._limits = models, budget.limits
        self._ledgers = ledgers = [*filter(None, (budget.ledger, ledger))]
        # Adding up and pricing are skipped where nobody could see the sums.
        most = budget.limits
        self._adds_up = bool(ledgers or most.calls or most.tokens or most.cost or most.seconds)
        self._prices = bool(most.cost or (ledgers and has_prices()))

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
        return self._budget.spent

    def carry(self, spend: Spend) -> None:
        """Count what the run has spent before a resume, or on another machine."""
        self._budget.calls += spend.calls
        self._budget.ended += spend

    def overspent(self, budget: str) -> BudgetSpent:
        """The error for `budget`."""
        return self._budget.overspent(budget)

    async def _call(
        self,
        ask: Callable[[AskedStep, Request, Address], Awaitable[Reply]],
        step: AskedStep,
        request: Request,
        at: Address,
    ) -> Reply:
        # The slot covers one call and never a tool, so nested drafts can't deadlock on it.
        call, in_flight = batch_call.get(), self._budget.in_flight
        if call and (self._limits.tokens or self._limits.cost):
            call.budgets.append(self._budget)
        async with call.holding(in_flight) if call else in_flight:
            if not self._adds_up:
                return await ask(step, request, at)
            if budget := self._budget.reached():
                raise await self._budget.refusal(budget)
            try:
                reply = await self._counted(ask, step, request, at)
            except FollowUpRefused:
                if not (budget := self._budget.reached()):  # It was recorded under a lower limit.
                    raise
            else:
                # A recording answers all of a turn's requests at once, where a model is stopped.
                most = self._limits.calls or sys.maxsize
                if not (reply.replayed and self._budget.calls > most):
                    return reply
                budget = f"{self._limits.calls} calls"
            raise await self._budget.refusal(budget)

    async def _counted(
        self,
        ask: Callable[[AskedStep, Request, Address], Awaitable[Reply]],
        step: AskedStep,
        request: Request,
        at: Address,
    ) -> Reply:
        answered: list[Shares] = []  # The requests that another has followed.
        outer_gate = follow_up_gate.get()  # A row's own, if this is the cap on its job.

        def admit(used: Shares) -> str | None:
            so_far, model = (*chain(*answered), *used), self._models.asked(step)
            parts = spends(model, Usage(), so_far, priced=bool(self._limits.cost))
            if budget := self._budget.reached(sum((spend for _, spend in parts), _NOTHING)):
                return budget
            if outer_gate and (budget := outer_gate(used)):
                return budget
            answered.append(used)
            self._budget.calls += 1
            return None

        self._budget.calls += 1
        self._budget.open += 1
        gate = follow_up_gate.set(admit)
        try:
            reply = await ask(step, request, at)
        except BaseException as error:
            self._count_failure(step, at, error, answered)
            raise
        finally:
            follow_up_gate.reset(gate)
            self._budget.end_call()
        by = reply.by or self._models.asked(step)
        calls = self._count(at, by, reply.usage, reply.shares, replayed=reply.replayed)
        self._budget.calls += max(calls - 1 - len(answered), 0)  # Those made elsewhere, or earlier.
        if reply.replayed and not self._budget.counts_replays:
            self._budget.calls -= max(calls, 1 + len(answered))
        return reply

    def _count_failure(
        self, step: ModelStep, at: Address, error: BaseException, answered: list[Shares]
    ) -> None:
        model = self._models.asked(step)
        if isinstance(error, ProviderError) and (error.usage or error.shares):
            calls = self._count(at, model, error.usage or Usage(), error.shares)
            self._budget.calls += max(calls - 1 - len(answered), 0)
        elif not isinstance(error, FatalError):  # That is raised before any model is asked.
            for used in answered:
                self._count(at, model, Usage(), used)
            if not ((call := batch_call.get()) and call.is_unsent):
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
        self._budget.ended += spend
        for ledger in self._ledgers:
            with _writing:
                ledger.total += spend
                for sums, key in (ledger.by_step, at.site.label), (ledger.by_model, str(model)):
                    sums[key] = sums.get(key, _NOTHING) + spend
