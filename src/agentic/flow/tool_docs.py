"""What a function's docstring says of it and of its parameters."""

import inspect
import re
from contextlib import suppress
from textwrap import indent
from typing import NamedTuple

_LISTS = "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters"
_TITLES = f"(?i:{_LISTS}|Attributes|Raises|Examples?)"
_FIELDS = "param|parameter|arg|argument|key|keyword|type|rtype|raises?"
_INDENTED = r"(?:\n+[ \t].*)*"

_UNINDENTED = re.compile(rf"^((?:{_LISTS}):\n)((?:\S.*\n?)+)", re.MULTILINE)
_FOR_PROGRAMMERS = re.compile(
    rf"^{_TITLES}:.*{_INDENTED}\n?"  # Google
    rf"|^{_TITLES}\n-{{3,}}(?:\n(?!.+\n-{{3,}}).*)*\n?"  # NumPy
    rf"|^:(?:{_FIELDS})\b.*{_INDENTED}\n?",  # Sphinx
    re.MULTILINE,
)


class FunctionDoc(NamedTuple):
    """A docstring, taken apart."""

    description: str
    """All but its parameters, errors and examples, which may tell of what isn't offered."""
    parameters: dict[str, str]


def parse_doc(text: str) -> FunctionDoc:
    """Read a docstring in the Google, NumPy or Sphinx style."""
    from docstring_parser import DocstringParam, ParseError, google, numpydoc, rest

    # A list that starts on the docstring's first line has lost its indent.
    text = _UNINDENTED.sub(
        lambda found: found[1] + indent(found[2], "    "), inspect.cleandoc(text)
    )
    lists = [google.Section(t, "param", google.SectionType.MULTIPLE) for t in _LISTS.split("|")]
    found: list[DocstringParam] = []
    # Each section is read alone, so that a slip in one spoils no other.
    for section in _FOR_PROGRAMMERS.findall(text):
        for parse in google.GoogleParser(lists).parse, numpydoc.parse, rest.parse:
            with suppress(ParseError):
                found += parse(f"\n{section}").params
    parameters = {
        name.strip(): parameter.description.strip()
        for parameter in reversed(found)
        for name in parameter.arg_name.split(",")
        if parameter.description
    }
    # The parser's own description lacks whatever prose comes after the first section.
    description = re.sub(r"\n{3,}", "\n\n", _FOR_PROGRAMMERS.sub("", text))
    return FunctionDoc(description.strip(), parameters)
