"""Labelled data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from agentic.contracts import Shape, show
from agentic.errors import ContractError, DecodeError, FlowError
from agentic.flow.briefs import WorkedExample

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


def worked_examples(
    examples: Iterable[Example[object, object]], output: Shape[object]
) -> tuple[WorkedExample, ...]:
    """`examples` as a model is shown them. Each answer must be one that the draft would accept."""
    if isinstance(examples, Example):
        raise FlowError("`examples` takes a list: write `[Example(...)]`")
    worked: list[WorkedExample] = []
    for number, example in enumerate(examples, 1):
        if type(example) is not Example:
            kind = type(example).__name__
            raise FlowError(f"example {number} is a {kind}: write `Example(input, expected)`")
        try:
            given = show(example.input)
        except ContractError as error:
            raise FlowError(
                f"example {number} has an input that no model can read: {error}"
            ) from None
        try:
            output.decode(answer := output.write(example.expected))
        except (ContractError, DecodeError) as error:
            raise FlowError(f"example {number} expects no valid {output.name}: {error}") from None
        if output.reveals_secret(example.expected):
            raise FlowError(f"example {number} expects a secret, which no model may be shown")
        worked.append(WorkedExample(given, answer))
    return tuple(worked)
