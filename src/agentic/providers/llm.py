"""An LLM behind an HTTP API: a conversation as a list of messages, and one turn of it."""

from collections.abc import Awaitable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import ClassVar
from weakref import WeakKeyDictionary

from agentic.contracts import Shape, Shown
from agentic.errors import BadReply, DecodeError, ProviderError
from agentic.flow.briefs import Brief
from agentic.providers.caching import fixed_size
from agentic.providers.deltas import DeltaBuffer, streamed_of
from agentic.providers.dialect import (
    Dialect,
    Function,
    Generation,
    Task,
    messages_of,
)
from agentic.providers.http.failures import Failure
from agentic.providers.http.settings import HttpSettings, is_text, require
from agentic.providers.http.target import Service
from agentic.providers.http.wire import Wire
from agentic.providers.llm_judge import JudgePrompt, judge_prompt
from agentic.providers.prompts import StepPrompt
from agentic.providers.schemas import trimmed
from agentic.providers.unwrapping import unwrapped
from agentic.questions.question import JUDGE_ATTEMPTS
from agentic.runtime.follow_ups import named_shares
from agentic.runtime.messages import Conversation, Judgement, ModelId, Turn, Verdict
from agentic.runtime.provider import Need, Provider


@dataclass(frozen=True, eq=False, repr=False)
class LlmProvider(HttpSettings, Provider):
    """Drafts and judges through a `Dialect`. A subclass only names its service and its dialect."""

    service: ClassVar[Service]
    dialect: ClassVar[type[Dialect]]

    _: KW_ONLY
    system: str = ""
    """A system prompt for every call."""
    effort: str | None = None
    """How hard the model thinks, such as `"low"` or `"high"`. By default, the model decides."""
    max_tokens: int | None = None
    """The most tokens of one reply, reasoning included."""

    _api: Dialect = field(init=False)
    _prompts: WeakKeyDictionary[Brief | JudgePrompt, StepPrompt] = field(
        init=False, default_factory=WeakKeyDictionary[Brief | JudgePrompt, StepPrompt]
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, is_text(self.system), "text in `system`")
        if self.max_tokens is not None:
            self._require_number("max_tokens", above=0, whole=True)
        generation = Generation(self.system, self.effort, self.max_tokens)
        object.__setattr__(self, "_api", self.dialect(self.service, self, generation))

    def identify(self, need: Need) -> ModelId:
        """The model, and every setting that can change its answers."""
        return self._api.endpoint.identity

    def candidates(self, need: Need) -> Sequence[ModelId]:
        """The model, at the host that sets its price."""
        return [self._api.endpoint.as_sold()]

    def faults(self, need: Need) -> Sequence[str]:
        """A missing key, and whatever in `need` is past the provider's limits."""
        task = self._task(need if isinstance(need, Brief) else judge_prompt(need))
        return self._api.endpoint.faults(self._api.limits(need, task))

    async def aclose(self) -> None:
        """Close this event loop's connections, once the calls on them have ended."""
        await self._api.endpoint.aclose()

    async def turn(self, conversation: Conversation, /) -> Turn:
        """Take exactly one turn."""
        brief = conversation.brief
        prompt = self._prompt(brief)
        if prompt.warmer and not self._is_batched:
            async with prompt.warmer.turn():
                turn = await self._take(prompt, conversation)
        else:
            turn = await self._take(prompt, conversation)
        preamble = turn.preamble if brief.is_chat and turn.calls else ""
        return replace(turn, preamble=preamble, binding=prompt.binding(conversation))

    @property
    def _is_batched(self) -> bool:
        """Whether a request waits for the others, so that none of them may wait for it."""
        return False

    def _take(self, prompt: StepPrompt, conversation: Conversation) -> Awaitable[Turn]:
        template, messages = prompt.template, prompt.messages(conversation)
        if conversation.listener is None:
            return self._with_shares(self._api.take(template, messages, None))
        deltas = DeltaBuffer(streamed_of(conversation.brief))
        taking = deltas.tell(conversation.listener, self._api.take(template, messages, deltas))
        return self._with_shares(taking)

    async def answer(self, request: Judgement, /) -> Verdict:
        """Answer every question in one reply. The probabilities are not calibrated."""
        asked = judge_prompt(request.questions)
        turn = await self._with_shares(self._probabilities(asked, request.input))
        return Verdict(asked.readings(turn.text), turn.usage, shares=turn.shares)

    def _probabilities(self, asked: JudgePrompt, shown: Shown, attempt: int = 1) -> Awaitable[Turn]:
        messages = self._prompt(asked).asking(asked.about(shown), shown.media)
        return self._judge(asked, messages, attempt)

    async def _with_shares(self, taking: Awaitable[Turn]) -> Turn:
        """The turn, with this model's name on each request's share if it took several."""
        model = self._api.endpoint.as_sold
        try:
            turn = await taking
        except ProviderError as error:
            error.shares = named_shares(model(), error.shares)
            raise
        return replace(turn, shares=named_shares(model(), turn.shares)) if turn.shares else turn

    async def _judge(self, asked: JudgePrompt, messages: list[object], attempt: int = 1) -> Turn:
        """A turn that answers `asked`. One that doesn't is sent back, with the reason."""
        problem = ""

        def read(reply: Wire) -> Turn:
            nonlocal problem
            turn = self._api.read(reply)
            turn = replace(turn, text=unwrapped(turn.text))
            problem = asked.problem(turn.text)
            if problem and attempt == JUDGE_ATTEMPTS:
                raise Failure(BadReply, asked.given_up(problem, turn.text), usage=turn.usage)
            return turn

        turn = await self._api.send(self._prompt(asked).template.whole, messages, read)
        if not problem:
            return turn
        told = replace(turn, raw=[*messages_of(turn), asked.complaint(problem)])
        again = partial(self._judge, asked, attempt=attempt + 1)
        return await self._api.continued(told, messages, again)

    def _prompt(self, asked: Brief | JudgePrompt) -> StepPrompt:
        if (prompt := self._prompts.get(asked)) is None:
            prompt = self._prompts[asked] = StepPrompt(self._api, self._task(asked))
        return prompt

    def _task(self, asked: Brief | JudgePrompt) -> Task:
        if isinstance(asked, JudgePrompt):
            return Task("answers", asked.schema)
        keywords = self._api.keywords
        tools = (
            Function(tool.name, tool.description, trimmed(tool.takes.schema, keywords))
            for tool in asked.tools
        )
        schema, fits = trimmed(asked.output.schema, keywords), partial(_fits, asked.output)
        return Task(
            asked.output.name,
            schema,
            tuple(tools),
            fits,
            asked.output.is_plain_text,
            asked.instruction if asked.is_chat else None,
            self._cache_key(asked),
        )

    def _cache_key(self, brief: Brief) -> str:
        # A system prompt that is no message has a breakpoint of its own.
        system = self.system if self._api.system_role else ""
        if len(system) + fixed_size(brief) < self._api.least_cached:
            return ""
        start = ascii([system, brief.instruction, [answer for _, answer in brief.examples]])
        return sha256(start.encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False, repr=False)
class BatchableProvider(LlmProvider):
    """An LLM whose service has a batch API."""

    _: KW_ONLY
    batch: bool = False
    """Send requests through the batch API: half the price, and up to a day for each batch."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, type(self.batch) is bool, "True or False in `batch`")
        if self.batch:
            from agentic.providers.batches.endpoint import BatchEndpoint

            api = self._api
            api.endpoint = BatchEndpoint(self.service, self, api.shaping(), api.headers)

    @property
    def _is_batched(self) -> bool:
        return self.batch


def _fits(output: Shape[object], text: str) -> bool:
    try:
        output.decode(text)
    except Exception as error:  # Any other is a validator's fault, which the draft will raise.
        return not isinstance(error, DecodeError)
    return True
