"""Any server that speaks Chat Completions, such as llama.cpp, vLLM, Ollama and OpenRouter."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar
from uuid import uuid4

from agentic.contracts import Image, Media
from agentic.errors import BadRequest, Unavailable
from agentic.providers.attachments import file_name, link, parts, quoted_text
from agentic.providers.chat_format import function_tool
from agentic.providers.deltas import DeltaBuffer
from agentic.providers.dialect import (
    Dialect,
    Task,
    Template,
    continued,
    flagged,
    media_of,
    messages_of,
)
from agentic.providers.http.failures import Failure, cut_short, refusal, reported, truncation
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.target import Service, host_of
from agentic.providers.http.wire import Wire, encode, parse, record, text
from agentic.providers.llm import LlmProvider
from agentic.providers.openai import usage_of
from agentic.providers.schemas import BOUNDS, LENGTHS, Keywords, is_plain_regex
from agentic.runtime.messages import ToolCall, ToolResult, Turn
from agentic.usage import Usage

_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")
# llama.cpp makes a grammar only of a pattern that is anchored, and has no class such as \d.
_GRAMMAR_REGEX = re.compile(r"\^(?:[^\\]|\\[.+*?()\[\]{}|])*\$")


class ChatDialect(Dialect):
    """Chat Completions."""

    keywords: ClassVar[Keywords] = {
        **BOUNDS,
        **dict.fromkeys(LENGTHS, lambda length: length <= 1000),  # A grammar unrolls each one.
        "format": ("date-time", "time", "date", "uuid").__contains__,
        "pattern": lambda regex: is_plain_regex(regex) and bool(_GRAMMAR_REGEX.fullmatch(regex)),
    }
    system_role: ClassVar[str] = "system"

    def shaping(self) -> dict[str, object]:
        # A model's name means what its server makes of it. Ports come and go.
        return {**super().shaping(), "host": self._host}

    @property
    def _host(self) -> str | None:
        return host_of(self.settings.base_url or getattr(self.settings.client, "base_url", ""))

    def fields(self, task: Task) -> Wire:
        output = {"name": task.label, "schema": task.schema, "strict": True}
        return {**self._tuning(), "response_format": {"type": "json_schema", "json_schema": output}}

    def _tuning(self) -> Wire:
        fields: Wire = {
            "max_tokens": self.generation.max_tokens,
            "reasoning_effort": self.generation.effort,
        }
        if self._host == "openrouter.ai":
            fields["provider"] = {"require_parameters": True}  # Or a route may drop the schema.
        return {name: value for name, value in fields.items() if value}

    def template(self, task: Task) -> Template:
        fields = self.fields(task)
        tools = [function_tool(t.name, t.description, t.schema, strict=True) for t in task.tools]
        return Template(
            self.request(fields),
            self.request({**fields, "stream": True, "stream_options": {"include_usage": True}}),
            hint=f"Answer in JSON, to this schema:\n{encode(task.schema).decode()}",
            tools_only=self.request({**self._tuning(), "tools": tools}) if tools else None,
        )

    async def take(
        self, template: Template, messages: list[object], deltas: DeltaBuffer | None
    ) -> Turn:
        if not template.tools_only:
            return await super().take(template, messages, deltas)
        # Under a schema these servers can't call a tool, and the model invents the result. So it
        # first has its tools and no schema, and when it calls none, the schema and no tools.
        free = await self.send(template.tools_only, messages, self.read)
        if free.calls:
            return free
        asked = replace(free, raw=[*messages_of(free), {"role": "user", "content": template.hint}])
        return await continued(asked, messages, partial(super().take, template, deltas=deltas))

    def content(self, text: str, media: Sequence[Media]) -> object:
        return parts(text, media, "text", self._part)

    def _part(self, medium: Media) -> Wire:
        if isinstance(medium, Image):
            return {"type": "image_url", "image_url": {"url": link(medium)}}
        if medium.url:
            problem = "Chat Completions takes no document by URL: pass the document's bytes"
            raise BadRequest(problem, provider=str(self.endpoint.identity))
        if (content := quoted_text(medium)) is not None:
            return {"type": "text", "text": content}
        return {"type": "file", "file": {"filename": file_name(medium), "file_data": link(medium)}}

    def results(self, results: Sequence[ToolResult]) -> Sequence[object]:
        messages: list[object] = [
            {"role": "tool", "tool_call_id": result.call.id, "content": flagged(result)}
            for result in results
        ]
        # A tool's message holds only text, so its media follow as the user's.
        return messages + [
            self.user(f"These belong to the result of the call {result.call.id}.", media)
            for result in results
            if (media := media_of(result))
        ]

    def read(self, reply: Wire) -> Turn:
        usage = usage_of(record(reply.get("usage")), "prompt_tokens", "completion_tokens")
        choice = reply["choices"][0]
        _check_finish(choice, usage)
        said: Wire = choice["message"]
        content = said.get("content") or ""
        message: Wire = {"role": "assistant", "content": content}
        for field in "reasoning", "reasoning_content", "reasoning_details", "extra_content":
            if said.get(field):
                message[field] = said[field]
        if not said.get("tool_calls"):
            return Turn(_words(content), (), [message], usage)
        calls = tuple(_call(call) for call in said["tool_calls"])
        return Turn("", calls, [{**message, "tool_calls": said["tool_calls"]}], usage)

    def stream_reader(self) -> StreamReader:
        return _Chunks()


@dataclass(frozen=True, eq=False, repr=False)
class OpenAICompatible(LlmProvider):
    """A model on a server that speaks Chat Completions. It sends no key but `api_key`.

    ```python
    Runtime(system_two=OpenAICompatible("qwen3", base_url="http://localhost:11434/v1"))
    ```
    """

    service: ClassVar[Service] = Service("openai-compatible", "/chat/completions", sdk="openai")
    dialect: ClassVar[type[Dialect]] = ChatDialect


class _Chunks:
    """A streamed completion, put back together. No request with tools is streamed."""

    def __init__(self) -> None:
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[Wire] = []
        self._ending: Wire | None = None
        self._usage: object = None

    def take(self, event: Wire) -> str | None:
        self._usage = event.get("usage") or self._usage
        if not event.get("choices"):
            return ""
        choice = event["choices"][0]
        if choice.get("index"):
            return ""
        if choice.get("finish_reason"):
            self._ending = choice
        delta = record(choice.get("delta"))
        for field in _TEXT_FIELDS:
            if delta.get(field):
                self._pieces[field].append(_words(delta[field]))
        self._details += delta.get("reasoning_details") or ()
        return _words(delta.get("content") or "")

    def reply(self) -> Wire:
        if self._ending is None:
            raise cut_short()
        message: Wire = {field: "".join(pieces) for field, pieces in self._pieces.items()}
        message["reasoning_details"] = self._details
        return {"choices": [{**self._ending, "message": message}], "usage": self._usage}


def _words(content: Any) -> str:
    """The text of a message. Some servers send it as parts, among those of the model's thoughts."""
    if type(content) is str:
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _check_finish(choice: Wire, usage: Usage) -> None:
    if reason := record(choice.get("message")).get("refusal"):
        raise refusal(reason, usage)
    match choice.get("finish_reason"):
        case "length" | "model_length":
            raise truncation(usage)
        case "content_filter":
            raise refusal("a content filter stopped the reply", usage)
        case "error" if choice.get("error"):
            raise reported(choice)
        case "error" | "abort":
            raise Failure(Unavailable, "the server broke off the reply", True, usage)
        case _:
            pass


def _call(call: Wire) -> ToolCall:
    """Read a call, and mend what its own server would reject when the call is sent back."""
    function = call["function"]
    arguments = function.get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = encode(arguments).decode()
    function["arguments"] = "{}" if parse(arguments) is None else arguments
    call["id"] = call.get("id") or uuid4().hex[:9]
    return ToolCall(text(call["id"]), text(function["name"]), arguments)
