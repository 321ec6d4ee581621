"""Reading a reply of the Responses API, whole or streamed."""

from dataclasses import replace
from operator import itemgetter

from agentic.chat import ToolCall
from agentic.contracts import Json
from agentic.errors import BadReply, Truncated
from agentic.providers.call_ids import unused_id
from agentic.providers.chat_replies import usage_in
from agentic.providers.deltas import Passages, Streamed
from agentic.providers.http.failures import Failure, cut_short, refusal, reported, truncation
from agentic.providers.http.wire import Wire, arguments_text, count, items, record, text
from agentic.runtime.messages import ModelId, Turn
from agentic.runtime.prices import share_name
from agentic.usage import Usage

_TYPE = itemgetter("type")
_MODELS_OWN = frozenset({"message", "reasoning", "function_call"})
_UNANSWERED = (
    *("mcp_approval_request", "computer_call", "local_shell_call"),
    *("apply_patch_call", "custom_tool_call"),
)


def turn_of(reply: Wire, model: ModelId, max_tokens: int | None) -> Turn:
    """The turn in `model`'s reply."""
    usage = token_usage(reply)
    output: list[Wire] = items(reply.get("output"))
    used_tools = not _MODELS_OWN.issuperset(map(_TYPE, output))
    if used_tools:
        usage = _with_searches(usage, reply)
    tier = reply.get("service_tier")
    is_usual = tier in (None, "default", "auto")
    shares = () if is_usual else ((share_name(model, service_tier=text(tier)), usage),)
    try:
        _check_status(reply, usage)
    except Failure as failure:
        failure.shares = shares
        raise
    # llama.cpp calls a reply complete even when the limit cut it off.
    if max_tokens and usage.output_tokens >= max_tokens and not used_tools:
        raise truncation(usage)
    said = everything = ""
    visible = _VisibleText()
    calls: dict[str, ToolCall] = {}
    for item in reply["output"]:
        if visible.starts_over(item):
            everything = ""
        if item["type"] == "function_call":
            id = item["call_id"] = unused_id(text(item["call_id"]), calls)
            calls[id] = ToolCall(id, text(item["name"]), _arguments(item))
        elif item["type"] == "message":
            words = _words(item, usage)
            everything += visible.passages.take(words)
            if words.strip() and item.get("phase") != "commentary":
                said = words
    raw: list[Json] = [*_sendable(output)]
    said = "" if calls else said
    return Turn(said, tuple(calls.values()), raw, usage, shares=shares, preamble=everything)


class _VisibleText:
    """Follows a response's items, to tell which of its words a user is to read."""

    def __init__(self) -> None:
        self.passages = Passages()
        self._is_all_commentary = True

    def starts_over(self, item: Wire) -> bool:
        """Go on to `item`. Commentary that leads to no tool gives way to the answer."""
        self.passages.end()
        if item["type"] == "reasoning" or item.get("phase") == "commentary":
            return False
        is_answer = self._is_all_commentary and item.get("phase") == "final_answer"
        self._is_all_commentary = False
        if is_answer:
            self.passages = Passages()
        return is_answer


class ResponseStream:
    """A streamed response. Its last event holds all of it."""

    def __init__(self, streamed: Streamed = "output") -> None:
        self._visible = _VisibleText() if streamed == "words" else None
        self._hides_commentary = streamed == "output"
        self._response: Wire | None = None
        self._items: list[Wire] = []
        self._is_hidden = False

    def take(self, event: Wire) -> str | None:
        match event["type"]:
            case "response.output_text.delta" if self._visible:
                return self._visible.passages.take(text(event["delta"]))
            case "response.output_item.added" if self._visible:
                return None if self._visible.starts_over(event["item"]) else ""
            case "response.output_text.delta" if not self._is_hidden:
                return text(event["delta"])
            case "response.output_item.added":
                item = event["item"]
                self._is_hidden = self._hides_commentary and item.get("phase") == "commentary"
                if item["type"] in ("message", "function_call") and not self._is_hidden:
                    return None
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._response = event["response"]
            case _:
                pass
        return ""

    def reply(self) -> Wire:
        if self._response is None:
            raise cut_short()
        return {**self._response, "output": self._response.get("output") or self._items}


def _words(message: Wire, usage: Usage) -> str:
    for part in message["content"]:
        if part["type"] == "refusal":
            raise refusal(part["refusal"], usage)
    return "".join(part["text"] for part in message["content"])


def _arguments(call: Wire) -> str:
    arguments = arguments_text(call.get("arguments") or "")
    call["arguments"] = arguments = arguments if arguments.strip() else "{}"
    return arguments


def _sendable(output: list[Wire]) -> list[Wire]:
    """`output` without what the API rejects in a request, though it wrote it itself."""
    kept: list[Wire] = []
    keep = False
    for item in reversed(output):
        if item["type"] == "message":
            keep = any(part["text"].strip() for part in item["content"])
        elif item["type"] != "reasoning":  # That stays only with the item that follows it.
            keep = item["type"] not in _UNANSWERED and item.get("execution") != "client"
        if keep:
            kept.append(item)
    return kept[::-1]


def token_usage(reply: Wire) -> Usage:
    """The tokens that a reply is billed for."""
    usage = record(reply.get("usage"))
    cache = record(usage.get("input_tokens_details"))
    return Usage(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(cache.get("cached_tokens")),
        count(cache.get("cache_write_tokens")),
        count(record(usage.get("output_tokens_details")).get("reasoning_tokens")),
        # A gateway states a cost as it does in Chat Completions.
        reported_cost=usage_in(reply).reported_cost if "cost" in usage else 0.0,
    )


def _with_searches(usage: Usage, reply: Wire) -> Usage:
    """Opening a page that a search found has no fee."""
    done = [item for item in reply["output"] if item.get("status") != "failed"]
    actions = [record(item.get("action")) for item in done if item["type"] == "web_search_call"]
    stated = record(record(reply.get("tool_usage")).get("web_search")).get("num_requests")
    return replace(
        usage,
        web_searches=count(stated) or sum(a.get("type", "search") == "search" for a in actions),
        file_searches=sum(item["type"] == "file_search_call" for item in done),
    )


def _check_status(reply: Wire, usage: Usage) -> None:
    match reply["status"], record(reply.get("incomplete_details")).get("reason"):
        case "completed", _:
            return
        case "incomplete", "content_filter":
            raise refusal("a content filter stopped the reply", usage)
        case "incomplete", "max_output_tokens":
            raise truncation(usage)
        case "incomplete", reason:
            raise Failure(Truncated, f"the reply was cut off: {reason}", usage=usage)
        case "failed", _:
            failure = reported({"error": reply.get("error") or "the response failed"})
            failure.usage = usage
            raise failure
        case other, _:
            raise Failure(BadReply, f"the reply is unfinished: it is {other}", usage=usage)
