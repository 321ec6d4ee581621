"""Asking whether this code would take a stored workflow on, by replaying its history."""

from dataclasses import replace
from secrets import token_hex
from typing import Any

from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from agentic.durable.temporal.program import Program, programs
from agentic.durable.temporal.seam import ActivitySeam
from agentic.durable.temporal.server import out_of_order, params_in
from agentic.durable.temporal.workflows import PartWorkflow, RunWorkflow

_ENDINGS = ("completed", "failed", "timed_out", "canceled")


async def refusal_of(
    program: Program, client: Client, history: WorkflowHistory
) -> Exception | None:
    """Why `program` would refuse the workflow, if it would. No activity is run."""
    unfinished = await _unfinished(client, history)
    seams: list[ActivitySeam] = []

    def on_start(seam: ActivitySeam) -> None:
        seam.unfinished = unfinished
        seams.append(seam)

    namespace = token_hex(8)
    programs[namespace, "replay-check"] = watched = replace(program, on_start=on_start)
    replayer = Replayer(
        workflows=[RunWorkflow, PartWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        data_converter=client.data_converter,
        namespace=namespace,
        build_id="check",
    )
    failure = (
        await replayer.replay_workflow(history, raise_on_replay_failure=False)
    ).replay_failure
    del watched
    mismatch = seams[0].mismatch(at_end=failure is None) if seams else None
    return mismatch or (failure and out_of_order(str(failure)))


async def _unfinished(client: Client, history: WorkflowHistory) -> dict[int, Any]:
    """By number, the facts of the activities that have no result for a replay to check."""
    scheduled: dict[int, Any] = {}
    for event in history.events:
        if event.HasField("activity_task_scheduled_event_attributes"):
            scheduled[event.event_id] = event.activity_task_scheduled_event_attributes.input
        for ending in _ENDINGS:
            ended = getattr(event, f"activity_task_{ending}_event_attributes")
            scheduled.pop(ended.scheduled_event_id, None)
    all_params = [await params_in(client, sent) for sent in scheduled.values()]
    return {params["number"]: params["facts"] for params in all_params if "facts" in params}
