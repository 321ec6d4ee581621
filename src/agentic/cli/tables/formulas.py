"""Keeping a spreadsheet from taking text for a formula, by an apostrophe before it.

A spreadsheet that expects semicolons or tabs ignores the quotes of a comma-separated row. It
starts a cell after each of those and each line break, and no quoting suits both kinds of reader.
Lists and signatures have lines that start with `-`, `+` or `@`, so within a text those are marked
only where they could compute, call or link to something.
"""

import re

_SIGN = r"[-=+@\uff0d\uff1d\uff0b\uff20]"
_CELL = r"\$?[a-z]{1,3}\$?\d"

_FORMULA = re.compile(rf"[\s\x00-\x1f]*{_SIGN}|[\t\r]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?(E[-+]\d+)?", re.ASCII)
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")

_LINE = re.compile(r"[\r\n]?[^\r\n]+")  # With the break before it.
_INNER_START = re.compile(rf'[;\t\r\n](?:[^\S\t\r\n]|["\x01-\x08\x0e-\x1b])*+(?={_SIGN})')
_COMPUTES = re.compile(
    rf"""[=\uff1d]
    | [-+\uff0d\uff0b] (?: {_CELL} | [\w.$]++ [+*/^&] [\w($] )  # -A1, +2*3
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CALL_OR_LINK = re.compile(
    rf"""\w [(\uff08]                                             # SUM(
    | \w \s++ \( (?= [^()]*? (?: \( | \b{_CELL} | \w:\$?[a-z] ) )  # SUM (A1), not Refund (5 days)
    | ! [\w$'] | ['\]] \s*+ ! | \| (?= [^|!]*+ ! ) | ' \#          # Another file or program
    """,
    re.VERBOSE | re.IGNORECASE,
)


def guard_cell(text: str) -> str:
    """`text`, marked if it starts as a formula does."""
    text = _UNWRITABLE.sub("\ufffd", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def guard_name(name: str) -> str:
    """A column's or a file's name, marked so that `guard_row` leaves it alone in any row."""
    return _INNER_START.sub(r"\g<0>'", guard_cell(name))


def guard_row(row: str) -> str:
    """A row of CSV, marked wherever another delimiter would start a formula.

    It takes a whole row because such a formula can run on from one cell into the next.
    """
    return _LINE.sub(_guard_line, row) if _INNER_START.search(row) else row


def _guard_line(found: re.Match[str]) -> str:
    line = found[0]
    last_call = max((call.start() for call in _CALL_OR_LINK.finditer(line)), default=-1)

    def marked(start: re.Match[str]) -> str:
        is_live = start.end() <= last_call or _COMPUTES.match(line, start.end())
        return f"{start[0]}'" if is_live else start[0]

    return _INNER_START.sub(marked, line)
