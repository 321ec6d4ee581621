"""A flow as immutable data, and the functions that build it."""

from agentic.flow.agentic import Agentic
from agentic.flow.combinators import choose, each, or_else, repeat_until, split, together
from agentic.flow.nodes import Key
from agentic.flow.routes import Case, route, when
from agentic.flow.steps import Tool, act, arr, draft, identity, judge, tool, wait_for

__all__ = [
    "Agentic",
    "Case",
    "Key",
    "Tool",
    "act",
    "arr",
    "choose",
    "draft",
    "each",
    "identity",
    "judge",
    "or_else",
    "repeat_until",
    "route",
    "split",
    "together",
    "tool",
    "wait_for",
    "when",
]
