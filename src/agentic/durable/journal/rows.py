"""What a database holds of a run, in format 2."""

from dataclasses import dataclass, field
from typing import NamedTuple

from agentic.durable.effects import StoredWait
from agentic.durable.outcomes import State
from agentic.durable.steps import Entry

FORMAT = 2


class RunRow(NamedTuple):
    """A run as it is stored."""

    number: int
    """No other run in the database has it, or ever will."""
    id: str
    seed: str
    format: int
    outline: str
    """The digest of the flow that last drove it. In format 1, the identity of its first step."""
    started: float
    state: State
    error: str
    input: str
    result: str
    """Empty until the run has finished, and for a result that has no stored form."""


class WaitRow(NamedTuple):
    """A wait, and its address in the journal."""

    address: str
    wait: StoredWait


class StoredOutline(NamedTuple):
    """A version of a flow, which all of its runs share."""

    digest: str
    text: str


class History(NamedTuple):
    """All that a run has committed."""

    run: RunRow
    entries: dict[tuple[str, str], Entry]
    """By kind and address. These are the kinds, with their `request` and `outcome`:

    intent     an act may have begun: the mark of its input; its key, indices and number of tries
    result     a model's reply or an act's result: for an item, a hash of what the model was shown
    stop       why a step has no result: `raised`, `unstored` or `again`; the reason
    made       a draft is done: the number of its last turn; its value, if that has a stored form
    arguments  what a tool was given, if that has a stored form
    rejected   why an output or a tool's arguments were sent back
    brief      the instruction and tools of a draft that was half done at a deploy
    failure    a guard has handled an error: `pure` if its body has no effect; the error
    deadline   when a timeout around a wait ends
    pause      when a retry goes on
    """
    waits: list[WaitRow]
    answers: dict[str, str]
    last_answer: int


@dataclass(slots=True)
class Changes:
    """What one commit does to a run. Committing it twice is the same as once."""

    entries: dict[tuple[str, str], Entry] = field(default_factory=dict[tuple[str, str], Entry])
    """Each takes the place of one of its kind and address, unless it is a `result`."""
    waits: dict[str, WaitRow] = field(default_factory=dict[str, WaitRow])
    closed: list[str] = field(default_factory=list[str])
    """The ids of waits that take no answer any more."""
    outline: StoredOutline | None = None
    is_migration: bool = False
    """Whether `entries` take the place of all that format 1 stored."""
    state: State | None = None
    error: str = ""
    result: str = ""

    def add(self, entry: Entry) -> None:
        """Include a line of the journal."""
        self.entries[entry.kind, entry.address] = entry

    @property
    def goes_beyond_entries(self) -> bool:
        """Whether more than the journal's lines change."""
        return bool(self.waits or self.closed or self.outline or self.state)
