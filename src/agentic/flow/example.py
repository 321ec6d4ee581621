"""Labelled data."""

from dataclasses import dataclass
from typing import Generic, TypeVar

I = TypeVar("I", covariant=True)
O = TypeVar("O", covariant=True)


@dataclass(frozen=True)
class Example(Generic[I, O]):
    """An input and its right answer, to show to a draft, to evaluate a flow on or to learn from.

    ```python
    Example("Where is my parcel?", Topic.DELIVERY)
    ```
    """

    input: I
    expected: O
