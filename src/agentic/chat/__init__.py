"""A conversation as an immutable value, in no provider's terms."""

from agentic.chat.chat import Chat, Said
from agentic.chat.messages import Message, ToolCall

__all__ = ["Chat", "Message", "Said", "ToolCall"]
