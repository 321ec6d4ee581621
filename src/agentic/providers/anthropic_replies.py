"""Reading a reply of the Messages API, whole or streamed."""

from collections import defaultdict
from dataclasses import replace

from agentic.chat import ToolCall
from agentic.contracts import Json
from agentic.errors import BadReply, ContextOverflow, SchemaFailed, Unavailable
from agentic.providers.call_ids import unused_id
from agentic.providers.deltas import PARAGRAPH, Passages
from agentic.providers.http.failures import Failure, cut_short, refusal, truncation
from agentic.providers.http.wire import (
    Wire,
    arguments_text,
    count,
    items,
    parse,
    record,
    text,
)
from agentic.runtime.messages import ModelId, Turn
from agentic.runtime.prices import share_name
from agentic.usage import Shares, Usage

PAUSES = ("pause_turn", "compaction")
"""The stop reasons of a turn that goes on when it is sent back."""
THOUGHTS = ("thinking", "redacted_thinking")


def turn_of(reply: Wire, model: ModelId) -> Turn:
    """The turn in `model`'s reply. Its message also holds the `container`, if the reply has one."""
    usage, shares = _billed(record(reply.get("usage")), model)
    try:
        _check_stop(reply, usage)
    except Failure as failure:
        failure.shares = shares
        raise
    passages = [""]
    calls: dict[str, ToolCall] = {}
    for block in reply["content"]:
        if block["type"] == "text":
            passages[-1] += text(block["text"])
        elif block["type"] not in THOUGHTS:
            passages.append("")
        if block["type"] == "tool_use":
            id = block["id"] = unused_id(text(block["id"]), calls)
            calls[id] = ToolCall(id, text(block["name"]), _arguments(block))
    content = [block for block in reply["content"] if block.get("text") != ""]
    message: Wire = {"role": "assistant", "content": content}
    if container := record(reply.get("container")).get("id"):
        message["container"] = text(container)
    said = "" if calls else passages[-1]  # Text before a tool is talk about the tool.
    words = PARAGRAPH.join(filter(None, passages))
    raw: Json = [message] if content else []
    return Turn(said, tuple(calls.values()), raw, usage, shares=shares, preamble=words)


class MessageStream:
    """A streamed message, put back together."""

    def __init__(self, is_plain_text: bool = False) -> None:
        self._passages = Passages() if is_plain_text else None
        self._message: Wire = {}
        self._blocks: dict[int, Wire] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._ended = False

    def take(self, event: Wire) -> str | None:
        delta = self._take(event)
        if self._passages is None:
            return delta
        if delta is None:
            self._passages.end()
        return self._passages.take(delta or "")

    def _take(self, event: Wire) -> str | None:
        match event["type"]:
            case "content_block_delta":
                return self._take_delta(event["index"], event["delta"])
            case "message_start":
                self._message = {"usage": {}, **event["message"]}
                # A call that Claude's own code makes comes whole, with no events of its own.
                blocks = items(self._message.get("content"))
                self._blocks = dict(enumerate(blocks, -len(blocks)))
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                if block["type"] == "text":
                    return text(block["text"])
                return "" if block["type"] in THOUGHTS else None
            case "content_block_stop" if event.get("incomplete"):
                del self._blocks[event["index"]]
                for key in [key for key in self._pieces if key[0] == event["index"]]:
                    del self._pieces[key]
                return None
            case "message_delta":
                self._message |= _stated(event["delta"])
                self._message["usage"] |= _stated(event.get("usage"))
            case "message_stop":
                self._ended = True
            case _:
                pass
        return ""

    def reply(self) -> Wire:
        if not self._ended:
            raise cut_short()
        for (index, field), pieces in self._pieces.items():
            block, whole = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + whole
            elif whole:
                arguments = parse(whole)
                block["input"] = whole if arguments is None else arguments
        return {**self._message, "content": list(self._blocks.values())}

    def _take_delta(self, index: int, delta: Wire) -> str:
        for field in "text", "thinking", "partial_json":
            if field in delta:
                self._pieces[index, field].append(piece := text(delta[field]))
                return piece if field == "text" else ""
        block = self._blocks[index]
        if "citation" in delta:
            block["citations"] = items(block.get("citations"))
            block["citations"].append(delta["citation"])
        elif delta.get("type") in ("signature_delta", "compaction_delta"):  # Each comes whole.
            block |= {name: value for name, value in _stated(delta).items() if name != "type"}
        return ""


def _stated(fields: object) -> Wire:
    return {name: value for name, value in record(fields).items() if value is not None}


def _check_stop(reply: Wire, usage: Usage) -> None:
    match reply["stop_reason"]:
        case "end_turn" | "tool_use" | "stop_sequence" | "pause_turn" | "compaction":
            return
        case "max_tokens":
            raise truncation(usage)
        case "refusal":
            details = record(reply.get("stop_details"))
            raise refusal(details.get("explanation") or details.get("category"), usage)
        case "model_context_window_exceeded":
            problem = "the context window filled up during the reply, so send less"
            raise Failure(ContextOverflow, problem, usage=usage)
        case "schema_enforcement_failed":
            problem = "the model could not be held to the schema: try again, or simplify the type"
            raise Failure(SchemaFailed, problem, usage=usage)
        case "server_timeout":
            problem = "the server ran out of time for the reply: lower `effort` or ask for less"
            raise Failure(Unavailable, problem, transient=True, usage=usage, timed_out=True)
        case other:
            raise Failure(BadReply, f"the reply is unfinished: it stopped on {other}", usage=usage)


def _arguments(block: Wire) -> str:
    arguments = block.get("input")
    block["input"] = record(arguments)  # The API wouldn't take a stream's broken JSON back.
    if isinstance(arguments, str):
        return arguments.strip() or "{}"
    return arguments_text(block["input"])


def _billed(reported: Wire, model: ModelId) -> tuple[Usage, Shares]:
    """What a reply is billed for, in shares too if it isn't all at `model`'s usual price."""
    usage, iterations = _usage(reported), items(reported.get("iterations"))
    rates = {"speed": "fast"} if reported.get("speed") == "fast" else {}
    if not iterations:
        return usage, ((share_name(model, **rates), usage),) if rates else ()
    # The totals leave out compaction, an advisor and a model that declined, and the iterations
    # leave out thinking and searches.
    parts = [_usage(iteration) for iteration in iterations]
    parts[-1] = replace(
        parts[-1], reasoning_tokens=usage.reasoning_tokens, web_searches=usage.web_searches
    )
    names = [
        share_name(replace(model, model=text(each.get("model") or model.model)), **rates)
        for each in iterations
    ]
    is_usual = names == [str(model)]
    return sum(parts, Usage()), () if is_usual else tuple(zip(names, parts, strict=True))


def _usage(usage: Wire) -> Usage:
    read = count(usage.get("cache_read_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    return Usage(
        count(usage.get("input_tokens")) + read + written,
        count(usage.get("output_tokens")),
        read,
        written,
        count(record(usage.get("output_tokens_details")).get("thinking_tokens")),
        count(record(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
        count(record(usage.get("server_tool_use")).get("web_search_requests")),
    )
