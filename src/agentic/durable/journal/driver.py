"""Runs that this process drives, each under its lock."""

from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import Any, TypeVar, cast

from typing_extensions import TypeForm

from agentic.durable.journal.drafts import with_journalled_drafts
from agentic.durable.journal.drive import Drive
from agentic.durable.journal.dry_run import DryRun
from agentic.durable.journal.intents import Intent, stopped, unfinished
from agentic.durable.journal.layout import JournalLayout, step_id_in
from agentic.durable.journal.migration import Migration
from agentic.durable.journal.outline import FlowOutline, outline_in
from agentic.durable.journal.results import load_result
from agentic.durable.journal.rows import FORMAT, Changes, History, RunRow
from agentic.durable.journal.storage import RunStorage
from agentic.durable.journal.unstored import UnstoredResults
from agentic.durable.keys import new_seed
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, Waiting
from agentic.durable.runs import (
    I,
    O,
    Runs,
    RuntimeFor,
    already_resolved,
    checked_id,
    no_such_run,
    no_such_wait,
)
from agentic.durable.steps import Mismatch, Step
from agentic.errors import DurableError
from agentic.flow import Agentic
from agentic.flow.agentic import operand
from agentic.runtime.cancellation import checkpoint
from agentic.runtime.events import Done, Event
from agentic.runtime.streaming import Channel, Streamed

A = TypeVar("A")

_NO_INPUT: Any = object()


class JournalRuns(Runs[I, O]):
    """Runs whose journals are in `storage`, each driven by whichever process holds its lock."""

    def __init__(
        self, flow: Agentic[I, O], takes: TypeForm[I], runtime: RuntimeFor[I], storage: RunStorage
    ) -> None:
        checked = operand(flow, f"`{type(self).__name__}`")
        super().__init__(with_journalled_drafts(checked), takes, runtime)
        self._storage, self._unstored_results = storage, UnstoredResults(storage)
        self._outline = FlowOutline(self.flow.node, self._steps)
        self._layout = JournalLayout(self._outline)
        self._layouts = {self._layout.outline.digest: self._layout}

    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Take the run on from where it stopped, until it finishes or only waits.

        If another caller is driving the run, this waits for it. A failed run tries its failed
        step again.
        """
        return await self._follow(id, despite_failure=True)

    async def answer_many(self, id: str, replies: Mapping[str, object]) -> Finished[O] | Waiting:
        """Answer several waits of one run, by their ids, and resume it once."""
        return await self._answer(id, replies, None)

    def stream(
        self,
        id: str,
        value: I = _NO_INPUT,
        *,
        answers: Mapping[str, object] | None = None,
        sub_agents: bool = False,
    ) -> AbstractAsyncContextManager[AsyncIterator[Event | Done[Finished[O] | Waiting]]]:
        """`start` with a `value`, `answer_many` with `answers`, or else `resume`, as events.

        ```python
        async with refunds.stream("order-1042", refund) as events:
            async for event in events:  # The last is `Done`, with `Finished` or `Waiting`.
                print(event)
        ```

        Leaving the block early stops the run, which is then `interrupted`.
        """

        async def follow(channel: Channel) -> Finished[O] | Waiting:
            if value is not _NO_INPUT:
                await self._create(id, value)
            if answers is None:
                return await self._follow(id, channel, despite_failure=True)
            return await self._answer(id, answers, channel)

        return Streamed(follow, sub_agents=sub_agents)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self._storage}>"

    async def runs(self) -> tuple[RunInfo, ...]:
        """Every run, oldest first."""
        return tuple([await self._info(*row) for row in await self._storage.all_runs()])

    async def waits(self, id: str | None = None) -> tuple[OpenWait, ...]:
        """The open waits of one run, or of all of them, oldest first."""
        return await self._storage.open_waits(None if id is None else await self._find(id))

    async def forget(self, id: str) -> None:
        """Delete a run and all that it has stored, once nobody drives it. Its id is free again."""
        run = await self._find(id)
        async with self._storage.locked(run):
            await _committed(self._storage.delete_run(run))
            self._unstored_results.drop(run)

    async def check(self) -> dict[str, Exception]:
        """The stored runs that this code would refuse, each with why. No effect is run."""
        refused: dict[str, Exception] = {}
        for listed, _ in await self._storage.all_runs():
            run = await self._storage.find_run(listed.id)
            if not run or load_result(run.result, self.flow):
                continue
            if history := await self._storage.history(run):
                try:
                    await (await self._dry_run(history)).play(self.flow, self._input(run.input))
                except Exception as error:
                    refused[run.id] = error
        return refused

    async def _begin(self, id: str, text: str) -> str:
        checked_id(id)
        self._preflight(self._runtime_for(text))
        return await _committed(self._storage.add_run(id, new_seed(), self._layout.outline, text))

    async def _step_of(self, id: str, wait_id: str) -> Step:
        run = await self._find(id)
        is_text = isinstance(cast(object, wait_id), str) and wait_id.isprintable()
        if not (is_text and (row := await self._storage.find_wait(run, wait_id))):
            raise no_such_wait(id, wait_id)
        place = row.wait.place
        if "/" in row.address:  # Format 1 has only indices there.
            place = (await self._step_at(run, row.address, row.wait.step)).site.place
        return self._steps.expect(place, row.wait.identity, row.wait.step)

    async def _add_answers(self, id: str, texts: Mapping[str, str]) -> dict[str, str | None]:
        run = await self._find(id)
        self._preflight(self._runtime_for(run.input))
        return await _committed(self._storage.add_answers(run, texts))

    async def _answer(
        self, id: str, replies: Mapping[str, object], channel: Channel | None
    ) -> Finished[O] | Waiting:
        await self._store_answers(id, replies)
        outcome = await self._lock_and_drive(id, channel, wait=False, despite_failure=False)
        return outcome or Waiting(await self.waits(id))

    async def _interrupted(self) -> list[str]:
        rows, held = await self._storage.all_runs(unsettled=True), self._unstored_results.is_holding
        return [
            r.id for r, due in rows if held(r) or (await self._info(r, due)).state == "interrupted"
        ]

    async def _recover(self, id: str) -> Finished[O] | Waiting | None:
        run = await self._storage.find_run(id)
        if run is None or run.state in ("finished", "failed"):
            return None
        return await self._lock_and_drive(id, None, wait=False, despite_failure=False)

    async def _unstored(self, id: str) -> dict[str, Step]:
        run = await self._find(id)
        async with self._storage.locked(run):
            history = await self._history(run)
        return {
            Intent.of(act).key: await self._step_at(history.run, act.address, act.step)
            for act in unfinished(history, "unstored")
        }

    async def _resolve(self, id: str, key: str | None, text: str | None) -> None:
        run = await self._find(id)
        async with self._storage.locked(run):
            history, changes = await self._history(run), Changes(state="running")
            for act in unfinished(history, "unstored"):
                if text is None:
                    changes.add(stopped(act, "again"))
                elif Intent.of(act).key == key:
                    changes.add(act._replace(kind="result", request="", outcome=text))
            if text is None and history.run.state == "failed":
                for act in unfinished(history, "raised"):
                    changes.add(stopped(act, "again"))
            if changes.entries:
                await _committed(self._storage.commit(run, changes))
            elif text is not None:
                raise already_resolved(id)

    async def _follow(
        self, id: str, channel: Channel | None = None, *, despite_failure: bool = False
    ) -> Finished[O] | Waiting:
        outcome = await self._lock_and_drive(
            id, channel, wait=True, despite_failure=despite_failure
        )
        return cast(Finished[O] | Waiting, outcome)

    async def _lock_and_drive(
        self, id: str, channel: Channel | None, *, wait: bool, despite_failure: bool
    ) -> Finished[O] | Waiting | None:
        """Drive the run, or give `None` if another caller is and we don't `wait`."""
        run = await self._find(id)
        outcome: Finished[Any] | Waiting | None = load_result(run.result, self.flow)
        while outcome is None:
            async with self._storage.locked(run, wait=wait) as is_held:
                if not is_held:
                    return None
                while outcome is None:
                    outcome = await self._drive(await self._history(run), channel, despite_failure)
            # Whoever answered just before the lock was free has left the run to its holder.
            if isinstance(outcome, Waiting) and (await self._find(id)).state == "running":
                outcome, despite_failure = None, False
        return outcome

    async def _drive(
        self, history: History, channel: Channel | None, despite_failure: bool
    ) -> Finished[object] | Waiting | None:
        run = history.run
        if finished := load_result(run.result, self.flow):
            return finished
        await _committed(self._unstored_results.refuse(history))
        if run.state == "failed" and not despite_failure:
            failure = f"the run {run.id!r} has failed with {run.error}"
            raise DurableError(f"{failure}. `resume` tries the failed step again")
        dry_run = await self._dry_run(history)
        drive = Drive(self._storage, self._unstored_results, dry_run)
        if history.entries or history.waits or run.state == "finished" or run.format != FORMAT:
            result = await dry_run.play(self.flow, self._input(run.input))
            if run.result:  # Its classes may be back after the next deploy.
                return Finished(result)
            if run.state == "finished":
                return await _committed(drive.finish(result, self.flow))
            if unfinished(dry_run.history, "unstored"):  # The migration has found one.
                await _committed(self._storage.commit(run, dry_run.changes))
                return None
        self._preflight(dry_run.runtime)
        return await drive.go(self.flow, self._outline, self._input(run.input), channel)

    async def _dry_run(self, history: History) -> DryRun:
        run = history.run
        kind = DryRun if run.format == FORMAT else Migration
        return kind(self._runtime_for(run.input), self._steps, await self._layout_of(run), history)

    async def _layout_of(self, run: RunRow) -> JournalLayout:
        if run.format != FORMAT:
            return self._layout
        if run.outline not in self._layouts:
            old = outline_in(await self._storage.outline(run.outline))
            self._layouts[run.outline] = JournalLayout(self._outline, old)
        return self._layouts[run.outline]

    async def _step_at(self, run: RunRow, address: str, label: str) -> Step:
        place = (await self._layout_of(run)).places.get(step_id_in(address))
        if place is None:
            raise Mismatch(label, "this step has changed or gone")
        return self._steps.by_place[place]

    async def _history(self, run: RunRow) -> History:
        """That of a run whose lock is held."""
        history = await self._storage.history(run)
        if history is None:
            raise no_such_run(run.id, self._storage)
        is_stale = await _committed(self._unstored_results.settle(history))
        return await self._history(run) if is_stale else history

    async def _info(self, run: RunRow, is_due: bool) -> RunInfo:
        state = run.state
        if state == "running" and self._unstored_results.is_outside_database(run):
            state = "unstored"
        elif state == "running" or (state == "waiting" and is_due):
            state = "running" if await self._storage.is_locked(run) else "interrupted"
        return RunInfo(run.id, state, datetime.fromtimestamp(run.started, UTC), run.error)

    async def _find(self, id: str) -> RunRow:
        if run := await self._storage.find_run(checked_id(id)):
            return run
        raise no_such_run(id, self._storage)


async def _committed(write: Awaitable[A]) -> A:
    """A write outside a run, where no later step would raise the cancellation that it deferred."""
    try:
        return await write
    finally:
        checkpoint()
