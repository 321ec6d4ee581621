"""`evaluate`: running a flow on examples, and scoring what it gives."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast

from agentic._callables import arity_problem, function_name, is_async
from agentic.contracts import Json, Left
from agentic.contracts.declared import UNKNOWN, Declared, declared, either
from agentic.contracts.faults import MASK, message_of
from agentic.errors import AgenticError, ConfigError
from agentic.evals import scoring
from agentic.evals.acts import refuse_acts
from agentic.evals.files import ReportParts
from agentic.evals.judgements import decision, is_answer, label
from agentic.evals.report import Report, report_of
from agentic.evals.rows import ScoredRow, ShownRow
from agentic.evals.snapshots import canonical, snapshot
from agentic.evals.trials import SCORING, Trial, TrialObserver, trial_flow
from agentic.flow import Agentic, nodes, secrets
from agentic.flow.agentic import Erased, operand
from agentic.flow.annotations import annotations_of, keep_local_types
from agentic.flow.example import Example
from agentic.flow.io_types import output_type
from agentic.runtime.metering import Ledger
from agentic.runtime.runtime import Runtime

A = TypeVar("A")
B = TypeVar("B")
E = TypeVar("E")

_LONGEST_ERROR = 2000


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
    flow = operand(flow, "`evaluate`")
    _check_arguments(runtime, score, repeat, acts)
    listed, scorer = _listed(examples), Scorer(flow, score)
    whole = trial_flow(flow, scorer.flow, repeat, scorer.gives)
    refuse_acts(whole, acts)
    if score is None and (options := scoring.options_in(output_type(flow.node))):
        for number, example in enumerate(listed):
            scoring.check_option(example.expected, options, number)
    # A step may change its input, so each example is noted before any has run.
    shown = list(map(scorer.shown, listed))

    def inputs() -> Iterator[Any]:
        for example in listed:
            pairs = [(Trial(example.expected), example.input) for _ in range(repeat)]
            yield pairs if repeat > 1 else pairs[0]

    observer, ledger = TrialObserver(runtime.live.models), Ledger()
    rows: list[ScoredRow[B]] = []
    watched = runtime.replace(observers=[*runtime.observers, observer])
    async with watched.map(whole, inputs(), ordered=False, ledger=ledger) as job:
        async for row in job:
            if observer.halt:
                raise observer.halt
            if isinstance(row.result, Left):  # It is fatal, or the trial would have caught it.
                raise row.result.value
            number = row.index
            for index, (trial, _) in enumerate(row.input if repeat > 1 else [row.input]):
                at = number * repeat + index
                rows.append(scorer.row(at, number, listed[number], shown[number], trial))
    rows.sort(key=lambda row: row.index)
    name = flow.node.name if isinstance(flow.node, nodes.Noted) else ""
    flow_spend = observer.flow_spend(ledger)
    return report_of(
        ReportParts(ledger.total, tuple(rows), repeat, name, flow_spend, ledger.by_model)
    )


class Scorer:
    """Makes rows of trials. `takes` and `gives` are what the flow's two ends must hide."""

    def __init__(self, flow: Erased, score: Callable[[Any, Any], float] | Erased | None) -> None:
        self._function = None if isinstance(score, Agentic) else score
        self.flow: Erased | None = None if self._function else cast(Erased | None, score)
        known: list[Declared] = [secrets.flow_output(flow)]
        if self.flow is not None:
            known.append((secrets.flow_input(self.flow) or UNKNOWN).part(tuple))
        elif self._function:
            keep_local_types(self._function)
            known += map(declared, annotations_of(self._function)[1:])
        hiding = [each for each in known if each.contents.hides or each.passed]
        self.takes: Declared = secrets.flow_input(flow) or UNKNOWN
        self.gives: Declared = either(hiding) if hiding else UNKNOWN
        self._has_secrets = bool(hiding or secrets.flow_input(flow))

    def shown(self, example: Example[object, object]) -> tuple[Json, Json]:
        """The example as a report keeps it."""
        return snapshot(example.input, self.takes), snapshot(example.expected, self.gives)

    def row(
        self,
        index: int,
        number: int,
        example: Example[Any, Any],
        shown: tuple[Json, Json],
        trial: Trial,
    ) -> ScoredRow[Any]:
        """The row of a trial that has ended."""
        result, score, output = trial.result, 0.0, None
        assert result is not None
        if not isinstance(result, Left):
            value: object = result.value
            output = label(decision(value)[0]) if is_answer(value) else snapshot(value, self.gives)
            if isinstance(scored := self._score(value, number, trial), Left):
                result = scored
            else:
                score = scored
        if isinstance(result, Left):
            output = self._error_text(result.value, shown)
        views = ShownRow(*shown, output)
        return ScoredRow(
            index, example.input, result, number, example.expected, score, views, trial.steps()
        )

    def _score(self, output: object, number: int, trial: Trial) -> float | Left[Exception]:
        if isinstance(trial.score, Left):
            return trial.score
        if trial.score is not None:
            return scoring.checked_score(trial.score.value, number)
        if self._function is None:
            return scoring.equality(output, trial.expected, number)
        try:
            score = self._function(output, trial.expected)
        except Exception as error:
            vars(error).setdefault("__notes__", []).append(f"in step {SCORING}")
            return Left(error)
        return scoring.checked_score(score, number)

    def _error_text(self, error: Exception, shown: tuple[Json, Json]) -> str:
        # Another's error may quote whatever its step was given.
        may_leak = self._has_secrets or MASK in canonical(shown)
        said = message_of(error) if isinstance(error, AgenticError) or not may_leak else ""
        notes: Sequence[str] = getattr(error, "__notes__", ())
        where = next((f" ({note})" for note in notes if note.startswith("in step ")), "")
        text = f"{type(error).__name__}: {said[:_LONGEST_ERROR]}".removesuffix(": ") + where
        return text.encode(errors="backslashreplace").decode()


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


def _check_arguments(runtime: object, score: object, repeat: object, acts: Any) -> None:
    if not isinstance(runtime, Runtime):
        raise ConfigError(f"`evaluate` runs on a Runtime, but got {type(runtime).__name__}")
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
