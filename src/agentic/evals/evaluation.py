"""`evaluate`: running a flow on examples, and scoring what it gives."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from agentic._callables import arity_problem, function_name, is_async
from agentic.contracts import Json, Left, Right
from agentic.contracts.declared import UNKNOWN
from agentic.contracts.faults import MASK
from agentic.errors import ConfigError
from agentic.evals.acts import refuse_acts
from agentic.evals.files import ReportParts
from agentic.evals.judgements import decision, is_answer, label
from agentic.evals.report import Report, report_of
from agentic.evals.rows import ScoredRow, ShownRow, StepOutput
from agentic.evals.scoring import AnyScore, Scorer, check_option, options_in
from agentic.evals.snapshots import canonical, error_text, snapshot
from agentic.evals.trials import Attempted, Trials, in_order
from agentic.flow import Agentic, nodes, secrets
from agentic.flow.agentic import Erased, operand
from agentic.flow.example import Example
from agentic.flow.io_types import output_type
from agentic.runtime.job import Job
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Ledger
from agentic.runtime.pool import Slot
from agentic.runtime.runtime import Runtime, row_runner
from agentic.stored.comparing import copy_of

A = TypeVar("A")
B = TypeVar("B")
E = TypeVar("E")


async def evaluate(
    flow: Agentic[A, B],
    examples: Iterable[Example[A, E]],
    runtime: Runtime,
    *,
    score: Callable[[B, E], float] | Agentic[tuple[B, E], float] | None = None,
    repeat: int = 1,
    acts: Collection[str] = (),
) -> Report[B]:
    """Run `flow` on each example `repeat` times, and score each output from 0 to 1.

    ```python
    report = await evaluate(judge(topic), [Example("My card is lost", Topic.CARD)], runtime)
    ```

    `score` is a function or a flow of the output and the expected value; by default, equality.
    `acts` names the acts that may run for real. A row that fails scores 0. A spent budget or a
    rejected key is raised, and there is no report.
    """
    evaluation = Evaluation(flow, examples, score, repeat, acts)
    return await evaluation.run(runtime, Ledger())


class Evaluation:
    """The arguments of `evaluate`, checked before anything is paid for. It runs once."""

    def __init__(
        self,
        flow: Erased,
        examples: Iterable[Example[object, object]],
        score: AnyScore,
        repeat: int,
        acts: Collection[str],
    ) -> None:
        self._flow, self._repeat = operand(flow, "`evaluate`"), repeat
        _check_arguments(score, repeat, acts)
        self._examples, self._scorer = _listed(examples), Scorer(flow, score)
        refuse_acts([flow] if self._scorer.flow is None else [flow, self._scorer.flow], acts)
        if score is None and (options := options_in(output_type(flow.node))):
            for number, example in enumerate(self._examples):
                check_option(example.expected, options, number)
        # Made now, so that an example which can't be copied is found before any call.
        self._first_copies = {n: _copy(n, example) for n, example in enumerate(self._examples)}
        self._takes = secrets.flow_input(flow)
        takes, gives = self._takes or UNKNOWN, self._scorer.hides
        self.shown: list[tuple[Json, Json]] = [
            (snapshot(example.input, takes), snapshot(example.expected, gives))
            for example in self._examples
        ]
        """Each example as a report keeps it."""

    async def run(
        self,
        runtime: Runtime,
        ledger: Ledger,
        cap: Limits | None = None,
        on_rows: Callable[[Sequence[ScoredRow[object]]], None] | None = None,
    ) -> Report[Any]:
        """Run the examples as the rows of one job, as `runtime.map` does."""
        if Runtime not in type(runtime).__mro__:
            raise ConfigError(f"`evaluate` runs on a Runtime, but got {type(runtime).__name__}")
        runner, repeat, scorer = row_runner(runtime, ledger, cap=cap), self._repeat, self._scorer
        trials, scoring = Trials(self._flow, self._takes, repeat, runtime, runner), None
        if scorer.flow is not None:
            scoring = Trials(scorer.flow, scorer.flow_takes, repeat, runtime, runner)

        async def run_example(number: int, slot: Slot) -> list[ScoredRow[Any]]:
            example = self._examples[number]
            copies = [self._first_copies.pop(number)]
            copies += (_copy(number, example) for _ in range(repeat - 1))
            results, seen = await trials.run([given for given, _ in copies], slot)
            runs = [(result, want) for result, (_, want) in zip(results, copies, strict=True)]
            pairs = [(result.value, want) for result, want in runs if type(result) is Right]
            graded = iter((await scoring.run(pairs, slot))[0] if scoring and pairs else ())
            return [
                self._row(number, index, *run, graded, in_order(seen[index]) if seen else ())
                for index, run in enumerate(runs)
            ]

        numbers = range(len(self._examples))
        rows: list[ScoredRow[object]] = []
        async with Job(run_example, numbers, runner.budget, ordered=False) as job:
            async for row in job:
                if isinstance(row.result, Left):
                    raise row.result.value
                rows += row.result.value
                if on_rows:
                    on_rows(row.result.value)
        rows.sort(key=attrgetter("index"))
        name = node.name if isinstance(node := self._flow.node, nodes.Noted) else ""
        parts = ReportParts(ledger.total, tuple(rows), repeat, name, trials.spend, ledger.by_model)
        return report_of(parts)

    def _row(
        self,
        number: int,
        index: int,
        result: Attempted,
        expected: object,
        graded: Iterator[Attempted],
        steps: tuple[StepOutput, ...],
    ) -> ScoredRow[Any]:
        example, shown, score, output = self._examples[number], self.shown[number], 0.0, None
        if isinstance(result, Right):
            value: object = result.value
            if is_answer(value):
                output = label(decision(value)[0])
            else:
                output = snapshot(value, self._scorer.hides)
            scored = self._scorer.score(value, expected, next(graded, None), number)
            result, score = (scored, 0.0) if isinstance(scored, Left) else (result, scored)
        if isinstance(result, Left):
            has_secrets = self._takes or self._scorer.hides is not UNKNOWN
            output = error_text(
                result.value, may_leak=bool(has_secrets) or MASK in canonical(shown)
            )
        index += number * self._repeat
        view = ShownRow(*shown, output)
        return ScoredRow(index, example.input, result, number, example.expected, score, view, steps)


def _copy(number: int, example: Example[object, object]) -> tuple[object, object]:
    """For one run, as a step that changes its input must not change the next one's."""
    made: dict[int, Any] = {}
    try:
        return copy_of(example.input, made), copy_of(example.expected, made)
    except RecursionError:
        raise ConfigError(
            f"example {number} is nested too deeply to be copied for each run: flatten it"
        ) from None


def _listed(examples: Iterable[Example[A, E]]) -> list[Example[A, E]]:
    if not (hasattr(examples, "__iter__") or hasattr(examples, "__getitem__")):
        raise ConfigError(f"`examples` takes a list of them, but got {type(examples).__name__}")
    if not (listed := list(examples)):
        raise ConfigError("there are no examples, so there is nothing to evaluate")
    for number, example in enumerate[object](listed):
        if not isinstance(example, Example):
            raise ConfigError(
                f"example {number} is a {type(example).__name__}: write `Example(input, expected)`"
            )
    return listed


def _check_arguments(score: object, repeat: object, acts: Any) -> None:
    if type(repeat) is not int or repeat < 1:
        raise ConfigError(f"`repeat` is a whole number from 1, but got {repeat!r}")
    if isinstance(acts, str) or not (
        hasattr(acts, "__len__") and all(isinstance(name, str) for name in acts)
    ):
        raise ConfigError('`acts` takes a list of names, as in `acts=["find_order"]`')
    if score is None or isinstance(score, Agentic):
        return
    wanted = "`score` takes a flow, or a plain function of the output and the expected value"
    if not callable(score):
        raise ConfigError(f"{wanted}, but got {type(score).__name__}")
    if is_async(score):
        name = function_name(score)
        raise ConfigError(f"{wanted}, but `{name}` is async: make it an `act` that takes the pair")
    if problem := arity_problem(score, 2):
        raise ConfigError(f"{wanted}, but {problem}")
