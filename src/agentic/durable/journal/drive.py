"""One go at a run whose lock is held: going on from its dry run, and noting how it stopped."""

import asyncio
from contextlib import closing, suppress

from agentic.durable.journal.dry_run import DryRun
from agentic.durable.journal.outline import FlowOutline
from agentic.durable.journal.results import dump_result
from agentic.durable.journal.seam import Journal, apart_from_outer_run
from agentic.durable.journal.storage import RunStorage
from agentic.durable.journal.unstored import UnstoredResults
from agentic.durable.journal.waits import ParkedWaits
from agentic.durable.journal.writer import Writer
from agentic.durable.outcomes import Finished, OpenWait, State, Waiting
from agentic.durable.runs import summary_of
from agentic.errors import DurableError, ResultNotStored
from agentic.flow.agentic import Erased
from agentic.runtime.address import Place
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.failures import other_failures
from agentic.runtime.metering import Metered
from agentic.runtime.run import Stack, start_run
from agentic.runtime.runtime import settings_of
from agentic.runtime.streaming import Channel


class Drive:
    """Takes a run on from where `dry_run` has left it."""

    def __init__(self, storage: RunStorage, unstored: UnstoredResults, dry_run: DryRun) -> None:
        self._storage, self._unstored, self._dry_run = storage, unstored, dry_run
        self._run = dry_run.history.run
        self._writer = Writer(storage, self._run, dry_run.changes)
        self._stopping = asyncio.timeout(None)
        self._waits = ParkedWaits(storage, dry_run.history, self._stopping)

    async def go(
        self, flow: Erased, outline: FlowOutline, value: object, channel: Channel | None
    ) -> Finished[object] | Waiting | None:
        """Go as far as the run can. `None` means that a wait ended just as the run stopped."""
        is_failure = False
        try:
            if waits := await self._still_waiting(channel):
                return Waiting(waits)
            await self._set_state(None if self._run.state == "running" else "running")
            checkpoint()
            is_failure = True
            outcome = await self._execute(flow, outline, value, channel)
            is_failure = False
            if isinstance(outcome, Finished):
                return await self.finish(outcome.value, flow)
            await self._writer.commit()
            waits = await self._storage.set_waiting(self._run, outcome)
            return None if waits is None else Waiting(waits)
        except GeneratorExit:  # Its loop has gone, so nothing can be awaited.
            raise
        except BaseException as error:
            await self._stop(error, is_failure=is_failure)
            raise
        finally:
            checkpoint()  # No later step would raise a cancellation that a write has deferred.

    async def finish(self, result: object, flow: Erased) -> Finished[object]:
        """Store the run's result."""
        self._writer.changes.result = dump_result(result, flow)
        await self._set_state("finished")
        return Finished(result)

    async def _still_waiting(self, channel: Channel | None) -> tuple[OpenWait, ...] | None:
        """The open waits, if a second replay would only stop on them, and nobody would see it."""
        on, changes = self._dry_run.only_waits_on, self._writer.changes
        is_watched = channel or self._dry_run.runtime.observers
        if not on or is_watched or changes.entries or changes.goes_beyond_entries:
            return None
        return await self._storage.set_waiting(self._run, on)

    async def _execute(
        self, flow: Erased, outline: FlowOutline, value: object, channel: Channel | None
    ) -> Finished[object] | set[str]:
        """The run's result, or else the ids of the waits that it stopped on."""
        dry_run, runtime, stop = self._dry_run, self._dry_run.runtime, self._stopping
        waits, settings = self._waits, settings_of(runtime, channel)
        meter = Metered(runtime.live, runtime.live.models, runtime.limits, None)
        # An observer is the user's code too.
        sharing = set[Place]() if settings.observers else outline.before_commits
        stack = Stack(Journal(meter, dry_run, self._writer, waits, sharing), meter, waits)
        try:
            async with stop:
                with apart_from_outer_run(), closing(waits):
                    return Finished(await start_run(flow, value, settings, stack))
        except TimeoutError as error:
            if stop.expired() and isinstance(error.__context__, asyncio.CancelledError):
                return waits.stopped_on
            raise

    async def _stop(self, error: BaseException, *, is_failure: bool) -> None:
        """Commit what is left. A cancellation or a failed database leaves the run interrupted."""
        writer, failures = self._writer, (error, *other_failures(error))
        is_failure &= writer.failure is None and self._waits.failure not in failures
        ours = (f for f in failures if isinstance(f, ResultNotStored) and f.run == self._run.id)
        with suppress(DurableError):
            if unstored := next(ours, None):
                await self._set_state("unstored", summary_of(unstored))
            elif isinstance(error, Exception) and is_failure:
                await self._set_state("failed", summary_of(error))
            else:
                await self._set_state(None)
        if writer.results and writer.failure:
            raise await self._unstored.hold(self._run, writer.results, writer.failure) from error

    async def _set_state(self, state: State | None, error: str = "") -> None:
        if state:
            self._writer.changes.state, self._writer.changes.error = state, error
        await self._writer.commit()
