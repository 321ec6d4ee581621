"""A flow as immutable data, and the functions that build it."""

from agentic.flow.agentic import Agentic
from agentic.flow.combinators import choose, each, loop, or_else, repeat_until, split, together
from agentic.flow.drafts import Compact, converse, draft
from agentic.flow.example import Example
from agentic.flow.nodes import Key
from agentic.flow.routes import Case, route, when
from agentic.flow.steps import act, arr, identity, judge, wait_for
from agentic.flow.tools import Tool, tool
from agentic.flow.workflows import Value, join, recursive, workflow

__all__ = [
    "Agentic",
    "Case",
    "Compact",
    "Example",
    "Key",
    "Tool",
    "Value",
    "act",
    "arr",
    "choose",
    "converse",
    "draft",
    "each",
    "identity",
    "join",
    "judge",
    "loop",
    "or_else",
    "recursive",
    "repeat_until",
    "route",
    "split",
    "together",
    "tool",
    "wait_for",
    "when",
    "workflow",
]
