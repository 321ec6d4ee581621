"""An evaluation keeps its flow's output type, and types its scoring."""

from typing import Literal, assert_type

from agentic import Example, Left, Right, Runtime, YesNo, arr, judge, yes_no
from agentic.evals import Comparison, Estimate, Report, compare, evaluate, threshold

from .domain import Joke
from .wired_jobs import telling

topics = [Example("cats", "Meow")]
is_funny = judge(yes_no("Is it funny?"))


def _same_punchline(pair: tuple[Joke, str]) -> bool:
    return pair[0].punchline == pair[1]


async def reports_are_typed(runtime: Runtime) -> None:
    told = await evaluate(telling, topics, runtime, score=lambda got, want: got.punchline == want)
    assert_type(told, Report[Joke])
    assert_type(told.score, Estimate)
    assert_type(told.worst[0].result, Left[Exception] | Right[Joke])
    assert_type(await evaluate(telling, topics, runtime, score=arr(_same_punchline)), Report[Joke])
    graded = await evaluate(telling, topics, runtime, score=is_funny.map(lambda a: a.yes))
    assert_type(graded, Report[Joke])

    judged = await evaluate(telling >> is_funny, [Example("cats", True)], runtime, repeat=3)
    assert_type(judged, Report[YesNo])
    assert_type(threshold(judged, precision=0.95).value, float)
    assert_type(compare(Report.load("old.json"), told), Comparison)
    assert_type(compare(told, graded).verdict, Literal["better", "worse", "unclear"])
