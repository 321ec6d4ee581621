"""Options that a command gets together, as one named tuple."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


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
