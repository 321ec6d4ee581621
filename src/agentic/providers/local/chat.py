"""A conversation as chat messages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from agentic.chat import Message, ToolCall
from agentic.chat.log import Log
from agentic.contracts import Json, Media
from agentic.errors import BadRequest
from agentic.flow.briefs import ToolSpec
from agentic.providers.attachments import quoted_text
from agentic.providers.chat_format import function_call, function_tool
from agentic.providers.history import MessageWriter, written
from agentic.runtime.messages import Conversation


@dataclass(frozen=True)
class DraftSettings:
    """How a draft is written."""

    system: str
    max_tokens: int
    temperature: float


def messages(conversation: Conversation, system: str) -> list[Json]:
    """The conversation so far, in the form that chat templates read."""
    brief = conversation.brief
    lead = [system, brief.instruction if brief.is_chat else ""]
    if not brief.output.is_plain_text:
        schema = json.dumps(brief.output.schema, ensure_ascii=False)
        lead.append(f"Give your final answer as JSON that fits this schema:\n{schema}")
    prompt = "\n\n".join(filter(None, lead)).strip()
    sent: list[dict[str, Json]] = [{"role": "system", "content": prompt}] if prompt else []
    later = (message for past in conversation.history for message in past.messages)
    said = written(Log().plus(*conversation.opening, *later), _TemplateWriter(), bool(brief.tools))
    for message in cast("list[dict[str, Json]]", said):  # The writer below made them.
        if sent and sent[-1]["role"] == message["role"] == "user":  # Many templates want one.
            message["content"] = f"{sent.pop()['content']}\n\n{message['content']}"
        sent.append(message)
    return [*sent]


class _TemplateWriter(MessageWriter):
    def user(self, text: str, media: Sequence[Media] = ()) -> object:
        return {"role": "user", "content": _with_documents(text, media)}

    def assistant(self, text: str, calls: Sequence[ToolCall]) -> Sequence[object]:
        made = {"tool_calls": list(map(function_call, calls))} if calls else {}
        return [{"role": "assistant", "content": text, **made}]

    def results(self, results: Sequence[Message]) -> Sequence[object]:
        return [{"role": "tool", "content": _with_documents(r.text, r.media)} for r in results]


def _with_documents(text: str, media: Sequence[Media]) -> str:
    texts: list[str] = []
    for number, medium in enumerate(media, 1):
        if (content := quoted_text(medium)) is None:
            raise text_only()
        texts.append(f"Attachment {number}:\n{content}")
    return "\n\n".join([*texts, text] if text else texts)


def text_only() -> BadRequest:
    """The error for an attachment that a local model can't read."""
    return BadRequest(
        "the input holds an image or a document, and these models read only text: "
        "leave it out, or use a hosted model for this step",
        provider="local",
    )


def signatures(tools: Sequence[ToolSpec]) -> list[Json]:
    """The tools, in the form that chat templates read."""
    return [function_tool(t.name, t.description, t.takes.schema) for t in tools]
