"""A conversation as chat messages."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agentic.contracts import Json
from agentic.flow.nodes import ToolSpec
from agentic.providers.chat_format import function_tool
from agentic.runtime.messages import Conversation


@dataclass(frozen=True)
class DraftSettings:
    """How a draft is written."""

    system: str
    max_tokens: int
    temperature: float


def messages(conversation: Conversation, system: str) -> list[Json]:
    """The conversation so far, in the form that chat templates read."""
    schema = json.dumps(conversation.brief.output.schema, ensure_ascii=False)
    form = f"Give your final answer as JSON that fits this schema:\n{schema}"
    return [
        {"role": "system", "content": f"{system}\n\n{form}".strip()},
        {"role": "user", "content": conversation.prompt},
        *_history(conversation),
    ]


def _history(conversation: Conversation) -> Iterator[Json]:
    for exchange in conversation.history:
        if not exchange.turn.calls:
            yield {"role": "assistant", "content": exchange.turn.text}
            yield {"role": "user", "content": exchange.rejection}
            continue
        calls: list[Json] = [
            {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in exchange.turn.calls
        ]
        yield {"role": "assistant", "content": "", "tool_calls": calls}
        for result in exchange.results:
            yield {"role": "tool", "content": result.text}


def signatures(tools: Sequence[ToolSpec]) -> list[Json]:
    """The tools, in the form that chat templates read."""
    return [function_tool(t.name, t.description, t.takes.schema) for t in tools]
