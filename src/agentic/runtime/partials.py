"""A turn's output as events, while it is being written."""

from functools import partial

from agentic.contracts import Json, Shape
from agentic.contracts.text_shape import is_text
from agentic.flow.briefs import Brief
from agentic.runtime.address import Address
from agentic.runtime.events import PartialOutput, PartialVoided, TextDelta
from agentic.runtime.messages import Turn
from agentic.runtime.scope import Run
from agentic.runtime.text_deltas import StringReader

# Parsing the whole text at every delta would be quadratic. Past this length, a parse is reused
# until the text has grown by a fraction, so the work stays linear.
_ALWAYS_PARSED = 2048
_GROWTH = 1 / 32


class Partials:
    """The `Listener` of one turn in a streamed run."""

    def __init__(self, run: Run, at: Address, brief: Brief) -> None:
        self._run, self._at, self._output = run, at, brief.output
        self._text = _Text(brief.output)
        self._string = StringReader() if is_text(brief.output.form) else None

    async def write(self, delta: str) -> None:
        if delta:
            parse = self._text.extend(delta)
            if not self._output.is_plain_text:
                self._run.emit(PartialOutput(self._at, delta, parse))
            self._say(delta)
            if self._run.reader:
                await self._run.reader()

    def void(self) -> None:
        if self._text.length:
            self._text = _Text(self._output)
            self._string = self._string and StringReader()
            self._run.emit(PartialVoided(self._at))

    def catch_up(self, turn: Turn) -> None:
        """Give the text of a turn at once, if its provider didn't stream it."""
        if self._string and not (self._text.length or turn.replayed):
            words = turn.text or (turn.preamble if self._output.is_plain_text else "")
            self._text.extend(words)
            self._say(str(words))

    def _say(self, delta: str) -> None:
        if self._string:
            text = delta if self._output.is_plain_text else self._string.take(delta)
            if text:
                self._run.emit(TextDelta(self._at, text))


class _Text:
    def __init__(self, output: Shape[object]) -> None:
        self._output = output
        self._deltas: list[str] = []
        self.length = 0
        self._parsed_length = 0
        self._parsed: Json = None

    def extend(self, delta: str) -> "partial[Json]":
        self._deltas.append(delta)
        self.length += len(delta)
        return partial(self._parse, len(self._deltas), self.length)

    def _parse(self, deltas: int, length: int) -> Json:
        slack = length * _GROWTH if length > _ALWAYS_PARSED else 0
        if not 0 <= length - self._parsed_length <= slack:
            self._parsed = self._output.partial("".join(self._deltas[:deltas]))
            self._parsed_length = length
        return self._parsed
