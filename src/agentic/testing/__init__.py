"""Models and stand-ins for testing flows with no key, network or download."""

from agentic.testing.drafts import Scripted, scripted
from agentic.testing.inventing import Invented, invented
from agentic.testing.judgements import Answer, Answers, always_yes, answers
from agentic.testing.replies import Reply, call_tool, raw, respond
from agentic.testing.stand_ins import stand_in

__all__ = [
    "Answer",
    "Answers",
    "Invented",
    "Reply",
    "Scripted",
    "always_yes",
    "answers",
    "call_tool",
    "invented",
    "raw",
    "respond",
    "scripted",
    "stand_in",
]
