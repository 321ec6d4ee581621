"""`Temporal`: a flow whose runs live on a Temporal server, and are done by any of its workers."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, cast

from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionStatus,
    WorkflowFailureError,
)
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from typing_extensions import TypeForm

from agentic.durable.effects import StoredWait
from agentic.durable.journal.drafts import with_journalled_drafts
from agentic.durable.journal.results import load_result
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
    not_stored,
    pauses,
    summary_of,
)
from agentic.durable.steps import Mismatch, Step
from agentic.durable.temporal.activities import Activities
from agentic.durable.temporal.checking import refusal_of
from agentic.durable.temporal.parked import UnstoredAct
from agentic.durable.temporal.parts import report_in, result_in, workflow_id
from agentic.durable.temporal.payloads import PART, RUN, from_payload, to_payload
from agentic.durable.temporal.program import Program
from agentic.durable.temporal.runtimes import RunRuntimes
from agentic.durable.temporal.server import Gone, Server
from agentic.durable.temporal.survey import Survey, survey, wait_in
from agentic.durable.temporal.versions import Version
from agentic.durable.temporal.worker import serving
from agentic.errors import ConfigError, DurableError
from agentic.flow import Agentic
from agentic.flow.agentic import operand
from agentic.runtime.live import Live
from agentic.runtime.runtime import Runtime
from agentic.stored.values import pack

_QUEUE = re.compile(r"[\w.:-]{1,200}")
_WAIT_ID = re.compile(r"((?:\d+-)*)[0-9a-f]+")
_SHORTEST_TAKEOVER = 2
_SLOW_SECONDS = 0.5
_OPEN = " AND ExecutionStatus = 'Running'"


class Temporal(Runs[I, O]):
    """Runs of `flow` on a Temporal server, with the calls and the guarantees of `Durable`.

    ```python
    refunds = Temporal(flow, takes=Refund, runtime=runtime, server=address, queue="refunds")
    async with refunds.worker():  # in as many processes as you like
        outcome = await refunds.start("order-1042", refund)  # in any process
    ```

    `server` is an address, or a client of your own for TLS, a namespace or encryption. `queue` is
    a task queue that serves this flow alone. The steps of a worker that has been silent for
    `takeover` seconds go to another.
    """

    def __init__(
        self,
        flow: Agentic[I, O],
        *,
        takes: TypeForm[I],
        runtime: RuntimeFor[I],
        server: str | Client,
        queue: str,
        takeover: float = 30,
    ) -> None:
        super().__init__(with_journalled_drafts(operand(flow, "`Temporal`")), takes, runtime)
        if not takeover >= _SHORTEST_TAKEOVER:
            raise ConfigError(f"`takeover` is at least {_SHORTEST_TAKEOVER:g} s, not {takeover}")
        if not _QUEUE.fullmatch(queue):
            raise ConfigError(f"`queue` is made of letters, digits and `_.:-`, unlike {queue!r}")
        self._server, self._queue, self._takeover = Server(server, queue), queue, takeover
        live = (runtime if isinstance(runtime, Runtime) else Runtime()).live
        self._program = Program(self.flow, Version(self.flow, self._steps), self._takes, live)
        self._known_waits: dict[tuple[str, str], StoredWait] = {}
        """Those that are being answered, so that many take one query."""

    @asynccontextmanager
    async def worker(self, *, concurrency: int = 256) -> AsyncGenerator[None]:
        """Do the work of runs until the block ends, at most `concurrency` steps at once."""
        if isinstance(self.runtime, Runtime):
            self._preflight(self.runtime)
        client, program = await self._server.client(), self._program
        activities = Activities(program.version, RunRuntimes(self._live_of).live_for)
        async with serving(program, activities, client, self._queue, concurrency, self._takeover):
            yield

    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Wait until the workers have finished the run or it only waits. A failure is raised."""
        ending = asyncio.create_task(self._ending(id))
        try:
            for pause in pauses():
                if (await asyncio.wait([ending], timeout=pause))[0]:
                    break
                with suppress(Gone):
                    found = await survey(self._server, self._root(id))
                    for act in found.unstored:
                        raise not_stored(id, act.key, act.reason, act.step)
                    if found.is_idle:
                        return _waiting(id, found)
                    if pause >= _SLOW_SECONDS:
                        await self._server.raise_refusal(self._root(id))
            return self._finished(ending.result())
        finally:
            if not ending.cancel() and not ending.cancelled():
                ending.exception()  # Seen, even if a survey has failed first.

    async def answer_many(self, id: str, replies: Mapping[str, object]) -> Finished[O] | Waiting:
        """Answer several waits of one run, by their ids, and follow the run if it only waited.

        If other steps were at work, this gives `Waiting` at once, as one may be waiting for you.
        """
        before = await self._survey(id, thoroughly=True)
        known = (
            {(id, wait.id): wait for wait in before.waits if wait.id in replies} if before else {}
        )
        self._known_waits |= known
        try:
            await self._store_answers(id, replies)
        finally:
            for key in known:
                self._known_waits.pop(key, None)
        if before and not (before.is_idle or before.unstored):
            return Waiting(await self.waits(id))
        return await self.resume(id)

    async def check(self) -> dict[str, Exception]:
        """The unfinished runs that this code would refuse, each with why. No worker is needed."""
        refused: dict[str, Exception] = {}
        for id, listed in await self._listed(_OPEN, (RUN, PART)):
            if id not in refused:
                with suppress(Gone):
                    async with self._server.calling() as client:
                        handle = client.get_workflow_handle(listed.id, run_id=listed.run_id)
                        history = await handle.fetch_history()
                    if refusal := await refusal_of(self._program, client, history):
                        refused[id] = refusal
        return refused

    def __repr__(self) -> str:
        return f"<Temporal on the queue {self._queue!r}>"

    async def runs(self) -> tuple[RunInfo, ...]:
        """Every run that the server lists, oldest first. Its list lags by a moment."""
        return tuple([await self._info(id, run) for id, run in await self._listed("")])

    async def waits(self, id: str | None = None) -> tuple[OpenWait, ...]:
        """The open waits of one run, or of all that the server lists."""
        if id is None:
            waits: list[OpenWait] = []
            for each, _ in await self._listed(_OPEN):
                with suppress(Mismatch):  # `runs` lists it, with the reason.
                    waits += await self.waits(each)
            return tuple(waits)
        found = await self._survey(id, thoroughly=True)
        return _waiting(id, found).waits if found else ()

    async def _begin(self, id: str, text: str) -> str:
        params = {
            "given": text,
            "root": self._root(id),
            "path": "",
            "seed": new_seed(),
            "limits": pack(self._runtime_for(text).limits, "the limits"),
            "takeover": self._takeover,
            "flow": self._program.version.text,
        }
        try:
            async with self._server.calling() as client:
                await client.start_workflow(
                    RUN,
                    to_payload(params, "the run's input"),
                    id=self._root(id),
                    task_queue=self._queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    task_timeout=timedelta(seconds=min(max(self._takeover, 10), 120)),
                )
        except WorkflowAlreadyStartedError:
            return await self._server.input_of(self._root(id))
        return text

    async def _step_of(self, id: str, wait_id: str) -> Step:
        asked = self._known_waits.get((id, wait_id)) or await self._asked(id, wait_id)
        return self._step_like(asked)

    async def _asked(self, id: str, wait_id: str) -> StoredWait:
        await self._require(id)
        with suppress(Gone):
            if isinstance(cast(object, wait_id), str) and wait_id.isprintable():
                asked, _ = await self._server.query(self._owner(id, wait_id), "wait", wait_id)
                if asked:
                    return wait_in(asked)
        raise no_such_wait(id, wait_id)

    def _step_like(self, known: StoredWait | UnstoredAct) -> Step:
        """This flow's step for one of a worker's, which may have been deployed at another time."""
        steps = self._steps.by_place
        alike = (place for place, step in steps.items() if step.identity == known.identity)
        here = steps.get(known.place)
        place = known.place if here and here.is_known_as(known.identity) else next(alike, ())
        return self._steps.expect(place, known.identity, known.step)

    async def _add_answers(self, id: str, texts: Mapping[str, str]) -> dict[str, str | None]:
        by_owner: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for wait_id, text in texts.items():
            by_owner[self._owner(id, wait_id)][wait_id] = text
        closed: dict[str, str | None] = {}
        for owner, own in by_owner.items():
            try:
                closed |= await self._server.update(owner, "answers", own, "the answers")
            except Gone:
                closed |= {w: (await self._server.query(owner, "wait", w))[1] for w in own}
            if closed:
                break
        return closed

    async def _unstored(self, id: str) -> dict[str, Step]:
        found = await self._survey(id)
        return {act.key: self._step_like(act) for act in (found.unstored if found else ())}

    async def _resolve(self, id: str, key: str | None, text: str | None) -> None:
        found, is_resolved = await self._survey(id), False
        for act, holder in found.unstored.items() if found else ():
            if key in (None, act.key):
                with suppress(Gone):
                    resolution = act.key, text
                    is_resolved |= await self._server.update(
                        holder, "resolve", resolution, "the result"
                    )
        if key and not is_resolved:
            raise already_resolved(id)

    async def _live_of(self, root: str) -> Live:
        if isinstance(self.runtime, Runtime):
            return self.runtime.live
        text = await self._server.input_of(root)
        runtime = await asyncio.to_thread(self._runtime_for, text)  # Heartbeats must go on.
        self._preflight(runtime)
        return runtime.live

    async def _survey(self, id: str, *, thoroughly: bool = False) -> Survey | None:
        """That of a run which hasn't ended."""
        await self._require(id)
        with suppress(Gone):
            return await survey(self._server, self._root(id), thoroughly=thoroughly)
        return None

    def _finished(self, report: Any) -> Finished[Any]:
        if "stored" not in report:
            return Finished(result_in(report))
        if finished := load_result(report["stored"], self.flow):
            return finished
        raise Mismatch("the result", "its classes have gone, or have new fields with no default")

    async def _ending(self, id: str) -> Any:
        """The report that the run's workflow ends with."""
        try:
            async with self._server.calling() as client:
                handle = client.get_workflow_handle(self._root(id), result_type=RawValue)
                return from_payload(await handle.result())
        except WorkflowFailureError as error:
            return report_in(error.cause)
        except Gone:
            raise no_such_run(id, f"the queue {self._queue!r}") from None

    async def _require(self, id: str) -> None:
        try:
            async with self._server.calling() as client:
                await client.get_workflow_handle(self._root(id)).describe()
        except Gone:
            raise no_such_run(id, f"the queue {self._queue!r}") from None

    async def _listed(
        self, condition: str, kinds: tuple[str, ...] = (RUN,)
    ) -> list[tuple[str, WorkflowExecution]]:
        names = ", ".join(f"'{kind}'" for kind in kinds)
        query = f"WorkflowType IN ({names}) AND TaskQueue = '{self._queue}'"
        async with self._server.calling() as client:
            runs = [run async for run in client.list_workflows(query + condition)]
        runs.sort(key=lambda run: run.start_time)
        return [(run.id.partition("/")[2], run) for run in runs]

    async def _info(self, id: str, run: WorkflowExecution) -> RunInfo:
        if run.status == WorkflowExecutionStatus.COMPLETED:
            return RunInfo(id, "finished", run.start_time)
        if run.status == WorkflowExecutionStatus.RUNNING:
            try:
                found = await survey(self._server, self._root(id))
            except Gone:
                pass
            except DurableError as error:  # No worker is there, or none will take it on.
                return RunInfo(id, "interrupted", run.start_time, summary_of(error))
            else:
                for act in found.unstored:
                    why = summary_of(not_stored(id, act.key, act.reason, act.step))
                    return RunInfo(id, "unstored", run.start_time, why)
                return RunInfo(id, "waiting" if found.is_idle else "running", run.start_time)
        try:
            self._finished(await self._ending(id))
        except Exception as error:
            return RunInfo(id, "failed", run.start_time, summary_of(error))
        return RunInfo(id, "finished", run.start_time)

    def _root(self, id: str) -> str:
        return f"{self._queue}/{checked_id(id)}"

    def _owner(self, id: str, wait_id: str) -> str:
        """The workflow that holds a wait, whose id starts with that workflow's path."""
        parsed = _WAIT_ID.fullmatch(wait_id)
        return workflow_id(self._root(id), parsed[1] if parsed else "")


def _waiting(id: str, found: Survey) -> Waiting:
    return Waiting(tuple(wait.opened(id) for wait in found.waits))
