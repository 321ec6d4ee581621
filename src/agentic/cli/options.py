"""The options for a runtime, which several commands share, and those for a job."""

from collections.abc import Callable, Sequence
from functools import wraps
from math import isnan
from typing import Any, NamedTuple, TypeAlias

import click

from agentic.providers import BUILT_IN

PROVIDERS = (*BUILT_IN, "learned", "invented")

Command: TypeAlias = Callable[..., None]


class RuntimeOptions(NamedTuple):
    """What the command line says of the runtime. `runtimes.opened` makes one from it."""

    model: str | None
    system_one: str | None
    system_two: str | None
    base_url: str | None
    batch: bool
    runtime: str | None
    store: str | None
    store_mode: str | None
    progress: bool | None


_MODEL = "PROVIDER[:MODEL]"
_OPTIONS = (
    click.option(
        "--model",
        metavar=_MODEL,
        help=f"The model for every step, whatever its role: {', '.join(PROVIDERS)}. "
        "By default, the providers whose keys are in the environment or in .env.",
    ),
    click.option("--system-one", metavar=_MODEL, help="The model for judgements."),
    click.option("--system-two", metavar=_MODEL, help="The model for drafts."),
    click.option("--base-url", metavar="URL", help="The server of the `compatible` provider."),
    click.option(
        "--batch",
        is_flag=True,
        help="Use the batch API of anthropic or openai: half the price, and up to a day's wait.",
    ),
    click.option(
        "--runtime",
        metavar="TARGET",
        help="A Runtime of your own, or a function that makes one: for dependencies, roles and "
        "limits.",
    ),
    click.option("--store", type=click.Path(dir_okay=False), help="A recording of model calls."),
    click.option(
        "--store-mode",
        type=click.Choice(["record", "replay", "replay_or_record"]),
        help="What to do with the recording.  [default: replay_or_record]",
    ),
    click.option(
        "--progress/--no-progress",
        default=None,
        help="Report steps on stderr.  [default: if that is a terminal, where a table has a bar "
        "instead]",
    ),
)


class JobOptions(NamedTuple):
    """How much of a job runs, and how much of it at once."""

    jobs: int
    max_cost: float | None
    max_calls: int | None
    trial: int | None


def _refuse_nan(_context: click.Context, _option: click.Parameter, value: float | None) -> object:
    if value is not None and isnan(value):  # It passes any range.
        raise click.BadParameter("expected an amount in dollars, such as 25")
    return value


_JOB_OPTIONS = (
    click.option(
        "--jobs",
        type=click.IntRange(1),
        metavar="N",
        default=8,
        show_default=True,
        help="How many rows of a table run at once.",
    ),
    click.option(
        "--max-cost",
        type=click.FloatRange(0, 1e9, min_open=True),
        callback=_refuse_nan,
        metavar="DOLLARS",
        help="Stop once new model calls have cost so much.",
    ),
    click.option(
        "--max-calls", type=click.IntRange(1), metavar="N", help="Stop after N new model calls."
    ),
    click.option(
        "--trial",
        type=click.IntRange(1),
        metavar="N",
        help="Run the first N rows, and estimate what all of them would take.",
    ),
)


def runtime_options(command: Command) -> Command:
    """Add the options to `command`, which gets them together as `options: RuntimeOptions`."""
    return grouped(command, "options", RuntimeOptions, _OPTIONS)


def job_options(command: Command) -> Command:
    """Add the options to `command`, which gets them together as `job: JobOptions`."""
    return grouped(command, "job", JobOptions, _JOB_OPTIONS)


def grouped(
    command: Command,
    name: str,
    group: Any,  # A `NamedTuple` class, which type checkers have no type for.
    options: Sequence[Callable[[Command], Command]],
) -> Command:
    """`command` with `options`, whose values it gets as a `group` in its parameter `name`."""

    @wraps(command)
    def gathered(**given: Any) -> None:  # Click has parsed each value for its option.
        values = {field: given.pop(field) for field in group._fields if field in given}
        command(**given, **{name: group(**values)})

    decorated: Command = gathered
    for option in reversed(options):
        decorated = option(decorated)
    return decorated


takes_option: Callable[[Command], Command] = click.option(
    "--takes",
    metavar="TYPE",
    help="The input's type, where the flow doesn't declare it: str, 'list[int]', or a name in the "
    "flow's module, such as 'list[Email]'; or else a TARGET.",
)
