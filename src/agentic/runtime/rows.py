"""What a job gives for each of its inputs."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from agentic.contracts import Left, Right

I = TypeVar("I", covariant=True)
O = TypeVar("O", covariant=True)


@dataclass(frozen=True)
class Row(Generic[I, O]):
    """One input of a job, and how its run ended."""

    index: int
    """Its position among the inputs, from 0."""
    input: I
    result: Left[Exception] | Right[O]
    """The flow's output in a `Right`, or the error that ended this run in a `Left`."""
