"""One budget for a run whose model calls are made by several workflows.

The budget is a lock that carries the run's spend. Only the workflow that holds it starts calls, so
its meter has the true total. A parent lends it to a child that asks, and recalls it when another
asks. The holder then lets its calls in flight finish, and hands it back.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Literal, TypeAlias

from agentic.durable.temporal.commands import OUTGROWN, is_history_full
from agentic.errors import DurableError
from agentic.flow.nodes import Draft, Judge
from agentic.runtime.address import Address
from agentic.runtime.limits import Limits
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.metering import Metered
from agentic.runtime.seam import Layer
from agentic.usage import Spend

Message: TypeAlias = Literal["request", "lend", "recall", "return", "deny"]
Send: TypeAlias = Callable[[str, Message, Spend], Awaitable[None]]
"""Delivers a message, and the spend so far, to the workflow of a path."""


class SharedBudget(Layer):
    """Holds each model call back until this workflow has the budget. `parent` is a path."""

    def __init__(self, meter: Metered, parent: str | None, send: Send) -> None:
        super().__init__(meter)
        self._meter, self._parent, self._send = meter, parent, send
        self._is_here = parent is None
        """Whether this workflow or one below it has the budget."""
        self._borrower: str | None = None
        self._has_asked = False
        self._calls = 0
        self._queue: deque[asyncio.Future[None] | str] = deque()
        """Calls of this workflow, and the paths of other workflows, in the order they asked."""
        self._in_order = asyncio.Lock()
        self._sending: set[asyncio.Task[None]] = set()

    async def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Turn:
        async with self._held():
            return await self.inner.turn(step, conversation, at)

    async def answer(self, step: Judge, request: Judgement, at: Address, /) -> Verdict:
        async with self._held():
            return await self.inner.answer(step, request, at)

    def receive(self, sender: str, message: Message, total: Spend) -> None:
        """Take a message from the parent or a child."""
        self._update_total(total)
        if message == "request" and is_history_full():
            self._post(sender, "deny")
        elif message in ("request", "recall"):
            self._queue.append(sender)
        elif message == "lend":
            self._is_here, self._has_asked = True, False
        elif message == "deny":
            self._deny_all()
        elif sender == self._borrower:
            self._borrower, self._has_asked = None, False
        self._advance()

    def child_ended(self, path: str, total: Spend) -> None:
        """Take the budget back from a child, if it had it."""
        if path in self._queue:
            self._queue.remove(path)
        self.receive(path, "return", total)

    @asynccontextmanager
    async def _held(self) -> AsyncGenerator[None]:
        admitted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._queue.append(admitted)
        self._advance()
        try:
            await admitted
            yield
        finally:
            if admitted.done() and not admitted.cancelled() and not admitted.exception():
                self._calls -= 1
            self._advance()

    def _advance(self) -> None:
        while self._queue:
            first = self._queue[0]
            if not isinstance(first, str) and first.cancelled():
                self._queue.popleft()
            elif not self._is_here or self._borrower is not None:
                self._ask_for_it()
                return
            elif not isinstance(first, str):
                self._queue.popleft()
                self._calls += 1
                first.set_result(None)
            elif self._calls:
                return
            elif self._queue.popleft() == self._parent:
                self._is_here = False
                self._post(first, "return")
            else:
                self._borrower = first
                self._post(first, "lend")

    def _ask_for_it(self) -> None:
        if not self._has_asked:
            self._has_asked = True
            if self._borrower is not None:
                self._post(self._borrower, "recall")
            elif self._parent is not None:
                self._post(self._parent, "request")

    def _deny_all(self) -> None:
        self._has_asked = False
        while self._queue:
            if isinstance(asker := self._queue.popleft(), str):
                self._post(asker, "deny")
            elif not asker.cancelled():
                asker.set_exception(DurableError(OUTGROWN))

    def _update_total(self, total: Spend) -> None:
        # The budget moves only with no call in flight, so the total with more calls is the later.
        if total.calls > self._meter.spent.calls:
            self._meter.carry(spent_since(self._meter.spent, total))

    def _post(self, path: str, message: Message) -> None:
        total = self._meter.spent if message in ("lend", "return") else Spend()

        async def deliver() -> None:
            async with self._in_order:
                await self._send(path, message, total)

        task = asyncio.create_task(deliver())
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)


def has_budget(limits: Limits) -> bool:
    """Whether a call may start depends on what the whole run has spent."""
    return bool(limits.calls or limits.tokens or limits.cost)


def spent_since(before: Spend, now: Spend) -> Spend:
    """What has been added to `before`."""
    cost = None if now.cost is None or before.cost is None else now.cost - before.cost
    return Spend(now.calls - before.calls, 0, now.usage - before.usage, cost)
