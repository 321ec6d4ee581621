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
