"""An input and its questions as the plain sentences that an entailment model was trained on."""

from collections.abc import Iterator, Mapping, Sequence

from agentic.contracts import Json
from agentic.questions import Question


def premise(data: Json) -> str:
    """A text as it is, and a record as one `field name: value` line for each field."""
    return "\n".join(_lines(data, ""))


def _lines(data: Json, label: str) -> Iterator[str]:
    match data:
        case Mapping() if data:
            for key, value in data.items():
                yield from _lines(value, f"{label} {key.replace('_', ' ')}".strip())
        case Sequence() if data and not isinstance(data, str):
            for item in data:
                yield from _lines(item, label)
        case _:
            # A line break in a field would let its text pass for another field.
            yield " ".join(f"{label}: {_word(data)}".splitlines()) if label else _word(data)


def _word(data: Json) -> str:
    match data:
        case bool():
            return "yes" if data else "no"
        case str() | int() | float():
            return str(data)
        case _:
            return "none"


def statements(question: Question) -> list[str]:
    """One statement for each option, or a single one for a `yes_no` that doesn't describe both."""
    if question.kind == "yes_no":
        return [text for text in question.descriptions if text] or [f"{question.text} Yes."]
    return [
        f"{question.text} {description or label.replace('_', ' ').capitalize() + '.'}"
        for label, description in zip(question.labels, question.descriptions, strict=True)
    ]
