"""What a failure carries out of a run: its step, and the failures that happened beside it."""

from collections.abc import Sequence

from agentic._text import printable
from agentic.contracts.faults import message_of
from agentic.errors import AgenticError, FatalError
from agentic.runtime.address import Address

# Notes and records go into `__dict__` directly, because a frozen exception refuses attributes.
_RUN = "_agentic_run"
_OTHERS = "_agentic_others"
_UNHANDLED = "_agentic_unhandled"

_IN, _ALSO, _REST = "in step ", "also failed: ", "`agentic.other_failures(error)` has the rest"
_MAX_LISTED = 10


def other_failures(error: BaseException) -> tuple[BaseException, ...]:
    """What else failed while `error` was ending a run, such as other items of an `each`."""
    others: dict[int, BaseException] = vars(error).get(_OTHERS, {})
    return tuple(others.values())


def locate(error: Exception, at: Address, run: int) -> None:
    """Name the step in `error`, unless a step further in already has."""
    last = vars(error).get(_RUN)
    if last == run:
        return
    # A nested run is younger than this one. An older run's error has been kept and raised again,
    # as a failed future does for every request that awaits it.
    if last is not None and last < run:
        _forget(error)
    vars(error)[_RUN] = run
    if isinstance(error, AgenticError) and not error.step:
        error.step = str(at)
    else:
        _note(error, f"{_IN}{at}")


def attach(error: BaseException, others: Sequence[BaseException]) -> None:
    """Keep `others` on `error`, and list them in its traceback."""
    known: dict[int, BaseException] = vars(error).setdefault(_OTHERS, {})
    tops = (top for top in others if top is not error)
    for other in (nested for top in tops for nested in (top, *other_failures(top))):
        if other is not error and id(other) not in known:
            known[id(other)] = other
            if len(known) <= _MAX_LISTED:
                where = next(iter(getattr(other, "__notes__", ())), "")
                summary = f"{type(other).__name__}: {message_of(other)[:200]} {where}"
                _note(error, f"{_ALSO}{printable(summary.strip())}")
    if len(known) > _MAX_LISTED:
        _note(error, _REST)


def primary_failure(failures: Sequence[BaseException]) -> BaseException:
    """The failure to raise, with the rest attached: the first, unless one must not be handled."""
    chosen = next(filter(_is_fatal, failures), failures[0])
    if rest := [failure for failure in failures if failure is not chosen]:
        attach(chosen, rest)
        vars(chosen)[_UNHANDLED] = rest
    return chosen


def unhandled_failures(error: BaseException) -> list[BaseException]:
    """Undo `primary_failure`: `error`, and those beside it that no guard has handled."""
    return [error, *vars(error).pop(_UNHANDLED, ())]


def escaping(error: Exception, handled: tuple[type[Exception], ...]) -> BaseException | None:
    """What gets past a guard for `handled`: `error`, a failure beside it, or nothing."""
    rest = [f for f in unhandled_failures(error) if _is_fatal(f) or not isinstance(f, handled)]
    if not rest:
        return None
    chosen = primary_failure(rest)
    if chosen is not error:
        attach(chosen, [error])
    return chosen


def _is_fatal(failure: BaseException) -> bool:
    return isinstance(failure, FatalError) or not isinstance(failure, Exception)


def _note(error: BaseException, note: str) -> None:
    notes: list[str] = vars(error).setdefault("__notes__", [])
    if note not in notes:
        notes.append(note)


def _forget(error: Exception) -> None:
    held = vars(error)
    for record in _OTHERS, _UNHANDLED:
        held.pop(record, None)
    if isinstance(error, AgenticError):
        error.step = ""
    if notes := held.get("__notes__"):
        held["__notes__"] = [note for note in notes if not note.startswith((_IN, _ALSO, _REST))]
