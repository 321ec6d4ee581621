"""`describe`, `check` and `run`."""

from __future__ import annotations

from pathlib import Path

import click

from agentic.cli.console import emit, safe_lines
from agentic.cli.options import (
    JobOptions,
    RuntimeOptions,
    job_options,
    runtime_options,
    takes_option,
)
from agentic.cli.tables import SingleInput, TableOptions, open_input, open_results, table_options

_FORMATS = ("tree", "mermaid", "dot", "json", "snapshot", "calls")


@click.command()
@click.argument("target")
@click.option(
    "--format",
    "view",
    type=click.Choice(_FORMATS),
    help="What to print.  [default: tree, or snapshot with --check]",
)
@click.option(
    "--check",
    "saved",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Print a diff and fail if FILE doesn't hold what would be printed.",
)
def describe(target: str, view: str | None, saved: Path | None) -> None:
    """Show a flow without running it."""
    from agentic.cli.targets import load_flow
    from agentic.describe import describe

    described = describe(load_flow(target))
    views = {
        "tree": lambda: described,
        "mermaid": described.mermaid,
        "dot": described.dot,
        "json": described.to_json,
        "snapshot": described.snapshot,
        "calls": described.calls,
    }
    view = view or ("snapshot" if saved else "tree")
    text = str(views[view]()).removesuffix("\n")
    if saved is None:
        emit(text)
    else:
        _compare(text, saved, f"agentic describe {target} --format {view} > {saved}")


@click.command()
@click.argument("target")
@runtime_options
def check(target: str, options: RuntimeOptions) -> None:
    """List every reason why a flow couldn't run. No model is called."""
    from agentic.cli.event_loop import run_async
    from agentic.cli.running import preflight
    from agentic.cli.runtimes import opened
    from agentic.cli.targets import load_flow

    async def checked() -> None:
        async with opened(options) as runtime:
            # The flow may be run elsewhere, at a terminal or durably, so a wait is no fault.
            preflight(runtime.replace(on_wait=lambda _: None), flow)

    flow = load_flow(target)
    run_async(checked())
    emit(f"{target} is ready to run")


@click.command()
@click.argument("target")
@table_options
@takes_option
@job_options
@runtime_options
def run(
    target: str, tables: TableOptions, takes: str | None, job: JobOptions, options: RuntimeOptions
) -> None:
    """Run a flow on one input, or on each row of a table."""
    from agentic.cli.event_loop import run_async
    from agentic.cli.running import once
    from agentic.cli.table_job import run_table
    from agentic.cli.targets import load_flow
    from agentic.cli.values import FlowTypes

    types = FlowTypes.of(load_flow(target), target, takes, ignores_unknown=tables.ignore_unknown)
    with open_input(types, tables) as given:
        if isinstance(given, SingleInput):
            run_async(once(types, given.value, job, options))
        else:
            # Invented values must not pass for a real job's finished rows.
            is_invented = "invented" in (options.model, options.system_one, options.system_two)
            results = open_results(given, types, tables, target + " (invented)" * is_invented)
            run_async(run_table(types.flow, given, results, job, options))


def _compare(text: str, saved: Path, update: str) -> None:
    from difflib import unified_diff

    if not saved.exists():
        raise click.ClickException(f"there is no file {saved}. To write it: {update}")
    stored = saved.read_text("utf-8-sig", "replace")
    before, after = ([row.rstrip() for row in t.split("\n") if row.strip()] for t in (stored, text))
    if before != after:
        emit(safe_lines("\n".join(unified_diff(before, after, str(saved), "now", lineterm=""))))
        raise click.ClickException(f"the flow differs from {saved}. If that is meant: {update}")
