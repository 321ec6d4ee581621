"""Live progress for whoever is watching a run."""

import os
import sys
import time
from asyncio import CancelledError
from typing import TextIO

from agentic._text import printable
from agentic.contracts.faults import message_of
from agentic.questions import Question, Reading
from agentic.runtime.events import (
    Event,
    Judged,
    Rejected,
    StepFailed,
    StepFinished,
    StepStarted,
    ToolCalled,
)

__all__ = ["Progress"]

_DETAIL_LENGTH = 160
_EFFECTS = ("draft", "judge", "act", "wait_for")
_STARTS = {"draft": "drafting", "wait_for": "waiting"}
_ENDS = {"draft": "drafted", "act": "done", "wait_for": "answered"}
_DIM, _RED, _GREEN, _YELLOW, _CYAN = "2", "31", "32", "33", "36"


class Progress:
    """An observer that writes a line for each draft, tool call, judgement, act and failure.

    ```python
    runtime = Runtime(system_two=Local(), observers=[Progress()])
    ```

    Lines go to `file`, or else to stderr, in colour on a terminal. None is ever redrawn, so they
    read the same in a log, and a step can print between them. Tool arguments and error messages
    are shown; the inputs and outputs of steps are not.
    """

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file
        self._began: float | None = None

    def __call__(self, event: Event) -> None:
        """Write the line for `event`, if it has one."""
        if self._began is None:
            self._began = time.monotonic()
        line = _line_for(event)
        if line is None:
            return
        verb, colour, detail = line
        if len(detail) > _DETAIL_LENGTH:
            detail = detail[:_DETAIL_LENGTH] + "…"
        file = self._file or sys.stderr
        clock, verb = f"{time.monotonic() - self._began:6.1f}s", verb.ljust(9)
        if file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            clock, verb = _tinted(clock, _DIM), _tinted(verb, colour)
        about = f"{event.at}: {printable(detail)}" if detail else event.at
        file.write(f"{clock}  {verb} {about}\n")
        file.flush()


def _line_for(event: Event) -> tuple[str, str, str] | None:
    """A verb, its colour and a detail."""
    kind = event.at.site.kind
    match event:
        case StepStarted() if kind in _STARTS:
            return _STARTS[kind], _DIM, ""
        case StepFinished() if kind in _ENDS:
            return _ENDS[kind], _GREEN, ""
        case StepFailed(error=CancelledError()):
            return ("cancelled", _DIM, "") if kind in _EFFECTS else None
        case StepFailed(error=error) if kind in (*_EFFECTS, "arr", "timeout"):
            return "failed", _RED, f"{type(error).__name__}: {message_of(error)}"
        case ToolCalled(call=call):
            return "tool", _CYAN, f"{call.name} {call.arguments}"
        case Rejected(reason=reason):
            return "rejected", _YELLOW, reason
        case Judged(request=request, verdict=verdict):
            return "judged", _GREEN, ", ".join(map(_answer, request.questions, verdict.readings))
        case _:
            return None


def _answer(question: Question, reading: Reading) -> str:
    odds = reading.probabilities
    best = odds.index(max(odds))
    return f"{question.labels[best]} {odds[best]:.0%}"


def _tinted(text: str, colour: str) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m"
