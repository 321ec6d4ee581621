"""Reading a reply of Chat Completions, in each form that a service gives it."""

import math
from typing import Any
from uuid import uuid4

from agentic.chat import ToolCall
from agentic.errors import Unavailable
from agentic.providers.http.failures import Failure, refusal, reported, truncation
from agentic.providers.http.wire import Wire, arguments_text, count, parse, record, text
from agentic.providers.unwrapping import unwrapped, without_thoughts
from agentic.runtime.messages import Turn
from agentic.usage import Usage

_CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
# A service wants its model's thoughts back under the name that it gave them.
_THOUGHT_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "extra_content")


def read_turn(reply: Wire) -> Turn:
    """The turn in a reply. Raises `Failure` if it isn't whole."""
    usage = usage_in(reply)
    choice = reply["choices"][0]
    _check_finish(choice, usage)
    said: Wire = choice["message"]
    content = said.get("content") or ""
    message: Wire = {"role": "assistant", "content": content}
    message |= {field: said[field] for field in _THOUGHT_FIELDS if said.get(field)}
    if said.get("reasoning_content") == "":  # DeepSeek requires it, even if it is empty.
        message["reasoning_content"] = ""
    plain = without_thoughts(written := words(content))
    if not said.get("tool_calls"):
        return Turn(unwrapped(written), (), [message], usage, preamble=plain)
    calls, echoes = zip(*map(_call, said["tool_calls"]), strict=True)
    return Turn("", calls, [{**message, "tool_calls": list(echoes)}], usage, preamble=plain)


def words(content: Any) -> str:
    """The text of a message. Some servers send it as parts, among those of the model's thoughts."""
    if type(content) is str:
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def stated_usage(reply: Wire) -> Wire:
    """The counts in a reply or a chunk, as its server wrote them."""
    return record(reply.get("usage") or record(reply.get("x_groq")).get("usage"))


def usage_in(reply: Wire) -> Usage:
    """What the service bills for a reply."""
    usage = stated_usage(reply)
    prompt = {**usage, **record(usage.get("prompt_tokens_details"))}
    read, written = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    cache_read = _greatest(
        prompt,
        "cached_tokens",
        "num_cached_tokens",
        "prompt_cache_hit_tokens",
        "cache_read_input_tokens",
    )
    cache_write = _greatest(prompt, "cache_write_tokens", "cache_creation_input_tokens")
    if cache_read > read or cache_write > read:  # Then the server counts its cache apart.
        read += cache_read + cache_write
    thought = _greatest(
        {**usage, **record(usage.get("completion_tokens_details"))}, "reasoning_tokens"
    )
    # Gemini's thinking shows only in the total.
    unlisted = max(count(usage.get("total_tokens")) - read - written, 0) if read else 0
    tools = record(usage.get("server_tool_use_details") or usage.get("server_tool_use"))
    return Usage(
        read,
        written + unlisted,
        cache_read,
        cache_write,
        thought or unlisted,
        web_searches=count(tools.get("web_search_requests")),
        reported_cost=_cost(usage),
    )


def _greatest(counts: Wire, *names: str) -> int:
    return max(count(counts.get(name)) for name in names)


def _cost(usage: Wire) -> float:
    own = usage.get("cost")
    charges = [record(own).get("total_cost", own)]
    if usage.get("is_byok"):  # OpenRouter's cost is then its fee, and the model's maker bills too.
        charges.append(record(usage.get("cost_details")).get("upstream_inference_cost"))
    return float(sum(c for c in charges if isinstance(c, int | float) and 0 < c < math.inf))


def _check_finish(choice: Wire, usage: Usage) -> None:
    if reason := record(choice.get("message")).get("refusal"):
        raise refusal(reason, usage)
    match str(choice.get("finish_reason")).partition(":")[0]:  # Gemini adds its own reason.
        case finish if finish in _CUT_OFF:
            raise truncation(usage)
        case "content_filter" | "sensitive":
            raise refusal("a content filter stopped the reply", usage)
        case "error" if choice.get("error"):
            failure = reported(choice)
            failure.usage = usage
            raise failure
        case "error" | "abort" | "network_error" | "insufficient_system_resource":
            raise Failure(Unavailable, "the server broke off the reply", True, usage)
        case _:
            pass


def _call(call: Wire) -> tuple[ToolCall, Wire]:
    """A call, and its echo, mended where its own server would reject it."""
    name = text(call["function"]["name"])
    arguments = arguments_text(call["function"].get("arguments") or "{}")
    if arguments.strip() in ("", "null"):
        arguments = "{}"
    id = text(call.get("id") or uuid4().hex[:9])
    function = {"name": name, "arguments": "{}" if parse(arguments) is None else arguments}
    echo = {**call, "id": id, "type": "function", "function": function}
    return ToolCall(id, name, arguments), {k: v for k, v in echo.items() if k != "custom" and v}
