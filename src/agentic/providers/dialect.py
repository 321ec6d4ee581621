"""The base for each LLM API: how a request is written, and how a reply is read."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

from agentic.chat import Message
from agentic.contracts import Json, Media
from agentic.errors import ProviderError
from agentic.providers.deltas import PARAGRAPH, DeltaBuffer, Streamed
from agentic.providers.history import MessageWriter, as_name
from agentic.providers.http.endpoint import Endpoint, Stream
from agentic.providers.http.replies import StreamReader
from agentic.providers.http.settings import HttpSettings
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire, merged
from agentic.providers.schemas import Keywords
from agentic.providers.unwrapping import unwrapped
from agentic.runtime.follow_ups import FOLLOW_UP, check_follow_up, named_shares
from agentic.runtime.messages import Turn
from agentic.runtime.prices import billed_shares, itemised
from agentic.runtime.provider import Need
from agentic.usage import Usage


class Generation(NamedTuple):
    """The settings that only an LLM has."""

    system: str
    effort: str | None
    max_tokens: int | None


@dataclass(frozen=True)
class Function:
    """A tool, with its schema trimmed."""

    name: str
    description: str
    schema: Wire


@dataclass(frozen=True)
class Task:
    """What a draft or a judgement asks for, with its schemas trimmed."""

    name: str
    schema: Wire
    tools: tuple[Function, ...] = ()
    fits: Callable[[str], bool] = bool
    """Whether a text is an answer."""
    is_plain_text: bool = False
    """Whether the answer is the model's words as they are, so that `schema` isn't sent."""
    instruction: str | None = None
    """A chat's, which follows the provider's own system prompt. A draft's is in its messages."""
    cache_key: str = ""
    """Set if every request starts with so much that is the same that it is marked for caching."""

    @property
    def label(self) -> str:
        """The name, in the alphabet that OpenAI allows."""
        return as_name(self.name, "output")

    @property
    def schemas(self) -> list[tuple[str, Wire]]:
        """Every schema of the request, with the name that an error gives it."""
        return [(self.name, self.schema), *((tool.name, tool.schema) for tool in self.tools)]


@dataclass(frozen=True)
class Template:
    """The requests of one task, but for their messages."""

    whole: Wire
    streaming: Wire
    hint: str = ""
    """Follows the prompt, for a server that doesn't show the model its schema."""
    fits: Callable[[str], bool] = bool
    second: "Template | None" = None
    """For a server that can't take tools and a schema at once: asks for an answer that `fits`."""
    is_plain_text: bool = False
    is_chat: bool = False


class Dialect(MessageWriter):
    """One API, as one provider's settings use it.

    `Turn.raw` is the messages that a turn added. As read, `Turn.preamble` is all of its words.
    """

    keywords: ClassVar[Keywords]
    messages_field: ClassVar[str] = "messages"
    system_role: ClassVar[str] = ""
    """The role of the system prompt's message, if it is one."""
    text_type: ClassVar[str] = "text"
    """The type of a text among the parts of a message."""
    least_cached: ClassVar[int] = 4096
    """The characters of the shortest prompt that is cached: about 1,024 tokens."""

    def __init__(self, service: Service, settings: HttpSettings, generation: Generation) -> None:
        self.settings: HttpSettings = settings
        self.generation: Generation = generation
        self.endpoint: Endpoint = Endpoint(service, settings, self.shaping(), self.headers)

    @abstractmethod
    def fields(self, task: Task) -> Wire:
        """A request for `task`, but for its model and its messages."""

    @abstractmethod
    def content(self, text: str, media: Sequence[Media]) -> list[Wire]:
        """The parts of a user's message that has attachments."""

    @abstractmethod
    def read(self, reply: Wire) -> Turn:
        """The turn in a reply. Raises `Failure` if it isn't whole."""

    @abstractmethod
    def stream_reader(self, streamed: Streamed) -> StreamReader:
        """A reader for one stream."""

    def breakpoint(self) -> Wire:
        """What marks a part as the end of a prefix to cache, if the server needs to be told."""
        return {}

    def system(self, task: Task, hint: str) -> list[object]:
        """The messages that every request for `task` starts with."""
        text = self.generation.system
        if task.instruction is not None:
            text = joined(text, task.instruction, hint)
        if not (self.system_role and text):
            return []
        mark = self.breakpoint() if task.cache_key and task.instruction is not None else {}
        content = [{"type": self.text_type, "text": text, **mark}] if mark else text
        return [{"role": self.system_role, "content": content}]

    def question(self, fixed: str, text: str, media: Sequence[Media]) -> object:
        """A user's message in which all that a cache can hold, `fixed`, comes first."""
        if not ((mark := self.breakpoint()) or media):
            return self.user(fixed + text)
        start = {"type": self.text_type, "text": fixed, **mark}
        return {"role": "user", "content": [start, *self.content(text, media)]}

    def shaping(self) -> Mapping[str, object]:
        """The settings that can change an answer, besides `extra_body` and feature headers."""
        return self.generation._asdict()

    def headers(self) -> Mapping[str, str]:
        """What the API wants with every request, besides the key."""
        return {}

    def limits(self, need: Need, task: Task) -> Iterator[str]:
        """Each way in which a step asks too much, as a sentence without its subject."""
        return iter(())

    def template(self, task: Task) -> Template:
        """What every request for `task` has."""
        fields = self.fields(task)
        streaming = self.request({**fields, "stream": True})
        return Template(
            self.request(fields),
            streaming,
            fits=task.fits,
            is_plain_text=task.is_plain_text,
            is_chat=task.instruction is not None,
        )

    async def take(
        self, template: Template, messages: list[object], deltas: DeltaBuffer | None
    ) -> Turn:
        """One turn, which streams if anyone listens. Some APIs need several requests for one."""
        request = template.streaming if deltas else template.whole
        turn = await self.send(request, messages, self.read, deltas)
        if template.is_plain_text:
            return replace(turn, text="" if turn.calls else turn.preamble)
        # Other servers speak every API, and not all of them hold their model to the schema.
        if (answer := unwrapped(turn.text)) == turn.text.lstrip() or not template.fits(answer):
            return turn
        if deltas:
            deltas.void()
            deltas.write(answer)
        return replace(turn, text=answer)

    def request(self, fields: Wire) -> Wire:
        """`fields` with the model, and with `extra_body` laid over them."""
        return merged({"model": self.settings.model, **fields}, self.settings.extra_body)

    def user(self, text: str, media: Sequence[Media] = ()) -> object:
        """A user's message."""
        return {"role": "user", "content": self.content(text, media) if media else text}

    def send(
        self,
        request: Wire,
        messages: list[object],
        read: Callable[[Wire], Turn],
        deltas: DeltaBuffer | None = None,
    ) -> Awaitable[Turn]:
        """Make one request."""
        stream = self.stream(deltas) if deltas else None
        return self.call({**request, self.messages_field: messages}, read, stream)

    def stream(self, deltas: DeltaBuffer | None) -> Stream:
        """How a streamed reply is read for `deltas`."""
        return Stream(partial(self.stream_reader, deltas.streamed if deltas else "output"), deltas)

    async def call(self, body: Wire, read: Callable[[Wire], Turn], stream: Stream | None) -> Turn:
        """Send `body`. The shares of the turn, or of the error, have all that sets their price."""
        model, host = self.endpoint.identity, self.endpoint.other_host()
        answered_by: object = None

        def note_model(reply: Wire) -> Turn:
            nonlocal answered_by
            answered_by = reply.get("model")
            return read(reply)

        try:
            turn = await self.endpoint.call(body, note_model, stream)
        except ProviderError as error:
            if error.usage:
                error.shares = billed_shares(model, error.usage, error.shares, host, answered_by)
            raise
        shares = billed_shares(model, turn.usage, turn.shares, host, answered_by)
        return turn if shares is turn.shares else replace(turn, shares=shares)

    async def continued(
        self, start: Turn, messages: list[object], take: Callable[[list[object]], Awaitable[Turn]]
    ) -> Turn:
        """One turn out of two requests: `start`, which answered `messages`, and what `take` adds.

        The budgets must allow the second. Each has a share of the usage, which the provider names.
        """
        model, shares = self.endpoint.as_sold(), start.shares or (("", start.usage),)
        try:
            check_follow_up(itemised(model, start.usage, named_shares(model, shares)))
        except ProviderError as error:
            error.usage, error.shares = start.usage, shares
            raise
        shares += FOLLOW_UP
        try:
            end = await take([*messages, *messages_of(start)])
        except ProviderError as error:
            error.shares = shares + (error.shares or (("", error.usage or Usage()),))
            error.usage = start.usage + (error.usage or Usage())
            raise
        return replace(
            end,
            raw=[*messages_of(start), *messages_of(end)],
            preamble=start.preamble + PARAGRAPH + end.preamble if start.preamble else end.preamble,
            usage=start.usage + end.usage,
            shares=shares + (end.shares or (("", end.usage),)),
        )


def messages_of(turn: Turn) -> Sequence[Json]:
    """The messages that one of an LLM's own turns added."""
    return turn.raw if isinstance(turn.raw, list) else ()


def joined(*texts: str) -> str:
    """The texts that aren't blank, as paragraphs."""
    return PARAGRAPH.join(text for text in texts if text.strip())


def flagged(result: Message) -> str:
    """A result's text, for an API that has no flag for a call that was turned down."""
    return f"Error: {result.text}" if result.failed else result.text
