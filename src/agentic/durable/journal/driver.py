"""Driving a run: replaying its journal, going on from there, and noting how it stopped."""

import asyncio
from collections.abc import Awaitable
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar, cast

from typing_extensions import TypeForm

from agentic.durable.effects import StoredWait, deadline
from agentic.durable.journal.dry_run import DryRun
from agentic.durable.journal.seam import Journal
from agentic.durable.journal.storage import History, RunRow, RunStorage
from agentic.durable.journal.waits import ParkedWaits
from agentic.durable.keys import new_seed
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, State, Waiting
from agentic.durable.runs import I, O, Runs, checked_id, no_such_run, summary_of
from agentic.durable.steps import Mismatch
from agentic.errors import DurableError
from agentic.flow import Agentic
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.metering import Metered
from agentic.runtime.run import Stack, start_run
from agentic.runtime.runtime import Runtime
from agentic.runtime.scope import RunSettings

A = TypeVar("A")


class JournalRuns(Runs[I, O]):
    """Runs whose journals are in `storage`, each driven by whichever process holds its lock."""

    def __init__(
        self, flow: Agentic[I, O], takes: TypeForm[I], runtime: Runtime, storage: RunStorage
    ) -> None:
        super().__init__(flow, takes, runtime)
        self._storage = storage
        self._first = next(iter(self._steps.by_place.values()), None)

    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Take the run on from where it stopped, until it finishes or only waits.

        If another process is driving the run, this waits for it. A failed run tries its failed
        step again.
        """
        return await self._follow(id, despite_failure=True)

    async def runs(self) -> tuple[RunInfo, ...]:
        """Every run, oldest first."""
        return tuple([await self._info(*row) for row in await self._storage.all_runs()])

    async def waits(self, id: str | None = None) -> tuple[OpenWait, ...]:
        """The open waits of one run, or of all of them, oldest first."""
        return await self._storage.open_waits(None if id is None else (await self._find(id)).number)

    async def forget(self, id: str) -> None:
        """Delete a run and all that it has stored, once nobody drives it. Its id is free again."""
        run = await self._find(id)
        async with self._storage.locked(run):
            await _committed(self._storage.delete_run(run.number))
        self._storage.discard_lock(run)

    async def _begin(self, id: str, text: str) -> str:
        checked_id(id)
        self._preflight()
        identity = self._first.identity if self._first else ""
        return await _committed(self._storage.add_run(id, new_seed(), identity, text))

    async def _asked(self, id: str, wait_id: str) -> StoredWait | None:
        return await self._storage.find_wait((await self._find(id)).number, wait_id)

    async def _keep(self, id: str, wait_id: str, text: str) -> str | None:
        self._preflight()
        run = await self._find(id)
        return await _committed(self._storage.add_answer(run.number, wait_id, text))

    async def _follow(self, id: str, *, despite_failure: bool = False) -> Finished[O] | Waiting:
        run = await self._find(id)
        async with self._storage.locked(run):
            outcome = None
            while outcome is None:
                history = await self._storage.history(run.number)
                if history is None:
                    raise no_such_run(id, self._storage)
                if history.run.state == "failed" and not despite_failure:
                    failure = f"the run {id!r} has failed with {history.run.error}"
                    raise DurableError(f"{failure}. `resume` tries the failed step again")
                outcome = await self._drive(history)
        if isinstance(outcome, Finished):
            self._storage.discard_lock(run)
        return outcome

    async def _drive(self, history: History) -> Finished[O] | Waiting | None:
        """Go as far as the run can. `None` means that a wait ended just as the run stopped."""
        run, state = history.run, history.run.state
        dry_run = DryRun(
            self.runtime, self.flow, self._steps, history, partial(self._input, run.input)
        )
        if history.entries or history.asked or state == "finished":
            result: O = await dry_run.play()
            if state == "finished":
                return Finished(result)
        elif not (self._first.is_known_as(run.first_step) if self._first else not run.first_step):
            label = self._first.site.label if self._first else "the flow"
            raise Mismatch(label, "the run began with another step")
        self._preflight()
        if state != "running":
            await self._set_state(run, "running")
        try:
            outcome = await self._execute(history, dry_run)
        except Exception as error:
            with suppress(DurableError):  # The database may be the very thing that has failed.
                await self._set_state(run, "failed", summary_of(error))
            raise
        if isinstance(outcome, Finished):
            await self._set_state(run, "finished")
            return outcome
        waits = await _committed(self._storage.set_waiting(run.number, outcome))
        return None if waits is None else Waiting(waits)

    async def _execute(self, history: History, dry_run: DryRun) -> Finished[O] | set[str]:
        """The run's result, or else the ids of the waits that it stopped on."""
        value, stop = self._input(history.run.input), asyncio.timeout(None)
        runtime, waits = self.runtime, ParkedWaits(self._storage, history, stop)
        meter = Metered(runtime.live, runtime.live.models, runtime.limits, None)
        stack = Stack(Journal(meter, self._storage, history, dry_run, waits), meter, waits)
        settings = RunSettings(runtime.live, runtime.limits, runtime.observers)
        outer = deadline.set(None)  # An act of another durable run may have started this one.
        try:
            async with stop:
                with closing(waits):
                    result = await start_run(self.flow, value, settings, stack)
        except TimeoutError as error:
            if stop.expired() and isinstance(error.__cause__, asyncio.CancelledError):
                return waits.stopped_on
            raise
        finally:
            deadline.reset(outer)
        return Finished(cast(O, result))  # A plan erases `O`.

    async def _info(self, run: RunRow, is_due: bool) -> RunInfo:
        state = run.state
        if state == "running" or (state == "waiting" and is_due):
            state = "running" if await self._storage.is_locked(run) else "interrupted"
        return RunInfo(run.id, state, datetime.fromtimestamp(run.started, UTC), run.error)

    async def _find(self, id: str) -> RunRow:
        if run := await self._storage.find_run(checked_id(id)):
            return run
        raise no_such_run(id, self._storage)

    async def _set_state(self, run: RunRow, state: State, error: str = "") -> None:
        await _committed(self._storage.set_state(run.number, state, error))


async def _committed(write: Awaitable[A]) -> A:
    """A write outside a run, where no later step would raise the cancellation that it deferred."""
    try:
        return await write
    finally:
        checkpoint()
