"""A report as a file: one JSON document with a version, and a line for each row."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from typing_extensions import TypedDict

from agentic._files import replacing
from agentic._text import printable
from agentic.contracts import Left, Right
from agentic.contracts.faults import explain
from agentic.errors import DecodeError
from agentic.evals.findings import ReportData
from agentic.evals.judgements import AnyAnswer, answer_of, label
from agentic.evals.rows import SavedError, ScoredRow, ShownRow, StepOutput
from agentic.questions import Choice, Score, YesNo
from agentic.usage import Spend

_MARK, _VERSION = "agentic_report", 1
_Share = Annotated[float, Field(ge=0, le=1, strict=True)]


class ReportParts(NamedTuple):
    """The fields of a `Report` that don't follow from the others."""

    spend: Spend
    rows: Sequence[ScoredRow[object]]
    repeat: int
    name: str
    flow_spend: Spend
    by_model: Mapping[str, Spend]


class _SavedOdds(TypedDict):
    options: NotRequired[list[str]]
    """Left out where they are those of the row before."""
    probabilities: Annotated[list[_Share], Field(min_length=1)]
    confidence: float
    position: NotRequired[float]


class _SavedRow(TypedDict):
    example: int
    score: _Share
    input: Any
    expected: Any
    output: Any
    place: NotRequired[str]
    failed: NotRequired[bool]
    yes: NotRequired[_Share]
    odds: NotRequired[_SavedOdds]
    steps: NotRequired[list[tuple[Annotated[tuple[str, ...], Field(min_length=1)], int, str]]]


class _SavedReport(TypedDict):
    name: str
    examples: Annotated[int, Field(ge=1)]
    repeat: Annotated[int, Field(ge=1)]
    spend: Spend
    flow_spend: Spend
    by_model: dict[str, Spend]
    rows: list[_SavedRow]


_READER = TypeAdapter(_SavedReport)


def save(report: ReportData[object], path: str | PathLike[str]) -> None:
    """Replace the file at `path`, or leave it as it was."""
    head = {
        _MARK: _VERSION,
        "name": printable(report.name),
        "score": report.score,  # For people and scripts. Loading works it out again.
        "examples": report.examples,
        "repeat": report.repeat,
        "spend": report.spend,
        "flow_spend": report.flow_spend,
        "by_model": report.by_model,
    }
    options: list[object] = []
    rows = b",\n".join(to_json(_saved(row, options)) for row in report.rows)
    write_whole(path, to_json(head)[:-1] + b',"rows":[\n' + rows + b"\n]}\n")


def write_whole(path: str | PathLike[str], content: bytes) -> None:
    """Replace the file at `path` in one step, and make its folder if need be."""
    target = Path(path).expanduser()
    target.resolve().parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        file.write(content)


def load(path: str | PathLike[str]) -> ReportParts:
    """What `save` wrote, or a `DecodeError`."""
    file, again = Path(path).expanduser(), "Restore the file, or evaluate and save again"
    try:
        data: Any = from_json(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise DecodeError(f"{file} is no report, or is damaged: {error}. {again}") from None
    if (version := data.get(_MARK) if hasattr(data, "get") else None) is None:
        raise DecodeError(f"{file} is no report: `Report.load` reads what `report.save` writes")
    if version != _VERSION:
        raise DecodeError(
            f"{file} is a report of format {printable(repr(version)[:20])}, and this version of "
            f"agentic reads format {_VERSION}: upgrade it"
        )
    try:
        saved = _READER.validate_python(data)
    except ValidationError as error:
        raise DecodeError(f"{file} is damaged: {printable(explain(error))}. {again}") from None
    rows, repeat = saved["rows"], saved["repeat"]
    is_in_order = all(row["example"] == index // repeat for index, row in enumerate(rows))
    if len(rows) != saved["examples"] * repeat or not is_in_order:
        raise DecodeError(f"{file} is damaged: rows are missing, added or out of order. {again}")
    options: list[str] = []
    for odds in (row["odds"] for row in rows if "odds" in row):
        options = odds.setdefault("options", options)
        if len(options) != len(odds["probabilities"]):
            raise DecodeError(f"{file} is damaged: a row's odds don't fit its options. {again}")
    loaded = tuple(_loaded(index, row) for index, row in enumerate(rows))
    return ReportParts(
        saved["spend"], loaded, repeat, saved["name"], saved["flow_spend"], saved["by_model"]
    )


def _saved(row: ScoredRow[object], options: list[object]) -> dict[str, object]:
    saved: dict[str, object] = {"example": row.example, "score": row.score, **row.shown._asdict()}
    if isinstance(row.result, Left):
        saved["failed"] = True
    elif isinstance(answer := answer_of(row), YesNo):
        saved["yes"] = float(answer.yes)
    elif answer:
        odds: dict[str, object] = {}
        if options != list(answer.probabilities):
            options[:] = answer.probabilities
            odds["options"] = list(map(label, options))
        odds["probabilities"] = list(map(float, answer.probabilities.values()))
        odds["confidence"] = float(answer.confidence)
        saved["odds"] = odds | ({"position": answer.position} if isinstance(answer, Score) else {})
    if row.place:
        saved["place"] = printable(row.place)
    if row.steps:
        saved["steps"] = row.steps
    return saved


def _loaded(index: int, row: _SavedRow) -> ScoredRow[Any]:
    shown = ShownRow(row["input"], row["expected"], row["output"])
    result: Left[Exception] | Right[Any] = (
        Left(SavedError(shown.output)) if row.get("failed") else Right(_answer(row) or shown.output)
    )
    steps = tuple(StepOutput(*step) for step in row.get("steps", ()))
    example, score, place = row["example"], row["score"], row.get("place", "")
    return ScoredRow(
        index, shown.input, result, example, shown.expected, score, shown, steps, place
    )


def _answer(row: _SavedRow) -> AnyAnswer | None:
    if "yes" in row:
        return YesNo(row["yes"])
    if not (odds := row.get("odds")):
        return None
    probabilities = dict(zip(odds.get("options", ()), odds["probabilities"], strict=True))
    if "position" in odds:
        return Score(odds["position"], probabilities, odds["confidence"])
    return Choice(str(row["output"]), probabilities, odds["confidence"])
