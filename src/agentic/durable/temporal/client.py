"""`Temporal`: a flow whose runs live on a Temporal server, and are done by any of its workers."""

import asyncio
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowUpdateFailedError,
)
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from typing_extensions import TypeForm

from agentic.durable.effects import StoredWait
from agentic.durable.keys import new_seed
from agentic.durable.outcomes import Finished, OpenWait, RunInfo, Waiting
from agentic.durable.runs import (
    I,
    O,
    Runs,
    checked_id,
    no_such_run,
    no_such_wait,
    pauses,
    summary_of,
)
from agentic.durable.steps import Step
from agentic.durable.temporal.parts import report_in, result_in, workflow_id
from agentic.durable.temporal.payloads import RUN, from_payload, to_payload
from agentic.durable.temporal.server import Gone, Server
from agentic.durable.temporal.worker import serving
from agentic.durable.temporal.workflows import Program
from agentic.errors import ConfigError
from agentic.flow import Agentic
from agentic.runtime.runtime import Runtime
from agentic.stored.values import pack

_QUEUE = re.compile(r"[\w.:-]{1,200}")
_WAIT_ID = re.compile(r"((?:\d+-)*)[0-9a-f]+")
_SHORTEST_TAKEOVER = 2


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
        runtime: Runtime,
        server: str | Client,
        queue: str,
        takeover: float = 30,
    ) -> None:
        super().__init__(flow, takes, runtime)
        if not takeover >= _SHORTEST_TAKEOVER:
            raise ConfigError(f"`takeover` is at least {_SHORTEST_TAKEOVER:g} s, not {takeover}")
        if not _QUEUE.fullmatch(queue):
            raise ConfigError(f"`queue` is made of letters, digits and `_.:-`, unlike {queue!r}")
        self._server, self._queue, self._takeover = Server(server, queue), queue, takeover
        self._runtime = runtime
        self._program = Program(self.flow, self._steps, self._takes, runtime.live)

    @asynccontextmanager
    async def worker(self, *, concurrency: int = 256) -> AsyncGenerator[None]:
        """Do the work of runs until the block ends, at most `concurrency` steps at once."""
        self._preflight(self._runtime)
        client = await self._server.client()
        async with serving(self._program, client, self._queue, concurrency, self._takeover):
            yield

    async def resume(self, id: str) -> Finished[O] | Waiting:
        """Wait until the workers have finished the run or it only waits. A failure is raised."""
        ending = asyncio.create_task(self._ending(id))
        try:
            for pause in pauses():
                if (await asyncio.wait([ending], timeout=pause))[0]:
                    break
                with suppress(Gone):
                    is_idle, waits = await self._survey(id, "", thoroughly=False)
                    if is_idle:
                        return Waiting(waits)
            return Finished(result_in(ending.result()))
        finally:
            if not ending.cancel() and not ending.cancelled():
                ending.exception()  # Seen, even if a survey has failed first.

    async def runs(self) -> tuple[RunInfo, ...]:
        """Every run that the server lists, oldest first. Its list lags by a moment."""
        return tuple([await self._info(id, run) for id, run in await self._listed("")])

    async def waits(self, id: str | None = None) -> tuple[OpenWait, ...]:
        """The open waits of one run, or of all that the server lists."""
        if id is None:
            listed = await self._listed(" AND ExecutionStatus = 'Running'")
            return tuple([wait for id, _ in listed for wait in await self.waits(id)])
        await self._require(id)
        try:
            return (await self._survey(id, "", thoroughly=True))[1]
        except Gone:
            return ()

    async def _begin(self, id: str, text: str) -> str:
        order = {
            "given": text,
            "root": self._root(id),
            "path": "",
            "seed": new_seed(),
            "limits": pack(self._runtime.limits, "the limits"),
            "takeover": self._takeover,
        }
        try:
            async with self._server.calling() as client:
                await client.start_workflow(
                    RUN,
                    to_payload(order, "the run's input"),
                    id=self._root(id),
                    task_queue=self._queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    task_timeout=timedelta(seconds=min(max(self._takeover, 10), 120)),
                )
        except WorkflowAlreadyStartedError:
            return str(await self._server.query(self._root(id), "input"))
        return text

    async def _step_of(self, id: str, wait_id: str) -> Step:
        asked = await self._asked(id, wait_id)
        if asked is None:
            raise no_such_wait(id, wait_id)
        return self._steps.expect(asked.place, asked.identity, asked.step)

    async def _keep_all(self, id: str, texts: Mapping[str, str]) -> dict[str, str | None]:
        kept = {wait_id: await self._keep(id, wait_id, text) for wait_id, text in texts.items()}
        return {wait_id: text for wait_id, text in kept.items() if text != texts[wait_id]}

    async def _asked(self, id: str, wait_id: str) -> StoredWait | None:
        await self._require(id)
        try:
            asked, _ = await self._server.query(self._owner(id, wait_id), "wait", wait_id)
        except Gone:
            return None
        return asked and _asked_in(asked)

    async def _keep(self, id: str, wait_id: str, text: str) -> str | None:
        owner, reply = self._owner(id, wait_id), to_payload((wait_id, text), "the answer")
        try:
            async with self._server.calling() as client:
                handle: Any = client.get_workflow_handle(owner)  # Its overloads are part unknown.
                kept = from_payload(
                    await handle.execute_update("answer", reply, result_type=RawValue)
                )
        except (Gone, WorkflowUpdateFailedError):  # The workflow has ended.
            _, kept = await self._server.query(owner, "wait", wait_id)
        return None if kept is None else str(kept)

    async def _survey(
        self, id: str, path: str, *, thoroughly: bool
    ) -> tuple[bool, tuple[OpenWait, ...]]:
        """Whether a workflow and its children all only wait, and for what."""
        owner = workflow_id(self._root(id), path)
        is_idle, asked, parts = await self._server.query(owner, "state", if_open=True)
        waits = [_asked_in(wait).opened(id) for wait in asked]
        for part in parts if is_idle or thoroughly else ():
            try:
                part_is_idle, more = await self._survey(id, part, thoroughly=thoroughly)
            except Gone:  # It has yet to start, or its parent has yet to hear that it ended.
                part_is_idle, more = False, ()
            is_idle = is_idle and part_is_idle
            waits += more
        return is_idle and bool(waits), tuple(waits)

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

    async def _listed(self, condition: str) -> list[tuple[str, WorkflowExecution]]:
        query = f"WorkflowType = '{RUN}' AND TaskQueue = '{self._queue}'"
        async with self._server.calling() as client:
            runs = [run async for run in client.list_workflows(query + condition)]
        runs.sort(key=lambda run: run.start_time)
        return [(run.id.partition("/")[2], run) for run in runs]

    async def _info(self, id: str, run: WorkflowExecution) -> RunInfo:
        if run.status == WorkflowExecutionStatus.COMPLETED:
            return RunInfo(id, "finished", run.start_time)
        try:
            if run.status == WorkflowExecutionStatus.RUNNING:
                with suppress(Gone):
                    is_idle, _ = await self._survey(id, "", thoroughly=False)
                    return RunInfo(id, "waiting" if is_idle else "running", run.start_time)
            result_in(await self._ending(id))
        except Exception as error:
            return RunInfo(id, "failed", run.start_time, summary_of(error))
        return RunInfo(id, "finished", run.start_time)

    def _root(self, id: str) -> str:
        return f"{self._queue}/{checked_id(id)}"

    def _owner(self, id: str, wait_id: str) -> str:
        """The workflow that holds a wait, whose id starts with that workflow's path."""
        parsed = _WAIT_ID.fullmatch(wait_id)
        return workflow_id(self._root(id), parsed[1] if parsed else "")


def _asked_in(data: Any) -> StoredWait:
    return StoredWait(data[0], tuple(data[1]), *data[2:])
