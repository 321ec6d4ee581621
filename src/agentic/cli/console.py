"""What a command writes: its result on stdout, and everything else on stderr."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import click

from agentic._text import printable

_STDOUT = "agentic.stdout"


class ReportingGroup(click.Group):
    """A group whose commands fail with one message, and whose stdout holds results alone."""

    def invoke(self, ctx: click.Context) -> object:
        ctx.meta[_STDOUT] = sys.stdout
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(explain(error)) from error


def divert_prints() -> None:
    """Send whatever the user's code prints to stderr, until the command ends."""
    click.get_current_context().with_resource(redirect_stdout(sys.stderr))


def emit(text: str) -> None:
    """Write a line of the result, in UTF-8 whatever the locale."""
    stdout = click.get_current_context().meta[_STDOUT]
    if binary := getattr(stdout, "buffer", None):  # Click takes a while to find it for each row.
        binary.write(text.encode() + b"\n")
        binary.flush()
    else:
        click.echo(text, stdout)


def emit_json(value: object, *, indent: int | None = None) -> None:
    """Write `value` as JSON that is safe on a terminal."""
    emit(json_text(value, indent=indent))


def json_text(value: object, *, indent: int | None = None) -> str:
    """`value` as JSON, with whatever could steer a terminal escaped."""
    return safe_lines(_encoder(indent)(value))


@cache
def _encoder(indent: int | None) -> Callable[[object], str]:
    from json import JSONEncoder

    return JSONEncoder(indent=indent, ensure_ascii=False).encode


def safe_lines(text: str) -> str:
    """`text` with its line breaks, but with no other control character."""
    return "\n".join(map(printable, text.split("\n")))


def explain(error: BaseException) -> str:
    """What went wrong, in which step, and at which line of the user's own code."""
    from agentic.contracts.faults import message_of
    from agentic.errors import AgenticError

    said = message_of(error)
    if not isinstance(error, AgenticError):
        said = f"{type(error).__name__}: {said}".removesuffix(": ")
    notes = [*getattr(error, "__notes__", ()), *_last_line_of_users(error)]
    return safe_lines("\n  ".join([said, *notes]))


def _last_line_of_users(error: BaseException) -> list[str]:
    import sysconfig
    from traceback import extract_tb

    installed = sysconfig.get_paths()
    libraries = [Path(__file__).parents[1], *(Path(installed[k]) for k in ("stdlib", "purelib"))]
    for frame in reversed(extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.is_file() and not any(map(file.is_relative_to, libraries)):
            return [f"at {file}:{frame.lineno}"]
    return []
