"""Text that matches a regular expression."""

import re
import string
from functools import cache
from importlib import import_module
from random import Random
from typing import Any

# Python's own parser has no stubs, so its trees are `Any`. The libraries that do this job pick
# from sets, which makes their output depend on the hash seed.
_parse = import_module("re._parser").parse
_compile = import_module("re._compiler").compile
_SubPattern = import_module("re._parser").SubPattern

_LETTERS = string.ascii_letters + string.digits + string.punctuation + " "
_UNICODE_CLASSES = {"L": "a-z", "Ll": "a-z", "Lu": "A-Z", "N": "0-9", "Nd": "0-9"}


def matching(pattern: str, random: Random, spread: int) -> str:
    """Text for `pattern`, each of whose repeats is at most `spread` past its least."""

    def text(tree: Any) -> str:
        return "".join(part(tree, *item) for item in tree)

    def part(tree: Any, code: Any, argument: Any) -> str:
        match code.name:
            case "LITERAL":
                return chr(argument)
            case "IN" | "ANY" | "NOT_LITERAL":
                allowed = _compile(_SubPattern(tree.state, [(code, argument)]))
                return random.choice(_letters(allowed))
            case "BRANCH":
                return text(random.choice(argument[1]))
            case "SUBPATTERN":
                return text(argument[-1])
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, body = argument
                times = random.randint(least, min(most, least + spread))
                return "".join(text(body) for _ in range(times))
            case _:  # Anchors and lookarounds add no text; validation decides whether they hold.
                return ""

    return text(_tree(pattern))


@cache
def _tree(pattern: str) -> Any:
    # Pydantic's engine has Unicode classes, which Python's lacks.
    def in_ascii(found: re.Match[str]) -> str:
        letters = _UNICODE_CLASSES.get(found[1], "a-z")
        before = pattern[: found.start()]
        return letters if before.count("[") > before.count("]") else f"[{letters}]"

    try:
        return _parse(re.sub(r"\\p\{(\w+)\}", in_ascii, pattern))
    except re.error:
        return ()


@cache
def _letters(allowed: re.Pattern[str]) -> list[str]:
    in_ascii = list(filter(allowed.match, _LETTERS))
    return in_ascii or list(filter(allowed.match, map(chr, range(0xD800)))) or [""]
