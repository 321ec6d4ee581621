"""Typed async LLM workflows: compose one, look at it, and only then run it."""

from agentic import errors, events
from agentic.contracts import Codec, Contract, Document, Either, Image, Items, Left, Options, Right
from agentic.describe import Description, describe
from agentic.errors import AgenticError
from agentic.flow import (
    Agentic,
    Case,
    Key,
    Tool,
    act,
    arr,
    choose,
    draft,
    each,
    identity,
    judge,
    or_else,
    repeat_until,
    route,
    split,
    together,
    tool,
    wait_for,
    when,
)
from agentic.questions import Choice, Questions, Score, YesNo, ask, choice, score, yes_no
from agentic.runtime.failures import other_failures
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Ledger
from agentic.runtime.runtime import Runtime, run
from agentic.runtime.seam import Wait
from agentic.runtime.store import Store
from agentic.usage import Spend, Usage

__all__ = [
    "Agentic",
    "AgenticError",
    "Case",
    "Choice",
    "Codec",
    "Contract",
    "Description",
    "Document",
    "Either",
    "Image",
    "Items",
    "Key",
    "Ledger",
    "Left",
    "Limits",
    "Options",
    "Questions",
    "Right",
    "Runtime",
    "Score",
    "Spend",
    "Store",
    "Tool",
    "Usage",
    "Wait",
    "YesNo",
    "act",
    "arr",
    "ask",
    "choice",
    "choose",
    "describe",
    "draft",
    "each",
    "errors",
    "events",
    "identity",
    "judge",
    "or_else",
    "other_failures",
    "repeat_until",
    "route",
    "run",
    "score",
    "split",
    "together",
    "tool",
    "wait_for",
    "when",
    "yes_no",
]
