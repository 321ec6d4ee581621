"""A conversation as chat messages, and the grammars that hold a model to its next turn."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from agentic.contracts import Json
from agentic.flow.nodes import Brief, ToolSpec
from agentic.runtime.messages import Conversation, ToolCall

_CALLS_PER_TURN = 8
_CALL = '{"name": "%s", "arguments": '
_CALL_LINE = re.compile(re.escape(_CALL) % '([^"]+)' + "(.*)}")
# Free whitespace lets a small model pad for ever. Keywords that a grammar can't hold are skipped,
# since the core checks every output anyway.
_JSON_STYLE: Json = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
}


@dataclass(frozen=True)
class Settings:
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
    return [
        {
            "type": "function",
            "function": {
                "name": t.name,
                "description": t.description,
                "parameters": t.takes.schema,
            },
        }
        for t in tools
    ]


def answer_grammar(brief: Brief) -> str:
    """Accepts the draft's output."""
    return f"start: {_json_rule(brief.output.schema)}"


def calls_grammar(tools: Sequence[ToolSpec], opener: int, closer: int) -> str:
    """Accepts calls of `tools`, each between the tokens `opener` and `closer`."""
    names = " | ".join(f"tool{number}" for number in range(len(tools)))
    rules = [
        f'start: call ("\\n" call){{0,{_CALLS_PER_TURN - 1}}}',
        f'call: <[{opener}]> "\\n" ({names}) "}}\\n" <[{closer}]>',
    ]
    for number, tool in enumerate(tools):
        rules.append(f"tool{number}: {json.dumps(_CALL % tool.name)} arguments{number}")
        rules.append(f"arguments{number}: {_json_rule(tool.takes.schema)}")
    return "\n".join(rules)


def new_calls(deltas: Iterable[str], conversation: Conversation) -> tuple[ToolCall, ...]:
    """Read the calls that `calls_grammar` accepts, but for those that the draft has already made.

    A small model that repeats a call goes on repeating it, so a repeat also ends the turn.
    """
    made = {(c.name, c.arguments) for earlier in conversation.history for c in earlier.turn.calls}
    written: set[str] = set()
    calls: list[ToolCall] = []
    for line in _lines(deltas):
        if line in written:
            break
        if call := _CALL_LINE.fullmatch(line):
            written.add(line)
            if call.groups() not in made:
                calls.append(ToolCall(f"call_{len(made) + len(calls)}", *call.groups()))
    return tuple(calls)


def _lines(deltas: Iterable[str]) -> Iterator[str]:
    unfinished = ""
    for delta in deltas:
        *lines, unfinished = (unfinished + delta).split("\n")
        yield from lines


def _json_rule(schema: Mapping[str, Json]) -> str:
    return "%json " + json.dumps({**schema, "x-guidance": _JSON_STYLE})
