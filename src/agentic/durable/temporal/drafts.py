"""A draft's replies are decoded once, in their activities, so no replay runs a validator."""

from dataclasses import replace
from functools import partial
from typing import Any

from agentic.contracts import Shape
from agentic.durable.journal.drafts import JournalledText, missing_tools
from agentic.durable.journal.replay import dump_made, load_made
from agentic.durable.steps import Entry, Mismatch
from agentic.errors import DecodeError
from agentic.flow.briefs import Brief
from agentic.flow.nodes import Draft
from agentic.runtime.address import Address, Indices, Place
from agentic.runtime.messages import Turn


def decoded(turn: Turn, offered: Brief, brief: Brief) -> list[tuple[str, str | None]]:
    """For the output or each call of `turn`, its value as stored, or else why it is rejected."""
    if not turn.calls:
        return [_decoded(brief.output, turn.text)]
    names = {tool.name for tool in offered.tools}
    takes = {tool.name: tool.takes for tool in brief.tools if tool.name in names}
    return [
        _decoded(takes[call.name], call.arguments)
        if call.name in takes
        else ("", "this tool is not on offer")
        for call in turn.calls
    ]


def _decoded(shape: Shape[object], text: str) -> tuple[str, str | None]:
    try:
        return dump_made(shape, shape.decode(text)), None
    except DecodeError as error:
        return "", str(error)
    except Exception:  # The workflow decodes it again, and so fails where a plain run would.
        return "", None


def goes_on(step: Draft, turn: Turn, values: Any) -> bool:
    """Whether another turn may follow this one."""
    return step.has_check or bool(turn.calls) or values[0][1] is not None


def with_values(turn: Turn, values: Any, at: Address) -> Turn:
    """`turn`, whose texts decode to what its activity made of them."""
    reads = [partial(_read, at, *value) for value in values]
    if not turn.calls:
        return replace(turn, text=JournalledText.of(turn.text, reads[0]))
    calls = (
        replace(call, arguments=JournalledText.of(call.arguments, read))
        for call, read in zip(turn.calls, reads, strict=True)
    )
    return replace(turn, calls=tuple(calls))


def _read(
    at: Address, value: str, rejection: str | None, shape: Shape[object], text: str
) -> object:
    if rejection is not None:
        raise DecodeError(rejection)
    return load_made(Entry("made", "", str(at), "", value), shape, text)


class HalfDone:
    """The drafts that are between turns, each with the brief that it began with."""

    def __init__(self) -> None:
        self._briefs: dict[tuple[Place, Indices], str] = {}
        self._stuck: dict[tuple[Place, Indices], Mismatch] = {}

    def brief(self, turn: Address) -> str:
        """That of the draft which `turn` belongs to, or nothing before its first has ended."""
        return self._briefs.get(_draft_of(turn), "")

    def begin(self, turn: Address, stored: str, brief: Brief) -> None:
        """Note a draft's first turn. `brief` is what it would ask today."""
        self._briefs[_draft_of(turn)] = stored
        for tool in missing_tools(stored, brief)[:1]:
            whole = Address(turn.site, turn.indices[:-1])
            change = f"it is half done, and its tool {tool!r} has gone"
            self._stuck[_draft_of(turn)] = Mismatch(whole, change)

    def end(self, turn: Address) -> None:
        """Note a draft's last turn."""
        self._briefs.pop(_draft_of(turn), None)
        self._stuck.pop(_draft_of(turn), None)

    def fail(self, guard: Address) -> None:
        """Note that the drafts inside `guard` have failed."""
        outer, prefix = guard.site.place, guard.indices
        for place, indices in list(self._stuck):
            if place[: len(outer)] == outer and indices[: len(prefix)] == prefix:
                del self._stuck[place, indices]

    @property
    def mismatch(self) -> Mismatch | None:
        """Why one can't go on. A replay knows that only at its end, since the draft may finish."""
        return next(iter(self._stuck.values()), None)


def _draft_of(turn: Address) -> tuple[Place, Indices]:
    return turn.site.place, turn.indices[:-1]
