"""Checks on the numbers and classes that flows are built from."""

import math

from agentic.errors import FatalError, FlowError
from agentic.flow.expect import expect_tuple
from agentic.flow.nodes import Key
from agentic.questions import Questions, YesNo
from agentic.questions.asking import check_questions

MAX_DEPTH = 100
"""How deep flows may nest inside one another. A chain of any length is one level."""

MAX_STEPS = 1_000_000
"""How many steps a flow may have, counting a sub-flow once for each place that uses it."""


def check_size(depth: int, steps: int) -> None:
    """Refuse a flow that is too large to walk."""
    if depth > MAX_DEPTH:
        raise FlowError(
            f"flows may nest {MAX_DEPTH} deep, and this one is deeper. In a loop that builds a "
            "chain, name or guard each step, not the chain so far: `flow >> step.named(...)`"
        )
    if steps > MAX_STEPS:
        raise FlowError(
            f"a flow may have {MAX_STEPS:,} steps, and this one has {steps:,}: "
            "use `each` or `repeat_until` in place of copies"
        )


def check_filter(threshold: object, question: Questions[object], user: str) -> None:
    """Refuse the arguments of `.keep` or `.gate` unless they are a probability and a yes or no."""
    if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise FlowError(
            f"{user} takes a threshold from 0 to 1, such as 0.7 for 70%, but got {threshold!r}"
        )
    check_questions(question, user)
    if question.gives not in (YesNo, None):
        raise FlowError(f"{user} takes a `yes_no` question; for others use `judge` and `.branch`")


def role_of(model: object) -> str | None:
    """The `model` argument of a step, if it is a role's name and not a provider."""
    if model is None or isinstance(model, str):
        return model
    raise FlowError(
        f'`model` takes the name of a role, such as "fast", but got {type(model).__name__}: '
        'give the provider to the runtime, as in `Runtime(roles={"fast": provider})`'
    )


def check_key(using: object) -> None:
    """Refuse a dependency that is given in place of its key."""
    if using is not None and type(using) is not Key:
        raise FlowError(f"`using` takes a key, such as `DB = Key(Db)`, but got {using!r}")


def check_seconds(seconds: object, role: str, *, may_be_zero: bool = False) -> None:
    """Refuse what isn't a length of time."""
    if not (
        isinstance(seconds, int | float)
        and math.isfinite(seconds)
        and (seconds > 0 or (may_be_zero and seconds == 0))
    ):
        raise FlowError(f"{role} must be a positive number of seconds, but got {seconds!r}")


def check_attempts(attempts: object) -> None:
    """Refuse what isn't a count of tries."""
    if not (isinstance(attempts, int) and attempts >= 1):
        raise FlowError(f"`.retry` counts every attempt, so it takes 1 or more, not {attempts!r}")


def handled_errors(errors: object, user: str) -> tuple[type[Exception], ...]:
    """One exception class or a tuple of them, as a tuple, if a flow may handle them all."""
    classes: list[type[Exception]] = []
    for error in expect_tuple(errors) if type(errors) is tuple else (errors,):
        if not (isinstance(error, type) and issubclass(error, Exception)):
            raise FlowError(f"{user} takes a subclass of Exception, but got {error!r}")
        if issubclass(error, FatalError):
            raise FlowError(f"{error.__name__} always ends a run: catch it around `runtime.run`")
        classes.append(error)
    return tuple(classes)
