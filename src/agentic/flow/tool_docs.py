"""What a function's docstring says of it and of its parameters."""

import inspect
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from textwrap import dedent, indent
from typing import NamedTuple

_LISTS = "Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters"
_TITLES = f"(?i:{_LISTS}|Attributes|Raises|Examples?)"
_PARAM = "param|parameter|arg|argument|key|keyword"
_INDENTED = r"(?:\n+[ \t].*)*"

_UNINDENTED = re.compile(rf"^((?i:{_LISTS}):\n)(?!-{{3}})(\S.*\n?(?:.+\n?)*)", re.MULTILINE)
_FOR_PROGRAMMERS = re.compile(
    # NumPy: up to the next title, or to a paragraph of prose.
    rf"^(?P<numpy>{_TITLES}):?\n-{{3,}}(?:\n(?!.+\n-{{3,}}|(?<=\n\n)\w+ \w).*)*\n?"
    # Google. "Example: ..." on one line is a sentence for the model.
    rf"|^(?!(?i:Examples?): *[^\s>])(?P<google>{_TITLES}):.*{_INDENTED}\n?"
    # Sphinx and Epydoc
    rf"|^[:@](?:(?P<field>{_PARAM})|type|rtype|raises?)\b.*{_INDENTED}\n?",
    re.MULTILINE,
)
# The parser splits at the first colon or space, and a type may have both.
_BRACKETS = re.compile(r"^([^:\n]*?)\[.*?\]+(?=[^\[\]\n]*:)")


class FunctionDoc(NamedTuple):
    """A docstring, taken apart."""

    description: str
    """All but its parameters, errors and examples, which may tell of what isn't offered."""
    parameters: dict[str, str]


def parse_doc(text: str, names: Collection[str]) -> FunctionDoc:
    """Read a docstring in the Google, NumPy, Sphinx or Epydoc style.

    `names` are all the function's parameters, so that a bound one's line never joins another's.
    """
    text = inspect.cleandoc(text.replace("\r\n", "\n"))
    # A list that starts on the docstring's first line has lost its indent.
    text = _UNINDENTED.sub(lambda found: found[1] + indent(found[2], "    "), text)
    parameters: dict[str, str] = {}
    for section in _FOR_PROGRAMMERS.finditer(text):
        parameters = dict(_parameters(section, names)) | parameters
    # The parser's own description lacks whatever prose comes after the first section.
    description = re.sub(r"\n{3,}", "\n\n", _FOR_PROGRAMMERS.sub("", text))
    return FunctionDoc(description.strip(), parameters)


def _parameters(section: re.Match[str], names: Collection[str]) -> Iterator[tuple[str, str]]:
    from docstring_parser import ParseError, google, numpydoc, rest

    text = section[0]
    if section["field"]:
        parse, parts = rest.parse, [":" + _BRACKETS.sub(r"\1", text[1:])]
    elif not re.fullmatch(_LISTS, section["numpy"] or section["google"] or "", re.IGNORECASE):
        return
    elif section["numpy"]:
        parse, parts = numpydoc.parse, ["Parameters\n----------\n" + text.split("\n", 2)[-1]]
    else:
        # Each entry is read alone, so that a slip in one spoils no other.
        entries = _entries(dedent(text.partition(":")[2]), names)
        parse, parts = google.parse, ["Args:\n" + indent(entry, "    ") for entry in entries]
    for part in parts:
        with suppress(ParseError):
            for parameter in parse(f"\n{part}").params:
                for name in parameter.arg_name.split(","):
                    yield name.strip(), (parameter.description or "").strip()


def _entries(listed: str, names: Collection[str]) -> list[str]:
    """The entries of a Google list, as the parser wants them: no bullet, and a hanging indent."""
    entries: list[str] = []
    for line in listed.strip().splitlines():
        start = re.match(r"(?:[-*] )?[`*]*(\w+(?:, ?\w+)*)[`*]*(?: ?\(.*?\))?(:| - )?", line)
        if start and (start[2] or start[1] in names):
            entries.append(f"{start[1]}: {line[start.end() :].strip()}")
        elif entries:
            entries[-1] += f"\n{line}" if line[:1].isspace() else f"\n    {line}"
    return entries
