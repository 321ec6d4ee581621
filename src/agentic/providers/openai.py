"""GPT, through OpenAI's Responses API."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from agentic.chat import Message, ToolCall
from agentic.contracts import Image, Media
from agentic.providers.attachments import IMAGES_AND_PDF, file_name, link, parts, quoted_text
from agentic.providers.deltas import Streamed
from agentic.providers.dialect import Dialect, Generation, Task, flagged
from agentic.providers.http.endpoint import Stream
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.settings import HttpSettings, require
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire, items, record
from agentic.providers.llm import BatchableProvider
from agentic.providers.openai_replies import ResponseStream, turn_of
from agentic.providers.schemas import (
    BOUNDS,
    FORMATS,
    LENGTHS,
    Keywords,
    always,
    deepest,
    everywhere,
    has_escaped_field,
    is_plain_regex,
    without_escapes,
)
from agentic.runtime.messages import Turn
from agentic.runtime.provider import Need

_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_VERSION = re.compile(r"gpt-(\d)(?!\d)(?:\.(\d+))?")
_CLIENT_TOOLS = ("computer", "computer_use_preview", "local_shell", "apply_patch", "custom")
_OFFICE_FILES = (
    *("msword", "rtf", "vnd.ms-excel", "vnd.ms-powerpoint", "vnd.oasis.opendocument.text"),
    *("vnd.apple.pages", "vnd.apple.keynote"),
    "vnd.openxmlformats-officedocument.wordprocessingml.document",
    "vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "vnd.openxmlformats-officedocument.presentationml.presentation",
)
_TAKES = (*IMAGES_AND_PDF, "text/*", *(f"application/{name}" for name in _OFFICE_FILES))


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
    text_type: ClassVar[str] = "input_text"

    def __init__(self, service: Service, settings: HttpSettings, generation: Generation) -> None:
        super().__init__(service, settings, generation)
        self.endpoint.retry_stream = Stream(ResponseStream)

    def headers(self) -> Mapping[str, str]:
        return account_headers(self.settings)

    def fields(self, task: Task) -> Wire:
        fields: Wire = {"store": False}
        if not task.is_plain_text:
            output = {"type": "json_schema", "name": task.label, **_strict(task.schema, "schema")}
            fields["text"] = {"format": output}
        if task.cache_key and self.breakpoint():
            fields["prompt_cache_key"] = task.cache_key  # It sends them to the same machines.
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
                    **_strict(tool.schema, "parameters"),
                }
                for tool in task.tools
            ]
        return fields

    def breakpoint(self) -> Wire:
        # From 5.6 a prefix is found only where it was marked. Earlier models refuse the mark.
        version = _VERSION.search(self.settings.model)
        is_new = version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)
        options = self.settings.extra_body.get("prompt_cache_options", {} if is_new else None)
        return {} if options is None else {"prompt_cache_breakpoint": {"mode": "explicit"}}

    def content(self, text: str, media: Sequence[Media]) -> list[Wire]:
        return parts(text, media, self.text_type, _part, _TAKES)

    def assistant(self, text: str, calls: Sequence[ToolCall]) -> Sequence[object]:
        # With no `id`, an item needs no reasoning before it. llama.cpp needs its `type`.
        message = {"type": "message", "role": "assistant", "content": text}
        said: list[object] = [message] if text else []
        return said + [
            {"type": "function_call", "call_id": it.id, "name": it.name, "arguments": it.arguments}
            for it in calls
        ]

    def results(self, results: Sequence[Message]) -> Sequence[object]:
        return [
            {
                "type": "function_call_output",
                "call_id": it.call_id,
                "output": self.content(it.text, it.media) if it.media else flagged(it),
            }
            for it in results
        ]

    def read(self, reply: Wire) -> Turn:
        return turn_of(reply, self.endpoint.identity, self.generation.max_tokens)

    def stream_reader(self, streamed: Streamed) -> StreamReader:
        return ResponseStream(streamed)

    def limits(self, need: Need, task: Task) -> Iterator[str]:
        for name, schema in task.schemas:
            yield from _schema_limits(name, schema)
        for tool in filter(
            _needs_client, map(record, items(self.settings.extra_body.get("tools")))
        ):
            yield (
                f"can't answer the calls of the {tool.get('type')} tool in `extra_body`: offer it "
                'with `tool(...)`, or for an MCP server set `"require_approval": "never"`'
            )


@dataclass(frozen=True, eq=False, repr=False)
class OpenAI(BatchableProvider):
    """GPT, for drafts and for uncalibrated judgements. It reads `OPENAI_API_KEY`.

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


def account_headers(settings: HttpSettings) -> Mapping[str, str]:
    """The organization and the project, where the environment names them."""
    headers: dict[str, str] = {}
    for name, variable in _ACCOUNT_HEADERS.items():
        if value := settings.environment.get(variable, "").strip():
            require(settings, value.isprintable(), f"{variable} to be one line")
            headers[name] = value
    return headers


def _strict(schema: Wire, field: str) -> Wire:
    """`schema` under `field`, in strict mode unless that would reject it."""
    return {field: without_escapes(schema), "strict": not has_escaped_field(schema)}


def _needs_client(tool: Wire) -> bool:
    if tool.get("type") == "mcp":
        return tool.get("require_approval", "always") in ("always", None)
    return tool.get("type") in _CLIENT_TOOLS or tool.get("execution") == "client"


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
    if medium.media_type not in _TAKES and (content := quoted_text(medium)) is not None:
        return {"type": "input_text", "text": content}
    return {"type": "input_file", "filename": file_name(medium), "file_data": link(medium)}
