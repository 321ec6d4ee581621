"""One run's use of a recording, and what it does about timing.

A replayed call takes no time, so races would end differently. A recording therefore says where
each branch was cut off, and in a replay the branch blocks there. A sibling's failure cancels it
again; a timeout or a budget strikes as soon as everything under it is blocked.
"""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

from agentic.errors import BudgetSpent, StepTimeout
from agentic.flow.nodes import Act, Draft, Judge
from agentic.recording.branches import FAILS_LAST, Blocked, Group, RunBranch
from agentic.recording.cutoffs import CALLER, SIBLING, CutOff, CutOffs, Interruption, Point
from agentic.recording.deadlock import Expired, Resolver
from agentic.recording.entries import RunCall
from agentic.recording.matching import Answer, Matcher, Message, Unanswered
from agentic.runtime.address import Address
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict
from agentic.runtime.pool import Jobs, Slot
from agentic.runtime.scheduler import Scheduler
from agentic.runtime.seam import AskedStep, Body, Layer, Seam, Wait

A = TypeVar("A")

_branch: ContextVar[RunBranch] = ContextVar("branch")
_FAILING = -1  # Ends the path of a failure that came after a sibling's.
_FAILING_FIRST = -2


class Session(Layer, Scheduler):
    """The outermost layer of a run that has a store, so a blocked call holds up no budget."""

    def __init__(self, inner: Seam, matcher: Matcher, resolver: Resolver, value: object) -> None:
        super().__init__(inner)
        self._matcher, self._resolver, self._recording = matcher, resolver, matcher.recording
        self._cut_offs = CutOffs(matcher.recording, matcher.run, value)
        self._replays = matcher.recording.mode == "replay"
        self._has_answers = False
        # Most replays have no cut-off to repeat, and so needn't keep track of their branches.
        self._is_plain = self._replays and self._recording.notes_cut_offs
        self._is_plain &= not self._recording.has_cut_offs

    async def run_root(self, body: Body) -> object:
        root, succeeded = RunBranch(Group(None, CALLER)), False
        try:
            result = await self._in_branch(root, partial(super().run_root, body))
            succeeded = True
            return result
        except CancelledError:
            self._save(root.group, CALLER)
            raise
        except BudgetSpent as error:
            self._note(root)
            self._save(root.group, self._resolver.cause_of(error))
            raise
        finally:
            self._resolver.close()
            self._recording.end(self._matcher.run, succeeded=succeeded)

    def run_jobs(self, jobs: Jobs[A]) -> Awaitable[list[A]]:
        run_jobs, count, width = super().run_jobs, jobs.count, jobs.width
        if self._is_plain:
            return run_jobs(jobs)
        parent = _branch.get()
        group, started = Group(parent, SIBLING, count, width, jobs.queue), set[int]()

        def in_branch(index: int, slot: Slot) -> Awaitable[A]:
            started.add(index)
            return self._in_branch(parent.child(group, index), partial(jobs.run, index, slot))

        async def results() -> list[A]:
            try:
                return await run_jobs(replace(jobs, run=in_branch))
            except BaseException as error:
                # A replay would start these in the slots of jobs that ended after the stop.
                queued = (index for index in range(count) if index not in started)
                room = count if jobs.queue else max(0, width - group.cancelled)
                for index in islice(queued, room):
                    self._note(parent.child(group, index))
                if isinstance(error, Exception):
                    if (cause := self._resolver.cause_of(error)) == SIBLING:
                        self._note_first_failure(group)
                    self._save(group, cause)
                raise

        return self._in_group(parent, group, results)

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        parent, cause = _branch.get(), _timeout(seconds)
        if alike := sum(group.cause.startswith(cause) for group in parent.group.lineage()):
            cause += f" inside {alike} like it"
        group = Group(parent, cause)
        timed = partial(self._in_branch, parent.child(group, 0), body)
        try:
            return await self._in_group(
                parent, group, partial(self.inner.within, seconds, timed, at)
            )
        except Expired as expired:
            if expired.group is not group:
                raise
            raise StepTimeout.after(seconds) from None
        except StepTimeout:
            if group.has_failed:  # It came from further in.
                raise
            self._save(group, cause)
            blocked = group.was_blocked
            if blocked and all(why.cause != cause for why in blocked):
                # Only the blocking made it late, so that is no outcome of the flow.
                why = next((why for why in blocked if why.miss), None)
                await self._resolver.block(parent, why or self._unanswered(blocked[0].cause))
            raise

    def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Awaitable[Turn]:
        return self._call(self.inner.turn, step, conversation, at)

    def answer(self, step: Judge, request: Judgement, at: Address, /) -> Awaitable[Verdict]:
        return self._call(self.inner.answer, step, request, at)

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        if self._is_plain:
            return self.inner.act(step, value, at)
        return self._effect(partial(self.inner.act, step, value, at), at)

    def pause(self, seconds: float, at: Address, /) -> Awaitable[None]:
        return self._effect(partial(self.inner.pause, seconds, at), at)

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        # It begins even if it was cut off, since the branch that failed may need its slot.
        branch = _branch.get()
        cut_off = self._cut_off_at(branch)
        try:
            answer = await self.inner.wait(wait, slot)
        except CancelledError:
            for group in branch.group.lineage():
                group.lost_a_wait = True
            raise
        except Exception:
            branch.steps += 1
            raise
        branch.steps += 1
        if cut_off:
            await self._resolver.block(branch, Blocked(cut_off.by))
        return answer

    async def _effect(self, do: Callable[[], Awaitable[A]], at: Address) -> A:
        branch, is_early = _branch.get(), not self._has_answers
        if cut_off := self._cut_off_at(branch):
            await self._resolver.block(branch, Blocked(cut_off.by))
        try:
            return await do()
        except CancelledError:
            self._note(branch, Interruption(self._point(branch), at.site.label, is_early=is_early))
            raise
        finally:
            branch.steps += 1
            for group in () if branch.group.has_acted else branch.group.lineage():
                group.has_acted = True

    async def _call(
        self,
        ask: Callable[[AskedStep, Message, Address], Awaitable[Answer]],
        step: AskedStep,
        message: Message,
        at: Address,
    ) -> Answer:
        branch, matcher = _branch.get(), self._matcher
        asked = matcher.open_calls[at] = matcher.identify(step, message, at)
        own = None if self._is_plain or self._recording.mode == "record" else matcher.own(asked)
        try:
            if own is None and not self._replays:
                for group in branch.group.lineage():
                    group.has_asked = True
            is_answered = own and own.run == asked.run and not (own.failed or own.spare)
            if is_answered or not (cut_off := self._cut_off_in(asked, branch)):
                try:
                    return await ask(step, message, at)
                except Unanswered as unanswered:
                    why = self._why(unanswered, asked, branch)
            else:
                why = self._unanswered(cut_off.by)
            await self._resolver.block(branch, why)
            raise AssertionError("unreachable")  # A call is released only with an error.
        except (CancelledError, BudgetSpent):
            if own is None:
                point, facts = self._cut_offs.point_of(asked), CutOff("", asked.model.name)
                self._note(branch, Interruption(point, at.site.label, facts))
            branch.is_noted = True
            raise
        finally:
            del matcher.open_calls[at]
            branch.steps += 1
            branch.after, self._has_answers = asked.request.key, True

    def _why(self, unanswered: Unanswered, asked: RunCall, branch: RunBranch) -> Blocked:
        """What a call with no answer waits for. With nothing to wait for, it raises at once."""
        if unanswered.timeout is not None:
            for group in branch.group.lineage():
                if group.cause.startswith(_timeout(unanswered.timeout)):
                    raise Expired(group) from None
        elif cut_off := _of_model(self._cut_offs.anywhere(self._cut_offs.point_of(asked)), asked):
            return self._unanswered(cut_off.by)
        elif not self._recording.notes_cut_offs:  # So a sibling's failure may yet explain it.
            return Blocked(miss=unanswered.explain)
        raise unanswered.explain() from None

    async def _in_group(
        self, parent: RunBranch, group: Group, body: Callable[[], Awaitable[A]]
    ) -> A:
        if cut_off := self._cut_off_at(parent):
            await self._resolver.block(parent, Blocked(cut_off.by))
        parent.inner = group
        try:
            return await body()
        except (CancelledError, BudgetSpent):
            if not group.interrupted:
                self._note(parent)
            parent.is_noted = True
            parent.group.interrupted += group.interrupted
            parent.group.was_blocked += group.was_blocked
            raise
        finally:
            parent.inner = None
            parent.steps += 1

    async def _in_branch(self, branch: RunBranch, body: Callable[[], Awaitable[A]]) -> A:
        group, outside = branch.group, _branch.set(branch)
        try:
            return await body()
        except CancelledError:
            group.cancelled += 1
            self._note(branch)
            raise
        except Exception:
            if group.has_failed:
                self._note(branch, Interruption(self._point(branch, _FAILING)))
            elif group.cause == SIBLING and self._cut_off_at(branch, _FAILING):
                with suppress(CancelledError):  # A thread outlasted this cancellation, too.
                    await self._resolver.block(branch, Blocked())
            elif group.cause == SIBLING:
                group.first_failure = self._point(branch, _FAILING_FIRST)
                if self._cut_off_at(branch, _FAILING_FIRST):
                    await self._resolver.block(branch, FAILS_LAST)
            group.has_failed = True
            raise
        finally:
            _branch.reset(outside)
            group.unfinished -= 1
            if group.stuck:
                group.settle(self._resolver.on_stuck)

    def _point(self, branch: RunBranch, *more: int) -> Point:
        return self._cut_offs.point_after(branch.after, (*branch.path, branch.steps, *more))

    def _cut_off_at(self, branch: RunBranch, *more: int) -> CutOff | None:
        if not self._recording.has_cut_offs:
            return None
        return self._cut_offs.passing(self._point(branch, *more), self._matcher.replayed_run)

    def _cut_off_in(self, asked: RunCall, branch: RunBranch) -> CutOff | None:
        if not self._recording.has_cut_offs:
            return None
        cut_off = self._cut_offs.passing(self._cut_offs.point_of(asked), asked.run)
        return _of_model(cut_off, asked) or self._cut_off_at(branch)

    def _unanswered(self, cause: str) -> Blocked:
        reason = f"It was cut off by {cause}, which hasn't come again."
        return Blocked(cause, partial(self._recording.miss, reason))

    def _note(self, branch: RunBranch, interruption: Interruption | None = None) -> None:
        if not (self._replays or branch.is_noted):
            branch.group.interrupted.append(interruption or Interruption(self._point(branch)))
            branch.is_noted = True

    def _note_first_failure(self, group: Group) -> None:
        """Have a replay hold the failure back until the other branches' acts have ended too."""
        # What a replay begins again, though it was cut off, might never end.
        is_open = group.lost_a_wait or any(each.is_early for each in group.interrupted)
        if group.first_failure and group.has_acted and not (is_open or self._replays):
            group.interrupted.append(Interruption(group.first_failure))

    def _save(self, group: Group, cause: str) -> None:
        if group.has_asked:
            self._cut_offs.save(group.interrupted, cause)
        group.interrupted = []


def _timeout(seconds: float) -> str:
    return f"a timeout of {seconds:g} s"


def _of_model(cut_off: CutOff | None, asked: RunCall) -> CutOff | None:
    return cut_off if cut_off and asked.model.name in (cut_off.model, "") else None
