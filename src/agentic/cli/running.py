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
from agentic.cli.values import Ends, text_of
from agentic.errors import PreflightError
from agentic.flow.agentic import Erased
from agentic.runtime.runtime import Runtime


def preflight(runtime: Runtime, flow: Erased) -> None:
    """Raise every fault of `flow` on `runtime` as one error."""
    if faults := runtime.check(flow):
        error = PreflightError(faults)
        error.add_note("Here, --model or --runtime supplies what is missing: see --help.")
        raise error


async def once(ends: Ends, value: object, options: RuntimeOptions) -> None:
    """Print the result of one run."""
    async with _ready(ends.flow, options) as runtime:
        emit_json(ends.dump(await runtime.run(ends.flow, value)), indent=2)


async def batch(ends: Ends, data: bytes, jobs: int, options: RuntimeOptions) -> None:
    """Print an output or an error for each line of `data`, in the order of the lines."""
    reader = ends.reader()
    lines = data.removeprefix(BOM_UTF8).splitlines()
    rows = [(number, row) for number, row in enumerate(lines, 1) if row.strip()]
    pending = enumerate(rows)
    finished: dict[int, dict[str, object]] = {}
    printed = failed = 0

    async def work(runtime: Runtime) -> None:
        nonlocal printed, failed
        for position, (number, row) in pending:
            try:
                result = await runtime.run(ends.flow, reader.load(text_of(row)))
                outcome = {"output": ends.dump(result)}
            except Exception as error:
                failed += 1
                outcome = {"error": explain(error)}
                click.echo(f"line {number}: {outcome['error']}", err=True)
            finished[position] = {"line": number, **outcome}
            while printed in finished:
                emit_json(finished.pop(printed))
                printed += 1
            await asyncio.sleep(0)  # A flow that never waits must still notice Ctrl-C.

    async with _ready(ends.flow, options) as runtime:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(jobs, len(rows))):
                    workers.create_task(work(runtime))
        except ExceptionGroup as failures:  # Only printing can fail, as into a closed pipe.
            raise failures.exceptions[0] from None
        except asyncio.CancelledError:  # What has been paid for is printed, gaps or not.
            for position in sorted(finished):
                emit_json(finished[position])
            raise
    if failed:
        raise click.ClickException(f"{failed} of {len(rows)} lines failed")


@asynccontextmanager
async def _ready(flow: Erased, options: RuntimeOptions) -> AsyncGenerator[Runtime]:
    async with opened(options) as runtime:
        if runtime.live.on_wait is None and (person := person_at_terminal()):
            runtime = runtime.replace(on_wait=person.answer)
        preflight(runtime, flow)
        yield runtime
