"""Making ready to run a flow, and running it on one input."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from decimal import Decimal

import click

from agentic.cli.console import emit_json
from agentic.cli.options import JobOptions, RuntimeOptions
from agentic.cli.runtimes import opened
from agentic.cli.terminal import person_at_terminal
from agentic.cli.values import FlowTypes
from agentic.contracts import Left
from agentic.errors import PreflightError
from agentic.flow.agentic import Erased
from agentic.recording import Store
from agentic.runtime.job import Job
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Budget, Ledger
from agentic.runtime.row_runner import RowFlow
from agentic.runtime.runtime import Runtime, row_runner


def preflight(runtime: Runtime, flow: Erased) -> None:
    """Raise every fault of `flow` on `runtime` as one error."""
    if faults := runtime.check(flow):
        error = PreflightError(faults)
        error.add_note("Here, --model, --system-two or --runtime supplies what is missing.")
        raise error


@asynccontextmanager
async def ready(flow: Erased, options: RuntimeOptions) -> AsyncGenerator[Runtime]:
    """The runtime that `options` ask for, once it is known that `flow` can run on it."""
    async with opened(options) as runtime:
        if runtime.live.on_wait is None and (person := person_at_terminal()):
            runtime = runtime.replace(on_wait=person.answer)
        preflight(runtime, flow)
        yield runtime


def cap_of(runtime: Runtime, job: JobOptions) -> Limits:
    """The limits on all the rows of a job together."""
    is_free = isinstance(runtime.store, Store) and runtime.store.mode == "replay"
    cost = None if is_free or job.max_cost is None else Decimal(f"{job.max_cost:.12g}")
    return Limits(concurrency=job.jobs, calls=job.max_calls, cost=cost, tool_calls_per_turn=None)


def capped(
    runtime: Runtime, flow: Erased, job: JobOptions, ledger: Ledger | None
) -> tuple[RowFlow[object, object], Budget]:
    """`flow`, to be run under the runtime's limits for each row and one cap for them all."""
    runner = row_runner(runtime, ledger, cap=cap_of(runtime, job))
    try:
        return runner.prepare(flow), runner.budget
    except PreflightError as error:
        error.add_note("Here, that limit is --max-cost, and --max-calls needs no price.")
        raise


async def once(types: FlowTypes, value: object, job: JobOptions, options: RuntimeOptions) -> None:
    """Print the result of one run."""
    if job.trial:
        raise click.UsageError("--trial is for a table, and the input is one value")
    async with ready(types.flow, options) as runtime:
        if job.max_calls or job.max_cost:
            run, budget = capped(runtime, types.flow, job, None)
            async with Job(run, [value], budget) as rows:
                [outcome] = [row.result async for row in rows]
            if isinstance(outcome, Left):
                raise outcome.value
            result = outcome.value
        else:
            result = await runtime.run(types.flow, value)
        emit_json(types.dump(result), indent=2)
