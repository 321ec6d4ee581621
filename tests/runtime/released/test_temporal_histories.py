"""Histories that a release wrote replay on this code. The SDK's replayer needs no server."""

import json
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.common import RawValue
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from agentic import act, errors
from agentic.durable.temporal import Temporal
from agentic.durable.temporal.parts import result_in
from agentic.durable.temporal.payloads import from_payload
from agentic.durable.temporal.program import programs
from agentic.durable.temporal.workflows import PartWorkflow, RunWorkflow
from agentic.runtime import Exchange, Shown
from agentic.stored.values import unpack
from tests.runtime.released.flows import USAGE, Shop, check_shipped, in_children

STORED = json.loads((Path(__file__).with_name("0.1.0") / "temporal.json").read_text())
HISTORIES = {id: WorkflowHistory.from_json(id, events) for id, events in STORED.items()}


async def replay(history, flow, takes, runtime):
    runs = Temporal(flow, takes=takes, runtime=runtime, server="127.0.0.1:1", queue="unused")
    programs["stored", "replay-test"] = runs._program
    replayer = Replayer(
        workflows=[RunWorkflow, PartWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        namespace="stored",
        build_id="test",
    )
    await replayer.replay_workflow(history)


@pytest.mark.parametrize("id", HISTORIES)
async def test_a_history_replays_with_no_effect(id):
    shop = Shop()
    if id.startswith("shop/"):
        await replay(HISTORIES[id], shop.flow, str, shop.runtime)
    else:
        flow, runtime = in_children(shop)
        await replay(HISTORIES[id], flow, list[str], runtime)
    assert shop.calls == []


async def test_the_replayer_refuses_a_flow_that_has_changed():
    shop = Shop()
    with pytest.raises(Exception, match="ondeterminism"):
        await replay(HISTORIES["shop/waiting"], act(shop.count) >> shop.flow, str, shop.runtime)


def test_a_finished_runs_result_is_read():
    ending = HISTORIES["shop/finished"].events[-1].workflow_execution_completed_event_attributes
    check_shipped(result_in(from_payload(RawValue(ending.result.payloads[0]))), "finished")


def failure_of(id):
    failure = HISTORIES[id].events[-1].workflow_execution_failed_event_attributes.failure
    report = from_payload(RawValue(failure.application_failure_info.details.payloads[0]))
    with pytest.raises(errors.AgenticError) as raised:
        result_in(json.loads(report))
    return raised.value


def test_a_failed_runs_error_is_read():
    shut, spent = failure_of("shop/failed"), failure_of("budget/failed")
    assert (type(shut), shut.status, shut.usage) == (errors.Unavailable, 503, USAGE)
    assert (type(spent), spent.spent.calls) == (errors.BudgetSpent, 2)


def test_a_worker_reads_the_input_of_every_step_that_was_scheduled():
    scheduled = [
        e.activity_task_scheduled_event_attributes for e in HISTORIES["shop/finished"].events
    ]
    inputs = [
        (task.activity_type.name, unpack(from_payload(RawValue(payload))["input"]))
        for task in scheduled
        for payload in task.input.payloads
    ]
    shown, (called, rejected) = [given for name, given in inputs if name == "agent"][-1]
    assert (type(shown), type(called)) == (Shown, Exchange)
    assert [(result.call.name, result.failed) for result in called.results] == [
        ("count", False),
        ("missing", True),
    ]
    assert called.turn.usage == USAGE and rejected.rejection
