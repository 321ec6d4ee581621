"""Where in a value something went wrong, in words fit to send back to a model."""

import json
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr, ValidationError

from agentic._text import clip, printable
from agentic.errors import DecodeError

SECRETS: tuple[type, ...] = (SecretStr, SecretBytes, Secret)
MASK = "**********"
UNSEEN = "\0"
"""Starts a step of an error's location that is ours, and no part of the data."""

_MOST_FAULTS = 10
_LONGEST_RULE = 300
_LONGEST_KEY = 40
_MOST_STEPS = 12


class InvalidValue(ValueError):
    """A broken rule, which gathers its path on the way out of a value."""

    def __init__(self, rule: str, *path: str | int) -> None:
        super().__init__(rule)
        self.rule = rule
        self.path: tuple[str | int, ...] = path

    def under(self, *steps: str | int) -> "InvalidValue":
        self.path = (*steps, *self.path)
        return self

    def at(self, root: str = "") -> str:
        """The path, starting from `root`, and then the rule."""
        place = path_text(root, self.path)
        rule = clip(self.rule, _LONGEST_RULE)
        return f"{place}: {rule}" if place else rule


def path_text(root: str, path: Iterable[str | int]) -> str:
    """`Order.lines[2].price`, kept short. A key that is no plain name is quoted."""
    steps = [_step(step) for step in path if not str(step).startswith(UNSEEN)]
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = ["…"]
    root = f"({root})" if steps and " | " in root else root
    return (root + "".join(steps)).removeprefix(".")


def explain(error: ValidationError, root: str = "", *, secret: bool = False) -> str:
    """Each field and its broken rule. `secret` also masks input that a validator has quoted."""
    lines: list[str] = []
    for fault in error.errors(include_url=False, include_context=False)[:_MOST_FAULTS]:
        rule = fault["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
        if fault["type"] in ("model_type", "dataclass_type"):
            rule = "Input should be an object"
        elif secret and fault["type"] in ("value_error", "assertion_error"):
            for text in sorted(_texts(fault["input"]), key=len, reverse=True):
                rule = rule.replace(text, MASK)
        lines.append(InvalidValue(rule, *fault["loc"]).at(root))
    if (more := error.error_count() - _MOST_FAULTS) > 0:
        lines.append(f"and {more} more")
    return "; ".join(dict.fromkeys(lines))


def first_fault(error: ValidationError, whole: str = "") -> str:
    """The first thing wrong with a stored document. `whole` names the document itself."""
    first = error.errors()[0]
    place = printable(".".join(map(str, first["loc"])))[:200]
    return f"{place or whole}: {first['msg']}"


def message_of(error: BaseException) -> str:
    """What `error` says. Pydantic's own message quotes the input, which may be secret."""
    return explain(error, secret=True) if isinstance(error, ValidationError) else str(error)


@contextmanager
def expecting(role: str, expected: str) -> Generator[None]:
    """Have a `DecodeError` say what was being read, and as which type."""
    try:
        yield
    except DecodeError as error:
        raise DecodeError(f"{role} is no {expected}: {error}") from None


def one_of(labels: Iterable[object]) -> str:
    return ", ".join(json.dumps(label, ensure_ascii=False) for label in labels)


def _texts(data: Any) -> Iterable[str]:
    cls: type[object] = data.__class__
    if cls is str and len(data) > 3:  # Masking less would garble the rule, and hide little.
        yield data
    elif cls in (dict, list):
        for item in data.values() if cls is dict else data:
            yield from _texts(item)


def _step(step: str | int) -> str:
    if isinstance(step, int) or step in ("key", "[key]", "[]"):
        return {"key": ".key", "[key]": " (the key)", "[]": "[]"}.get(str(step), f"[{step}]")
    step = clip(step, _LONGEST_KEY)
    return f".{step}" if step.isidentifier() else f"[{json.dumps(step)}]"
