"""Any server that speaks Chat Completions, such as llama.cpp, vLLM, Ollama and OpenRouter."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import ClassVar, cast

from agentic.chat import Message, ToolCall
from agentic.contracts import Image, Json, Media, Shown
from agentic.errors import BadRequest, ContextOverflow, ProviderError, SchemaFailed, Truncated
from agentic.providers.attachments import file_name, link, parts, quoted_text
from agentic.providers.chat_format import function_call, function_tool
from agentic.providers.chat_history import sendable
from agentic.providers.chat_replies import read_turn, usage_in
from agentic.providers.chat_streams import ChunkReader
from agentic.providers.deltas import DeltaBuffer, Streamed
from agentic.providers.dialect import (
    Dialect,
    Function,
    Task,
    Template,
    flagged,
    messages_of,
)
from agentic.providers.http.failures import MISWRITTEN, Failure
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.target import Service, host_of
from agentic.providers.http.wire import Wire, encode, merged
from agentic.providers.inlining import inlined
from agentic.providers.llm import LlmProvider
from agentic.providers.llm_judge import JudgePrompt
from agentic.providers.logprob_judge import LogprobJudge
from agentic.providers.logprobs import pick_prompt
from agentic.providers.profiles import ServerProfile, changes, profile_of
from agentic.providers.schemas import BOUNDS, LENGTHS, Keywords, is_plain_regex
from agentic.providers.truncation import FINGERPRINT, PromptCheck
from agentic.runtime.messages import Turn
from agentic.usage import Usage

_TOLD = "Your reply could not be used:"
_MOST_TIMES_TOLD = 4  # Then the server's error says more than `OutputRejected` would.
_TOOLS_FIRST = "Call the tools that you need first. Then answer in JSON, to this schema:"
_CUT = (
    "the server left out part of the prompt to fit its context window, so send less, or widen the "
    "window: on Ollama, with OLLAMA_CONTEXT_LENGTH or the model's `num_ctx`"
)
_UNSIGNED: Json = {"google": {"thought_signature": "skip_thought_signature_validator"}}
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
        chosen = self._chosen_profile
        profile = changes(chosen) if isinstance(chosen, ServerProfile) else chosen
        # A model's name means what its server makes of it. Ports come and go.
        return {**super().shaping(), "host": host_of(self._address), "profile": profile}

    @property
    def _address(self) -> object:
        return self.settings.base_url or getattr(self.settings.client, "base_url", "")

    @property
    def _chosen_profile(self) -> ServerProfile | str | None:
        return cast(OpenAICompatible, self.settings).profile  # Only it names this dialect.

    @cached_property
    def _profile(self) -> ServerProfile:
        return profile_of(self._chosen_profile, self._address)

    @property
    def takes_logprobs(self) -> bool:
        """Whether the server may be asked for log probabilities."""
        return self._profile.logprobs

    @cached_property
    def _prompt_check(self) -> PromptCheck:
        return PromptCheck(self.endpoint)

    def fields(self, task: Task) -> Wire:
        if task.is_plain_text:
            return {"tools": [self._tool(tool) for tool in task.tools]} if task.tools else {}
        kind, profile = self._profile.response_format, self._profile
        if kind == "json_schema" or self.settings.model.startswith(profile.json_schema_models):
            output = {"name": task.label, "schema": task.schema, "strict": True}
            return {"response_format": {"type": "json_schema", "json_schema": output}}
        return {} if kind == "text" else {"response_format": {"type": kind}}

    def request(self, fields: Wire) -> Wire:
        tuning = {
            self._profile.max_tokens_field: self.generation.max_tokens,
            "reasoning_effort": self.generation.effort,
        }
        own = {name: value for name, value in tuning.items() if value} | fields
        if own.get("stream") and self._profile.stream_options:
            own["stream_options"] = {"include_usage": True}
        return super().request(merged(own, self._profile.extra_body))

    def template(self, task: Task) -> Template:
        if task.is_plain_text:
            return super().template(task)
        schema = encode(task.schema).decode()
        answer = replace(super().template(task), hint=f"Answer in JSON, to this schema:\n{schema}")
        if not task.tools:
            return answer
        tools = {"tools": [self._tool(tool) for tool in task.tools]}
        return Template(
            self.request(tools),
            self.request({**tools, "stream": True}),
            hint=f"{_TOOLS_FIRST}\n{schema}",
            fits=task.fits,
            second=answer,
            is_chat=answer.is_chat,
        )

    def _tool(self, tool: Function) -> object:
        tool = tool if self._profile.tool_refs else inlined(tool)
        strict = {"strict": True} if self._profile.strict_tools else {}
        return function_tool(tool.name, tool.description, tool.schema, **strict)

    async def take(
        self, template: Template, messages: list[object], deltas: DeltaBuffer | None
    ) -> Turn:
        turn = await super().take(template, messages, deltas)
        if template.is_chat and _is_miswritten(turn):  # A chat keeps only what the model wrote.
            if deltas:
                deltas.void()
            return await self.continued(turn, messages, partial(self.take, template, deltas=deltas))
        # Under a schema these servers can't call a tool, and the model invents the result. So it
        # first has its tools and no schema, and if it then gives no answer that fits, the reverse.
        if turn.calls or not template.second or _is_miswritten(turn) or template.fits(turn.text):
            return turn
        if deltas:
            deltas.void()
            deltas.streamed = "output"  # No call can follow.
        hint = {"role": "user", "content": template.second.hint}
        asked = replace(turn, raw=[*messages_of(turn), hint], preamble="")
        under_schema = partial(self.take, template.second, deltas=deltas)
        return await self.continued(asked, messages, under_schema)

    async def send(
        self,
        request: Wire,
        messages: list[object],
        read: Callable[[Wire], Turn],
        deltas: DeltaBuffer | None = None,
    ) -> Turn:
        sent = sendable(messages, user_after_tool=self._profile.user_after_tool)
        last: Wire = {}

        def keep(reply: Wire) -> Turn:
            nonlocal last
            return read(last := reply)

        try:
            turn = await super().send(request, list(sent), keep, deltas)
        except Truncated as error:  # A window that is full leaves no room for a reply.
            error.usage = await self._check_whole(request, sent, last, error.usage or Usage())
            raise
        except SchemaFailed as error:
            if MISWRITTEN.search(error.message) and _times_told(sent) < _MOST_TIMES_TOLD:
                with suppress(Failure):  # A judge has had its last try.
                    return _miswritten(read, error)
            raise
        usage = await self._check_whole(request, sent, last, turn.usage)
        return turn if usage is turn.usage else replace(turn, usage=usage)

    async def _check_whole(
        self, request: Wire, sent: list[Wire], reply: Wire, used: Usage
    ) -> Usage:
        """Raise if the server cut the prompt. Gives `used`, with what it took to find out."""
        if not (self._profile.truncates or reply.get("system_fingerprint") == FINGERPRINT):
            return used
        counted = usage_in(reply).input_tokens
        try:
            is_cut, more = await self._prompt_check.run({**request, "messages": sent}, counted)
        except ProviderError as error:
            error.usage = used + (error.usage or Usage())
            raise
        if is_cut:
            raise ContextOverflow(_CUT, provider=str(self.endpoint.identity), usage=used + more)
        return used + more

    def content(self, text: str, media: Sequence[Media]) -> list[Wire]:
        return parts(text, media, "text", self._part, self._profile.media_types)

    def _part(self, medium: Media) -> Wire:
        if isinstance(medium, Image):
            return {"type": "image_url", "image_url": {"url": link(medium)}}
        if (content := quoted_text(medium)) is not None:
            return {"type": "text", "text": content}
        if self._profile.documents == "document_url":
            return {"type": "document_url", "document_url": link(medium)}
        if medium.url and self._profile.documents == "file":
            problem = "Chat Completions takes no document by URL: pass the document's bytes"
            raise BadRequest(problem, provider=str(self.endpoint.identity))
        return {"type": "file", "file": {"filename": file_name(medium), "file_data": link(medium)}}

    def assistant(self, text: str, calls: Sequence[ToolCall]) -> Sequence[object]:
        message: Wire = {"role": "assistant", "content": text}
        required = self._profile.required_thoughts
        if required == "reasoning_content":
            message[required] = ""
        if calls:
            more = {"extra_content": _UNSIGNED} if required == "thought_signature" else {}
            message["tool_calls"] = [function_call(call, **more) for call in calls]
        return [message]

    def results(self, results: Sequence[Message]) -> Sequence[object]:
        messages: list[object] = [
            {"role": "tool", "tool_call_id": result.call_id, "content": flagged(result)}
            for result in results
        ]
        # A tool's message holds only text, so its media follow as the user's.
        return messages + [
            self.user(f"These belong to the result of the call {result.call_id}.", result.media)
            for result in results
            if result.media
        ]

    def read(self, reply: Wire) -> Turn:
        return read_turn(reply)

    def stream_reader(self, streamed: Streamed) -> StreamReader:
        return ChunkReader(streamed)


@dataclass(frozen=True, eq=False, repr=False)
class OpenAICompatible(LlmProvider):
    """A model on a server that speaks Chat Completions. It sends no key but `api_key`.

    ```python
    Runtime(system_two=OpenAICompatible("qwen3", base_url="http://localhost:11434/v1"))
    ```
    """

    service: ClassVar[Service] = Service("openai-compatible", "/chat/completions", sdk="openai")
    dialect: ClassVar[type[Dialect]] = ChatDialect

    _: KW_ONLY
    profile: ServerProfile | str | None = None
    """What the server takes, or a service's name, such as `"mistral"`. By default, by address."""

    def __post_init__(self) -> None:
        profile_of(self.profile, "")  # Refuses one that doesn't exist.
        super().__post_init__()

    @cached_property
    def _logprobs(self) -> LogprobJudge | None:
        api = cast(ChatDialect, self._api)  # It is made from `dialect`.
        return LogprobJudge(api) if api.takes_logprobs else None

    def _probabilities(self, asked: JudgePrompt, shown: Shown, attempt: int = 1) -> Awaitable[Turn]:
        ask_for_numbers = partial(super()._probabilities, asked, shown)
        if not (self._logprobs and self._logprobs.is_possible):
            return ask_for_numbers(attempt)
        picking = pick_prompt(asked.questions)
        prompt = self._prompt(picking)
        messages = prompt.asking(picking.about(shown), shown.media)
        return self._logprobs.judge(picking, prompt.template.whole, messages, ask_for_numbers)


def _miswritten(read: Callable[[Wire], Turn], error: SchemaFailed) -> Turn:
    """A turn with no answer, which the draft or the judge sends back, and the server's reason."""
    turn = read({"choices": [{"message": {}}]})
    reason = {"role": "user", "content": f"{_TOLD} {error.message}"}
    return replace(turn, raw=[*messages_of(turn), reason], usage=error.usage or Usage())


def _times_told(sent: list[Wire]) -> int:
    """How many replies the server has refused since the last that called a tool."""
    latest = takewhile(lambda message: message["role"] != "tool", reversed(sent))
    return sum(str(message["content"]).startswith(_TOLD) for message in latest)


def _is_miswritten(turn: Turn) -> bool:
    return len(messages_of(turn)) > 1
