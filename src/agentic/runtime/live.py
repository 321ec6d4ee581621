"""The innermost seam, which does what it is asked for real."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, cast

from agentic._callables import is_async
from agentic.contracts import Left, Right, plain_of
from agentic.contracts.faults import expecting
from agentic.errors import StepTimeout
from agentic.flow.nodes import Act, Draft, Judge, Key
from agentic.runtime import cancellation
from agentic.runtime.address import Address
from agentic.runtime.deadlines import by_deadline
from agentic.runtime.failures import escaping
from agentic.runtime.messages import Conversation, Judgement, Turn, Verdict, answered_by
from agentic.runtime.models import Models
from agentic.runtime.odds import check_verdict
from agentic.runtime.pool import Slot
from agentic.runtime.provider import SystemOne, SystemTwo, identify
from agentic.runtime.seam import Body, Handled, Outcome, Wait
from agentic.runtime.threads import in_own_thread, in_thread

WaitHandler: TypeAlias = Callable[[Wait], object]
"""Answers a `wait_for` step in a plain run. It may be async; a sync one gets a new thread."""

logger: logging.Logger = logging.getLogger("agentic")
_ANSWERED = "%s: %s answered, %s"


@dataclass(frozen=True)
class Live:
    """Calls providers, functions and clocks. The casts rest on what preflight has checked."""

    models: Models
    dependencies: Mapping[Key[Any], object]
    on_wait: WaitHandler | None

    def draft(
        self, step: Draft, start: Conversation, body: Body, at: Address, /
    ) -> Awaitable[object]:
        return body()

    def complaint(self, reason: str | None, at: Address, /) -> str | None:
        return reason

    async def turn(self, step: Draft, conversation: Conversation, at: Address, /) -> Turn:
        model = cast(SystemTwo, self.models.serving(step))
        turn = await model.turn(conversation)
        if turn.by is None:
            turn = answered_by(turn, identify(model, conversation.brief))
        logger.debug(_ANSWERED, at, turn.by, turn.usage)
        return turn

    async def answer(self, step: Judge, request: Judgement, at: Address, /) -> Verdict:
        model = cast(SystemOne, self.models.serving(step))
        verdict = await model.answer(request)
        if verdict.by is None:
            verdict = replace(verdict, by=identify(model, request.questions))
        logger.debug(_ANSWERED, at, verdict.by, verdict.usage)
        check_verdict(verdict, request)
        return verdict

    def act(self, step: Act, value: object, at: Address, /) -> Awaitable[object]:
        function = step.function
        if step.using is not None:
            function = partial(function, self.dependencies[step.using])
        call: Awaitable[object] = function(value) if step.is_async else in_thread(function, value)
        return call

    async def wait(self, wait: Wait, slot: Slot, /) -> object:
        handler = cast(Callable[[Wait], Awaitable[object]], self.on_wait)
        reply = await slot.released_during(
            lambda: handler(wait) if is_async(handler) else in_own_thread(partial(handler, wait))
        )
        with expecting("what `on_wait` returned", wait.answer.name):
            return plain_of(cast(type[object], wait.answer.form)).accept(reply)

    async def pause(self, seconds: float, at: Address, /) -> None:
        await asyncio.sleep(seconds)

    def within(self, seconds: float, body: Body, at: Address, /) -> Awaitable[object]:
        late = partial(StepTimeout.after, seconds)
        return by_deadline(seconds, body, late, may_overrun=lambda: True)

    async def attempt(self, errors: Handled, body: Body, at: Address, /) -> Outcome:
        requests = cancellation.cancel_requests()
        try:
            return Right(await body())
        except Exception as error:
            failure = escaping(error, errors)
            if failure is None:
                cancellation.continue_after(error, requests)
                logger.info("%s: handling %s", at, type(error).__name__)
                return Left(error)
            if failure is error:
                raise
        raise failure  # Out here, it keeps its own `__context__`.
