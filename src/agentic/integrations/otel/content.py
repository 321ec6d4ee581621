"""Prompts and outputs as attributes, in the form in which the model saw them."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from agentic.chat import Message, ToolCall
from agentic.contracts import Json
from agentic.events import Event, Judged, StepFinished, TurnFinished, TurnStarted
from agentic.integrations.otel.conventions import Attributes, finish_reason
from agentic.runtime import Conversation

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"


def content_of(event: Event) -> Attributes:
    """What `event` adds to its span when content is asked for."""
    match event:
        case TurnStarted():
            return {_INPUT: json.dumps(list(_messages(event.conversation)))}
        case TurnFinished(turn=turn):
            return {
                _OUTPUT: _output(
                    _parts(turn.text or turn.preamble, turn.calls), finish_reason(turn)
                )
            }
        case Judged(request=request, verdict=verdict):
            asked = [_text(request.input.text), *(_text(q.text) for q in request.questions)]
            odds = [
                _text(json.dumps(dict(zip(question.labels, reading.probabilities, strict=True))))
                for question, reading in zip(request.questions, verdict.readings, strict=True)
            ]
            return {_INPUT: json.dumps([_message("user", asked)]), _OUTPUT: _output(odds, "stop")}
        case StepFinished() if event.at.site.is_tool:
            return {"gen_ai.tool.call.result": event.shown.text}
        case _:
            return {}


def _messages(conversation: Conversation) -> Iterator[Json]:
    if conversation.brief.is_chat:
        yield _message("system", [_text(conversation.brief.instruction)])
    later = (message for exchange in conversation.history for message in exchange.messages)
    for role, run in groupby((*conversation.opening, *later), attrgetter("role")):
        if role == "tool":
            yield _message(role, list(map(_result, run)))
        else:
            side = "assistant" if role == "assistant" else "user"
            yield from (_message(side, _parts(said.text, said.calls)) for said in run)


def _result(result: Message) -> Json:
    return {"type": "tool_call_response", "id": result.call_id, "response": result.text}


def _parts(text: str, calls: Sequence[ToolCall]) -> list[Json]:
    parts: list[Json] = [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in calls
    ]
    return [_text(text), *parts] if text else parts


def _output(parts: list[Json], reason: str) -> str:
    return json.dumps([{**_message("assistant", parts), "finish_reason": reason}])


def _message(role: str, parts: list[Json]) -> dict[str, Json]:
    return {"role": role, "parts": parts}


def _text(content: str) -> Json:
    return {"type": "text", "content": content}
