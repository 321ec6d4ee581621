"""A worker for the runs of one flow."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from datetime import timedelta
from weakref import WeakSet

from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.client import Client
from temporalio.worker import (
    UnsandboxedWorkflowRunner,
    Worker,
    WorkflowInstance,
    WorkflowInstanceDetails,
)

from agentic.durable.temporal.activities import Activities
from agentic.durable.temporal.heartbeats import SHORTEST_PAUSE
from agentic.durable.temporal.program import Program, programs
from agentic.durable.temporal.workflows import PartWorkflow, RunWorkflow

# How long the server holds a run's next task for the worker that has it in memory.
_STICKY = timedelta(seconds=3)


@asynccontextmanager
async def serving(
    program: Program,
    activities: Activities,
    client: Client,
    queue: str,
    concurrency: int,
    grace: float,
) -> AsyncGenerator[None]:
    """Work until the block ends, and then give the steps in flight `grace` seconds to finish."""
    programs[client.namespace, queue] = program
    runner = _Runner()
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[RunWorkflow, PartWorkflow],
        activities=[activities.perform],
        workflow_runner=runner,
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=SHORTEST_PAUSE),
        sticky_queue_schedule_to_start_timeout=_STICKY,
        graceful_shutdown_timeout=timedelta(seconds=grace),
    )
    try:
        async with worker:
            yield
    finally:
        await asyncio.to_thread(runner.evict_all)


class _Runner(UnsandboxedWorkflowRunner):
    """Has no sandbox, since a flow is made of the host's own functions and classes."""

    def __init__(self) -> None:
        self._instances: WeakSet[WorkflowInstance] = WeakSet()

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        self._instances.add(instance)
        return instance

    def evict_all(self) -> None:
        """Unwind the workflows in memory, which sends nothing to the server.

        A stopped worker leaves them to the garbage collector, which would run their `finally`
        blocks in the middle of some other task.
        """
        eviction = WorkflowActivation()
        eviction.jobs.add().remove_from_cache.SetInParent()
        for instance in list(self._instances):
            instance.activate(eviction)
