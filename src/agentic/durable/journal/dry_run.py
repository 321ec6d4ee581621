"""Playing a run's journal against the flow with no effect at all, before the run may go on.

A changed flow is so refused before any of its branches has done anything new.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from agentic.contracts import Left, Right
from agentic.durable.effects import Effect, Journalled
from agentic.durable.journal.storage import History
from agentic.durable.keys import wait_id
from agentic.durable.steps import Entry, Mismatch, Steps
from agentic.errors import FatalError
from agentic.flow.agentic import Erased
from agentic.runtime.address import Address
from agentic.runtime.messages import ModelId, Turn, Verdict
from agentic.runtime.pool import Jobs, Slot
from agentic.runtime.prices import spends
from agentic.runtime.run import Stack, start_run
from agentic.runtime.runtime import Runtime
from agentic.runtime.scheduler import Scheduler, should_yield
from agentic.runtime.scope import RunSettings
from agentic.runtime.seam import Body, Handled, Outcome, Wait
from agentic.stored.values import unpack_error
from agentic.usage import Spend

A = TypeVar("A")


class _EndOfJournal(BaseException):
    """A branch has come to the end of what the journal knows."""

    def __init__(self, at: Address) -> None:
        self.at = at


class DryRun(Journalled):
    """A seam that answers from the journal alone, and notes what the real run needs to know."""

    def __init__(
        self,
        runtime: Runtime,
        flow: Erased,
        steps: Steps,
        history: History,
        given: Callable[[], object],
    ) -> None:
        super().__init__(runtime.live, steps)
        self._runtime, self._flow, self._history, self._given = runtime, flow, history, given
        self._playing, self._answers_played = asyncio.Lock(), len(history.answers)
        self._unseen = {key: e.step for key, e in history.entries.items() if e.kind != "raised"}
        self._unseen |= {("wait", asked.id): asked.step for asked in history.asked.values()}
        self._failed_bodies = 0
        self.spent: Spend = Spend()
        """What the journalled model calls have used."""
        self.in_time: set[str] = set()
        """The addresses of the timeouts whose bodies have ended."""

    async def catch_up(self) -> None:
        """Play again, if answers have come since the last time."""
        async with self._playing:
            if (answers := len(self._history.answers)) > self._answers_played:
                await self.play()
                self._answers_played = answers

    async def play(self) -> Any:
        """The flow's result if the journal holds it all, or a `Mismatch` if it doesn't fit."""
        value, self.spent = self._given(), Spend()
        settings = RunSettings(self._runtime.live, self._runtime.limits)
        is_finished, result, failure = self._history.run.state == "finished", None, None
        try:
            result = await start_run(
                self._flow, value, settings, Stack(self, None, _SequentialScheduler())
            )
        except Mismatch:
            raise
        except _EndOfJournal as end:
            if is_finished:
                raise Mismatch(end.at, "the run finished without this step") from None
        except Exception as error:  # The real run will get as far, and raise it.
            if is_finished:
                raise
            failure = error
        for step in self._unseen.values():
            raise Mismatch(step, "the run did this step, and no longer gets to it") from failure
        return result

    async def once(self, effect: Effect) -> object:
        entry = self._take("result", effect.at)
        if entry is None:
            # A step whose failure went unhandled may have been mended since.
            if self._failed_bodies and (raised := self._take("raised", effect.at)):
                effect.check(raised.request, raised.step)
                self.spent += Spend(calls=effect.at.site.kind != "act")
            raise _EndOfJournal(effect.at)
        result = effect.replay(entry)
        if effect.at.site.kind != "act":
            reply = cast(Turn | Verdict, result)
            by, priced = reply.by or ModelId(""), bool(reply.by and self._runtime.limits.cost)
            for _, spend in spends(by, reply.usage, reply.shares, priced=priced):
                self.spent += spend
        return result

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        effect, id = self.visit(wait.at, wait), wait_id(self._history.run.seed, wait.at)
        self._unseen.pop(("wait", id), None)
        if asked := self._history.asked.get(id):
            effect.check(asked.request, asked.step)
        if id not in self._history.answers:
            raise _EndOfJournal(wait.at)
        return effect.load(self._history.answers[id])

    async def pause(self, seconds: float, at: Address, /) -> None:
        if self._take("pause", at) is None:
            raise _EndOfJournal(at)

    async def within(self, seconds: float, body: Body, at: Address, /) -> object:
        self._take("deadline", at)
        result = await body()
        self.in_time.add(at.key)
        return result

    async def attempt(self, errors: Handled, body: Body, at: Address, /) -> Outcome:
        entry = self._take("failure", at)
        if entry is None:
            try:
                return Right(await body())
            except FatalError:
                raise
            except errors:
                raise _EndOfJournal(at) from None
        self._failed_bodies += 1
        try:
            with suppress(_EndOfJournal):
                await body()
        except Mismatch:
            raise
        except Exception:
            pass  # The body is played only to check its steps. The journal says how it ended.
        finally:
            self._failed_bodies -= 1
        return Left(failure_in(entry, errors, at))

    def _take(self, kind: str, at: Address) -> Entry | None:
        key = kind, at.key
        self._unseen.pop(key, None)
        return self._history.entries.get(key)


def failure_in(entry: Entry, errors: Handled, at: Address) -> Exception:
    """The exception that `entry` holds, as one of the classes that the guard at `at` names."""
    data = json.loads(entry.outcome)
    error = unpack_error(data, errors)
    if error is None:
        raise Mismatch(at, f"it handled a {data['raised'][0]}, which it no longer names")
    return error


class _SequentialScheduler(Scheduler):
    """Plays jobs one after another, each as far as it gets, whatever became of the others."""

    async def run_root(self, body: Body) -> object:
        return await body()  # A deferred cancellation is the real run's to raise.

    async def run_jobs(self, jobs: Jobs[A]) -> list[A]:
        results: list[A] = []
        stopped: BaseException | None = None
        for index in range(jobs.count):
            if should_yield(index):
                await jobs.yield_to_loop()
            try:
                results.append(await jobs.run(index, jobs.slot))
            except Mismatch:
                raise
            except (_EndOfJournal, Exception) as error:
                stopped = stopped or error
        if stopped:
            raise stopped
        return results
