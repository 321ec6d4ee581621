"""Models and stand-ins for testing flows with no key, network or download."""

from agentic.testing.drafts import Scripted, scripted
from agentic.testing.judgements import Answer, Answers, always_yes, answers
from agentic.testing.replies import Reply, call_tool, raw, respond

__all__ = [
    "Answer",
    "Answers",
    "Reply",
    "Scripted",
    "always_yes",
    "answers",
    "call_tool",
    "raw",
    "respond",
    "scripted",
]
