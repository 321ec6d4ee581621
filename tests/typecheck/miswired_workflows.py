"""Workflows, loops and recursive flows that are wired wrongly, one mistake on each line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownVariableType=false
# mypy: disable-error-code="var-annotated"

from agentic import Agentic, Value, arr, join, loop, recursive, workflow

from .domain import Joke, punchline


def crossed(again: Agentic[Joke, Joke]) -> Agentic[Joke, str]:
    return again >> arr(punchline)


def told(joke: Value[Joke]) -> Value[str]:
    return joke >> arr(punchline)


workflow_of_plain_values = workflow(punchline)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
join_of_flows = join(workflow(told), workflow(told))  # type: ignore[call-overload]  # pyright: ignore[reportArgumentType]
loop_with_no_either = loop(arr(punchline))  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
recursive_with_other_ends = recursive(crossed)  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
