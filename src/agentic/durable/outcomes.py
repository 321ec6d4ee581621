"""What a durable run tells its caller."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Literal, TypeAlias, TypeVar

from agentic.contracts import Json

O = TypeVar("O", covariant=True)

State: TypeAlias = Literal["running", "interrupted", "waiting", "finished", "failed", "unstored"]


@dataclass(frozen=True)
class OpenWait:
    """A question that a run has put to a person, who can still answer it."""

    run: str
    id: str
    """What `answer` takes. No other wait of any run has the same one."""
    step: str
    question: str
    input: Json
    """The step's input as a model would see it, with secrets masked."""
    expects: str
    """The name of the answer's type."""
    deadline: datetime | None
    """When a `.timeout` around the wait ends it."""


@dataclass(frozen=True)
class Finished(Generic[O]):
    """The run has its result."""

    value: O


@dataclass(frozen=True)
class Waiting:
    """Every branch of the run that is left waits for a person."""

    waits: tuple[OpenWait, ...]


@dataclass(frozen=True)
class RunInfo:
    """One run in a list of them."""

    id: str
    state: State
    """`interrupted` means that the run has work to do and no process is doing it, and
    `unstored` that an act has returned a result which couldn't be stored."""
    started: datetime
    error: str = ""
    """Why the run failed, if it did."""
