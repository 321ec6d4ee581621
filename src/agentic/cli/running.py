"""Running a flow on one input, or on a batch of them."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

import click

from agentic.cli.console import emit_json, explain
from agentic.cli.options import RuntimeOptions
from agentic.cli.runtimes import opened
from agentic.cli.terminal import person_at_terminal
from agentic.cli.values import FlowTypes
from agentic.errors import BadKey, PreflightError, QuotaSpent
from agentic.flow.agentic import Erased
from agentic.runtime.runtime import Runtime


def preflight(runtime: Runtime, flow: Erased) -> None:
    """Raise every fault of `flow` on `runtime` as one error."""
    if faults := runtime.check(flow):
        error = PreflightError(faults)
        error.add_note("Here, --model or --runtime supplies what is missing: see --help.")
        raise error


async def once(ends: FlowTypes, value: object, options: RuntimeOptions) -> None:
    """Print the result of one run."""
    async with _ready(ends.flow, options) as runtime:
        emit_json(ends.dump(await runtime.run(ends.flow, value)), indent=2)


async def batch(ends: FlowTypes, data: bytes, jobs: int, options: RuntimeOptions) -> None:
    """Print an output or an error for each line of `data`, in the order of the lines."""
    work = _Batch(ends, data)
    async with _ready(ends.flow, options) as runtime:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(jobs, work.size)):
                    workers.create_task(work.run_lines(runtime))
        except ExceptionGroup as failures:  # Only printing can fail, as into a closed pipe.
            raise failures.exceptions[0] from None
        except asyncio.CancelledError:
            work.print_finished()
            raise
    if not work.size:
        click.echo("The input is empty, so nothing was run.", err=True)
    if work.failed:
        raise click.ClickException(f"{work.failed} of {work.size} lines failed")


class _Batch:
    def __init__(self, ends: FlowTypes, data: bytes) -> None:
        lines = data.removeprefix(BOM_UTF8).splitlines()
        rows = [(number, row) for number, row in enumerate(lines, 1) if row.strip()]
        self.size, self.failed = len(rows), 0
        ends.reader()  # An unknown type is one usage error, and not a failure of each line.
        self._ends = ends
        self._pending = enumerate(rows)
        self._finished: dict[int, dict[str, object]] = {}
        self._printed = 0
        self._halt = ""

    async def run_lines(self, runtime: Runtime) -> None:
        for position, (number, row) in self._pending:
            outcome = await self._outcome(runtime, number, row)
            self.failed += "error" in outcome
            self._finished[position] = {"line": number, **outcome}
            while self._printed in self._finished:
                emit_json(self._finished.pop(self._printed))
                self._printed += 1
            await asyncio.sleep(0)  # A flow that never waits must still notice Ctrl-C.

    def print_finished(self) -> None:
        """Print what has been paid for, though earlier lines have not finished."""
        for position in sorted(self._finished):
            emit_json(self._finished[position])

    async def _outcome(self, runtime: Runtime, number: int, row: bytes) -> dict[str, object]:
        if self._halt:
            return {"error": self._halt}
        try:
            result = await runtime.run(self._ends.flow, self._ends.load(row))
            return {"output": self._ends.dump(result)}
        except Exception as error:
            if isinstance(error, BadKey | QuotaSpent):  # Every later line would fail in mid-run.
                self._halt = f"not run, after {type(error).__name__} at line {number}"
            said = explain(error)
            click.echo(f"line {number}: {said}", err=True)
            return {"error": said}


@asynccontextmanager
async def _ready(flow: Erased, options: RuntimeOptions) -> AsyncGenerator[Runtime]:
    async with opened(options) as runtime:
        if runtime.live.on_wait is None and (person := person_at_terminal()):
            runtime = runtime.replace(on_wait=person.answer)
        preflight(runtime, flow)
        yield runtime
