"""Mistakes in evaluating a flow, one on each line."""

# A line that fails has no type, which is no second error.
# pyright: reportUnknownMemberType=false, reportUnknownLambdaType=false

from agentic import Example, Runtime
from agentic.evals import Report, compare, evaluate, threshold

from .domain import Joke
from .wired_evals import is_funny, topics
from .wired_jobs import telling

_runtime, _numbers = Runtime(), [Example(1, "Meow")]
_jokes: Report[Joke] = Report.load("jokes.json")


def _by_length(got: Joke, want: int) -> float:
    return len(got.punchline) / want


def _of_text(got: str, want: str) -> float:
    return got == want


eval_wrong_inputs = evaluate(telling, _numbers, _runtime)  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
eval_pairs = evaluate(telling, [("cats", "Meow")], _runtime)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
eval_score_of_other_output = evaluate(telling, topics, _runtime, score=_of_text)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
eval_score_of_other_label = evaluate(telling, topics, _runtime, score=_by_length)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
eval_score_is_no_number = evaluate(telling, topics, _runtime, score=is_funny)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
eval_no_such_field = evaluate(telling, topics, _runtime, score=lambda got, _: got.id == 1)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
compare_paths = compare("old.json", _jokes)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
threshold_of_text = threshold(_jokes, precision=0.9)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
