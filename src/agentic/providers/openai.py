"""GPT, through OpenAI's Responses API."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from agentic.contracts import Image, Media
from agentic.errors import BadReply, Truncated
from agentic.providers.attachments import file_name, link, parts, quoted_text
from agentic.providers.dialect import Dialect, Task, flagged, media_of
from agentic.providers.http.failures import Failure, cut_short, refusal, reported, truncation
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.settings import require
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire, count, record, text
from agentic.providers.llm import LlmProvider
from agentic.providers.schemas import (
    BOUNDS,
    FORMATS,
    LENGTHS,
    Keywords,
    always,
    deepest,
    everywhere,
    is_plain_regex,
)
from agentic.runtime.messages import ToolCall, ToolResult, Turn
from agentic.runtime.provider import Need
from agentic.usage import Usage

_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class ResponsesDialect(Dialect):
    """The Responses API."""

    keywords: ClassVar[Keywords] = {
        **BOUNDS,
        **dict.fromkeys(LENGTHS, always),
        "format": FORMATS.__contains__,
        "pattern": is_plain_regex,
    }
    messages_field: ClassVar[str] = "input"
    system_role: ClassVar[str] = "developer"  # Unlike `instructions`, such a message is cached.

    def headers(self) -> Mapping[str, str]:
        headers: dict[str, str] = {}
        for name, variable in _ACCOUNT_HEADERS.items():
            if value := self.settings.environment.get(variable, "").strip():
                require(self.settings, value.isprintable(), f"{variable} to be one line")
                headers[name] = value
        return headers

    def fields(self, task: Task) -> Wire:
        output = {"type": "json_schema", "name": task.label, "schema": task.schema, "strict": True}
        fields: Wire = {"store": False, "text": {"format": output}}
        if self.generation.effort:
            fields["reasoning"] = {"effort": self.generation.effort}
        if self.generation.max_tokens:
            fields["max_output_tokens"] = self.generation.max_tokens
        if task.tools:
            fields["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    "strict": True,
                }
                for tool in task.tools
            ]
        return fields

    def content(self, text: str, media: Sequence[Media]) -> object:
        return parts(text, media, "input_text", _part)

    def results(self, results: Sequence[ToolResult]) -> Sequence[object]:
        return [
            {
                "type": "function_call_output",
                "call_id": result.call.id,
                "output": self.content(result.text, media) if media else flagged(result),
            }
            for result in results
            for media in [media_of(result)]
        ]

    def read(self, reply: Wire) -> Turn:
        usage = usage_of(record(reply.get("usage")), "input_tokens", "output_tokens")
        _check_status(reply, usage)
        # llama.cpp calls a reply complete even when the limit cut it off.
        if self.generation.max_tokens and usage.output_tokens >= self.generation.max_tokens:
            raise truncation(usage)
        output = ""
        calls: list[ToolCall] = []
        for item in reply["output"]:
            if item["type"] == "function_call":
                calls.append(
                    ToolCall(text(item["call_id"]), text(item["name"]), text(item["arguments"]))
                )
            elif item["type"] == "message":
                for part in item["content"]:
                    if part["type"] == "refusal":
                        raise refusal(part["refusal"], usage)
                if item.get("phase") != "commentary":
                    output = "".join(part["text"] for part in item["content"])
        return Turn("" if calls else output, tuple(calls), reply["output"], usage)

    def stream_reader(self) -> StreamReader:
        return _ResponseStream()

    def limits(self, need: Need, task: Task) -> Iterator[str]:
        for name, schema in task.schemas:
            yield from _schema_limits(name, schema)


@dataclass(frozen=True, eq=False, repr=False)
class OpenAI(LlmProvider):
    """GPT, as System Two or as an uncalibrated System One. It reads `OPENAI_API_KEY`.

    ```python
    Runtime(system_two=OpenAI("gpt-6-luna", effort="low"))
    ```
    """

    service: ClassVar[Service] = Service(
        name="openai",
        path="/responses",
        base_url="https://api.openai.com/v1",
        base_url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        sdk="openai",
    )
    dialect: ClassVar[type[Dialect]] = ResponsesDialect

    model: str = "gpt-6.2-sol"


class _ResponseStream:
    """A streamed response. Its last event holds all of it."""

    def __init__(self) -> None:
        self._response: Wire | None = None
        self._items: list[Wire] = []
        self._is_commentary = False

    def take(self, event: Wire) -> str | None:
        match event["type"]:
            case "response.output_text.delta" if not self._is_commentary:
                return text(event["delta"])
            case "response.output_item.added":
                item = event["item"]
                self._is_commentary = item.get("phase") == "commentary"
                if item["type"] in ("message", "function_call") and not self._is_commentary:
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


def usage_of(usage: Wire, read: str, written: str) -> Usage:
    """The usage of either of OpenAI's APIs, which differ in their names for the two totals."""
    cache = record(usage.get(f"{read}_details"))
    return Usage(
        count(usage.get(read)),
        count(usage.get(written)),
        count(cache.get("cached_tokens")),
        count(cache.get("cache_write_tokens")),
        count(record(usage.get(f"{written}_details")).get("reasoning_tokens")),
        reported_cost=reported_cost(usage),
    )


def reported_cost(usage: Wire) -> float:
    """What a reply says that it cost, in US dollars."""
    if (cost := usage.get("cost")) is None:
        return 0.0
    amounts = [record(cost).get("total_cost", cost)]
    if usage.get("is_byok"):  # With the user's own key, `cost` is only OpenRouter's fee.
        amounts.append(record(usage.get("cost_details")).get("upstream_inference_cost"))
    return float(sum(amount for amount in amounts if type(amount) in (int, float) and amount > 0))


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


def _schema_limits(name: str, schema: Wire) -> Iterator[str]:
    nodes = [(".".join(path), node) for path, node in everywhere(schema, name)]
    enums = {path: node["enum"] for path, node in nodes if "enum" in node}
    fields = [field for _, node in nodes for field in node.get("properties", ())]
    values = [value for _, node in nodes for value in node.get("enum", ())]
    constants = [node["const"] for _, node in nodes if "const" in node]
    if len(values) > 1000:
        largest = max(enums, key=lambda path: len(enums[path]))
        yield (
            f"takes 1,000 enum values in a schema, but {name} has {len(values):,}, most of them "
            f"in {largest}: use `str` with a validator"
        )
    for path, options in enums.items():
        if len(options) > 250 and _characters(options) > 15_000:
            yield f"takes 15,000 characters in an enum of over 250 values: shorten those of {path}"
    if len(fields) > 5000:
        yield f"takes 5,000 fields in a schema, but {name} has {len(fields):,}: split the draft"
    if _characters([*fields, *values, *constants, *schema.get("$defs", ())]) > 120_000:
        yield f"takes 120,000 characters of names and values in a schema: shorten those of {name}"
    if len(chain := deepest(schema)) > 10:
        yield f"takes 10 levels of nesting, but {'.'.join((name, *chain))} has more: flatten it"


def _characters(values: Sequence[object]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def _part(medium: Media) -> Wire:
    if isinstance(medium, Image):
        return {"type": "input_image", "image_url": link(medium), "detail": "auto"}
    if medium.url:
        return {"type": "input_file", "file_url": medium.url}
    if (content := quoted_text(medium)) is not None:
        return {"type": "input_text", "text": content}
    return {"type": "input_file", "filename": file_name(medium), "file_data": link(medium)}
