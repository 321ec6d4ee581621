"""Typed async LLM workflows: compose one, look at it, and only then run it."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentic import errors, events
    from agentic.chat import Chat, Message, Said
    from agentic.contracts import (
        Codec,
        Contract,
        Document,
        Either,
        Image,
        Items,
        Left,
        Options,
        Right,
    )
    from agentic.describe import Description, describe
    from agentic.errors import AgenticError
    from agentic.flow import (
        Agentic,
        Case,
        Compact,
        Example,
        Key,
        Tool,
        Value,
        act,
        arr,
        choose,
        converse,
        draft,
        each,
        identity,
        join,
        judge,
        loop,
        or_else,
        recursive,
        repeat_until,
        route,
        split,
        together,
        tool,
        wait_for,
        when,
        workflow,
    )
    from agentic.questions import Choice, Questions, Score, YesNo, ask, choice, score, yes_no
    from agentic.recording import Store
    from agentic.runtime.failures import other_failures
    from agentic.runtime.limits import Limits
    from agentic.runtime.metering import Ledger
    from agentic.runtime.rows import Row
    from agentic.runtime.runtime import Runtime, run
    from agentic.runtime.seam import Wait
    from agentic.usage import Spend, Usage

__all__ = [
    "Agentic",
    "AgenticError",
    "Case",
    "Chat",
    "Choice",
    "Codec",
    "Compact",
    "Contract",
    "Description",
    "Document",
    "Either",
    "Example",
    "Image",
    "Items",
    "Key",
    "Ledger",
    "Left",
    "Limits",
    "Message",
    "Options",
    "Questions",
    "Right",
    "Row",
    "Runtime",
    "Said",
    "Score",
    "Spend",
    "Store",
    "Tool",
    "Usage",
    "Value",
    "Wait",
    "YesNo",
    "act",
    "arr",
    "ask",
    "choice",
    "choose",
    "converse",
    "describe",
    "draft",
    "each",
    "errors",
    "events",
    "identity",
    "join",
    "judge",
    "loop",
    "or_else",
    "other_failures",
    "recursive",
    "repeat_until",
    "route",
    "run",
    "score",
    "split",
    "together",
    "tool",
    "wait_for",
    "when",
    "workflow",
    "yes_no",
]

# Names load on first use, so that `agentic --help` and the mypy plugin don't wait for pydantic.
_HOMES = {
    "chat": "Chat Message Said",
    "contracts": "Codec Contract Document Either Image Items Left Options Right",
    "describe": "Description describe",
    "errors": "AgenticError",
    "questions": "Choice Questions Score YesNo ask choice score yes_no",
    "recording": "Store",
    "runtime.failures": "other_failures",
    "runtime.limits": "Limits",
    "runtime.metering": "Ledger",
    "runtime.rows": "Row",
    "runtime.runtime": "Runtime run",
    "runtime.seam": "Wait",
    "usage": "Spend Usage",
}
"""Where each name lives that isn't in `flow`."""


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name in ("errors", "events"):
            return import_module(f"agentic.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'agentic' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names.split()), "flow")
        value: object = getattr(import_module(f"agentic.{home}"), name)
        setattr(self, name, value)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the package `agentic.describe` would otherwise hide the function of that name.
        if not (name == "describe" and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return list(__all__)


sys.modules[__name__].__class__ = _Package
