"""The messages of one step's requests to one LLM."""

from hashlib import sha256
from weakref import WeakKeyDictionary

from agentic.chat.log import Log
from agentic.contracts import Media
from agentic.providers.caching import CacheWarmer
from agentic.providers.dialect import Dialect, Task, Template, messages_of
from agentic.providers.history import written
from agentic.providers.http.wire import encode
from agentic.runtime.messages import Conversation, Exchange

_LAYOUT = 1  # A signature covers how the messages before it were written, so raise this with that.


class StepPrompt:
    """All that the requests of a draft, a `converse` or a judgement have in common."""

    def __init__(self, api: Dialect, task: Task) -> None:
        self._api, self._has_tools = api, bool(task.tools)
        self.template: Template = api.template(task)
        self._system = api.system(task, self.template.hint)
        self._hint = f"\n\n{self.template.hint}" if self.template.hint else ""
        is_long = task.cache_key or len(api.generation.system) >= api.least_cached
        self.warmer: CacheWarmer | None = CacheWarmer() if is_long and api.breakpoint() else None
        self._binding = ""
        if task.instruction is not None or task.cache_key:
            # OpenAI and Azure, say, can't decrypt each other's reasoning.
            model = api.endpoint.identity, api.endpoint.other_host()
            facts = [_LAYOUT, model, self.template.whole, self._system]
            self._binding = sha256(encode(facts)).hexdigest()[:16]
        # Earlier turns are converted once, since that may put images into base 64.
        self._converted = WeakKeyDictionary[Exchange, list[object]]()

    def asking(self, prompt: str, media: tuple[Media, ...]) -> list[object]:
        """The messages of a first request that is only `prompt`."""
        return [*self._system, self._api.user(prompt + self._hint, media)]

    def binding(self, conversation: Conversation) -> str:
        """`Turn.binding` for the next turn. A draft's says that its fixed start was set apart."""
        if conversation.history and not conversation.brief.is_chat:
            # A run that 0.1.0 began must go on as it was, or its signatures would fail.
            return conversation.history[0].turn.binding and self._binding
        return self._binding

    def messages(self, conversation: Conversation) -> list[object]:
        """The messages of the next request."""
        brief = conversation.brief
        if brief.is_chat:
            log = conversation.log()
            return self._system + written(log, self._api, self._has_tools, self._binding)
        is_long = bool(self.binding(conversation))
        if is_long or brief.examples or conversation.earlier.messages:
            messages = self._opening(conversation, is_long)
        else:
            messages = self.asking(conversation.task, conversation.input.media)
        for past in conversation.history:
            messages += self._converted.get(past) or self._convert(past)
        return messages

    def _opening(self, conversation: Conversation, is_long: bool) -> list[object]:
        """A draft's examples, its task, and what compaction has left. The hint goes first."""
        api, opening, hint = self._api, conversation.opening, self._hint
        sent, examples = [*self._system], 2 * len(conversation.brief.examples)
        for asked, answer in zip(opening[:examples:2], opening[1:examples:2], strict=True):
            sent += api.user(asked.text + hint, asked.media), *api.assistant(answer.text, ())
            hint = ""
        task = opening[examples]
        if is_long:
            fixed = task.text.removesuffix(conversation.input.text)
            sent.append(api.question(fixed, task.text[len(fixed) :] + hint, task.media))
        else:
            sent.append(api.user(task.text + hint, task.media))
        return sent + written(Log().plus(*opening[examples + 1 :]), api, self._has_tools)

    def _convert(self, past: Exchange) -> list[object]:
        api = self._api
        reply = api.results(past.messages[1:]) if past.results else [api.user(past.rejection)]
        self._converted[past] = [*messages_of(past.turn), *reply]
        return self._converted[past]
