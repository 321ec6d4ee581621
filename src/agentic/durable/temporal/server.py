"""Talking to a Temporal server, with its failures put in this library's terms."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio.api.common.v1 import Payloads
from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import (
    Client,
    WorkflowQueryFailedError,
    WorkflowQueryRejectedError,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import QueryRejectCondition, RawValue
from temporalio.service import RPCError, RPCStatusCode

from agentic.durable.runs import pauses
from agentic.durable.steps import Mismatch
from agentic.durable.temporal.payloads import REFUSED, from_payload, given_in, to_payload
from agentic.errors import DurableError

_QUERY_TIMEOUT = timedelta(seconds=10)
_GIVE_UP_SECONDS = 300
_NOT_YET = {
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.FAILED_PRECONDITION,
    RPCStatusCode.RESOURCE_EXHAUSTED,
}


class Gone(DurableError):
    """There is no such workflow, or it has ended."""


class Server:
    """A connection, made when it is first needed."""

    def __init__(self, server: str | Client, queue: str) -> None:
        self._server, self._queue = server, queue

    async def client(self) -> Client:
        """The SDK's client."""
        if isinstance(self._server, str):
            try:
                self._server = await Client.connect(self._server)
            except (RuntimeError, ValueError) as error:
                raise DurableError(f"can't reach Temporal at {self._server}: {error}") from None
        return self._server

    @asynccontextmanager
    async def calling(self) -> AsyncGenerator[Client]:
        """The client, for calls whose failures become a `DurableError`."""
        try:
            yield await self.client()
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND and "amespace" not in error.message:
                raise Gone(error.message) from error
            raise DurableError(f"Temporal refused a call: {error.message}") from error

    async def query(self, workflow: str, name: str, *arguments: str, if_open: bool = False) -> Any:
        """Ask a workflow, which one of its workers answers. This waits through a takeover."""
        give_up, pause = time.monotonic() + _GIVE_UP_SECONDS, pauses()
        async with self.calling() as client:
            while True:
                try:
                    payload = await client.get_workflow_handle(workflow).query(
                        name,
                        args=arguments,
                        result_type=RawValue,
                        reject_condition=QueryRejectCondition.NOT_OPEN if if_open else None,
                        rpc_timeout=_QUERY_TIMEOUT,
                    )
                except WorkflowQueryRejectedError as error:
                    raise Gone(str(error)) from None
                except WorkflowQueryFailedError as error:
                    _refuse_if_mismatched(error.message)
                    if time.monotonic() > give_up:
                        raise DurableError(f"the run's worker fails: {error.message}") from None
                except RPCError as error:
                    if error.status not in _NOT_YET or time.monotonic() > give_up:
                        raise
                    await self._diagnose(client, workflow, error)
                else:
                    return from_payload(payload)
                await asyncio.sleep(next(pause))

    async def input_of(self, workflow: str) -> str:
        """A run's input as it is stored. It is in the first event, so no worker is asked."""
        async with self.calling() as client:
            events = client.get_workflow_handle(workflow).fetch_history_events(page_size=1)
            started = (await anext(events)).workflow_execution_started_event_attributes
            return str(given_in(await params_in(client, started.input)))

    async def update(self, workflow: str, name: str, content: object, role: str) -> Any:
        """Change a workflow, and give its reply. One that has ended is `Gone`."""
        payload = to_payload(content, role)
        async with self.calling() as client:
            handle: Any = client.get_workflow_handle(workflow)  # Its overloads are part unknown.
            try:
                return from_payload(
                    await handle.execute_update(name, payload, result_type=RawValue)
                )
            except WorkflowUpdateFailedError as error:
                raise Gone(str(error.cause)) from None
            except WorkflowUpdateRPCTimeoutOrCancelledError as error:
                # The SDK wraps even the caller's own cancellation.
                raise error.__cause__ or error from None

    async def raise_refusal(self, workflow: str) -> None:
        """Raise why the last worker that was offered one of the workflow's steps turned it down."""
        async with self.calling() as client:
            described = await client.get_workflow_handle(workflow).describe()
        for step in described.raw_description.pending_activities:
            is_waiting = step.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
            if is_waiting and step.last_failure.application_failure_info.type == REFUSED:
                failure: Any = await client.data_converter.decode_failure(step.last_failure)
                raise DurableError(
                    f"{step.activity_type.name} can't be done yet: {failure.message}"
                )

    async def _diagnose(self, client: Client, workflow: str, error: RPCError) -> None:
        """Raise the reason why a query got no answer, unless it may pass."""
        if "failed state" in error.message:
            events = [e async for e in client.get_workflow_handle(workflow).fetch_history_events()]
            failures = [e.workflow_task_failed_event_attributes.failure.message for e in events]
            _refuse_if_mismatched(next(filter(None, reversed(failures)), ""))
            return
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=self._queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        if not (await client.workflow_service.describe_task_queue(request)).pollers:
            raise DurableError(
                f"no worker serves the queue {self._queue!r}. The run is safe on the server, "
                "and goes on once a process is inside `async with runs.worker()`"
            )


async def params_in(client: Client, sent: Payloads) -> Any:
    """What a workflow or an activity was started with, as a history holds it."""
    return from_payload((await client.data_converter.decode(sent.payloads, [RawValue]))[0])


def out_of_order(failure: str) -> Mismatch:
    """The SDK's report of a replay that went another way, without what surrounds it."""
    cause = re.search(r'Nondeterminism error: (.+?)(", source|$)', failure)
    return Mismatch(
        "its history", f"the order of its effects has changed ({cause[1] if cause else failure})"
    )


def _refuse_if_mismatched(failure: str) -> None:
    if Mismatch.OPENING in failure:
        step, _, change = failure.partition(f"{Mismatch.OPENING}: ")
        raise Mismatch(step.removesuffix(": "), change.rpartition(". Resume with")[0] or change)
    if "ondeterminism" in failure:
        raise out_of_order(failure)
