"""The options that every command with a runtime shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import click

from agentic.providers import BUILT_IN

PROVIDERS = (*BUILT_IN, "invented")


class RuntimeOptions(NamedTuple):
    """What the command line says of the runtime. `runtimes.opened` makes one from it."""

    model: str | None
    system_one: str | None
    system_two: str | None
    base_url: str | None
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
        help="Report steps on stderr.  [default: if that is a terminal]",
    ),
)


def runtime_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to `command`, which gets them together as `options: RuntimeOptions`."""

    @wraps(command)
    def gathered(**given: Any) -> None:  # Click has parsed each value for its option.
        options = RuntimeOptions(*map(given.pop, RuntimeOptions._fields))
        command(options=options, **given)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


takes_option: Callable[[Callable[..., None]], Callable[..., None]] = click.option(
    "--takes",
    metavar="TYPE",
    help="The input's type, where the flow doesn't declare it: str, 'list[int]', or a name in the "
    "flow's module, such as 'list[Email]'; or else a TARGET.",
)
