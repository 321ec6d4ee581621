"""`describe`, `check` and `run`."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import click

from agentic.cli.console import emit, safe_lines
from agentic.cli.options import RuntimeOptions, runtime_options, takes_option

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
@click.option(
    "--input",
    "source",
    type=click.File("rb"),
    help="A JSON file, or - for stdin. Without it, the flow gets None.",
)
@click.option(
    "--lines",
    is_flag=True,
    help="Run each line of the input as one of a batch.  [default: for .jsonl and .ndjson]",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    default=8,
    show_default=True,
    help="How many lines of a batch run at once.",
)
@click.option(
    "--ignore-unknown",
    is_flag=True,
    help="Drop the input's fields that its type doesn't have, instead of refusing them.",
)
@takes_option
@runtime_options
def run(
    target: str,
    source: BinaryIO | None,
    lines: bool,
    jobs: int,
    ignore_unknown: bool,
    takes: str | None,
    options: RuntimeOptions,
) -> None:
    """Run a flow, with JSON in and JSON out."""
    from agentic.cli import running
    from agentic.cli.event_loop import run_async
    from agentic.cli.targets import load_flow
    from agentic.cli.values import FlowTypes, name_of

    ends = FlowTypes.of(load_flow(target), target, takes, ignores_unknown=ignore_unknown)
    if source and (lines or name_of(source).lower().endswith((".jsonl", ".ndjson"))):
        run_async(running.batch(ends, source.read(), jobs, options))
    elif lines:
        raise click.UsageError("--lines needs input: add --input FILE, or --input - for stdin")
    else:
        run_async(running.once(ends, ends.read(source), options))


def _compare(text: str, saved: Path, update: str) -> None:
    from difflib import unified_diff

    if not saved.exists():
        raise click.ClickException(f"there is no file {saved}. To write it: {update}")
    stored = saved.read_text("utf-8-sig", "replace")
    before, after = ([row.rstrip() for row in t.split("\n") if row.strip()] for t in (stored, text))
    if before != after:
        emit(safe_lines("\n".join(unified_diff(before, after, str(saved), "now", lineterm=""))))
        raise click.ClickException(f"the flow differs from {saved}. If that is meant: {update}")
