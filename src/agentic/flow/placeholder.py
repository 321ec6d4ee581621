"""Refusing every use of a workflow's placeholder as the value that it stands for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from agentic.errors import FlowError

_COMPUTE = "write `value.map(lambda v: ...)`, or `join(a, b).into(lambda a, b: ...)` for several"
_DECIDE = (
    "decide in the flow, with `value >> route(when(A) >> f, when(B) >> g)` or "
    "`value >> identity(T).branch(test) >> choose(f, g)`"
)
_PROMPT = (
    'a model reads its step\'s input, so write `join(name=value) >> draft(T, "instruction")`. '
    "For other text, write `value.map(lambda v: f'... {v}')`"
)
_ITERATE = (
    "write `value >> each(step)` for the items of a list, or `value.map(lambda v: v[0])` for one"
)

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow and or xor lshift"
_USES = [
    ("be made into text", _PROMPT, "str repr format bytes fspath"),
    ("be compared", _COMPUTE, "eq ne lt le gt ge contains hash"),
    ("be iterated or unpacked", _ITERATE, "iter aiter reversed"),
    ("be indexed or measured", _COMPUTE, "getitem setitem delitem len"),
    ("be used as a number", _COMPUTE, "int float complex index round neg pos abs invert"),
    ("be an operand", _COMPUTE, " ".join(f"{name} r{name}" for name in _OPERATORS.split())),
    ("be changed", _COMPUTE, "setattr"),
    ("be awaited", "write `value >> step`, and the run waits for it", "await"),
    ("follow `>>`", "a line starts with its value, as in `value >> step`", "rrshift"),
]


def misuse(use: str, fix: str) -> FlowError:
    """The error for a placeholder that was taken for a real value."""
    return FlowError(f"a `Value` stands for what only a run will have, so it can't {use}: {fix}")


class Placeholder:
    """An object that can only be passed around."""

    def __bool__(self) -> NoReturn:
        raise misuse("be a condition", _DECIDE)

    if not TYPE_CHECKING:  # Checkers must go on seeing attributes as unknown.

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):  # Python and its tools probe for these.
                raise AttributeError(name)
            raise misuse(
                f"give its `.{name}`",
                f"write `value.map(lambda v: v.{name})`, or for a method of flows, "
                f"`value >> identity(T).{name}(...)`",
            )


def _refusal(use: str, fix: str) -> Callable[..., NoReturn]:
    def refuse(*_: object) -> NoReturn:
        raise misuse(use, fix)

    return refuse


for _use, _fix, _methods in _USES:
    for _method in _methods.split():
        setattr(Placeholder, f"__{_method}__", _refusal(_use, _fix))
