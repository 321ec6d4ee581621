"""The grammars that hold a model to an output or to tool calls, and reading the calls back."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf

from llguidance import LLMatcher

from agentic.chat import ToolCall
from agentic.contracts import Json
from agentic.flow.briefs import Brief, ToolSpec
from agentic.runtime.messages import Conversation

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


def answer_grammar(brief: Brief) -> str:
    """Accepts the step's output. Plain text is any that isn't blank, and has no control token."""
    if brief.output.is_plain_text:
        return r"start: /\s*\S(?s:.*)/"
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
    text = json.dumps({**schema, "x-guidance": _JSON_STYLE})
    return f"%json {json.dumps(json.loads(text, object_hook=_enforceable))}"


def _enforceable(part: dict[str, Json]) -> Json:
    """`part` without what no grammar holds: an infinite bound, or a pattern with a lookaround."""
    part = {key: value for key, value in part.items() if value not in (inf, -inf)}
    if isinstance(pattern := part.get("pattern"), str):
        alone = json.dumps({"type": "string", "pattern": pattern})
        if LLMatcher.validate_grammar(f"start: %json {alone}"):
            del part["pattern"]
    return part
