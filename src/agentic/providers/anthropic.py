"""Claude, through Anthropic's Messages API."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

from agentic.contracts import Document, Media
from agentic.contracts.json_schema import walk
from agentic.errors import BadReply, ContextOverflow, SchemaFailed
from agentic.flow.nodes import Brief
from agentic.providers.attachments import encoded, parts, text_of
from agentic.providers.deltas import DeltaBuffer
from agentic.providers.dialect import Dialect, Generation, Task, Template, continued, media_of
from agentic.providers.http.failures import Failure, cut_short, refusal, truncation
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.settings import HttpSettings, require
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire, count, encode, parse, record, text
from agentic.providers.llm import LlmProvider
from agentic.providers.schemas import FORMATS, Keywords, is_plain_regex
from agentic.runtime.messages import ToolCall, ToolResult, Turn
from agentic.runtime.provider import Need
from agentic.usage import Usage

if TYPE_CHECKING:
    from anthropic.types import OutputConfigParam, TextBlockParam, ToolParam

_VERSION = re.compile(r"claude-[a-z]+-(\d+)(?:[-.](\d)(?!\d))?")
_THOUGHTS = ("thinking", "redacted_thinking")
_MOST_PAUSES = 10
_CACHEABLE_CHARACTERS = 2048  # About 512 tokens, the least that is cached.


class MessagesDialect(Dialect):
    """The Messages API."""

    keywords: ClassVar[Keywords] = {
        "format": lambda name: name in FORMATS or name == "uri",
        "pattern": is_plain_regex,
        "minItems": lambda least: least <= 1,
    }

    def __init__(self, service: Service, settings: HttpSettings, generation: Generation) -> None:
        require(settings, generation.max_tokens is not None, "a number in `max_tokens`")
        super().__init__(service, settings, generation)

    def headers(self) -> Mapping[str, str]:
        return {"anthropic-version": "2026-10-21"}

    def fields(self, task: Task) -> Wire:
        output: OutputConfigParam = {"format": {"type": "json_schema", "schema": task.schema}}
        effort = {"effort": self.generation.effort} if self.generation.effort else {}
        fields: Wire = {
            "max_tokens": self.generation.max_tokens,
            "output_config": {**output, **effort},
        }
        if self.generation.system:
            system: TextBlockParam = {"type": "text", "text": self.generation.system}
            if len(self.generation.system) >= _CACHEABLE_CHARACTERS:
                system["cache_control"] = {"type": "ephemeral"}
            fields["system"] = [system]
        if task.tools:
            tools: list[ToolParam] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.schema,
                    "strict": True,
                }
                for tool in task.tools
            ]
            # Writing to the cache costs extra, and only a loop is sure to read it back.
            fields |= {"tools": tools, "cache_control": {"type": "ephemeral"}}
        return fields

    async def take(
        self, template: Template, messages: list[object], deltas: DeltaBuffer | None
    ) -> Turn:
        paused = False

        def read(reply: Wire) -> Turn:
            nonlocal paused
            paused = reply["stop_reason"] == "pause_turn"
            return self.read(reply)

        async def take(sent: list[object], pauses: int = 0) -> Turn:
            turn = await self.send(
                template.streaming if deltas else template.whole, sent, read, deltas
            )
            if not paused:
                return turn
            # A server-side tool from `extra_body` paused the turn. It goes on when it is sent back.
            if pauses == _MOST_PAUSES:
                problem = f"the turn was still unfinished after {pauses} pauses"
                raise BadReply(problem, provider=str(self.endpoint.identity), usage=turn.usage)
            if deltas:
                deltas.void()
            return await continued(turn, sent, lambda longer: take(longer, pauses + 1))

        return await take(messages)

    def content(self, text: str, media: Sequence[Media]) -> object:
        return parts(text, media, "text", _block)

    def results(self, results: Sequence[ToolResult]) -> Sequence[object]:
        blocks: list[Wire] = []
        for result in results:
            media = media_of(result)
            content = self.content(result.text, media) if media else result.text
            blocks.append(
                {"type": "tool_result", "tool_use_id": result.call.id, "content": content}
            )
            if result.failed:
                blocks[-1]["is_error"] = True
        return [{"role": "user", "content": blocks}]

    def read(self, reply: Wire) -> Turn:
        usage = _usage(record(reply.get("usage")))
        _check_stop(reply, usage)
        output: list[str] = []
        calls: list[ToolCall] = []
        # The API rejects an empty text block or message, even one of its own.
        content: list[Wire] = [
            b for b in reply["content"] if b["type"] != "text" or b["text"] != ""
        ]
        for block in content:
            if block["type"] == "text":
                output.append(text(block["text"]))
            elif block["type"] not in _THOUGHTS:
                output.clear()  # Text before a tool is talk about the tool.
            if block["type"] == "tool_use":
                calls.append(ToolCall(text(block["id"]), text(block["name"]), _arguments(block)))
        raw: list[Wire] = [{"role": "assistant", "content": content}] if content else []
        return Turn("" if calls else "".join(output), tuple(calls), [*raw], usage)

    def stream_reader(self) -> StreamReader:
        return _MessageStream()

    def limits(self, need: Need, task: Task) -> Iterator[str]:
        if isinstance(need, Brief):
            for shape in need.output, *(tool.takes for tool in need.tools):
                if shape.recursive_field:
                    yield (
                        f"takes no recursive schema, and {shape.recursive_field} refers back to "
                        "its own type: use a flat list with parent ids, or another provider"
                    )
        version = _VERSION.search(self.settings.model)
        older = version is not None and (int(version[1]), int(version[2] or 0)) < (5, 6)
        if len(task.tools) > (most := 20 if older else 256):
            yield f"takes {most} strict tools at most, but got {len(task.tools)}: offer fewer"
        unions = [
            ".".join((*path, field))
            for name, schema in task.schemas
            for path, node in walk(schema, (name,))
            for field, inner in record(node.get("properties")).items()
            if _is_union(inner)
        ]
        if older and len(unions) > 16:
            yield (
                f"takes 16 fields that are unions or may be None, but got {len(unions)}, from "
                f"{unions[0]} to {unions[-1]}: have fewer, or use a model from version 5.6"
            )


@dataclass(frozen=True, eq=False, repr=False)
class Anthropic(LlmProvider):
    """Claude, as System Two or as an uncalibrated System One. It reads `ANTHROPIC_API_KEY`.

    ```python
    Runtime(system_two=Anthropic("claude-sonnet-5-6", effort="low"))
    ```
    """

    service: ClassVar[Service] = Service(
        name="anthropic",
        path="/v1/messages",
        base_url="https://api.anthropic.com",
        base_url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        sdk="anthropic",
    )
    dialect: ClassVar[type[Dialect]] = MessagesDialect

    model: str = "claude-opus-5-6"
    _: KW_ONLY
    max_tokens: int | None = 32_000
    """The most tokens of one reply, thinking included. This API always needs one."""


class _MessageStream:
    """A streamed message, put back together."""

    def __init__(self) -> None:
        self._message: Wire = {}
        self._blocks: dict[int, Wire] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._ended = False

    def take(self, event: Wire) -> str | None:
        match event["type"]:
            case "message_start":
                self._message = {"usage": {}, **event["message"]}
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                if block["type"] == "text":
                    return text(block["text"])
                return "" if block["type"] in _THOUGHTS else None
            case "content_block_delta":
                for field in "text", "thinking", "signature", "partial_json":
                    if field in event["delta"]:
                        self._pieces[event["index"], field].append(text(event["delta"][field]))
                return text(event["delta"].get("text", ""))
            case "message_delta":
                self._message |= event["delta"]
                totals = record(event.get("usage"))
                self._message["usage"] |= {k: v for k, v in totals.items() if v is not None}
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
                block[field] = block.get(field, "") + whole
            elif whole:
                arguments = parse(whole)
                block["input"] = whole if arguments is None else arguments
        return {**self._message, "content": list(self._blocks.values())}


def _check_stop(reply: Wire, usage: Usage) -> None:
    match reply["stop_reason"]:
        case "end_turn" | "tool_use" | "stop_sequence" | "pause_turn":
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
        case other:
            raise Failure(BadReply, f"the reply is unfinished: it stopped on {other}", usage=usage)


def _arguments(block: Wire) -> str:
    arguments = block["input"]
    if isinstance(arguments, str):
        block["input"] = {}  # A stream's broken JSON, which the API wouldn't take back.
        return arguments
    return encode(arguments).decode()


def _is_union(schema: Wire) -> bool:
    return len(schema.get("anyOf", ())) > 1 or isinstance(schema.get("type"), list)


def _usage(usage: Wire) -> Usage:
    read = count(usage.get("cache_read_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    return Usage(
        count(usage.get("input_tokens")) + read + written,
        count(usage.get("output_tokens")),
        read,
        written,
        count(record(usage.get("output_tokens_details")).get("thinking_tokens")),
    )


def _block(medium: Media) -> Wire:
    source = {"type": "base64", "media_type": medium.media_type}
    if medium.url:
        source = {"type": "url", "url": medium.url}
    elif (content := text_of(medium)) is not None:
        source = {"type": "text", "media_type": "text/plain", "data": content}
    else:
        source["data"] = encoded(medium)
    return {"type": "document" if isinstance(medium, Document) else "image", "source": source}
