"""Asking a Chat Completions server for log probabilities, and finding out that it has none."""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agentic.errors import BadReply, BadRequest, ProviderError, SchemaFailed
from agentic.providers.dialect import Dialect, messages_of
from agentic.providers.http.failures import Failure
from agentic.providers.http.wire import Wire, items, record
from agentic.providers.logprobs import PickPrompt
from agentic.questions.question import JUDGE_ATTEMPTS
from agentic.runtime.messages import Turn

log: logging.Logger = logging.getLogger("agentic.providers")

_MOST_LISTED, _FEWEST_LISTED = 20, 5  # The API's limit, and the lowest that servers set.
_NAMES_LOGPROBS = re.compile(r"log.?prob", re.IGNORECASE)
_NAMES_A_LIMIT = re.compile(r"log.?prob.*\b[0-9]{1,2}\b", re.IGNORECASE)


class LogprobJudge:
    """Judges by one server's log probabilities. The first usable reply settles if it has any."""

    def __init__(self, api: Dialect) -> None:
        self._api: Dialect = api
        self._listed: int = _MOST_LISTED
        self._has_logprobs: bool | None = None if self._fields().get("logprobs") else False

    @property
    def is_possible(self) -> bool:
        """Whether the server may give log probabilities, and the settings ask for them."""
        return self._has_logprobs is not False

    async def judge(
        self,
        asked: PickPrompt,
        request: Wire,
        messages: list[object],
        ask_for_numbers: Callable[[int], Awaitable[Turn]],
        attempt: int = 1,
    ) -> Turn:
        """A turn that states the probabilities. With `ask_for_numbers`, the model writes them."""
        listed, problem, lacks_logprobs = self._listed, "", False

        def read(reply: Wire) -> Turn:
            nonlocal problem, lacks_logprobs
            turn = self._api.read(reply)
            tokens = items(record(reply["choices"][0].get("logprobs")).get("content"))
            problem = asked.unanswered(turn.text)
            if not problem and (stated := asked.stated(tokens)):
                self._has_logprobs = True
                return replace(turn, text=stated)
            # Once it has given them, stated numbers would put two scales under one threshold.
            lacks_logprobs = not (self._has_logprobs or (tokens and problem))
            problem = problem or "it came without the log probabilities of its options"
            if attempt == JUDGE_ATTEMPTS:
                raise Failure(BadReply, asked.given_up(problem, turn.text), usage=turn.usage)
            return turn

        async def go_on(messages: list[object], attempt: int = attempt + 1) -> Turn:
            if not lacks_logprobs:
                return await self.judge(asked, request, messages, ask_for_numbers, attempt)
            turn = await ask_for_numbers(attempt)
            self._do_without()  # Only now, as the fault may have been the input's.
            return turn

        try:
            turn = await self._api.send({**request, **self._fields()}, messages, read)
        except ProviderError as error:
            if (self._has_logprobs and listed == self._listed) or not _may_refuse_logprobs(error):
                raise
            lacks_logprobs = listed == _FEWEST_LISTED or not _NAMES_A_LIMIT.search(error.message)
            if not lacks_logprobs:
                self._listed = _FEWEST_LISTED
        else:
            if not problem:
                return turn
            if lacks_logprobs and not asked.problem(turn.text):  # It has stated them unasked.
                return turn
            told = replace(turn, raw=[*messages_of(turn), asked.complaint(problem)])
            return await self._api.continued(told, messages, go_on)
        return await go_on(messages, attempt)  # Like a retry, a refused request is no call.

    def _fields(self) -> Wire:
        # The likeliest path is the one whose alternatives matter, and it is the same each time.
        return self._api.request({"logprobs": True, "top_logprobs": self._listed, "temperature": 0})

    def _do_without(self) -> None:
        if self._has_logprobs is None:
            self._has_logprobs = False
            model = self._api.endpoint.identity
            log.info("%s gives no log probabilities, so it will state its own", model)


def _may_refuse_logprobs(error: ProviderError) -> bool:
    """Not every server names the field that it refuses, and OpenAI's status for it is 403."""
    is_rejection = isinstance(error, BadRequest | SchemaFailed)
    was_answered = error.status is not None and error.status >= 400 and not error.usage
    return was_answered and (is_rejection or bool(_NAMES_LOGPROBS.search(error.message)))
