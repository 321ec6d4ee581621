"""The format of a recording: a header, and then a definition or a call on each line."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NotRequired, TypeAlias

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from agentic.contracts import Json
from agentic.errors import RecordingError

VERSION = 1
HEADER = b'{"agentic_recording": %d}' % VERSION
BOM = b"\xef\xbb\xbf"

# What an editor would offer to remove, a terminal would obey, or UTF-8 can't hold.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")

Slot: TypeAlias = tuple[str, str, str, int]
"""A request's key, model, place and run. A later line for a slot replaces an earlier one."""


@dataclass(eq=False, slots=True)
class Call:
    """One recorded call. Only what finds it is parsed until it is used."""

    line: bytes
    number: int
    key: str
    model: str
    at: str
    run: int
    failed: bool
    spare: bool = False
    """Left by a `record` run that didn't finish, so it never displaces another answer."""

    @property
    def slot(self) -> Slot:
        return self.key, self.model, self.at, self.run

    def read(self) -> dict[str, Any]:
        """The whole line. It is `Any` because JSON is, and `_Call` has checked its outline."""
        whole: dict[str, Any] = json.loads(self.line)
        return whole


@dataclass
class Contents:
    """What a file holds."""

    calls: list[Call] = field(default_factory=list[Call])
    definitions: dict[str, Json] = field(default_factory=dict[str, Json])
    """The models, tasks and glossaries that calls refer to by name."""


class _Reply(TypedDict):
    error: NotRequired[str]


class _Call(TypedDict):
    step: str
    at: str
    run: int
    model: str
    task: str
    reply: _Reply
    key: str
    spare: NotRequired[bool]


def dump(entry: Mapping[str, Json]) -> bytes:
    """`entry` as one line, without its ending."""
    text = json.dumps(entry, ensure_ascii=False)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def definition(name: str, value: Json) -> bytes:
    """The line that gives `value` a name."""
    return dump({"define": name, "as": value})


def as_spare(line: bytes) -> bytes:
    """A call's line, marked as spare."""
    return line[:-1] + b', "spare": true}'


def is_torn(last_line: bytes) -> bool:
    """Whether a file's last line is the start of one that was never finished."""
    try:
        json.loads(last_line)
    except json.JSONDecodeError as error:
        ran_out = error.pos == len(error.doc) or error.msg.startswith("Unterminated")
        if last_line.endswith((b"}", b"},")) and not ran_out:
            return False  # It is whole but badly edited, and must not be cut off.
    except (ValueError, RecursionError):
        pass
    else:
        return False
    return last_line.startswith((b"{", b"\0"))  # A power cut can leave zeros.


def parse(data: bytes, path: Path) -> Contents:
    """The contents of a file, or an error that names the damaged line."""
    lines = data.removeprefix(BOM).rstrip().splitlines()
    numbered = [(number, text) for number, line in enumerate(lines, 1) if (text := line.strip())]
    contents = Contents()
    if not numbered or (len(numbered) == 1 and HEADER.startswith(numbered[0][1])):
        return contents
    _check_header(*numbered[0], path)
    if is_torn(numbered[-1][1]):
        numbered.pop()
    outline = _outline()
    for number, line in numbered[1:]:
        try:
            call: _Call | None = outline.validate_json(line)
        except ValidationError:
            call = _read_slowly(number, line, path, contents)
        if call is not None:
            slot = call["key"], call["model"], call["at"], call["run"]
            failed, spare = "error" in call["reply"], call.get("spare", False)
            contents.calls.append(Call(line, number, *slot, failed, spare))
    for found in contents.calls:
        if found.model not in contents.definitions:
            raise damaged(path, found.number, f"no line defines the model {found.model!r}")
    return contents


def damaged(path: Path, number: int, problem: str) -> RecordingError:
    """The error for a line that can't be used."""
    return RecordingError(
        f"{path}, line {number} is damaged: {problem}. "
        "Mend or delete the line, or delete the file and record it again"
    )


@cache
def _outline() -> TypeAdapter[_Call]:
    return TypeAdapter(_Call)


def _read_slowly(number: int, line: bytes, path: Path, contents: Contents) -> _Call | None:
    """Read a line that is no call, is damaged, or has text that pydantic's parser refuses."""
    try:
        entry = json.loads(line)
        match entry:
            case {"define": str(), "as": _}:
                contents.definitions[entry["define"]] = entry["as"]
            case {"agentic_recording": _}:  # Two recordings were joined.
                _check_header(number, line, path)
            case _:
                return _outline().validate_python(entry)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'the line'}: {first['msg']}"
        raise damaged(path, number, problem) from None
    except (ValueError, RecursionError):
        raise damaged(path, number, f"expected JSON, but got {line[:40]!r}") from None
    return None


def _check_header(number: int, line: bytes, path: Path) -> None:
    try:
        version = json.loads(line)["agentic_recording"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise RecordingError(
            f"{path} is not a recording in UTF-8: expected {HEADER.decode()} on line {number}, "
            f"but got {line[:40]!r}. Give the store another path, or mend the line"
        ) from None
    if version != VERSION:
        raise RecordingError(
            f"{path} is a recording of format {version!r}, and this release reads format "
            f"{VERSION}: upgrade agentic, or delete the file and record it again"
        )
