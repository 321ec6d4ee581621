"""The format of a recording: a header, then a definition, a call or a cut-off on each line."""

import json
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypeAlias

from pydantic import ConfigDict, Field, ValidationError, with_config
from typing_extensions import TypedDict

from agentic._text import printable
from agentic.contracts import Json
from agentic.contracts.faults import first_fault
from agentic.contracts.typeforms import adapter_of
from agentic.errors import RecordingError

VERSION = 1
HEADER = b'{"agentic_recording": %d}' % VERSION
_ENCODER = json.JSONEncoder(ensure_ascii=False)

Slot: TypeAlias = tuple[str, str, str, int]
"""A request's key, model, place and run. A later line for a slot replaces an earlier one."""


@dataclass(eq=False, slots=True)
class RecordedCall:
    """One recorded call or, with no model, a cut-off. Only what finds it is parsed at first."""

    line: bytes
    number: int
    key: str
    model: str
    at: str
    run: int
    failed: bool
    spare: bool = False
    """Left by a `record` run that didn't finish, so it never displaces another answer."""
    hash: str = ""
    """Of the reply as the model gave it. Lines from 0.1.0 have none."""
    copy_of: tuple[str, int] | None = None
    """The place and run of the answer that this line repeats."""
    original: "RecordedCall | None" = None
    """That answer, once an index has found it. A run uses only one of the two."""

    @property
    def slot(self) -> Slot:
        return self.key, self.model, self.at, self.run

    def read(self) -> dict[str, Any]:
        """The whole line. It is `Any` because JSON is, and only its outline has been checked."""
        whole: dict[str, Any] = json.loads(self.line)
        return whole


@dataclass
class Contents:
    """What a file holds."""

    calls: list[RecordedCall] = field(default_factory=list[RecordedCall])
    definitions: dict[str, Json] = field(default_factory=dict[str, Json])
    """The models, tasks and glossaries that calls refer to by name."""


class _ReplyOutline(TypedDict):
    error: NotRequired[str]


class _CallOutline(TypedDict):
    step: str
    at: str
    run: int
    model: Annotated[str, Field(min_length=1)]
    task: str
    reply: _ReplyOutline
    key: str
    spare: NotRequired[bool]
    hash: NotRequired[str]
    copy_of: NotRequired[tuple[str, int]]


@with_config(ConfigDict(extra="forbid"))
class _Cause(TypedDict):
    by: str
    model: NotRequired[str]


class _CutOff(TypedDict):
    at: str
    run: int
    cut_off: _Cause | None
    key: str
    spare: NotRequired[bool]


def dump(entry: Mapping[str, Json]) -> bytes:
    """`entry` as one line, without its ending."""
    return printable(_ENCODER.encode(entry)).encode()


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
    lines = data.removeprefix(BOM_UTF8).rstrip().splitlines()
    numbered = [(number, text) for number, line in enumerate(lines, 1) if (text := line.strip())]
    contents = Contents()
    if not numbered or (len(numbered) == 1 and HEADER.startswith(numbered[0][1])):
        return contents
    _check_header(*numbered[0], path)
    if is_torn(numbered[-1][1]):
        numbered.pop()
    read_lines(numbered[1:], path, contents)
    return contents


def read_lines(numbered: list[tuple[int, bytes]], path: Path, contents: Contents) -> None:
    """Add whole lines, with their numbers, to `contents`."""
    outline = adapter_of(_CallOutline)
    for number, line in numbered:
        try:
            call: _CallOutline | None = outline.validate_json(line)
        except ValidationError:
            call = _read_slowly(number, line, path, contents)
        if call is not None:
            slot = call["key"], call["model"], call["at"], call["run"]
            flags = "error" in call["reply"], call.get("spare", False)
            more = call.get("hash", ""), call.get("copy_of")
            contents.calls.append(RecordedCall(line, number, *slot, *flags, *more))
    for found in contents.calls:
        if found.model and found.model not in contents.definitions:
            raise damaged(path, found.number, f"no line defines the model {found.model!r}")


def damaged(path: Path, number: int, problem: str) -> RecordingError:
    """The error for a line that can't be used."""
    return RecordingError(
        f"{path}, line {number} is damaged: {problem}. "
        "Mend or delete the line, or delete the file and record it again"
    )


def _read_slowly(number: int, line: bytes, path: Path, contents: Contents) -> _CallOutline | None:
    """Read a line that is no call, is damaged, or has text that pydantic's parser refuses."""
    try:
        entry = json.loads(line)
        match entry:
            case {"define": str(), "as": _}:
                contents.definitions[entry["define"]] = entry["as"]
            case {"agentic_recording": _}:  # Two recordings were joined.
                _check_header(number, line, path)
            case {"cut_off": _}:
                cut = adapter_of(_CutOff).validate_python(entry)
                slot = cut["key"], "", cut["at"], cut["run"]
                contents.calls.append(
                    RecordedCall(line, number, *slot, True, cut.get("spare", False))
                )
            case _:
                call: _CallOutline = adapter_of(_CallOutline).validate_python(entry)
                return call
    except ValidationError as error:
        raise damaged(path, number, first_fault(error, "the line")) from None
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
