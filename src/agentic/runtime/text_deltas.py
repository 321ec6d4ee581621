"""The text inside `{"value": "…"}`, as that JSON arrives in pieces."""

import json
import re

_OPENING = '{"value":"'
# Whole characters and escapes. The first half of a surrogate pair waits for what follows it.
_WHOLE = re.compile(
    r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}(?:\\u\w{4}|(?=[^\\]|\\[^u])))*'
)
_decode = json.JSONDecoder(strict=False).decode


class StringReader:
    """Reads one reply of a `draft(str)`. Words that are no JSON, as before a tool call, pass."""

    def __init__(self) -> None:
        self._pending = ""
        self._read = self._opening

    def take(self, delta: str) -> str:
        """The text that `delta` completes."""
        self._pending += delta
        return self._read()

    def _opening(self) -> str:
        start = 0
        for expected in _OPENING:
            start = len(self._pending) - len(self._pending[start:].lstrip())
            if start == len(self._pending):
                return ""
            if self._pending[start] != expected:
                self._read = self._words if expected == "{" else self._nothing
                return self._read()
            start += 1
        self._pending, self._read = self._pending[start:], self._string
        return self._read()

    def _string(self) -> str:
        end = found.end() if (found := _WHOLE.match(self._pending)) else 0
        whole, self._pending = self._pending[:end], self._pending[end:]
        if self._pending.startswith('"') or len(self._pending) > len(r"\ud83d\ude00"):
            self._read = self._nothing
        try:
            return str(_decode(f'"{whole}"')) if "\\" in whole else whole
        except ValueError:  # The draft will reject it.
            self._read = self._nothing
            return ""

    def _words(self) -> str:
        words, self._pending = self._pending, ""
        return words

    def _nothing(self) -> str:
        self._pending = ""
        return ""
