"""What a failure carries out of a run: its step, and the failures that happened beside it."""

from collections.abc import Sequence

from agentic.describe import printable
from agentic.errors import AgenticError, FatalError
from agentic.runtime.address import Address

# Notes and records go into `__dict__` directly, because a frozen exception refuses attributes.
_RUN = "_agentic_run"
_OTHERS = "_agentic_others"
_MAX_LISTED = 10


def other_failures(error: BaseException) -> tuple[BaseException, ...]:
    """What else failed while `error` was ending a run, such as other items of an `each`."""
    others: tuple[BaseException, ...] = vars(error).get(_OTHERS, ())
    return others


def locate(error: Exception, at: Address, run: int) -> None:
    """Name the step in `error`, unless a step further in already has."""
    if vars(error).get(_RUN) == run:
        return
    vars(error)[_RUN] = run
    if isinstance(error, AgenticError) and not error.step:
        error.step = str(at)
    else:
        _note(error, f"in step {at}")


def attach(error: BaseException, others: Sequence[BaseException]) -> None:
    """Keep `others` on `error`, and list them in its traceback."""
    known = {id(failure): failure for failure in other_failures(error)}
    for other in (nested for top in others for nested in (top, *other_failures(top))):
        if other is not error and id(other) not in known:
            known[id(other)] = other
            if len(known) <= _MAX_LISTED:
                where = next(iter(getattr(other, "__notes__", ())), "")
                summary = f"{type(other).__name__}: {str(other)[:200]} {where}"
                _note(error, f"also failed: {printable(summary.strip())}")
    if len(known) > _MAX_LISTED:
        _note(error, "`agentic.other_failures(error)` has the rest")
    vars(error)[_OTHERS] = tuple(known.values())


def foremost(failures: Sequence[BaseException]) -> BaseException:
    """The failure to raise, with the rest attached: the first, unless one must not be handled."""
    fatal = (f for f in failures if isinstance(f, FatalError) or not isinstance(f, Exception))
    chosen = next(fatal, failures[0])
    if len(failures) > 1:
        attach(chosen, failures)
    return chosen


def _note(error: BaseException, note: str) -> None:
    notes: list[str] = vars(error).setdefault("__notes__", [])
    if note not in notes:
        notes.append(note)
