"""Text for people: safe to show, short, and with its plurals."""

import re

# Controls, line separators, bidi controls, lone surrogates, a byte order mark, and the two that
# XML forbids.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    r"\ufeff\ufffe\uffff]"
)
_SHORT = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}


def printable(text: str) -> str:
    """`text` on one line, with whatever could steer a terminal escaped as JSON escapes it."""
    if text.isprintable():  # Most text is, and this is the quicker test.
        return text
    return _UNSAFE.sub(lambda found: _SHORT.get(found[0], f"\\u{ord(found[0]):04x}"), text)


def clip(text: str, length: int) -> str:
    """`text` in `length` characters at most, with an ellipsis if it was longer."""
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(number: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
