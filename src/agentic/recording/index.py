"""Finding the recorded answers to a request."""

import re
from collections.abc import Iterable
from functools import cached_property

from agentic.recording.lines import Contents, RecordedCall

_NUMBER = re.compile(r"\d+")


class Equals:
    """The answers that one model gave to one request, in every place and run."""

    def __init__(self, calls: Iterable[RecordedCall]) -> None:
        self._slots: dict[tuple[str, int], RecordedCall] = {}
        self._earliest: dict[str, RecordedCall] = {}
        for call in calls:
            self.add(call)

    def add(self, call: RecordedCall) -> None:
        earliest = self._earliest.get(call.at)
        if call.spare and earliest and not earliest.spare:
            return
        if call.copy_of and (source := self._slots.get(call.copy_of)):
            call.original = source.original or source
        self._slots[call.at, call.run] = call
        if not earliest or earliest.run == call.run or _rank(call) < _rank(earliest):
            self._earliest[call.at] = call
        vars(self).pop("in_order", None)

    def at(self, place: str, run: int) -> tuple[RecordedCall, ...]:
        """The answers given in `place`: that of the same run, and then that of the earliest."""
        return tuple(filter(None, (self._slots.get((place, run)), self._earliest.get(place))))

    @cached_property
    def in_order(self) -> list[RecordedCall]:
        """Every answer, by run and then by place, so not by when it arrived."""
        return sorted(
            self._slots.values(),
            key=lambda call: (call.spare, call.run, [*map(int, _NUMBER.findall(call.at))], call.at),
        )


class Index:
    """A recording in memory. A request's answers are sorted out when it is first asked."""

    def __init__(self, contents: Contents) -> None:
        self.contents: Contents = contents
        self._calls: dict[str, list[RecordedCall]] = {}
        self._equals: dict[tuple[str, str], Equals] = {}
        self._models: dict[tuple[str, str | None], str] = {}
        self.has_cut_offs: bool = False
        self.notes_cut_offs: bool = True
        """Whether every run in it would have said where it was cut off, as 0.1.0 didn't."""
        for call in contents.calls:
            self._enter(call)

    def add(self, call: RecordedCall) -> None:
        self.contents.calls.append(call)
        self._enter(call)

    def _enter(self, call: RecordedCall) -> None:
        if not call.model:
            self.has_cut_offs = True
        elif not call.hash:
            self.notes_cut_offs = False
        self._calls.setdefault(call.key, []).append(call)
        if equals := self._equals.get((call.key, call.model)):
            equals.add(call)

    @cached_property
    def after(self) -> dict[str, list[RecordedCall]]:
        """The later turns that the file held when this was first needed, by the key before."""
        later: dict[str, list[RecordedCall]] = {}
        for call in self.contents.calls:
            if b'"after"' in call.line:
                later.setdefault(str(call.read().get("after")), []).append(call)
        return later

    def equals(self, key: str, model: str) -> Equals:
        """What `model` answered to the request `key`."""
        if (key, model) not in self._equals:
            calls = self._calls.get(key, ())
            self._equals[key, model] = Equals(call for call in calls if call.model == model)
        return self._equals[key, model]

    def last_model(self, key: str, role: str | None) -> str:
        """Who last answered the request `key`, in `role` if anyone did. Empty if nobody."""
        if (key, role) not in self._models and (calls := self._calls.get(key)):
            if len({call.model for call in calls}) > 1:
                calls = sorted(calls, key=lambda c: (c.read().get("role") == role, not c.spare))
            self._models[key, role] = calls[-1].model
        return self._models.get((key, role), "")


def _rank(call: RecordedCall) -> tuple[bool, bool, int]:
    return call.spare, call.failed, call.run
