"""Running a flow on each row of a table."""

import asyncio
import gc
import os
from contextlib import AbstractContextManager, ExitStack
from itertools import islice

import click

from agentic.cli.console import explain, safe_lines
from agentic.cli.event_loop import on_interrupt, read_in_thread
from agentic.cli.options import JobOptions, RuntimeOptions
from agentic.cli.progress_bar import ProgressBar, choose_bar
from agentic.cli.running import capped, ready
from agentic.cli.tables import Table, TableRow
from agentic.cli.tables.results import ResultWriter
from agentic.cli.totals import Totals
from agentic.contracts import Left, Right
from agentic.errors import BadKey, BudgetSpent, QuotaSpent
from agentic.flow.agentic import Erased
from agentic.flow.nodes import Act, ModelStep, WaitFor
from agentic.runtime.job import Job
from agentic.runtime.plan import plan_of
from agentic.runtime.pool import Slot
from agentic.runtime.runtime import Runtime

_GRACE_SECONDS = 2
_OBJECTS_PER_COLLECTION = 50_000  # Each full collection walks all of a recording.


async def run_table(
    flow: Erased,
    table: Table,
    opening: AbstractContextManager[ResultWriter],
    job: JobOptions,
    options: RuntimeOptions,
) -> None:
    """Write a result or an error for each row that the output lacks, and then a summary."""
    has_bar, options = choose_bar([flow], options)
    async with ready(flow, options) as runtime:
        with opening as results:
            await TableJob(runtime, flow, table, results, job).run(has_bar=has_bar)


class _NotRun(Exception):
    """A row came after an error that would have ended it too."""

    def __init__(self, cause: Exception, where: str) -> None:
        super().__init__(f"not run, after {type(cause).__name__} at {where}")
        self.cause, self.where = cause, where


class TableJob(Job[TableRow, object]):
    """A file gets each result at once, so that a kill loses none. Stdout gets them in order."""

    def __init__(
        self, runtime: Runtime, flow: Erased, table: Table, results: ResultWriter, job: JobOptions
    ) -> None:
        self._table, self._results, self._options = table, results, job
        self._to_file = results.path is not None and results.path.is_file()
        self._totals = Totals(table.size, results.skipped, job.trial)
        self._flow, self._budget = capped(runtime, flow, job, self._totals.ledger)
        pending = islice(results.pending(), job.trial)
        rows = read_in_thread(pending) if table.size is None else pending
        super().__init__(self._run_one, rows, self._budget, ordered=not self._to_file)
        steps = plan_of(flow).effects.values()
        self._model_steps = sum(isinstance(step, ModelStep) for step in steps)
        self._acts = [step for step in steps if isinstance(step, Act)]
        self._halt: _NotRun | None = None
        self._bar: ProgressBar | None = None
        self._is_interrupted = False
        self._ran = 0
        if any(isinstance(step, WaitFor) for step in steps):
            self.window: int = job.jobs  # Or rows would run far ahead of the person who is asked.
        self._pace()

    async def run(self, *, has_bar: bool) -> None:
        """Run the rows, say what they spent, and fail unless all of them succeeded."""
        totals = self._totals
        try:
            with ExitStack() as stack:
                stack.enter_context(on_interrupt(self._interrupt))
                stack.callback(gc.set_threshold, *gc.get_threshold())
                gc.set_threshold(_OBJECTS_PER_COLLECTION)
                if has_bar:
                    self._bar = ProgressBar(totals.bar)
                    stack.enter_context(self._bar.shown())
                async with self as rows:
                    async for row in rows:
                        if not self._to_file:
                            self._write(row.input, row.result)
        except BudgetSpent as error:
            raise self._stopped(str(error.args[0])) from error
        finally:
            is_empty = not (
                totals.done or totals.left or self._results.skipped or self._ended_early
            )
            _tell("The input is empty, so nothing was run." if is_empty else totals.summary())
        if self._is_interrupted:
            raise self._stopped("interrupted")
        if self._halt and self._to_file:
            raise self._stopped(f"{type(self._halt.cause).__name__} at {self._halt.where}")
        if self._options.trial and totals.done > totals.failed and not self._halt:
            _tell(totals.estimate(None if self._budget.batches else self._options.jobs))
        if totals.failed:
            failed = f"{totals.failed} of {totals.done} {self._table.unit}s failed"
            again = ". The same command tries them again" if self._to_file else ""
            raise click.ClickException(failed + again)

    @property
    def _ended_early(self) -> bool:
        """Whether the job was ended before its input."""
        return self._is_interrupted or self._budget.has_refused

    def is_ended_by(self, error: Exception) -> bool:
        return super().is_ended_by(error) and not isinstance(error, BadKey | QuotaSpent)

    async def _run_one(self, row: TableRow, slot: Slot) -> object:
        try:
            if self._halt:
                raise _NotRun(self._halt.cause, self._halt.where)
            if row.error:
                raise row.error
            if self._acts and (limit := self._budget.reached()):  # They would run again next time.
                raise self._budget.overspent(limit)
            output = await self._flow(row.input, slot)
        except Exception as error:
            if not self.is_ended_by(error):
                self._end(row, Left(error))
            raise
        self._end(row, Right(output))
        return output

    def _end(self, row: TableRow, result: Left[Exception] | Right[object]) -> None:
        self._totals.done += 1
        if isinstance(error := result.value, Exception) and isinstance(result, Left):
            self._totals.failed += 1
            if isinstance(error, BadKey | QuotaSpent) and not self._halt:
                self._halt = _NotRun(error, f"{self._table.unit} {row.place}")
        if not row.error:
            self._ran += 1
            self._pace()
        if self._to_file:
            try:
                self._write(row, result)
            except OSError as failure:
                self.cancel(failure)
            if self._halt:
                self.stop()

    def _write(self, row: TableRow, result: Left[Exception] | Right[object]) -> None:
        if self._bar and not self._to_file and os.isatty(1):
            self._bar.erase()
        if isinstance(result, Right):
            try:
                self._results.write(row, result.value)
                return
            except OSError:
                raise
            except Exception as unwritable:
                self._totals.failed += 1
                result = Left(unwritable)
                if self._budget.batches:  # So that its answers are kept for the next try.
                    self._budget.batches.has_failures = True
        if isinstance(error := result.value, _NotRun):
            self._results.write_error(row, error.cause, str(error))
        else:
            self._results.write_error(row, error, said := explain(error))
            _tell(f"{self._table.unit} {row.place}: {said}")

    def _pace(self) -> None:
        """Run no more rows at once than the cap has room for, so that it cuts few of them short."""
        limits, cap, room = self._budget.limits, self._budget, float(self._options.jobs)
        if cap.batches:  # Rows that wait have no slot, and reservations see to a cap on cost.
            if limits.calls and self._model_steps:
                each = cap.calls / self._ran if self._ran and cap.calls else self._model_steps
                self.most_unfinished: int = max(1, int((limits.calls - cap.calls) / each))
            return
        if limits.calls and self._model_steps:
            each = max(cap.calls / self._ran if self._ran else 0, self._model_steps)
            room = min(room, (limits.calls - cap.calls) / each)
        if limits.cost and self._model_steps:
            spent = float(cap.ended.cost or 0)
            if not self._ran:
                room = 1
            elif spent:
                room = min(room, (float(limits.cost) - spent) * self._ran / spent)
        self.width: int = max(1, int(room))

    def _interrupt(self) -> None:
        if self._is_interrupted:
            self.cancel()
            return
        self._is_interrupted = True
        _tell("\nLetting the running rows finish. Press Ctrl-C again to cancel them.")
        self.stop()
        if not self._model_steps and all(act.is_async for act in self._acts):
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self.cancel)

    def _stopped(self, reason: str) -> click.ClickException:
        advice = "With --output FILE, a job can go on from where it stopped"
        if self._to_file:
            advice = "Run the same command to go on"
        return click.ClickException(f"stopped: {reason}. {advice}")


def _tell(message: str) -> None:
    click.echo(safe_lines(message), err=True)
