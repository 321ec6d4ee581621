"""What a replay does once all the branches of a timeout, or of the run, are blocked."""

import asyncio
from collections.abc import Callable
from typing import TypeAlias

from agentic.errors import BudgetSpent, FatalError, ReplayMiss
from agentic.recording.branches import FAILS_LAST, Blocked, Group, RunBranch
from agentic.recording.cutoffs import CALLER, SIBLING
from agentic.runtime.limits import Limits
from agentic.runtime.scheduler import Reader

Overspent: TypeAlias = Callable[[str], BudgetSpent]


class Expired(FatalError):
    """Carries a replayed timeout past every handler inside it."""

    def __init__(self, group: Group) -> None:
        super().__init__(f"cut off by {group.cause}")
        self.group: Group = group


class RunCancelled(ReplayMiss, TimeoutError):
    """The recorded run was cancelled from outside, most often by `asyncio.timeout`."""


class Resolver:
    """Repeats what cut the branches off. If that is gone, a call among them is a miss."""

    def __init__(self, limits: Limits, overspent: Overspent, reader: Reader | None) -> None:
        self._limits, self._overspent, self._reader = limits, overspent, reader
        self._reading: asyncio.Task[None] | None = None

    @property
    def _budgets(self) -> dict[str, str]:
        limits = self._limits
        seconds = f"{limits.seconds or 0:g} s"
        budgets = f"{limits.calls} calls", f"{limits.tokens} tokens", f"${limits.cost}", seconds
        return {f"the budget of {budget}": budget for budget in budgets}

    def cause_of(self, error: Exception) -> str:
        """What `error` is to the branches that it stops."""
        message = str(error.args[0]) if isinstance(error, BudgetSpent) else ""
        return next((cause for cause in self._budgets if message.startswith(f"{cause} ")), SIBLING)

    async def block(self, branch: RunBranch, why: Blocked) -> None:
        """Hold `branch` where it was cut off."""
        await branch.block(why, self.on_stuck)

    def on_stuck(self, group: Group) -> bool:
        """End the wait of `group`, if that falls to it."""
        if group.parent is None:
            if self._reader:
                self.close()
                self._reading = asyncio.create_task(self._after(self._reader, group))
            else:
                self._give_up(group)
            return True
        if group.cause == SIBLING:
            for branch in group.stuck:
                if branch.inner is None and branch.why is FAILS_LAST:
                    branch.release(None)
                    return True
            return False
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
        for branch in blocked:
            if error := self._ending(branch.why.cause):
                return branch.release(error)
        for branch in blocked:
            if branch.why.miss:
                return branch.release(branch.why.miss())
        for branch in blocked:
            branch.release(None)
        return None

    def _ending(self, cause: str) -> Exception | None:
        if cause == CALLER:
            return RunCancelled(
                "the recording ends here, where its run was cancelled or its stream's reader "
                "left. To go further, record it again"
            )
        return self._overspent(self._budgets[cause]) if cause in self._budgets else None
