"""What a replay does once all the branches of a timeout, or of the run, are blocked."""

import asyncio
from collections.abc import Callable
from typing import TypeAlias

from agentic.errors import BudgetSpent, FatalError, ReplayMiss
from agentic.runtime.limits import Limits
from agentic.runtime.scope import Reader
from agentic.runtime.store.branches import Blocked, Branch, Group
from agentic.runtime.store.cutoffs import CALLER, SIBLING

Overspent: TypeAlias = Callable[[str], BudgetSpent]


class Expired(FatalError):
    """Carries a replayed timeout past every handler inside it."""

    def __init__(self, group: Group) -> None:
        super().__init__(f"cut off by {group.cause}")
        self.group: Group = group


class Abandoned(ReplayMiss, TimeoutError):
    """The recorded run was cancelled from outside, most often by `asyncio.timeout`."""


class Resolver:
    """Repeats what cut the branches off. If that is gone, a call among them is a miss."""

    def __init__(
        self, limits: Limits, overspent: Overspent, reader: Reader | None, *, may_suspend: bool
    ) -> None:
        seconds = f"{limits.seconds or 0:g} s"
        budgets = f"{limits.calls} calls", f"{limits.tokens} tokens", f"${limits.cost}", seconds
        self._budgets = {f"the budget of {budget}": budget for budget in budgets}
        self._overspent, self._reader = overspent, reader
        self.may_suspend: bool = may_suspend
        """Whether this is a durable run that can be put aside to wait for a person."""
        self._reading: asyncio.Task[None] | None = None

    def cause_of(self, error: Exception) -> str:
        """What `error` is to the branches that it stops."""
        message = str(error.args[0]) if isinstance(error, BudgetSpent) else ""
        return next((cause for cause in self._budgets if message.startswith(f"{cause} ")), SIBLING)

    async def block(self, branch: Branch, why: Blocked) -> None:
        """Hold `branch` where it was cut off."""
        if not self.may_suspend:
            await branch.block(why, self.on_stuck)
            return
        # A durable run would never be put aside for a wait while this branch held its slot.
        for group in branch.group.lineage():
            if group.cause == why.cause not in (SIBLING, CALLER):
                raise Expired(group)
        if error := self._error([why]):
            raise error[1]

    def on_stuck(self, group: Group) -> bool:
        """End the wait of `group`, if that falls to it."""
        if group.parent is None:
            if self._reader:
                self.close()
                self._reading = asyncio.create_task(self._after(self._reader, group))
            else:
                self._give_up(group)
            return True
        if group.cause != SIBLING:
            for branch in group.blocked():
                if branch.why.cause == group.cause:
                    branch.release(Expired(group))
                    return True
        return False

    def close(self) -> None:
        """Stop waiting for the stream's reader."""
        if self._reading:
            self._reading.cancel()

    async def _after(self, reader: Reader, run: Group) -> None:
        await reader()  # It may leave on seeing an event that it hasn't read yet.
        self._give_up(run)

    def _give_up(self, run: Group) -> None:
        blocked = list(run.blocked())
        if error := self._error([branch.why for branch in blocked]):
            blocked[error[0]].release(error[1])
        else:
            for branch in blocked:
                branch.release(None)

    def _error(self, blocked: list[Blocked]) -> tuple[int, Exception] | None:
        """Which of the branches is to raise what."""
        for index, why in enumerate(blocked):
            if why.cause in self._budgets:
                return index, self._overspent(self._budgets[why.cause])
            if why.cause == CALLER:
                return index, Abandoned(
                    "the recording ends here, where its run was cancelled or its stream's reader "
                    "left. To go further, record it again"
                )
        return next(((index, why.miss()) for index, why in enumerate(blocked) if why.miss), None)
