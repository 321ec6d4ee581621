"""`Durable`: a flow whose runs live in a SQLite file."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from typing_extensions import TypeForm

from agentic.durable.effects import Asked, deadline
from agentic.durable.keys import new_seed
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, State, Waiting
from agentic.durable.runs import I, O, Runs, checked_id, no_such_run, summary_of
from agentic.durable.sqlite import tables
from agentic.durable.sqlite.database import Database
from agentic.durable.sqlite.journal import Inbox, Journal
from agentic.durable.sqlite.locks import Locks
from agentic.durable.sqlite.rehearsal import Rehearsal
from agentic.durable.sqlite.tables import History, RunRow
from agentic.durable.steps import Mismatch
from agentic.errors import DurableError
from agentic.flow import Agentic
from agentic.flow.agentic import Erased
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.execution import execute
from agentic.runtime.runtime import Runtime

A = TypeVar("A")


class Durable(Runs[I, O]):
    """Runs of `flow` that survive a crash and can wait for days, kept in the SQLite file `path`.

    ```python
    refunds = Durable(flow, takes=Refund, runtime=runtime, path="refunds.db")
    outcome = await refunds.start("order-1042", refund)
    if isinstance(outcome, Waiting):  # and later, from any process:
        outcome = await refunds.answer("order-1042", outcome.waits[0].id, True)
    ```

    A model call, an act or an answer is committed before anything that depends on it runs, and
    is then never run again. An act that a crash cut short does run again: see `idempotency_key`.
    """

    def __init__(
        self,
        flow: Agentic[I, O],
        *,
        takes: TypeForm[I],
        runtime: Runtime,
        path: str | PathLike[str],
    ) -> None:
        super().__init__(flow, takes, runtime)
        if str(path) in ("", ":memory:"):
            raise DurableError(f"`path` must name a file, or no run would survive, not {path!r}")
        self.path: Path = Path(path).expanduser().resolve()
        self._database, self._locks = Database(self.path), Locks(self.path)
        self._first = next(iter(self._steps.by_place.values()), None)

    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Take the run on from where it stopped, until it finishes or only waits.

        If another process is driving the run, this waits for it. A failed run tries its failed
        step again.
        """
        return await self._follow(id, despite_failure=True)

    async def runs(self) -> tuple[RunInfo, ...]:
        """Every run in the file, oldest first."""
        rows = await self._database.read(tables.all_runs) if self.path.exists() else []
        return tuple(
            RunInfo(r.id, self._state(r, is_due), datetime.fromtimestamp(r.started, UTC), r.error)
            for r, is_due in rows
        )

    async def waits(self, id: str | None = None) -> tuple[OpenWait, ...]:
        """The open waits of one run, or of all of them, oldest first."""
        run = None if id is None else (await self._find(id)).number
        if not self.path.exists():
            return ()
        return await self._database.read(lambda db: tables.open_waits(db, run))

    async def forget(self, id: str) -> None:
        """Delete a run and all that it has stored, once nobody drives it. Its id is free again."""
        run = await self._find(id)
        async with self._locks.held(run.seed):
            await self._write(lambda db: tables.delete_run(db, run.number))
        self._locks.discard(run.seed)

    async def _begin(self, id: str, text: str) -> str:
        checked_id(id)
        self._preflight()
        seed, identity = new_seed(), self._first.identity if self._first else ""
        return await self._write(lambda db: tables.add_run(db, id, seed, identity, text))

    async def _asked(self, id: str, wait_id: str) -> Asked | None:
        run = await self._find(id)
        return await self._database.read(lambda db: tables.find_wait(db, run.number, wait_id))

    async def _keep(self, id: str, wait_id: str, text: str) -> str | None:
        self._preflight()
        run = await self._find(id)
        return await self._write(lambda db: tables.add_answer(db, run.number, wait_id, text))

    async def _follow(self, id: str, *, despite_failure: bool = False) -> Finished[O] | Waiting:
        run = await self._find(id)
        async with self._locks.held(run.seed):
            outcome = None
            while outcome is None:
                history = await self._database.read(lambda db: tables.history(db, run.number))
                if history is None:
                    raise no_such_run(id, self.path)
                if history.run.state == "failed" and not despite_failure:
                    failure = f"the run {id!r} has failed with {history.run.error}"
                    raise DurableError(f"{failure}. `resume` tries the failed step again")
                outcome = await self._drive(history)
        if isinstance(outcome, Finished):
            self._locks.discard(run.seed)
        return outcome

    async def _drive(self, history: History) -> Finished[O] | Waiting | None:
        """Go as far as the run can. `None` means that a wait ended just as the run stopped."""
        run, state = history.run, history.run.state
        rehearsal = Rehearsal(
            self.runtime, self.flow, self._steps, history, partial(self._input, run.input)
        )
        if history.entries or history.asked or state == "finished":
            result: O = await rehearsal.play()
            if state == "finished":
                return Finished(result)
        elif not (self._first.is_known_as(run.first_step) if self._first else not run.first_step):
            label = self._first.site.label if self._first else "the flow"
            raise Mismatch(label, "the run began with another step")
        self._preflight()
        if state != "running":
            await self._set_state(run, "running")
        try:
            outcome = await self._execute(history, rehearsal)
        except Exception as error:
            with suppress(DurableError):  # The file may be the very thing that has failed.
                await self._set_state(run, "failed", summary_of(error))
            raise
        if isinstance(outcome, Finished):
            await self._set_state(run, "finished")
            return outcome
        return await self._write(lambda db: _settle(db, run.number, outcome))

    async def _execute(self, history: History, rehearsal: Rehearsal) -> Finished[O] | set[str]:
        """The run's result, or else the ids of the waits that it stopped on."""
        flow: Erased = self.flow
        value, stop = self._input(history.run.input), asyncio.timeout(None)
        inbox = Inbox(self._database, history, stop)
        outer = deadline.set(None)  # An act of another durable run may have started this one.
        try:
            async with stop:
                with closing(inbox):
                    result = await execute(
                        self.runtime,
                        flow,
                        value,
                        journal=lambda to: Journal(to, self._database, history, rehearsal, inbox),
                        slot=inbox,
                    )
        except TimeoutError as error:
            if stop.expired() and isinstance(error.__cause__, asyncio.CancelledError):
                return inbox.stopped_on
            raise
        finally:
            deadline.reset(outer)
        return Finished(result)

    def _state(self, run: RunRow, is_due: bool) -> State:
        if run.state == "running" or (run.state == "waiting" and is_due):
            return "running" if self._locks.is_held(run.seed) else "interrupted"
        return run.state

    async def _find(self, id: str) -> RunRow:
        find = partial(tables.find_run, id=checked_id(id))
        if self.path.exists() and (run := await self._database.read(find)):
            return run
        raise no_such_run(id, self.path)

    async def _set_state(self, run: RunRow, state: State, error: str = "") -> None:
        await self._write(lambda db: tables.set_state(db, run.number, state, error))

    async def _write(self, work: Callable[[Connection], A]) -> A:
        try:
            return await self._database.write(work)
        finally:
            checkpoint()


def _settle(db: Connection, run: int, stopped_on: set[str]) -> Waiting | None:
    waits = tables.open_waits(db, run)
    if not stopped_on <= {wait.id for wait in waits}:
        return None
    tables.set_state(db, run, "waiting")
    return Waiting(waits)
