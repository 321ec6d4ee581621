"""Claude, through Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from agentic.chat import Message, ToolCall
from agentic.contracts import Document, Media
from agentic.contracts.json_schema import walk
from agentic.errors import BadReply
from agentic.flow.briefs import Brief
from agentic.providers.anthropic_history import with_history
from agentic.providers.anthropic_replies import PAUSES, MessageStream, turn_of
from agentic.providers.attachments import encoded, parts, text_of
from agentic.providers.deltas import PARAGRAPH, DeltaBuffer, Streamed
from agentic.providers.dialect import Dialect, Generation, Task
from agentic.providers.http.endpoint import Stream
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.settings import HttpSettings, require
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire, count, parse, record
from agentic.providers.llm import BatchableProvider
from agentic.providers.schemas import FORMATS, Keywords, is_plain_regex
from agentic.runtime.messages import Turn
from agentic.runtime.provider import Need

if TYPE_CHECKING:
    from anthropic.types import OutputConfigParam, ToolParam

_VERSION = re.compile(r"claude-[a-z]+-(\d+)(?:[-.](\d)(?!\d))?")
_MOST_UNSTREAMED = 32_000  # A longer reply is likely to outlast a silent connection.
_MOST_PAUSES = 10


class MessagesDialect(Dialect):
    """The Messages API."""

    keywords: ClassVar[Keywords] = {
        "format": lambda name: name in FORMATS or name == "uri",
        "pattern": is_plain_regex,
        "minItems": lambda least: least <= 1,
    }
    least_cached: ClassVar[int] = 2048  # About 512 tokens.

    def __init__(self, service: Service, settings: HttpSettings, generation: Generation) -> None:
        require(settings, generation.max_tokens is not None, "a number in `max_tokens`")
        super().__init__(service, settings, generation)
        self.endpoint.retry_stream = Stream(MessageStream)

    def headers(self) -> Mapping[str, str]:
        return {"anthropic-version": "2026-10-21"}

    def fields(self, task: Task) -> Wire:
        output: OutputConfigParam = {}
        if not task.is_plain_text:
            output["format"] = {"type": "json_schema", "schema": task.schema}
        fields: Wire = {"max_tokens": self.generation.max_tokens}
        effort = {"effort": self.generation.effort} if self.generation.effort else {}
        if output or effort:
            fields["output_config"] = {**output, **effort}
        own, chats = self.generation.system, task.instruction or ""
        marks = (
            self._mark() if len(own) >= self.least_cached else {},
            self.breakpoint() if len(own) + len(chats) >= self.least_cached else {},
        )
        texts = zip((own, chats), marks, strict=True)
        if system := [{"type": "text", "text": it, **mark} for it, mark in texts if it.strip()]:
            fields["system"] = system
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
            fields["tools"] = tools
        # Writing to the cache costs extra, and only a loop or a chat is sure to read it back.
        if task.tools or task.instruction is not None:
            fields["cache_control"] = {"type": "ephemeral"}
        return fields

    def breakpoint(self) -> Wire:
        return {} if self.settings.extra_body.get("cache_control", {}) is None else self._mark()

    def _mark(self) -> Wire:
        # No breakpoint may have a shorter life than one that comes after it.
        chosen = record(self.settings.extra_body.get("cache_control"))
        return {"cache_control": {"type": "ephemeral", **chosen}}

    async def send(
        self,
        request: Wire,
        messages: list[object],
        read: Callable[[Wire], Turn],
        deltas: DeltaBuffer | None = None,
        pauses: int = 0,
    ) -> Turn:
        """Make one request, and another for each time that a tool on the server pauses the turn."""
        paused = False

        def read_unless_paused(reply: Wire) -> Turn:
            nonlocal paused
            paused = reply["stop_reason"] in PAUSES
            return self.read(reply) if paused else read(reply)

        body = with_history(request, messages)
        stream = None
        if deltas or count(body.get("max_tokens")) > _MOST_UNSTREAMED:
            stream, body["stream"] = self.stream(deltas), True
        turn = await self.call(body, read_unless_paused, stream)
        if not paused:
            return turn
        if pauses == _MOST_PAUSES:
            problem = f"the turn was still unfinished after {pauses} pauses"
            error = BadReply(problem, provider=str(self.endpoint.identity), usage=turn.usage)
            error.shares = turn.shares
            raise error
        if deltas and deltas.streamed == "words":
            deltas.write(PARAGRAPH if turn.preamble else "")
        elif deltas:
            deltas.void()
        go_on = partial(self.send, request, read=read, deltas=deltas, pauses=pauses + 1)
        return await self.continued(turn, messages, go_on)

    def content(self, text: str, media: Sequence[Media]) -> list[Wire]:
        return parts(text, media, "text", _block)

    def assistant(self, text: str, calls: Sequence[ToolCall]) -> Sequence[object]:
        blocks: list[Wire] = [{"type": "text", "text": text}] if text else []
        blocks += (
            {"type": "tool_use", "id": call.id, "name": call.name, "input": parse(call.arguments)}
            for call in calls
        )
        return [{"role": "assistant", "content": blocks}]

    def results(self, results: Sequence[Message]) -> Sequence[object]:
        blocks: list[Wire] = []
        for result in results:
            content = self.content(result.text, result.media) if result.media else result.text
            blocks.append(
                {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
            )
            if result.failed:
                blocks[-1]["is_error"] = True
        return [{"role": "user", "content": blocks}]

    def read(self, reply: Wire) -> Turn:
        return turn_of(reply, self.endpoint.identity)

    def stream_reader(self, streamed: Streamed) -> StreamReader:
        return MessageStream(streamed == "words")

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
class Anthropic(BatchableProvider):
    """Claude, for drafts and for uncalibrated judgements. It reads `ANTHROPIC_API_KEY`.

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


def _is_union(schema: Wire) -> bool:
    return len(schema.get("anyOf", ())) > 1 or isinstance(schema.get("type"), list)


def _block(medium: Media) -> Wire:
    source = {"type": "base64", "media_type": medium.media_type}
    if medium.url:
        source = {"type": "url", "url": medium.url}
    elif (content := text_of(medium)) is not None:
        source = {"type": "text", "media_type": "text/plain", "data": content}
    else:
        source["data"] = encoded(medium)
    return {"type": "document" if isinstance(medium, Document) else "image", "source": source}
