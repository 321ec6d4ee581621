"""Prompts and outputs as attributes, in the form in which the model saw them."""

import json
from collections.abc import Iterator

from agentic.contracts import Json
from agentic.events import Event, Judged, StepFinished, TurnFinished, TurnStarted
from agentic.integrations.otel.conventions import Attributes, finish_reason
from agentic.runtime import Conversation, Turn

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"


def content_of(event: Event) -> Attributes:
    """What `event` adds to its span when content is asked for."""
    match event:
        case TurnStarted():
            return {_INPUT: json.dumps(list(_messages(event.conversation)))}
        case TurnFinished(turn=turn):
            return {_OUTPUT: _output(_parts(turn), finish_reason(turn))}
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
    yield _message("user", [_text(conversation.prompt)])
    for exchange in conversation.history:
        yield _message("assistant", _parts(exchange.turn))
        results: list[Json] = [
            {"type": "tool_call_response", "id": result.call.id, "response": result.text}
            for result in exchange.results
        ]
        yield (
            _message("tool", results) if results else _message("user", [_text(exchange.rejection)])
        )


def _parts(turn: Turn) -> list[Json]:
    calls: list[Json] = [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in turn.calls
    ]
    return [_text(turn.text), *calls] if turn.text else calls


def _output(parts: list[Json], reason: str) -> str:
    return json.dumps([{**_message("assistant", parts), "finish_reason": reason}])


def _message(role: str, parts: list[Json]) -> dict[str, Json]:
    return {"role": role, "parts": parts}


def _text(content: str) -> Json:
    return {"type": "text", "content": content}
