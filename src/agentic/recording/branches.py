"""The tree of a run's branches, which tells without a clock when none of them can go on."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from agentic.recording.cutoffs import Interruption, Point
from agentic.runtime.dependencies import ReadyQueue


class Blocked(NamedTuple):
    """Why a branch of a replay can go no further."""

    cause: str = ""
    """What cut it off when it was recorded, if that is known."""
    miss: Callable[[], Exception] | None = None
    """What to raise if that doesn't come again. With `None`, the branch then goes on."""


_NOT_BLOCKED = Blocked()
FAILS_LAST = Blocked("its own failure")
"""A branch that has failed, and lets its siblings get as far as they did when recorded."""


@dataclass(eq=False, slots=True)
class Group:
    """Branches that are stopped together: jobs side by side, a timeout's body, or a whole run."""

    parent: RunBranch | None
    cause: str
    """What stops them."""
    unfinished: int = 1
    width: int = 1
    queue: ReadyQueue | None = None
    cancelled: int = 0
    has_failed: bool = False
    first_failure: Point | None = None
    has_asked: bool = False
    """Whether a model was called in it. If not, a replay doesn't change its timing."""
    has_acted: bool = False
    """Whether an act ended in it."""
    lost_a_wait: bool = False
    """Whether a wait was cancelled in it. A replay begins that wait again."""
    stuck: dict[RunBranch, None] = field(default_factory=dict["RunBranch", None])
    interrupted: list[Interruption] = field(default_factory=list[Interruption])
    """Where its branches were cancelled, until the cause is known."""
    was_blocked: list[Blocked] = field(default_factory=list[Blocked])
    """Those of a replay that were blocked when they were cancelled."""

    def lineage(self) -> Iterator[Group]:
        """This group and those around it, innermost first."""
        group: Group | None = self
        while group:
            yield group
            group = group.parent.group if group.parent else None

    def blocked(self) -> Iterator[RunBranch]:
        """The branches in it, at any depth, that wait in `Branch.block`."""
        for branch in self.stuck:
            yield from branch.inner.blocked() if branch.inner else (branch,)

    def settle(self, on_stuck: Callable[[Group], bool]) -> None:
        """Offer `on_stuck` each group that can't go on, from here outwards, until it takes one."""
        for group in self.lineage():
            startable = group.unfinished - (group.queue.waiting if group.queue else 0)
            is_stuck = group.stuck and len(group.stuck) >= min(group.width, startable)
            if group.has_failed or group.cancelled or not is_stuck or on_stuck(group):
                return
            if group.parent:
                group.parent.group.stuck[group.parent] = None


@dataclass(eq=False, slots=True)
class RunBranch:
    """Steps that run one after another."""

    group: Group
    path: tuple[int, ...] = ()
    """For each group on the way here, how many steps came before it, and the job's index."""
    after: str = ""
    """The key of the latest model call on the way here, if there was one."""
    steps: int = 0
    """How many effects and groups have ended in it."""
    inner: Group | None = None
    is_noted: bool = False
    """Whether the step in which it was cancelled has said so."""
    why: Blocked = _NOT_BLOCKED
    _released: asyncio.Future[Exception | None] | None = None

    def child(self, group: Group, index: int) -> RunBranch:
        """Job `index` of a group that starts here."""
        return RunBranch(group, (*self.path, self.steps, index), self.after)

    async def block(self, why: Blocked, on_stuck: Callable[[Group], bool]) -> None:
        """Wait to be cancelled or released. The slot is kept, as a call in flight keeps it."""
        self.why, self._released = why, asyncio.get_running_loop().create_future()
        self.group.stuck[self] = None
        try:
            self.group.settle(on_stuck)
            if error := await self._released:
                raise error
        except asyncio.CancelledError:
            self.group.was_blocked.append(why)
            self._unblock()
            raise

    def release(self, error: Exception | None) -> None:
        """Let a blocked branch go on, or have it raise `error`."""
        self._unblock()
        if self._released and not self._released.done():
            self._released.set_result(error)

    def _unblock(self) -> None:
        branch: RunBranch | None = self
        while branch:
            branch.group.stuck.pop(branch, None)
            branch = branch.group.parent
