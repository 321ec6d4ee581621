"""What the journal's engine needs of a database."""

from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from agentic.durable.effects import StoredWait
from agentic.durable.outcomes import OpenWait, State
from agentic.durable.steps import Entry
from agentic.runtime.address import Address


class RunRow(NamedTuple):
    """A run as it is stored."""

    number: int
    id: str
    seed: str
    first_step: str
    input: str
    started: float
    state: State
    error: str


class History(NamedTuple):
    """All that a run has committed."""

    run: RunRow
    entries: dict[tuple[str, str], Entry]
    """By kind and address."""
    asked: dict[str, StoredWait]
    answers: dict[str, str]
    last_answer: int


class RunStorage(Protocol):
    """The runs of one flow, each known by its `RunRow.number`. Its `str` says where they are.

    A write is one transaction, and returns once it would survive a crash. A cancellation meanwhile
    is deferred. A database that fails raises `DurableError`.
    """

    async def add_run(self, id: str, seed: str, first_step: str, input: str) -> str:
        """Store a run unless its id is taken, and give the input that stands."""
        ...

    async def find_run(self, id: str) -> RunRow | None:
        """The run with this id."""

    async def all_runs(self) -> list[tuple[RunRow, bool]]:
        """Every run, oldest first, and whether one of its waits has timed out unnoticed."""
        ...

    async def history(self, run: int) -> History | None:
        """All that the run has committed, from one snapshot."""

    async def set_state(self, run: int, state: State, error: str = "") -> None:
        """Change the run's state. That of `finished` closes its waits."""

    async def set_waiting(self, run: int, on: set[str]) -> tuple[OpenWait, ...] | None:
        """Mark the run as waiting and give its open waits, unless one of `on` has closed."""

    async def delete_run(self, run: int) -> None:
        """Remove the run and all that it has stored."""

    async def add_entry(self, run: int, entry: Entry) -> None:
        """Add a line to the journal. One of the kind `raised` replaces the one before."""

    async def add_failure(self, run: int, entry: Entry, at: Address) -> None:
        """Store the failure that the guard at `at` has handled, and close the waits in its body."""

    async def add_wait(self, run: int, wait: StoredWait, at: Address) -> None:
        """Open a wait."""

    async def find_wait(self, run: int, wait_id: str) -> StoredWait | None:
        """A wait of the run, open or not."""

    async def open_waits(self, run: int | None) -> tuple[OpenWait, ...]:
        """The waits of one run, or of all, that can be answered, oldest first."""
        ...

    async def add_answer(self, run: int, wait_id: str, text: str) -> str | None:
        """Store an answer if its wait is open, and give the answer that stands."""

    async def answers_after(
        self, run: int, number: int, *, behind_writers: bool
    ) -> tuple[dict[str, str], int]:
        """Answers later than number `number`, by their waits' ids, and the number of the last.

        If `behind_writers`, those that are being committed are among them.
        """
        ...

    def locked(self, run: RunRow) -> AbstractAsyncContextManager[None]:
        """Hold the run's lock, once whoever has it lets go. It ends when its process does."""
        ...

    async def is_locked(self, run: RunRow) -> bool:
        """Whether some process holds the run's lock now."""
        ...

    def discard_lock(self, run: RunRow) -> None:
        """Free what the lock of a run that nobody will drive again takes up."""
