"""Running flows. The names here are for writing a provider of your own."""

from agentic.chat import ToolCall
from agentic.contracts import Shape, Shown
from agentic.flow.briefs import Brief, ToolSpec
from agentic.questions import Question, Reading
from agentic.runtime.messages import (
    Conversation,
    Exchange,
    Judgement,
    Listener,
    ModelId,
    ToolResult,
    Turn,
    Verdict,
)
from agentic.runtime.provider import Need, Provider, SystemOne, SystemTwo

__all__ = [
    "Brief",
    "Conversation",
    "Exchange",
    "Judgement",
    "Listener",
    "ModelId",
    "Need",
    "Provider",
    "Question",
    "Reading",
    "Shape",
    "Shown",
    "SystemOne",
    "SystemTwo",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "Turn",
    "Verdict",
]
