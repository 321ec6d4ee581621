"""A description as a document: JSON for programs, and a snapshot for diffs."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from agentic._text import printable
from agentic.contracts import Json
from agentic.describe.parts import Part, Schema
from agentic.describe.wording import shown
from agentic.questions import Question

_BARE_KEY = re.compile(r"[\w$]+")


def as_json(root: Part) -> str:
    """Every part, glue too."""
    text = json.dumps(_Writer(with_glue=True).document(root), indent=2, ensure_ascii=False)
    return "\n".join(map(printable, text.split("\n")))


def as_snapshot(root: Part) -> str:
    """An outline with one fact a line. Glue is left out, as no model is told of it."""
    lines: list[str] = []
    _outline(_Writer(with_glue=False).document(root), "", "", lines)
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, *, with_glue: bool) -> None:
        self._with_glue = with_glue
        self._names: dict[Schema, str] = {}
        self._namesakes: dict[str, int] = {}

    def document(self, root: Part) -> Json:
        flow = self._part(root)
        types = {name: schema.json for schema, name in self._names.items()}
        return {"flow": flow, "types": dict(sorted(types.items()))}

    def _part(self, part: Part) -> Json:
        wiring: dict[str, Json] = {
            "inputs": list(part.inputs),
            "keys": list(part.keys),
            "captures": list(part.captures),
            "is_barrier": part.is_barrier or None,
            "is_folded": part.is_folded or None,
        }
        return _stated(
            kind=part.kind,
            label=part.label,
            name=part.name,
            note=part.note,
            value=part.value,
            source=part.source,
            **(wiring if self._with_glue else {}),
            is_chat=part.is_chat or None,
            text=part.text,
            examples=[{"input": given, "answer": answer} for given, answer in part.examples],
            tokens=part.tokens,
            threshold=part.threshold,
            questions=list(map(_question, part.questions)),
            reads=list(map(self._type, part.reads)),
            writes=self._type(part.writes) if part.writes else None,
            model=part.model,
            function=part.function,
            using=part.using,
            errors=list(part.errors),
            attempts=part.attempts,
            seconds=part.seconds,
            children=list(map(self._part, part.children if self._with_glue else shown(part))),
        )

    def _type(self, schema: Schema) -> str:
        if schema not in self._names:
            number = self._namesakes[schema.name] = self._namesakes.get(schema.name, 0) + 1
            self._names[schema] = schema.name if number == 1 else f"{schema.name} ({number})"
        return self._names[schema]


def _question(question: Question) -> Json:
    options = dict(zip_longest(question.labels, question.descriptions, fillvalue=""))
    is_plain = question.kind == "yes_no" and not any(question.descriptions)
    return _stated(
        kind=question.kind,
        text=question.text,
        about=question.about,
        options=None if is_plain else options,
    )


def _stated(**facts: Json) -> Json:
    return {key: fact for key, fact in facts.items() if fact not in (None, "", [])}


def _outline(value: Json, lead: str, margin: str, lines: list[str]) -> None:
    """Add `value` as lines of which the first starts with `lead` and the rest with `margin`."""
    if isinstance(value, Mapping) and value:
        for key, item in value.items():
            heading = f"{lead}{key if _BARE_KEY.fullmatch(key) else _quoted(key)}:"
            if _fits_a_line(item):
                lines.append(f"{heading} {_quoted(item)}")
            else:
                lines.append(heading)
                _outline(item, margin + "  ", margin + "  ", lines)
            lead = margin
    elif _fits_a_line(value):
        lines.append(lead + _quoted(value))
    elif isinstance(value, str):
        for piece in _pieces(value):
            lines.append(lead + _quoted(piece))
            lead = margin
    elif isinstance(value, Sequence):
        for item in value:
            _outline(item, lead + "- ", margin + "  ", lines)
            lead = margin


def _fits_a_line(value: Json) -> bool:
    if isinstance(value, str):
        return "\n" not in value
    if isinstance(value, Sequence):
        return len(value) <= 8 and all(isinstance(item, str | int | float) for item in value)
    return not (isinstance(value, Mapping) and value)


def _pieces(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _quoted(value: Json) -> str:
    return printable(json.dumps(value, ensure_ascii=False))
