"""`runs`: list, answer, resume and check durable runs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from agentic.cli.console import emit_json, explain, safe_lines

if TYPE_CHECKING:
    from agentic.durable import Finished, OpenWait, RunInfo, Runs, Waiting

    _Runs: TypeAlias = Runs[Any, object]  # A target's types are known only once it is loaded.


@click.group()
def runs() -> None:
    """List, answer, resume and check durable runs.

    Here a TARGET names a Durable or a Temporal, as module:name or file.py:name. Each line of
    output is one JSON object.
    """


@runs.command("list")
@click.argument("target")
def list_runs(target: str) -> None:
    """List every run and its state."""

    async def command(kept: _Runs) -> None:
        for run in await _listed(kept):
            failure = {"error": run.error} if run.error else {}
            started = run.started.isoformat(timespec="seconds")
            emit_json({"run": run.id, "state": run.state, "started": started, **failure})

    _on(target, command)


@runs.command()
@click.argument("target")
@click.argument("run", required=False)
def waits(target: str, run: str | None) -> None:
    """List the open waits of RUN, or of every run."""

    async def command(kept: _Runs) -> None:
        for wait in await kept.waits(run):
            emit_json(_shown(wait))

    _on(target, command)


@runs.command(context_settings={"ignore_unknown_options": True})  # A reply may be -5.
@click.argument("target")
@click.argument("run")
@click.argument("wait")
@click.argument("reply")
def answer(target: str, run: str, wait: str, reply: str) -> None:
    """Answer one WAIT of RUN, and resume it. REPLY is JSON, plain text, or y or n."""
    from agentic.cli.values import parse_answer

    async def command(kept: _Runs) -> None:
        value = parse_answer(await kept.answer_type(run, wait), reply)
        _report(kept, run, await kept.answer(run, wait, value))

    _on(target, command)


@runs.command()
@click.argument("target")
@click.argument("run")
def resume(target: str, run: str) -> None:
    """Take RUN on until it finishes or only waits."""

    async def command(kept: _Runs) -> None:
        _report(kept, run, await kept.resume(run))

    _on(target, command)


@runs.command()
@click.argument("target")
@click.option("--jobs", type=click.IntRange(1), default=8, help="Runs at once; 8 by default.")
def recover(target: str, jobs: int) -> None:
    """Resume every interrupted run. One that fails stops no other, and makes the status 1."""

    async def command(kept: _Runs) -> None:
        outcomes = await kept.recover(concurrency=jobs)
        for run, outcome in outcomes.items():
            _report(kept, run, outcome)
        if failed := sum(isinstance(outcome, Exception) for outcome in outcomes.values()):
            raise click.ClickException(f"{failed} of {len(outcomes)} runs could not be resumed")

    _on(target, command)


@runs.command()
@click.argument("target")
def check(target: str) -> None:
    """List the stored runs that this code would refuse, and fail if there are any.

    No act or model is called, and nothing is stored.
    """

    async def command(kept: _Runs) -> None:
        refused = await kept.check()
        for run, error in refused.items():
            _report(kept, run, error)
        if refused:
            raise click.ClickException(f"this code would refuse {len(refused)} of the stored runs")
        await _listed(kept)

    _on(target, command)


@runs.command("supply-result", context_settings={"ignore_unknown_options": True})
@click.argument("target")
@click.argument("run")
@click.argument("result")
@click.option("--key", help="The act's idempotency key, if RUN has several such acts.")
def supply_result(target: str, run: str, result: str, key: str | None) -> None:
    """Give the RESULT, as JSON, that an act of RUN couldn't store, and resume it."""
    from agentic.cli.values import parse_answer

    async def command(kept: _Runs) -> None:
        value = parse_answer(await kept.result_type(run, key=key), result)
        _report(kept, run, await kept.supply_result(run, value, key=key))

    _on(target, command)


@runs.command("try-again")
@click.argument("target")
@click.argument("run")
def try_again(target: str, run: str) -> None:
    """Repeat the acts of RUN that failed or couldn't store their results, and resume it."""

    async def command(kept: _Runs) -> None:
        _report(kept, run, await kept.try_again(run))

    _on(target, command)


@runs.command()
@click.argument("target")
@click.argument("run")
def forget(target: str, run: str) -> None:
    """Delete RUN and all that it has stored."""
    from agentic.durable import Durable

    async def command(kept: _Runs) -> None:
        if not isinstance(kept, Durable):
            raise click.ClickException("Temporal's server deletes its runs: use its own commands")
        await kept.forget(run)
        emit_json({"run": run, "state": "forgotten"})

    _on(target, command)


async def _listed(kept: _Runs) -> tuple[RunInfo, ...]:
    """Every run. If there is none it says where it looked, since that may be the wrong place."""
    found = await kept.runs()
    if not found:
        click.echo(safe_lines(f"{kept!r} has no runs"), err=True)
    return found


def _on(target: str, command: Callable[[_Runs], Awaitable[None]]) -> None:
    from agentic.cli.event_loop import run_async
    from agentic.cli.targets import kind_of, load
    from agentic.durable import Durable, Runs

    found: Any = load(target, Durable)
    kept: _Runs = found
    if not issubclass(found.__class__, Runs):
        raise click.ClickException(
            f"{target} must be a Durable or a Temporal, but is of type {kind_of(found)}: "
            "name something like `Durable(flow, takes=..., runtime=..., path=...)`"
        )

    async def then_close() -> None:
        # The runtimes that a function gives are its own to close.
        async with nullcontext() if callable(kept.runtime) else kept.runtime:
            await command(kept)

    run_async(then_close())


def _report(kept: _Runs, run: str, outcome: Finished[object] | Waiting | Exception) -> None:
    from agentic.cli.values import dump
    from agentic.contracts.hiding import hide
    from agentic.contracts.placeholders import show_leniently
    from agentic.durable import Waiting
    from agentic.errors import ContractError
    from agentic.flow.io_types import output_type
    from agentic.flow.secrets import flow_output

    if isinstance(outcome, Exception):
        emit_json({"run": run, "error": explain(outcome)})
    elif isinstance(outcome, Waiting):
        emit_json({"run": run, "state": "waiting", "waits": list(map(_shown, outcome.waits))})
    else:
        known = flow_output(kept.flow)
        try:
            output = dump(hide(outcome.value, known), output_type(kept.flow.node))
        except ContractError:  # The run has finished all the same, and others may follow it.
            output = show_leniently(outcome.value, known).data
        emit_json({"run": run, "state": "finished", "output": output})


def _shown(wait: OpenWait) -> dict[str, object]:
    asked = {"step": wait.step, "question": wait.question, "input": wait.input}
    deadline = {"deadline": wait.deadline.isoformat(timespec="seconds")} if wait.deadline else {}
    return {"run": wait.run, "wait": wait.id, **asked, "expects": wait.expects, **deadline}
