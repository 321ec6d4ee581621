"""Where a recorded run's branches were cut off, and by what, as lines of its recording."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from agentic.contracts import Json, show
from agentic.errors import RecordingError
from agentic.recording import lines
from agentic.recording.entries import RunCall
from agentic.recording.lines import RecordedCall
from agentic.recording.recording import Recording
from agentic.stored.fingerprints import digest

SIBLING = "another branch's failure"
CALLER = "the run's caller"


class Point(NamedTuple):
    """A model call, or a place between two steps of a branch."""

    key: str
    at: str


class CutOff(NamedTuple):
    """How a branch was stopped."""

    by: str = ""
    model: str = ""
    """Who was being asked, if it was in a call."""


class Interruption(NamedTuple):
    """A cut-off whose cause isn't known yet."""

    point: Point
    step: str = ""
    cut_off: CutOff = CutOff()
    is_early: bool = False
    """An act that began before any model had answered, so a replay begins it no sooner."""


class CutOffs:
    """One run's view of the cut-offs in a recording."""

    def __init__(self, recording: Recording, run: int, value: object) -> None:
        self._recording, self._run, self._value = recording, run, value

    def point_of(self, asked: RunCall) -> Point:
        """A model call."""
        return Point(digest(["cut off", asked.request.key]), asked.place)

    def point_after(self, key: str, path: Sequence[int]) -> Point:
        """`path`, after the call `key` or else the run's input, so other inputs pass it by."""
        return Point(digest(["cut off after", key or self._input]), ".".join(map(str, path)))

    def passing(self, point: Point, other_run: int) -> CutOff | None:
        """What a replay must repeat at `point`. Any other mode tries again, and notes that."""
        found = (
            line
            for run in (self._run, other_run)
            for line in self._recording.at((point.key, ""), point.at, run)
            if line.run == run and not line.spare
        )
        cut_off = next(map(_read, found), None)
        if cut_off and self._recording.mode != "replay":
            with suppress(RecordingError):  # A read-only file still replays.
                self._write(point, "", None)
            return None
        return cut_off

    def anywhere(self, point: Point) -> CutOff | None:
        """What stopped an equal call, in any place and run."""
        return next(filter(None, map(_read, self._recording.equals((point.key, "")))), None)

    def save(self, interruptions: Iterable[Interruption], cause: str) -> None:
        """Record that `cause` was behind each of `interruptions`."""
        for point, step, cut_off, is_early in sorted(interruptions):
            if not (is_early and cause == SIBLING):
                facts = cut_off._replace(by=cause)._asdict()
                self._write(point, step, {name: fact for name, fact in facts.items() if fact})

    def _write(self, point: Point, step: str, facts: Json) -> None:
        entry = {"step": step, "at": point.at, "cut_off": facts, "run": self._run, "key": point.key}
        call = RecordedCall(lines.dump(entry), 0, point.key, "", point.at, self._run, failed=True)
        self._recording.write(call, {}, (self._run, (), ()))

    @cached_property
    def _input(self) -> str:
        with suppress(Exception):  # A run's input needn't be fit for a model.
            return digest(show(self._value).data)
        return ""


def _read(line: RecordedCall) -> CutOff | None:
    facts = line.read()["cut_off"]
    return CutOff(**facts) if facts else None
