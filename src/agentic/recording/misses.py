"""Saying how a request differs from the nearest one in a recording."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import islice
from typing import Any, TypeAlias

from agentic._text import printable
from agentic.contracts import Json
from agentic.recording.lines import Contents, RecordedCall
from agentic.recording.requests import Request, SharedValue

_Facts: TypeAlias = dict[str, str]
"""Each leaf of a request as JSON text, by its path, such as `input.subject`."""

_COMPARED = 200
_LISTED = 6
_DELTA_FIELDS = ("input", "glossary", "media", "chat", "results", "rejection")


def explain(
    request: Request, model: SharedValue | None, step: str, place: str, contents: Contents
) -> str:
    """Why nothing in `contents` answers `request`."""
    calls = [call for call in contents.calls if call.model]
    if not calls:
        return "It holds no calls."
    delta, name = request.delta, model.name if model else None

    def likeness(call: RecordedCall) -> tuple[int, ...]:
        line = call.read()
        same_turn = line.get("after") == delta.get("after")
        shared = [line["task"] == request.task.name, line.get("input") == delta.get("input")]
        same_kind = line["task"][:5] == request.task.name[:5]
        hints = sum(shared) + (line["step"] == step)
        return call.key == request.key, same_turn, same_kind, hints, call.model == name

    known = {**contents.definitions, **request.glossaries, request.task.name: request.task.value}
    known |= {model.name: model.value} if model else {}
    now = _facts({**delta, "task": request.task.name, "model": name}, known)

    def recorded(call: RecordedCall) -> _Facts:
        return _facts(call.read() | ({} if model else {"model": None}), known)

    ranked = [(likeness(call), call.at == place, call) for call in calls]
    likeliest = nlargest(_COMPARED, ranked, key=lambda entry: entry[:2])
    peers = (call for rank, _, call in likeliest if rank == likeliest[0][0])
    nearest = min(peers, key=lambda call: _distance(recorded(call), now))
    if nearest.key == request.key and name in (None, nearest.model):
        return "This run has used every answer to this very request, and asks it once more."
    changes = [_change(*change) for change in _differences(recorded(nearest), now)]
    more = [f"  and {len(changes) - _LISTED} more"] if len(changes) > _LISTED else []
    where = f"line {nearest.number}, from {printable(nearest.read()['step'])}"
    if not changes:
        return f"The nearest request ({where}) differs in an earlier turn, or in its fields' order."
    return "\n".join([f"The nearest request ({where}) differs in:", *changes[:_LISTED], *more])


def _facts(line: Mapping[str, Any], known: Mapping[str, Json]) -> _Facts:
    def leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:  # JSON of any outline.
        if path.endswith(("glossary", "task", "model")) and isinstance(value, str):
            value = known.get(value, value)
        elif path == "model.settings":
            with suppress(ValueError):
                value = json.loads(value)
        json_value: Json = value
        if json_value and isinstance(json_value, Mapping):
            for key, item in json_value.items():
                yield from leaves(item, f"{path}.{key}")
        elif json_value and isinstance(json_value, list):
            for index, item in enumerate(json_value):
                yield from leaves(item, f"{path}[{index}]")
        else:
            yield path.removeprefix("task."), json.dumps(json_value, ensure_ascii=False)

    fields = (field for field in ("model", "task", *_DELTA_FIELDS) if field in line)
    return {path: text for field in fields for path, text in leaves(line[field], field)}


def _differences(then: _Facts, now: _Facts) -> Iterator[tuple[str, str, str]]:
    for path in then | now:
        if then.get(path) != now.get(path):
            yield path, then.get(path, ""), now.get(path, "")


def _distance(then: _Facts, now: _Facts) -> float:
    changes = list(_differences(then, now))
    alike = (_alike(old, new) for _, old, new in islice(changes, _LISTED))
    return len(changes) - sum(alike)


def _alike(old: str, new: str) -> float:
    return SequenceMatcher(None, old[:400].split(), new[:400].split()).ratio()


def _change(path: str, old: str, new: str) -> str:
    unequal = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    start = max(0, next(unequal, min(len(old), len(new))) - 40)

    def excerpt(text: str) -> str:
        cut = f"{'…' * (start > 0)}{text[start : start + 100]}{'…' * (len(text) > start + 100)}"
        return printable(cut) if text else "(absent)"

    return f"  {printable(path)}\n    recorded: {excerpt(old)}\n    now:      {excerpt(new)}"
