"""What the three LLM APIs share: a conversation as a list of messages, and one turn of it."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import ClassVar
from weakref import WeakKeyDictionary

from agentic.contracts import Json, Media, Shown
from agentic.errors import BadReply, ProviderError
from agentic.flow.nodes import Brief
from agentic.providers.http.endpoint import HttpProvider, Reply, Stream
from agentic.providers.http.failures import Failure
from agentic.providers.http.replies import DeltaBuffer, StreamReader
from agentic.providers.http.wire import Wire, encode, merged
from agentic.providers.llm_judge import JudgePrompt, judge_prompt
from agentic.providers.schemas import Keywords, trimmed
from agentic.runtime.messages import Conversation, Exchange, Judgement, ToolResult, Turn, Verdict
from agentic.runtime.provider import Need
from agentic.usage import Usage

_POLL_ATTEMPTS = 3


@dataclass(frozen=True)
class Function:
    """A tool, with its schema trimmed."""

    name: str
    description: str
    schema: Wire


@dataclass(frozen=True)
class Task:
    """What a draft or a poll asks for, with its schemas trimmed."""

    name: str
    schema: Wire
    tools: tuple[Function, ...] = ()

    @property
    def label(self) -> str:
        """The name, in the alphabet that OpenAI allows."""
        return re.sub(r"[^a-zA-Z0-9_-]+", "_", self.name).strip("_")[:64] or "output"

    @property
    def schemas(self) -> list[tuple[str, Wire]]:
        """Every schema of the request, with the name that an error gives it."""
        return [(self.name, self.schema), *((tool.name, tool.schema) for tool in self.tools)]


@dataclass(frozen=True)
class Plan:
    """The parts of a request that are the same for every input, already encoded."""

    whole: bytes
    streaming: bytes
    hint: str = ""
    """Follows the prompt, for a server that doesn't show the model its schema."""
    tools_only: bytes = b""
    """For a server that can't take tools and a schema in one request."""

    def head(self, deltas: DeltaBuffer | None) -> bytes:
        """The start of the request, which streams if anyone listens."""
        return self.streaming if deltas else self.whole


@dataclass(frozen=True, eq=False, repr=False)
class Llm(HttpProvider):
    """An LLM behind an HTTP API. `Turn.raw` is the list of messages that the turn added."""

    _keywords: ClassVar[Keywords]
    _messages_field: ClassVar[str] = "messages"
    _system_role: ClassVar[str] = ""

    _: KW_ONLY
    system: str = ""
    """A system prompt for every call."""
    effort: str | None = None
    """How hard the model thinks, such as `"low"` or `"high"`. By default, the model decides."""
    max_tokens: int | None = None
    """The most tokens of one reply, reasoning included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(str in type(self.system).__mro__, "text in `system`")
        if self.max_tokens is not None:
            self._require_number("max_tokens", above=0, whole=True)

    async def turn(self, conversation: Conversation, /) -> Turn:
        """Take exactly one turn."""
        plan = self._plan(conversation.brief)
        messages = self._opening(conversation.prompt, conversation.input, plan)
        encoded = self._encoded
        messages += [encoded.get(past) or self._encode(past) for past in conversation.history]
        if conversation.listener is None:
            return await self._take(plan, messages, None)
        deltas = DeltaBuffer()
        return await deltas.tell(conversation.listener, self._take(plan, messages, deltas))

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question in one reply. The probabilities are not calibrated."""
        poll = judge_prompt(request.questions)
        prompt = f"{poll.instruction}\n\nInput:\n{request.input.text}"
        turn = await self._poll(poll, self._opening(prompt, request.input, self._plan(poll)))
        return Verdict(poll.readings(turn.text), turn.usage)

    @abstractmethod
    def _fields(self, task: Task) -> Wire:
        """A request for `task`, but for its messages."""

    @abstractmethod
    def _content(self, text: str, media: Sequence[Media]) -> object:
        """The content of a user's message."""

    @abstractmethod
    def _results(self, results: Sequence[ToolResult]) -> Sequence[object]:
        """The messages that answer a turn's tool calls."""

    @abstractmethod
    def _read(self, reply: Wire) -> Turn:
        """The turn in a reply. Raises `Failure` if it isn't whole."""

    @abstractmethod
    def _assembly(self) -> StreamReader:
        """A reader for one stream."""

    def _task_limits(self, task: Task) -> Iterator[str]:
        return iter(())

    async def _take(self, plan: Plan, messages: list[bytes], deltas: DeltaBuffer | None) -> Turn:
        return await self._send(plan.head(deltas), messages, self._read, deltas)

    async def _poll(self, poll: JudgePrompt, messages: list[bytes], attempt: int = 1) -> Turn:
        """A turn that answers `poll`. One that doesn't is sent back, with the reason."""
        problem = ""

        def read(reply: Wire) -> Turn:
            nonlocal problem
            turn = self._read(reply)
            problem = poll.problem(turn.text)
            if problem and attempt == _POLL_ATTEMPTS:
                raise Failure(
                    BadReply,
                    f"no usable probabilities in {attempt} replies, so try another model: "
                    f"{problem}. The last was: {turn.text or 'no text'}",
                    usage=turn.usage,
                )
            return turn

        turn = await self._send(self._plan(poll).whole, messages, read)
        if not problem:
            return turn
        complaint = f"That answer was rejected: {problem}.\nGive a corrected one."
        told = replace(turn, raw=[*messages_of(turn), {"role": "user", "content": complaint}])
        return await continued(told, messages, partial(self._poll, poll, attempt=attempt + 1))

    async def _send(
        self,
        head: bytes,
        messages: list[bytes],
        read: Callable[[Wire], Reply],
        deltas: DeltaBuffer | None = None,
    ) -> Reply:
        body = b"".join((head, b",".join(messages), b"]}"))
        return await self._call(body, read, Stream(self._assembly, deltas) if deltas else None)

    def _prepare(self, task: Task) -> Plan:
        fields = self._fields(task)
        return Plan(self._head(fields), self._head({**fields, "stream": True}))

    def _head(self, fields: Wire) -> bytes:
        """A request's JSON, up to where its messages start."""
        body = merged({"model": self.model, **fields}, self.extra_body)
        return encode({**body, self._messages_field: []}).removesuffix(b"]}")

    def _user(self, text: str, media: Sequence[Media] = ()) -> object:
        return {"role": "user", "content": self._content(text, media) if media else text}

    def _opening(self, prompt: str, shown: Shown, plan: Plan) -> list[bytes]:
        if plan.hint and not plan.tools_only:
            prompt = f"{prompt}\n\n{plan.hint}"
        return [*self._preamble, encode(self._user(prompt, shown.media))]

    def _encode(self, past: Exchange) -> bytes:
        reply = self._results(past.results) if past.results else [self._user(past.rejection)]
        self._encoded[past] = encoded = items([*messages_of(past.turn), *reply])
        return encoded

    def _plan(self, asked: Brief | JudgePrompt) -> Plan:
        if (plan := self._plans.get(asked)) is None:
            plan = self._plans[asked] = self._prepare(self._task(asked))
        return plan

    def _task(self, asked: Brief | JudgePrompt) -> Task:
        if isinstance(asked, JudgePrompt):
            return Task("answers", asked.schema)
        tools = (
            Function(tool.name, tool.description, trimmed(tool.takes.schema, self._keywords))
            for tool in asked.tools
        )
        return Task(asked.output.name, trimmed(asked.output.schema, self._keywords), tuple(tools))

    def _limits(self, need: Need) -> Iterator[str]:
        return self._task_limits(
            self._task(need if isinstance(need, Brief) else judge_prompt(need))
        )

    def _shaping(self) -> dict[str, object]:
        return {"system": self.system, "effort": self.effort, "max_tokens": self.max_tokens}

    @cached_property
    def _preamble(self) -> list[bytes]:
        if not (self.system and self._system_role):
            return []
        return [encode({"role": self._system_role, "content": self.system})]

    @cached_property
    def _plans(self) -> WeakKeyDictionary[Brief | JudgePrompt, Plan]:
        return WeakKeyDictionary()

    @cached_property
    def _encoded(self) -> WeakKeyDictionary[Exchange, bytes]:
        """Earlier turns are encoded once, so a late turn costs little more than an early one."""
        return WeakKeyDictionary()


async def continued(
    start: Turn, messages: list[bytes], take: Callable[[list[bytes]], Awaitable[Turn]]
) -> Turn:
    """One turn out of two requests: `start`, which answered `messages`, and what `take` adds."""
    try:
        end = await take([*messages, *filter(None, [items(messages_of(start))])])
    except ProviderError as error:
        error.usage = start.usage + (error.usage or Usage())
        raise
    return replace(end, raw=[*messages_of(start), *messages_of(end)], usage=start.usage + end.usage)


def messages_of(turn: Turn) -> Sequence[Json]:
    """The messages that one of an LLM's own turns added."""
    return turn.raw if isinstance(turn.raw, list) else ()


def items(messages: Sequence[object]) -> bytes:
    """Messages as JSON, without the brackets round them."""
    return encode(messages)[1:-1]


def media_of(result: ToolResult) -> Sequence[Media]:
    """The images and documents in a tool's output."""
    return () if isinstance(result.content, str) else result.content.media


def flagged(result: ToolResult) -> str:
    """A result's text, for an API that has no flag for a call that was turned down."""
    return f"Error: {result.text}" if result.failed else result.text
